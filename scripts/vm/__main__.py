"""The command line of scripts/test-vm."""

import argparse
import fcntl
import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from scripts.vm import disk, host, payload
from scripts.vm.machine import Machine, best_accelerator
from sind_monitoring.errors import SindError

DEFAULT_TESTS = (
    "tests/docker/test_unified_cgroups.py",
    "tests/docker/test_jobs_unified.py",
    "tests/docker/test_life_unified.py",
    "tests/docker/test_machine.py",
    "tests/docker/test_main_job.py::test_the_readmes_commands",
)
# Beyond pytest's own codes, so that a caller can tell a guest that did not run from tests that failed.
NOT_RUN = 125


def parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(
        prog="scripts/test-vm",
        usage="%(prog)s [OPTION...] [PYTEST-ARGUMENT...]",
        description="Run tests in a Debian guest that has unified cgroups and its own Docker.",
        epilog=f"Other arguments go to pytest. Without any, it runs {', '.join(DEFAULT_TESTS)}.",
        allow_abbrev=False,
    )
    parser.add_argument("--accel", choices=("kvm", "tcg"), help="default: kvm where QEMU can use it")
    parser.add_argument("--cpus", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--memory", type=int, default=4096, metavar="MIB", help="default: %(default)s")
    parser.add_argument("--timeout", type=float, default=90, metavar="MINUTES", help="of a boot; default: 90")
    parser.add_argument(
        "--cache", type=Path, default=caches / "sind-monitoring/vm", help="default: %(default)s"
    )
    parser.add_argument("--rebuild", action="store_true", help="make the disk again, from today's packages")
    parser.add_argument("--image", action="append", default=[], help="also carry this image of the host in")
    parser.add_argument("--run", metavar="COMMAND", help="run this shell command instead of pytest")
    return parser.parse_known_args(arguments)


def prepare(machine: Machine, source: Path, work: Path, more_images: list[str]) -> None:
    """Put on the disk the images and the libraries that it lacks. Only this boot changes the disk."""
    holds, parts, images = machine.disk.holds(), {}, None
    wanted = payload.requirements(source)
    if payload.fingerprint(wanted) not in holds:
        host.say("fetching wheels")
        parts["wheels"] = payload.wheels(wanted, machine.disk.python_version, work)
    needed = {f"{name}={image}": name for name, image in payload.images(source, more_images).items()}
    if missing := [tag for key, tag in needed.items() if key not in holds]:
        host.say(f"saving {', '.join(missing)}")
        images = payload.saved_images(missing, work)
    if parts or images:
        host.say("booting to install them")
        if machine.boot(
            payload.pack(work / "prepare.tar", "prepare", parts), keep_changes=True, images=images
        ):
            raise SindError(
                "the guest could not install the wheels and images", "see above, or try --rebuild"
            )
        machine.disk.record({payload.fingerprint(wanted), *needed})


def test(machine: Machine, source: Path, work: Path, command: str) -> int:
    dist = payload.own_wheel(source, work)
    (work / "command").write_text(command + "\n")
    parts = {"dist": dist, "checkout": source, "command": work / "command"}
    host.say(f"booting with {machine.accelerator}; the console goes to {machine.console_log}")
    return machine.boot(payload.pack(work / "test.tar", "test", parts), keep_changes=False)


def main() -> int:
    options, selection = parse(sys.argv[1:])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cache = options.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            host.say(f"waiting for another run that uses {cache}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        host.qemu()
        guest_disk = disk.ensure(cache, options.rebuild)
        accelerator = options.accel or best_accelerator(guest_disk)
        machine = Machine(guest_disk, accelerator, options.cpus, options.memory, options.timeout)
        command = options.run or shlex.join(["pytest", "-v", *(selection or DEFAULT_TESTS)])
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            work = Path(folder)
            source = payload.snapshot(work)
            prepare(machine, source, work, options.image)
            return test(machine, source, work, command)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (SindError, OSError) as error:
        host.say(f"error: {error}")
        sys.exit(NOT_RUN)
    except KeyboardInterrupt:
        sys.exit(130)
