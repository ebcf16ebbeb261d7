"""What only the daemons' logs or the settings tell of a job. The lines are those of a real cluster."""

import pytest

from sind_monitoring.cli import job_text
from sind_monitoring.cluster import job_control
from sind_monitoring.config.model import ClusterSpec, SlurmSections
from sind_monitoring.exporter.history_lines import Run
from sind_monitoring.query.jobs import recorded
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.recorded import Recorded
from tests.doubles.fake_jobs import SILENT, FakeJobs
from tests.support.job_lines import START, UNSET, run_line, step_lines

NEXT_RUN = Run(1, "PENDING", START + 50, restarts=1)
PROLOG_FAILED = (START + 0.1, "worker-0", "error: JobId=1 SLUID=sE7SMB5ZYH3C00 prolog failed status=1:0")
NOT_LAUNCHED = (
    *(START + 0.2, "worker-0"),
    "Could not launch JobId=1 SLUID=sE7SMB5ZYH3C00 and not able to requeue it, cancelling job",
)


def said(message, at=0):
    return START + at, "controller", message


def kill(name, at=0):
    return said(f"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId={name} uid 0", at)


def returned(name, error):
    return said(f"_slurm_rpc_kill_job: job_str_signal() uid=0 JobId={name} sig=9 returned: {error}")


def suspension(verb, at, name="1"):
    return said(f"_slurm_rpc_suspend({verb}) for {name} usec=97", at)


def monitored(runs, steps=b"", queue=(), main="", **options):
    files = {"controller/jobs/runs.jsonl": runs, "worker-0/jobs/steps.jsonl": steps}
    return FakeJobs(recorded.parse(files), queue, spec=ClusterSpec(slurm=SlurmSections(main=main)), **options)


def unmonitored_array(log):
    task = {"start": START + 1, "end": START + 2, "status": 0, "array_job_id": 4, "source": "squeue"}
    queue = [Run(number, "COMPLETED", START, array_task_id=at, **task) for number, at in ((5, 1), (4, 3))]
    return FakeJobs(Recorded(), queue, log=log)


@pytest.mark.parametrize(
    ("log", "cancelled"),
    [
        ([], []),
        ([kill("4_2")], ["4_2"]),
        ([kill("4_2"), kill("4_2"), said("job_str_signal(6): invalid JobId=4_2")], ["4_2"]),
        (
            [
                kill("4_[1-5]"),
                said("job_str_signal(6): invalid JobId=4_5"),
                returned("4_[1-5]", "Invalid job id specified"),
            ],
            ["4_[2,4]"],
        ),
        ([kill("4_2"), returned("4_2", "Access/permission denied")], []),
        ([kill("4_2", at=-5)], []),
        ([said("sched: Allocate JobId=4_2(6) NodeList=worker-0"), kill("4_2", at=1)], []),
        ([kill("14_2"), kill("4_nonsense")], []),
        ([said(f"[2026-01-01T10:00:00.123] {kill('4_2')[2]}")], ["4_2"]),
        ([said(f"update_node: node worker-0 reason set to: {kill('4_2')[2]}")], []),
        (
            [said("sched/backfill: _start_job: Started JobId=4_2(6) in all on worker-0"), kill("4_2", at=1)],
            [],
        ),
    ],
)
def test_job_wait_fails_for_a_pending_task_that_scancel_took(log, cancelled):
    jobs = job_control.wait(unmonitored_array(log), [JobId(4)], 0).found.jobs
    assert [job.id for job in jobs if job.state == "CANCELLED"] == cancelled
    assert max(map(job_control.exit_code, jobs)) == len(cancelled)


def test_without_the_log_an_array_is_said_to_be_uncertain():
    assert unmonitored_array(None).history().notes[-1].endswith("slurmctld's log, which is not available")


def test_the_last_pending_tasks_have_their_names_in_any_source():
    log = [kill("1_2"), kill("1_[1,3]", at=10)]
    line = run_line(1, "CANCELLED", nodes=None, array_job_id=1, array_task_id=UNSET, array_task_cnt=2)
    row = Run(1, "CANCELLED", START - 1, end=START + 10, source="squeue")
    for source in (monitored(line, log=log), FakeJobs(Recorded(), [row], log=log)):
        for wanted in ([], [JobId(1)]):
            assert [job.id for job in source.history(wanted).jobs] == ["1_2", "1_[1,3]"]


