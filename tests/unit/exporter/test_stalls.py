import json

import pytest

from sind_monitoring.exporter.listing import Listing
from sind_monitoring.exporter.meter import Meter
from sind_monitoring.exporter.stalls import Stalls

ID = "a" * 64


@pytest.fixture
def seen(tmp_path):
    """Takes a look at a worker with these states of slurmd and of a job, and gives the series."""
    cgroup = tmp_path / "cgroup/docker" / ID
    (cgroup / "system.slice/slurmd.service").mkdir(parents=True)
    (cgroup / "system.slice/slurmd.service/cgroup.procs").write_text("7\n8\n")
    node = {"name": "worker-0", "role": "worker", "container_id": ID, "power_actions": {}}
    clusters = [{"name": "dev", "interval": 15, "nodes": [node]}]
    (tmp_path / "nodes.json").write_text(
        json.dumps({"schema_version": 1, "realm": "r", "clusters": clusters})
    )
    listing = Listing(str(tmp_path / "nodes.json"))
    stalls = Stalls(listing, Meter(str(tmp_path / "cgroup"), str(tmp_path)), str(tmp_path))

    def look(now, slurmd="S", job="S", frozen=0, pids=(7, 8)):
        (cgroup / "cgroup.events").write_text(f"populated 1\nfrozen {frozen}\n")
        for pid, name, state in ((pids[0], "sleep", job), (pids[1], "slurmd", slurmd)):
            (tmp_path / str(pid)).mkdir(exist_ok=True)
            (tmp_path / f"{pid}/stat").write_text(f"{pid} ({name}) {state} 1")
        stalls.look(now)
        return {labels.get("unit", ""): when for _, labels, when in stalls.samples(listing.clusters()[0])}

    return look


def test_a_stall_counts_from_its_second_look_and_is_remembered(seen):
    assert [seen(1, slurmd="T"), seen(2), seen(3, slurmd="T")] == [{}, {}, {}]
    assert [seen(4, slurmd="T"), seen(5, frozen=1)] == [{"slurmd.service": 4}] * 2
    assert seen(6, frozen=1) == {"slurmd.service": 4, "": 6}


def test_a_daemon_is_found_again_after_a_restart(seen):
    assert [seen(1), seen(2, slurmd="T", pids=(8, 7))] == [{}, {}]
    assert seen(3, slurmd="T", pids=(8, 7)) == {"slurmd.service": 3}


def test_a_suspended_job_is_no_stall(seen):
    assert [seen(1, job="T"), seen(2, job="T")] == [{}, {}]
