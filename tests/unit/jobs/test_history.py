"""Which records make one job, what an id names, and what is inferred where Slurm keeps no record."""

import json

import pytest

from sind_monitoring.cli import job_text
from sind_monitoring.config.model import ClusterSpec, Monitoring, SlurmSections
from sind_monitoring.errors import InputError
from sind_monitoring.exporter.history_lines import Run
from sind_monitoring.exporter.history_runs import distinct
from sind_monitoring.query.jobs import inferred, recorded, selection
from sind_monitoring.query.jobs.ids import JobId
from tests.doubles.fake_jobs import SILENT, FakeJobs
from tests.support.job_lines import START, UNSET, kept_row, run_line, step_lines

LATER = {"submit_time": START + 100, "start_time": START + 100, "end_time": START + 101}
SLUID, OTHER = "s4C5MB5A88F100", "s4C5MB5A8DXW00"


def cluster(runs=b"", steps=b"", rows=b"", queue=(), **options):
    files = {"worker-0/jobs/steps.jsonl": steps, "controller/jobs/squeue.txt": rows}
    if runs is not None:
        files["controller/jobs/runs.jsonl"] = runs
    return FakeJobs(recorded.parse(files), queue, **options)


def states(source, *wanted, **options):
    return [(job.id, job.state) for job in source.history(list(map(JobId.parse, wanted)), **options).jobs]


def task(number, index, array=1, **changes):
    return run_line(number, array_job_id=array, array_task_id=index, **changes)


def test_an_id_that_is_used_again_is_two_jobs_and_names_the_later():
    lines = run_line(original_sluid=SLUID) + run_line(state="FAILED", original_sluid=OTHER, **LATER)
    source = cluster(lines, step_lines())
    old, new = source.history().jobs
    assert (old.earlier_runs, new.earlier_runs, old.cpu_time.value, new.cpu_time) == ((), (), 9, None)
    assert states(source, "1") == [("1", "FAILED")]
    assert states(source, SLUID.lower()) == [("1", "COMPLETED")]


def test_the_record_of_an_earlier_job_does_not_answer_for_one_that_waits():
    source = cluster(run_line(), queue=[Run(1, "PENDING", START + 100, sluid=OTHER)])
    assert states(source, "1", refresh=False) == [("1", "PENDING")]


def test_the_sluid_tells_runs_apart_whatever_their_submit_times():
    same = cluster(run_line(original_sluid=SLUID), queue=[Run(1, "COMPLETING", START + 5, sluid=SLUID)])
    assert states(same) == [("1", "COMPLETED")]
    other = cluster(run_line(original_sluid=SLUID), queue=[Run(1, "PENDING", START - 1, sluid=OTHER)])
    assert states(other) == [("1", "COMPLETED"), ("1", "PENDING")]


def test_an_arrays_number_that_is_used_again_does_not_name_the_old_tasks():
    source = cluster(task(2, 0) + task(1, 1) + run_line(1, "FAILED", **LATER))
    assert states(source, "1") == [("1", "FAILED")]
    assert states(source, "2") == [("1_0", "COMPLETED")]


def test_a_requeue_is_a_later_run_of_one_job():
    source = cluster(run_line(state="REQUEUED"), queue=[Run(1, "PENDING", START + 50, restarts=1)])
    (job,) = source.history().jobs
    assert [run.state for run in job.runs] == ["REQUEUED", "PENDING"]
    assert job_text.where_output(job) == "Output of job 1, run 1 (REQUEUED): /data/slurm-1.out"


def test_the_time_of_a_suspension_is_not_elapsed():
    lines = run_line(end_time=START + 33), step_lines(end=START + 33.5, cpu_us=6_000_000)
    (job,) = cluster(*lines, kept_row(EndTime=START + 33, TimeUsed="0:08")).history().jobs
    assert (job.elapsed_seconds, job.suspended_seconds, job.cpu_efficiency) == (8, 25, 0.75)


