"""A seeded mix of every shape of job. What sind says of it must be what slurmctld and sacct say."""

import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.support.jobs import epoch
from tests.support.reports import Figures
from tests.support.schemas import conforming
from tests.support.sind import eventually

MIX = Path(__file__).parents[1] / "support" / "job_mix.sh"
SHAPES = re.findall(r"^(\w+)\(\)", MIX.read_text().partition("\ncompletes()")[2], re.MULTILINE)
ONCE = ("licensed", "preempted")
SEED = int(os.environ.get("SIND_TEST_SEED", "1"))
# JobCompType=none must not cost the history.
MAIN = """
JobCompType=jobcomp/none
Licenses=tool:2
MinJobAge=3600
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_interval=1,requeue_delay=0
Prolog=/data/prolog
PartitionName=all Nodes=worker-[0-1] Default=YES
PartitionName=low Nodes=worker-2
PartitionName=high Nodes=worker-2 PriorityTier=5 MaxTime=10
"""
WORKERS = [{"role": "worker", "count": 2, "cpus": 32, "memory": "1g"}, "worker"]


@pytest.fixture(scope="module", params=["db", "plain"])
def cluster(request, module_realm):
    sind = module_realm()
    sind.folder.chmod(0o777)
    (sind.folder / "mix").write_text(MIX.read_text())
    (sind.folder / "prolog").write_text('#!/bin/sh\nlogger -t site-prolog "setting up for $SLURM_JOB_ID"\n')
    (sind.folder / "prolog").chmod(0o755)
    sind.has_db = request.param == "db"
    config = {
        "monitoring": {"interval": "5s"},
        "users": ["alice", "bob"],
        "slurm": {"main": MAIN},
        "nodes": ["controller", *["db"] * sind.has_db, *WORKERS],
    }
    sind.create(config, "--stack", "lite")
    chance = random.Random(f"{SEED} {request.param}")
    shapes = ["completes", *SHAPES, *chance.sample([shape for shape in SHAPES if shape not in ONCE], 4)]
    chance.shuffle(shapes)
    sind.sh(f"timeout 240 bash mix {' '.join(f'{shape}:{chance.randint(1, 4)}' for shape in shapes)}")
    yield sind
    sind.destroy()


@pytest.fixture(scope="module")
def jobs(cluster):
    history = conforming("job", cluster.json("job", "list"))
    assert (history["recorded"], history["notes"]) == (True, [])
    return history["jobs"]


def named(jobs, name):
    found = [job for job in jobs if job["name"] == name]
    assert found
    return found


