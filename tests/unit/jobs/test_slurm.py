"""Slurm's columns, ids and log lines. The rows and lines are those of a real cluster."""

import pytest

from sind_monitoring.exporter.history_lines import Run, hosts, resources
from sind_monitoring.query.jobs import ids
from sind_monitoring.query.jobs.describe import Setting, describe
from sind_monitoring.query.jobs.lines import Attribution, mentions
from sind_monitoring.query.jobs.samples import Sampled
from sind_monitoring.query.jobs.slurm import _ACCOUNTING, AccountedStep, parse_accounting, parse_queue
from sind_monitoring.query.model import SECOND, LogLine
from tests.support.job_lines import START, queue_cells


def queue(*rows):
    return parse_queue("".join("¦".join(cells) + "¦\n" for cells in rows), "¦")


def accounting(*rows):
    """Each row is by sacct's names for its columns."""
    lines = ("".join(f"{row.get(name, '')}¦" for name in _ACCOUNTING) + "\n" for row in rows)
    return parse_accounting("".join(lines), "¦")


def row(number, state, start, end, **more):
    times = {"Submit": start, "Start": start, "End": end}
    return {"JobIDRaw": number, "JobID": number, "State": state, "NodeList": "worker-0"} | times | more


def test_the_queue_has_no_expected_times_and_keeps_any_name():
    request = {
        "tres-per-node": "gres/gpu:a100:2",
        "tres-per-task": "cpu=2",
        "Dependency": "afterok:2(failed)",
    }
    pending, running = queue(
        queue_cells(JobID=3, JobArrayID="3_[0-1,3,6-9%2]", State="PENDING", Name="a|b\nc", **request),
        queue_cells(State="RUNNING", TimeLimit="1-00:05:00", BatchFlag=0, **{"tres-alloc": "mem=1.50G"}),
    )
    assert (pending.name, pending.start, pending.expected_start, pending.account) == (
        "a|b\nc",
        None,
        START,
        "",
    )
    assert (pending.gres, pending.dependency) == ("gpu:a100:2", "afterok:2")
    assert (ids.display(pending), ids.task_count(pending)) == ("3_[0-1,3,6-9%2]", 7)
    assert (running.start, running.end, running.time_limit, running.memory) == (
        START,
        None,
        86700,
        1536 << 20,
    )
    made = describe(running, Setting(now=START + 10.9))
    assert (made.elapsed_seconds, made.exit_code, made.output_file, made.finished) == (10, None, None, False)
    assert made.suspended_seconds is None


def test_a_running_jobs_efficiency_is_over_the_time_until_its_last_sample():
    (running,) = queue(queue_cells(State="RUNNING", TimeUsed="0:19"))
    made = describe(running, Setting(now=START + 19), sampled=Sampled(cpu_seconds=5, time=START + 5))
    assert (made.elapsed_seconds, made.cpu_efficiency) == (19, 1)


def test_accounting_sums_tasks_only_on_one_node():
    found = accounting(
        row(6, "CANCELLED by 2000", 101, 103, ExitCode="0:11"),
        row("6.0", "FAILED", 101, 103, TotalCPU="01:02.5", MaxRSS=1000, TRESUsageInTot="mem=1900,vmem=5000"),
        row("6.1", "FAILED", 102, 103, TotalCPU="1-01:00:00", MaxRSS="2K", TRESUsageInTot="mem=4K")
        | {"NodeList": "worker-[0-1]"},
    )
    assert [(run.state, run.status, run.end) for run in found.runs] == [("CANCELLED", 11, 103)]
    assert found.steps == {6: [AccountedStep(101, 62.5, 1900), AccountedStep(102, 90000, 2048)]}


def test_the_rows_of_a_job_that_was_resized_are_one_run():
    (run,) = accounting(
        row(6, "RESIZING", 100, 106, Elapsed="00:00:06", SLUID="s1"),
        row(6, "RESIZING", 106, 106, SLUID="s2"),
        row(6, "COMPLETED", 106, 108, Elapsed="00:00:02", SLUID="s3"),
    ).runs
    assert (run.state, run.sluid, run.start, run.end, run.used) == ("COMPLETED", "s1", 100, 108, 8)


def test_host_lists_and_resources():
    assert hosts("worker-[08-10,12],gpu1,r[1-2]n[0-1]")[:6] == (
        *("worker-08", "worker-09", "worker-10", "worker-12", "gpu1", "r1n0"),
    )
    assert len(hosts("n[0-99999999999]")) == 4096
    assert resources("cpu=2,gres/gpumem=1G,node=2") == (2, 2, None)


@pytest.mark.parametrize(
    ("line", "about"),
    [
        ("_slurm_rpc_submit_batch_job: JobId=4 SLUID=s4TNMANNKJ6D00 InitPrio=1", "last array"),
        ("sched: Allocate JobId=4_1(7) NodeList=worker-1 #CPUs=1", "first array"),
        ("_job_complete: JobId=4_2(4) done", "last array"),
        ("REQUEST_KILL_JOB JobId=4_[5-6] uid 2000", "array"),
        ("launch task StepId=7.0 request from UID:4", "first array"),
        ("[7.batch][4]: [7.batch] done with step", "first array"),
        ("error: *** JOB 4 ON worker-1 CANCELLED AT", "last array"),
        ("Launching batch JobId=47 for UID 4", ""),
        ("[74.0][4]: [74.0] done with step", ""),
    ],
)
def test_a_line_is_about_its_own_job_only(line, about):
    first, last = (
        describe(Run(number, "COMPLETED", 0, array_job_id=4, array_task_id=task), Setting(0))
        for number, task in ((7, 1), (4, 2))
    )
    choices = {"first": [first], "last": [last], "array": [first, last]}
    found = [
        name for name, jobs in choices.items() if mentions(jobs, whole_array=name == "array").search(line)
    ]
    assert found == about.split()


@pytest.mark.parametrize(
    ("at", "node", "tag", "message", "own"),
    [
        (10, "worker-0", "prolog", "starting 4", True),
        (10, "worker-0", "prolog", "mounted 2 scratch folders", True),
        (10, "worker-0", "prolog", "starting 5", False),
        (10, "worker-1", "prolog", "mounted scratch", False),
        (10, "worker-0", "su", "session opened", False),
        (10, "controller", "prolog", "starting 4", True),
        (10, "controller", "backup", "done", False),
        (50, "worker-0", "epilog", "cleaned up after 4", True),
        (50, "worker-0", "epilog", "cleaned up", True),
        (85, "worker-0", "epilog", "cleaned up", False),
        (95, "controller", "", "Orphan JobId=4 SLUID=s10", True),
        (15, "controller", "", "Orphan JobId=4 SLUID=s1", False),
        (0, "controller", "", "JobId=4 done", False),
        (99, "controller", "", "JobId=4 done", False),
    ],
)
def test_a_scripts_line_is_about_the_job_that_it_names_or_that_ran_there(at, node, tag, message, own):
    def job(number, submit):
        times = {"start": submit, "end": submit + 10}
        return describe(
            Run(number, "FAILED", submit, 0, f"s{submit}", nodes=("worker-0",), **times), Setting(0)
        )

    every = [job(4, 10), job(5, 10), job(4, 90)]
    line = LogLine(at * SECOND, "dev", node, node.partition("-")[0], "", "info", message, tag)
    assert Attribution(every).concerns(every[:1], whole_array=True)(line) == own