@pytest.mark.parametrize(
    ("log", "killer", "explanation"),
    [
        (
            [PROLOG_FAILED, NOT_LAUNCHED, kill(1, at=0.3)],
            None,
            "Slurm cancelled it, as its prolog failed on worker-0",
        ),
        ([NOT_LAUNCHED], None, "Slurm cancelled it, as slurmd could not launch it on worker-0"),
        (
            [said("unable to requeue JobId=1: Requested operation is presently disabled")],
            None,
            "Slurm cancelled it, as its PrologSlurmctld failed",
        ),
        ([kill(1), PROLOG_FAILED, NOT_LAUNCHED], "cancel", None),
        ([kill(1)], "cancel", None),
        (None, None, "a user cancelled it, or its prolog failed; the logs that would tell are not available"),
    ],
)
def test_a_failed_prolog_is_no_users_cancel(log, killer, explanation):
    (job,) = monitored(run_line(1, "CANCELLED"), main="Prolog=/bin/prolog", log=log).history().jobs
    assert (job.state, job.killed_by, job.explanation) == ("CANCELLED", killer, explanation)


def test_the_failed_prolog_of_the_task_with_the_arrays_number_is_not_that_of_the_others():
    task = {"start": START, "array_job_id": 1, "nodes": ("worker-0",), "source": "squeue"}
    queue = [
        Run(2, "CANCELLED", START, end=START + 9, array_task_id=0, **task),
        Run(1, "CANCELLED", START, end=START, array_task_id=1, **task),
    ]
    source = FakeJobs(Recorded(), queue, log=[PROLOG_FAILED, NOT_LAUNCHED, kill("1_0", at=9)])
    assert {job.id: job.killed_by for job in source.history().jobs} == {"1_0": "cancel", "1_1": None}


@pytest.mark.parametrize(
    ("main", "state"),
    [("RequeueExit=1,40-45", "REQUEUED"), ("RequeueExitHold=42", "REQUEUED"), ("RequeueExit=4", "FAILED")],
)
def test_a_run_that_its_exit_code_sent_back_is_requeued_as_in_sacct(main, state):
    source = monitored(run_line(1, "FAILED", exit_code=42 << 8), queue=[NEXT_RUN], main=main)
    (run,) = source.history().jobs[0].earlier_runs
    assert (run.state, run.exit_code, run.killed_by) == (state, 42, None)
    source.queues = [SILENT]
    assert source.settled([JobId(1)]) == (state == "FAILED")


@pytest.mark.parametrize(
    ("log", "elapsed", "suspended"),
    [
        ([suspension("suspend", 3.4), suspension("resume", 7.5)], 6, 4),
        ([suspension("suspend", 3.6), suspension("resume", 7.6), suspension("suspend", 10.6)], 6, 4),
        ([suspension("suspend", 3)], 3, 7),
        ([suspension("suspend", 3, "11"), suspension("suspend", -3), suspension("suspend", 30)], 10, None),
    ],
)
def test_a_suspension_before_a_requeue_is_not_elapsed(log, elapsed, suspended):
    (job,) = monitored(run_line(1, "REQUEUED"), step_lines(), [NEXT_RUN], log=log).history().jobs
    (run,) = job.earlier_runs
    assert (run.elapsed_seconds, run.suspended_seconds, run.explanation) == (elapsed, suspended, None)


A_MOMENT_LATE = [suspension("suspend", 4.01), suspension("resume", 7.5)]


@pytest.mark.parametrize(
    ("options", "elapsed"),
    [
        ({"log": A_MOMENT_LATE}, 7),
        ({"log": A_MOMENT_LATE, "main": "PreemptMode=SUSPEND,GANG"}, 6),
        ({"log": []}, 6),
        ({"log": None}, 6),
    ],
)
def test_as_in_the_series_a_complete_log_counts_a_suspension_and_otherwise_sacct_does(options, elapsed):
    row = Run(1, "REQUEUED", START - 1, start=START, end=START + 10, used=6, source="sacct")
    source = monitored(run_line(1, "REQUEUED"), step_lines(), [NEXT_RUN], accounted=[row], **options)
    (run,) = source.history().jobs[0].earlier_runs
    assert (run.elapsed_seconds, run.suspended_seconds, run.explanation) == (elapsed, 10 - elapsed, None)


@pytest.mark.parametrize("options", [{"log": None}, {"main": "PreemptMode=SUSPEND,GANG"}])
def test_a_suspension_that_left_no_trace_is_not_denied(options):
    (job,) = monitored(run_line(1, "REQUEUED"), step_lines(), [NEXT_RUN], **options).history().jobs
    assert job.earlier_runs[0].explanation.endswith("its elapsed time may include a suspension")
    assert job.earlier_runs[0].explanation in job_text.details(job)