def table(cluster, command):
    header, *rows = (line.split("|") for line in cluster.sh(f"SLURM_TIME_FORMAT=%s {command}").splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def seconds(clock):
    return sum(int(part) * 60**at for at, part in enumerate(reversed(clock.split(":"))))


def whole(stamp):
    return stamp and str(int(epoch(stamp)))


def test_each_job_is_as_slurmctld_has_it(cluster, jobs):
    columns = (
        "SLUID,State,Reason,SubmitTime,StartTime,EndTime,TimeUsed,NumCPUs,Partition,RestartCnt,UserName,"
    )
    queue = table(cluster, f"squeue -t all -O '{columns.replace(',', ':|,')}Name:'")
    ours = {job["sluid"]: job for job in jobs if job["source"] != "steps"}
    assert ours.keys() == {row["SLUID"] for row in queue}
    for row in queue:
        job = ours[row["SLUID"]]
        assert (job["name"], job["state"], job["user"]) == (row["NAME"], row["STATE"], row["USER"])
        assert (job["partition"], job["restarts"]) == (row["PARTITION"], int(row["RESTART_COUNT"]))
        assert whole(job["submit_time"]) == row["SUBMIT_TIME"]
        if job["state"] == "PENDING":
            assert job["reason"] == row["REASON"]
        if job["start_time"]:
            assert (whole(job["start_time"]), job["cpus"]) == (row["START_TIME"], int(row["CPUS"]))
        if job["start_time"] and job["state"] != "RUNNING":
            assert job["elapsed_seconds"] == pytest.approx(seconds(row["TIME"]), abs=1)
        if job["finished"]:
            assert whole(job["end_time"]) == row["END_TIME"]


def test_each_run_is_as_sacct_has_it(cluster, jobs):
    if not cluster.has_db:
        assert {job["qos"] for job in jobs} == {None}
        return
    runs = [
        run for job in jobs for run in (*job["earlier_runs"], job) if run["finished"] and run["start_time"]
    ]

    def compare():
        rows = table(cluster, "sacct -aDXP -S 1970-01-02 -o OriginalSLUID,State,End,ElapsedRaw,ExitCode,QOS")
        last = {row["OriginalSLUID"]: row for row in rows}
        for run in runs:
            row = last[run["sluid"]]
            assert (run["state"], whole(run["end_time"])) == (row["State"].split()[0], row["End"])
            elapsed = sum(int(one["ElapsedRaw"]) for one in rows if one["OriginalSLUID"] == run["sluid"])
            assert run["elapsed_seconds"] == pytest.approx(elapsed, abs=1)
            assert run["qos"] == row["QOS"]
            # Slurm records a job that it kills before the job's script has an exit code.
            if run["exit_code"] and run["state"] == "FAILED":
                assert f"{run['exit_code']}:0" == row["ExitCode"]
        return True

    eventually(compare)  # slurmctld sends its records a little later


def test_status_the_series_and_the_report_agree(cluster, jobs):
    pending = Counter()
    for job in jobs:
        if job["state"] == "PENDING":
            pending[job["partition"], job["reason"]] += job["tasks"]
    groups = cluster.json("status")["pending"]
    assert {(group["partition"], group["reason"]): group["jobs"] for group in groups} == pending
    runs = [run for job in jobs for run in (*job["earlier_runs"], job) if run["finished"] and run["sluid"]]

    def compare():
        waiting = cluster.series("sind_slurm_jobs_pending")
        assert {(labels["partition"], labels["reason"]): count for labels, count in waiting} == pending
        ended = cluster.series("last_over_time(sind_job_record_end_time_seconds[1h])")
        assert sorted((labels["sluid"], labels["state"], int(end)) for labels, end in ended) == sorted(
            (run["sluid"], run["state"], int(epoch(run["end_time"]))) for run in runs
        )
        elapsed = cluster.series("last_over_time(sind_job_record_elapsed_seconds[1h])")
        assert {labels["sluid"]: value for labels, value in elapsed} == {
            run["sluid"]: run["elapsed_seconds"] for run in runs if run["start_time"]
        }
        return True

    eventually(compare)  # after the next scrape
    report = Figures(cluster.json("report", "--no-verdict"))
    assert [page["job"]["id"] for page in report.report["jobs"]] == [job["id"] for job in jobs]
    assert report.stat("Failed jobs") == {"in this period": sum(run["state"] == "FAILED" for run in runs)}
    assert {(row[0], row[1]): row[2] for row in report.rows("Why jobs wait") if row[2]} == pending
    names = [column["name"] for column in report.panels["Runs"]["data"]["columns"]]
    rows = {row["SLUID"]: row for row in (dict(zip(names, row, strict=True)) for row in report.rows("Runs"))}
    assert {sluid: (row["State"], row["Elapsed"]) for sluid, row in rows.items()} == {
        run["sluid"]: (run["state"], run["elapsed_seconds"]) for run in runs
    }


@pytest.mark.parametrize(
    ("name", "explanation"),
    [
        (
            "refused",
            r"Slurm refused it \(BadConstraints\): it asks for 1 node, 1 CPU, 101376M of memory; .*mem=2G.*",
        ),
        ("no_output", "it could not open its output file /no/such/folder/out"),
        ("too_long", "its time limit is 00:20:00; partition high has MaxTime=00:10:00"),
        ("too_wide", r"it asks for \d nodes, .*; partition all has cpu=64,mem=2G,node=2"),
        ("licensed", "it asks for tool:1; 2 of the 2 licences of tool are in use"),
        ("orphaned", r"its dependency afterok:\d+ can no longer be met"),
    ],
)
def test_a_job_explains_itself(jobs, name, explanation):
    assert re.fullmatch(explanation, named(jobs, name)[-1]["explanation"])


def test_a_job_has_its_request_its_suspension_and_its_output(jobs):
    assert named(jobs, "licensed")[0]["licenses"] == "tool:2"
    assert named(jobs, "dependent")[-1]["dependency"].startswith("afterany:")
    assert named(jobs, "other")[0]["output_file"].startswith("/data/renamed-")
    assert named(jobs, "later")[0]["expected_start_time"]
    assert named(jobs, "suspended")[0]["suspended_seconds"] >= 4
    assert [named(jobs, "fails")[0][key] for key in ("output_tail", "error_tail")] == ["out\n", "oops\n"]
    assert named(jobs, "completes")[0]["output_tail"] is None
    requeued = named(jobs, "requeued")[0]
    assert [run["output_tail"][:6] for run in (*requeued["earlier_runs"], requeued)] == ["run 0\n", "run 1\n"]


def test_an_array_with_a_cancelled_task_has_not_succeeded(cluster, jobs):
    number = named(jobs, "thinned")[0]["array_job_id"]
    tasks = cluster.json("job", "wait", number, code=1)["jobs"]
    assert [task["id"] for task in tasks if task["state"] == "CANCELLED"] == [f"{number}_3"]


def test_every_id_that_slurm_prints_is_accepted(cluster, jobs):
    printed = cluster.sh(
        "for key in JobID JobArrayID SLUID; do squeue -h -t all -O $key:40; done; squeue -hs -o %i"
    )
    found = cluster.json("job", "status", *printed.split(), *(job["id"] for job in jobs))["jobs"]
    assert [job["id"] for job in found] == [job["id"] for job in jobs]


def test_the_logs_of_a_preempted_job_have_its_earlier_run_and_its_prolog(cluster, jobs):
    job = named(jobs, "preempted")[0]
    lines = cluster.run("job", "logs", job["id"]).stdout.splitlines()
    assert lines[-1] == f"Output of job {job['id']}, run 1 (PREEMPTED): /data/slurm-{job['id']}.out"
    prologs = [line.partition("site-prolog: ")[2] for line in lines if "site-prolog" in line]
    assert prologs == [f"setting up for {job['id']}"]