@pytest.mark.parametrize(
    ("array", "lines", "queue", "lost"),
    [
        ((4, 1, 4, 1), task(3, 2) + task(1, 4), [], [("1_3", 1)]),
        ((6, 1, 11, 2), task(1, 7), [], [("1_[3,5,9,11]", 4)]),
        ((5, 1, 5, 1), task(1, 5), [], [("1_[2-4]", 3)]),
        ((4, 1, 9, 1), task(1, 9), [], [("1_[*]", 2)]),
        ((3, 1, 3, 1), task(3, 2) + task(1, 3), [], []),
        ((5, 1, 5, 1), task(1, UNSET, nodes=None, array_task_cnt=4), [], []),
        ((5, 1, 5, 1), b"", ["2,4-5%1"], [("1_3", 1)]),
        # The tasks that started after the queue was read are in neither source.
        ((5, 1, 5, 1), task(1, 5), ["2-5"], []),
    ],
)
def test_a_task_that_was_cancelled_while_pending_is_missed(array, lines, queue, lost):
    told = dict(zip(("array_count", "array_min", "array_max", "array_step"), array, strict=True))
    pending = [Run(1, "PENDING", START - 1, array_job_id=1, array_tasks=tasks) for tasks in queue]
    source = cluster(task(2, 1) + lines, step_lines(2, **told), queue=pending)
    found = [job for job in source.history([JobId(1)]).jobs if job.source == "steps"]
    assert [(job.id, job.tasks, job.state) for job in found] == [(*one, "CANCELLED") for one in lost]
    source.queues = [SILENT]
    assert "steps" not in {job.source for job in source.history([JobId(1)]).jobs}


def test_without_the_hook_squeues_rows_and_the_steps_are_the_history():
    steps = (
        step_lines(start=START - 50, end=START - 40) + step_lines(start=START - 30, end=None) + step_lines()
    )
    found = cluster(None, steps, kept_row(RestartCnt=2, Name="a\x1eb") + b"1\x1fcut\n").history()
    (job,) = found.jobs
    assert [(run.state, run.restarts) for run in job.runs] == [
        ("REQUEUED", 0),
        ("NODE_FAIL", 1),
        ("COMPLETED", 2),
    ]
    assert (found.recorded, job.name, job.cpu_time.value) == (True, "a\nb", 9)
    assert found.notes == ("1 lines of the job history cannot be read, and are left out",)


@pytest.mark.parametrize(("age", "warned"), [(2, True), (29, True), (30, False), (0, False)])
def test_without_the_hook_a_short_memory_of_slurms_is_told(age, warned):
    spec = ClusterSpec(
        monitoring=Monitoring(), slurm=SlurmSections(f"JobCompType=jobcomp/filetxt\nMinJobAge={age}")
    )
    assert ["raise MinJobAge to 30" in note for note in cluster(None, spec=spec).history().notes] == [
        True
    ] * warned
    assert cluster(spec=spec).history().notes == ()


@pytest.mark.parametrize(
    ("main", "cgroup", "version", "enforced"),
    [
        ("JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherParams=UsePss,overmemorykill", "", 1, True),
        ("JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherParams=NoOverMemoryKill", "", 1, False),
        ("JobAcctGatherType=jobacct_gather/none\nJobAcctGatherParams=OverMemoryKill", "", 1, False),
        ("JobAcctGatherParams=OverMemoryKill", "", 1, False),
        ("", "", 2, True),
        ("TaskPlugin=affinity,cgroup", "ConstrainRAMSpace=UP", 2, True),
        ("TaskPlugin=task/affinity", "", 2, False),
        ("", "ConstrainRAMSpace=no", 2, False),
    ],
)
def test_settings_are_read_as_slurm_reads_them(main, cgroup, version, enforced):
    spec = ClusterSpec(slurm=SlurmSections(main=main, cgroup=cgroup))
    (job,) = cluster(run_line(), spec=spec, cgroup_version=version).history().jobs
    assert job.memory_limit_enforced == enforced


QUEUE = [
    Run(7, "RUNNING", 0, sluid=SLUID, array_job_id=4, array_task_id=1),
    Run(4, "PENDING", 0, array_job_id=4, array_tasks="2-8:2%2"),
    Run(14, "RUNNING", 0, het_job_id=14, het_job_offset=0),
    Run(15, "RUNNING", 0, het_job_id=14, het_job_offset=1),
]


@pytest.mark.parametrize(
    ("texts", "picked"),
    [
        ("4 4_* 4_[*] 4_[1-2] 4;dev JobId=4", {4, 7}),
        (f"4_1 7 7.0 7.batch 4_1.extern JobId=4_1(7) StepId=4_1.0(7.0) {SLUID} {SLUID}.0", {7}),
        ("4_6 4_[2-8:2%2] 4_[3,4]", {4}),
        ("4_5 15_0 14+2 4+0", set()),
        ("14 14.0+1", {14, 15}),
        ("14+1 14+1.0 15", {15}),
    ],
)
def test_an_id_names_a_job_an_array_a_part_or_tasks(texts, picked):
    for text in texts.split():
        assert {job.job_id for job in cluster(queue=QUEUE).active([JobId.parse(text)])} == picked, text


