"""Gets the Debian base, from Debian's own image or a mirror, and explains a failure to get packages."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import translated
from sind_monitoring.engine.images import host_apt, local
from sind_monitoring.engine.images.host_apt import MIRROR_VARIABLE
from sind_monitoring.engine.images.progress import News
from sind_monitoring.engine.images.pull import pull
from sind_monitoring.errors import SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.waiting import CancelledError

SUITE = "trixie"
OFFICIAL = f"debian:{SUITE}-slim"
BOOTSTRAPPED = f"sind-debian:{SUITE}"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_SLIM = (
    "path-exclude=/usr/share/doc/*",
    "path-include=/usr/share/doc/*/copyright",
    "path-exclude=/usr/share/info/*",
    "path-exclude=/usr/share/locale/*/*",
    "path-exclude=/usr/share/man/*/*",
)
# The first pattern that the cause matches gives the remedy.
_REMEDIES = {
    r"no space left|enough free space": "free some disk space",
    r"/etc/sub[ug]id": "give your user a range in /etc/subuid and /etc/subgid",
    r"unshare|new[ug]idmap|namespace": "run sind images build once as root",
    r"release file.*(expired|not valid yet)": (
        "check this host's clock, or for a snapshot set Acquire::Check-Valid-Until to false in its apt.conf"
    ),
    r"certificate": f"name an http mirror in {MIRROR_VARIABLE}, as a build trusts only public authorities",
    # apt's solver, and the checks in images/, which start with "Debian".
    r"unable to satisfy|unmet dependencies|broken packages|^Debian\b": (
        f"try again when Debian has changed, name an earlier snapshot of it in {MIRROR_VARIABLE}"
    ),
    r"fetch|resolv|connect|release file|repository|apt-get update": (
        f"check that this host reaches Debian's mirror, name another in {MIRROR_VARIABLE}"
    ),
}


class MissingPackagesError(SindError):
    """The host lacks these Debian `packages` for a bootstrap."""

    def __init__(self, packages: list[str], *, details: str) -> None:
        names = " and ".join(packages)
        remedy = f"install {names} on this host, or bring the images with sind images load"
        super().__init__(f"cannot bootstrap Debian without {names}", remedy, details=details)
        self.packages = packages


@contextmanager
def base(engine: Engine, news: News, *, offline: bool) -> Iterator[str]:
    """Yields the Debian base. A bootstrapped one is untagged afterwards, and goes with its last child."""
    obstacle = _get_official(engine, news, offline=offline)
    if not obstacle:
        yield OFFICIAL
        return
    require_host_programs(obstacle)
    try:
        with tempfile.TemporaryDirectory(prefix="sind-debian-") as folder:
            archive = Path(folder, "root.tar")
            _bootstrap(archive, news)
            news("importing the Debian base")
            with defer_signals(), translated("import the Debian base"):
                local.remove(engine, BOOTSTRAPPED)
                answer = engine.api.import_image_from_file(str(archive), *BOOTSTRAPPED.split(":"))
        if not local.inspect(engine, BOOTSTRAPPED):
            raise SindError("cannot import the Debian base", "check Docker's free disk", details=str(answer))
        yield BOOTSTRAPPED
    finally:
        with defer_signals():
            local.discard(engine, BOOTSTRAPPED)


def _get_official(engine: Engine, news: News, *, offline: bool) -> str:
    """Returns why it cannot be had or used, if so."""
    if host_apt.chosen_mirror().startswith("https:"):
        return f"{OFFICIAL} has no certificates for the https mirror in {host_apt.MIRROR_VARIABLE}"
    if local.inspect(engine, OFFICIAL):
        return ""
    if offline:
        return f"{OFFICIAL} is absent and sind is offline"
    try:
        pull(engine, OFFICIAL, news)
    except CancelledError:
        raise
    except SindError as error:
        news(str(error))
        return error.cause
    return ""


def require_host_programs(obstacle: str) -> None:
    needs = {
        "mmdebstrap": shutil.which("mmdebstrap"),
        "debian-archive-keyring": KEYRING.exists(),
        "uidmap": os.geteuid() == 0 or (shutil.which("newuidmap") and shutil.which("newgidmap")),
    }
    if missing := [name for name, found in needs.items() if not found]:
        raise MissingPackagesError(missing, details=obstacle)


def _bootstrap(archive: Path, news: News) -> None:
    apt = host_apt.settings()
    command = [
        "mmdebstrap",
        # Left to choose, it does not say why it has no user namespace, or falls back on fakechroot.
        *(["--mode=unshare"] if os.geteuid() else []),
        "--variant=apt",
        "--format=tar",
        '--aptopt=Acquire::Retries "3"',
        *(f"--aptopt={option}" for option in apt.options),
        *(f"--dpkgopt={option}" for option in _SLIM),
        "--",
        SUITE,
        "-",
        *filter(None, [host_apt.mirror()]),
    ]
    said: deque[str] = deque(maxlen=15)
    with (
        archive.open("wb") as output,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env={**os.environ, **apt.proxies},
            text=True,
            errors="replace",
        ) as process,
    ):
        assert process.stderr is not None
        try:
            for line in process.stderr:
                said.append(line.rstrip())
                news(f"bootstrapping Debian: {said[-1].removeprefix('I: ')}")
        except BaseException:
            # It has mounts to undo.
            process.terminate()
            process.communicate()
            raise
    if process.returncode:
        raise explain("bootstrap Debian", list(said), "mmdebstrap failed")


def explain(action: str, output: Sequence[str], fallback: str) -> SindError:
    """Returns the error for a failed build. Its cause is the first `E:` line, or else `fallback`."""
    cause = next((line[3:] for line in output if line.startswith("E: ")), fallback)
    # apt's solver goes on with its reasoning, which is in the details.
    cause = cause.partition(" Reached two conflicting")[0].rstrip(".:")
    remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, cause, re.I)), "try again")
    return SindError(
        f"cannot {action}: {cause}",
        f"{remedy}, or bring the images with sind images load",
        details="\n".join(output[-20:]),
    )
