"""Workloads on a real Slurm. Figures are held against sacct's own times, so a busy host changes nothing."""

import signal

import msgspec
import pytest

from sind_monitoring import api
from tests.support.jobs import submit
from tests.support.schemas import conforming
from tests.support.sind import eventually

CLASSES = """
jobs:
  - {name: w-wide, user: alice, runtime: 1s, cpus: 4, timeLimit: 1m}
  - {name: w-narrow, user: bob, count: 2, runtime: 1s, start: 500ms}
  - {name: w-fails, user: bob, command: 'test "$(id -un)" != bob', start: 500ms}
  - {name: w-refused, runtime: 1s, memory: 100g}
  - {name: w-held, runtime: 1s, options: [--hold]}
"""


@pytest.fixture(scope="module")
def result(shared):
    (shared.folder / "password=hunter22.yaml").write_text(CLASSES)
    return conforming("workload", shared.json("workload", "run", "password=hunter22.yaml"))


@pytest.fixture(scope="module")
def accounted(shared, result):
    """sacct's rows of the run's jobs that started: user, CPUs, and the submit, start and end times."""

    def rows():
        ids = "--starttime=now-1hour --name=w-wide,w-narrow,w-fails"
        columns = "User,AllocCPUS,Submit,Start,End"
        lines = shared.sh(f"SLURM_TIME_FORMAT=%s sacct -aXnP {ids} -o {columns}").splitlines()
        assert len(lines) == result["started"]
        assert "Unknown" not in "".join(lines)
        return [(user, *map(int, numbers)) for user, *numbers in (line.split("|") for line in lines)]

    return eventually(rows)


def test_the_figures_are_saccts_and_each_job_is_accounted_for(result, accounted):
    rows = accounted
    waits = [start - submit for _, _, submit, start, _ in rows]
    makespan = max(row[4] for row in rows) - min(row[2] for row in rows)
    assert result["makespan_seconds"] == pytest.approx(makespan, abs=1)
    assert result["wait_seconds"]["max"] == max(waits)
    assert result["wait_seconds"]["mean"] == pytest.approx(sum(waits) / 4, abs=0.001)
    used = sum(cpus * (end - start) for _, cpus, _, start, end in rows)
    assert result["utilization"] * 4 * result["makespan_seconds"] == pytest.approx(used, abs=7)
    assert {user: waits["jobs"] for user, waits in result["waits_by_user"].items()} == {"alice": 1, "bob": 3}
    assert result["outcomes"] == {"COMPLETED": 3, "FAILED": 1, "CANCELLED": 1}
    record = result["workload"]
    assert record["file"] == "password=[redacted]"
    assert (record["planned"], record["submitted"], result["scheduler"]["started"]) == (6, 5, 4)
    assert ["Memory specification" in one["reason"] for one in record["refused"]] == [True]
    assert record["never_started"] == [{"reason": "JobHeldUser", "jobs": 1}]


def test_a_cluster_and_its_export_answer_alike(shared, result):
    shared.run("export", "--out", "workload.tar.gz", "--wait", "0")
    found = api.compare("default", shared.folder / "workload.tar.gz", realm=shared.realm)
    for run in msgspec.json.decode(msgspec.json.encode(found.runs)):
        assert {name for name, value in run.items() if value != result[name]} <= {"name", "verdict"}
    assert (found.config, found.winner) == ((), None)


def test_the_clusters_own_sacct_can_be_replayed(shared, accounted):
    columns = "JobID,JobName,User,Account,Partition,Submit,Start,Elapsed,Timelimit,AllocTRES"
    trace = shared.sh(f"sacct -a --parsable --starttime=now-1hour --name=w-wide,w-narrow,w-held -o {columns}")
    again = shared.json("workload", "run", "-", "--speed", "20", input=trace)
    assert again["outcomes"] == {"COMPLETED": 3}
    assert {size: waits["jobs"] for size, waits in again["waits_by_size"].items()} == {"1": 2, "3-4": 1}
    assert (again["waits_by_user"].keys(), again["workload"]["shrunk"]) == ({"alice", "bob"}, [])


def test_a_timeout_cancels_the_rest_and_gives_the_figures_so_far(shared):
    cluster = api.Cluster.attach(realm=shared.realm)
    run = cluster.run_workload({"jobs": [{"count": 2, "runtime": "1h", "arrivals": "1h"}]}, timeout="5s")
    assert (run.workload.complete, run.workload.planned, run.jobs) == (False, 2, 1)
    assert [job.state for job in cluster.wait(run.workload.job_ids)] == ["CANCELLED"]
    eventually(lambda: not shared.sh("squeue -h"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_cancels_the_workloads_jobs_and_no_others(shared, number):
    (shared.folder / "long.yaml").write_text("jobs: [{name: w-long, count: 5, runtime: 1h, user: alice}]")
    other = submit(shared, "sleep 3600", "--job-name=w-long", "--output=/dev/null", user="alice")
    try:
        with shared.start("workload", "run", "long.yaml") as command:
            try:
                eventually(lambda: len(shared.sh("squeue -h -o %i").split()) == 6)
            finally:
                command.send_signal(number)
            assert command.wait(120) in (128 + number, -number)
        eventually(lambda: shared.sh("squeue -h -o %i").split() == [other])
        eventually(lambda: "python3" not in shared.sh("cat /proc/[0-9]*/comm 2> /dev/null || true"))
    finally:
        shared.sh("scancel --name=w-long")
        eventually(lambda: not shared.sh("squeue -h"))