@pytest.mark.parametrize("text", ["4", "4_1", "4_[2-8:2]", "14+1", "7.0", "4_1.batch", SLUID])
def test_scancel_is_given_no_more_than_was_named(text):
    assert str(JobId.parse(text)) == text


@pytest.mark.parametrize("text", ["", "0", "-1", "--all", "4_", "4.", "4_[", "4,5", "٤", "9" * 10, "4\n5"])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="is no job id"):
        JobId.parse(text)


def test_jobs_are_chosen_by_name_and_partition():
    jobs = cluster(run_line(1, name="a[1]") + run_line(2, name="align", partition="gpu,all")).history().jobs

    def chosen(**fields):
        return [job.job_id for job in filter(selection.matcher(**fields), jobs)]

    assert [chosen(name=name) for name in ("a[1]", "al*", "a")] == [[1], [2], []]
    assert [chosen(partition=name) for name in ("all", "gpu", "g")] == [[1, 2], [2], []]


def test_a_large_array_has_totals_and_rows_for_what_went_wrong():
    lines = b"".join(
        task(n, n, state="FAILED" if n == 7 else "COMPLETED", comment="why") for n in range(1, 31)
    )
    header, row, totals = job_text.summary(cluster(lines, step_lines(7)).history().jobs).splitlines()
    assert (header.split()[-1], row.split()[0], row.split()[-1]) == ("COMMENT", "1_7", "why")
    assert totals == (
        "Array 1, 30 tasks: 29 COMPLETED, 1 FAILED; elapsed 5m00s in all and 10s at most; "
        "CPU time at least 9s; peak memory at least 150MiB"
    )


def test_a_job_that_the_controller_lost_has_ended():
    told = {"name": "old", "user": "bob", "array_job_id": 5, "array_task_id": 1}
    steps = step_lines(6, end=None, **told) + step_lines(6, status=9).partition(b"}\n")[2]
    source = cluster(run_line(6, **LATER), steps)
    assert states(source) == [("5_1", "NODE_FAIL"), ("6", "COMPLETED")]
    (job,) = source.history([JobId(5)]).jobs
    assert (job.name, job.user, job.elapsed_seconds, job.output_file) == ("old", "bob", 10, None)
    assert job.explanation.startswith("slurmctld stopped before it had saved the job")
    source.queues = [SILENT]
    assert states(source) == [("6", "COMPLETED")]


def test_only_what_a_live_queue_lacks_is_stale_in_the_database():
    queued = [Run(2, "RUNNING", 1, start=1), Run(3, "PENDING", 5, restarts=1)]
    stale, requeued, new = Run(1, "RUNNING", 1, start=1), Run(3, "RUNNING", 1, start=1), Run(4, "PENDING", 9)
    runs = distinct(queued, [stale, Run(2, "RUNNING", 1, start=1), requeued, new])
    inferred.end_lost(runs, queued, {}, asked=9)
    assert [run.job_id for run in runs if run.end] == [1]


def test_a_task_keeps_its_name_when_its_arrays_number_is_used_again():
    source = cluster(task(2, 0) + task(1, 1) + run_line(1, "FAILED", **LATER))
    assert states(source, "1_0", "1_1") == [("1_0", "COMPLETED"), ("1_1", "COMPLETED")]


def test_several_jobs_are_shown_with_their_output_without_its_colours():
    line = {
        "format": 1,
        "job_id": 1,
        "start_us": START * 10**6 + 250_000,
        "stdout": "\x1b[1mtoken\x1b[0m=x\n",
    }
    files = {
        "controller/jobs/runs.jsonl": run_line(1, "FAILED", het_job_id=1) + run_line(2, het_job_id=1),
        "worker-0/jobs/steps.jsonl": step_lines(),
        "worker-0/jobs/outputs.jsonl": f"{json.dumps(line)}\n".encode(),
    }
    _, *lines = job_text.summary(FakeJobs(recorded.parse(files)).history([JobId(1)]).jobs).splitlines()
    assert [line.split()[0] for line in lines[:2]] == ["1+0", "1+1"]
    assert lines[2:] == ["The end of /data/slurm-1.out:", "    token=x"]
