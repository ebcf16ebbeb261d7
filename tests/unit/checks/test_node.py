"""What runs in a worker, and the files that put it there."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sind_monitoring.agent.checks import model, periodic, quick
from sind_monitoring.cluster import probes, validation
from sind_monitoring.config.model import ClusterSpec, Periodic, ValidationSpec
from sind_monitoring.engine.types import Host
from sind_monitoring.records.nodes import parse_nodes

MIB = 1024**2
# The host's own /proc shows the jobs of other tests' clusters.
DRIVER = """
import sys
from sind_monitoring.agent.checks import load, work

work.running_job = lambda: ""
own = work.Work()
"""


def driven(code):
    """An agent's input stays open while it works."""
    with subprocess.Popen([sys.executable, "-c", DRIVER + code], stdin=-1, stdout=-1, text=True) as driver:
        return driver.stdout.read().strip()


@pytest.mark.parametrize(
    ("script", "seconds", "problem"),
    [
        ("sleep 600 & true", 60, ""),
        ("yes | head -c 1000000; printf '\\033[31mno\\tdisk\\n'; exit 4", 60, "exited with 4: no disk"),
        ("kill -KILL $$", 60, "was killed by signal 9"),
        ("trap '' TERM; sleep 600", 0.2, "did not end within 0.2s"),
        ("nice; false", 60, "exited with 1: 19"),
    ],
)
def test_how_a_process_ends_and_that_nothing_of_it_stays(script, seconds, problem):
    said = driven(
        f"child = own.start(work.program(['sh', '-c', {script!r}]))\n"
        f"print([own.finish(child, {seconds}), child._family()])"
    )
    assert said == repr([problem, set()])


def test_a_load_that_cannot_have_its_memory_fails():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_AS, (200 << 20,) * 2)"
    said = driven(f"{limit}\nprint(load.run(own, 1, 1 << 30).detail)")
    assert said == "a process exited with 1: MemoryError"


def test_hardware_is_held_against_slurm_and_the_container():
    assert quick.cpus(64, 2, "64", 2).detail == "64, on 2 of the host"
    assert quick.cpus(2, 2, "1", 2).detail == "Slurm counts 1, but the node was made with 2"
    assert quick.cpus(2, 2, None, 0.5).detail == "it can use 0.5, but was made with 2"
    assert quick.memory(512 * MIB + 1, "512", 512 * MIB).status == "passed"
    assert (
        quick.memory(512 * MIB, "256", None).detail == "Slurm counts 256 MiB, but the node was made with 512"
    )


def test_limits_of_unified_cgroups(tmp_path):
    assert quick.cgroup_limits(tmp_path) == {}
    for memory, cpu, limits in [("max", "max 100000", {}), ("9", "50000 100000", {"memory": 9, "cpus": 0.5})]:
        (tmp_path / "memory.max").write_text(f"{memory}\n")
        (tmp_path / "cpu.max").write_text(f"{cpu}\n")
        assert quick.cgroup_limits(tmp_path) == limits


@pytest.mark.parametrize(
    ("free", "size", "inodes", "status"),
    [(64, 10**6, 1, "passed"), (63, 10**6, 1, "failed"), (1, 8, 1, "passed"), (8, 8, 0, "failed")],
)
def test_space_and_that_the_hosts_disk_is_no_nodes_fault(monkeypatch, free, size, inodes, status):
    facts = SimpleNamespace(f_frsize=MIB, f_bavail=free, f_blocks=size, f_files=9, f_favail=inodes)
    monkeypatch.setattr(os, "statvfs", lambda _: facts)
    own, shared = quick.space(["/tmp"], []), quick.space([], ["/data"])
    assert (own.status, own.fault, shared.status, shared.fault) == (status, status == "failed", status, False)


@pytest.mark.parametrize(
    ("rest", "free"),
    [
        ("State=IDLE Comment=State=DOWN", True),
        ("State=IDLE+DRAIN Reason=was State=IDLE", False),
        *((f"State={state}", False) for state in ("MIXED", "DOWN", "IDLE+RESERVED", "IDLE+COMPLETING")),
    ],
)
def test_which_nodes_are_free(rest, free):
    assert parse_nodes(f"NodeName=worker-0 {rest}\n")["worker-0"].free is free


@pytest.mark.parametrize(
    ("started", "checked", "due"),
    [(900, None, True), (900, 700, True), (900, 100, False), (50, 100, True), (900, -900, True)],
)
def test_when_a_worker_is_due(tmp_path, monkeypatch, started, checked, due):
    monkeypatch.setattr(periodic, "time", SimpleNamespace(time=lambda: 10_000))
    for suffix, ago in (("socket", started), ("checked", checked)):
        if ago:
            (tmp_path / f"worker-0.{suffix}").touch()
            os.utime(tmp_path / f"worker-0.{suffix}", (10_000 - ago,) * 2)
    assert periodic.is_due(tmp_path, "worker-0", 600) is due


def test_there_are_units_only_when_asked_for():
    def units(spec):
        paths = [Path(path) for node in spec.nodes for path in validation.files(spec, node, Host())]
        return [path.name for path in paths if path.parent.name.endswith(".wants")], len(paths)

    assert units(ClusterSpec()) == ([], 1)
    asked = ClusterSpec(validation=ValidationSpec(periodic=Periodic("quick", 600)))
    assert units(asked)[0] == ["sind-check.socket", "sind-validate.timer", "sind-check.socket"]


def test_checks_and_the_watchdog_heed_the_same_marker():
    assert model.MAINTENANCE == probes.MAINTENANCE_FILE
