"""A run's figures, against schedules that are worked out on paper."""

import msgspec
import pytest
from msgspec.structs import astuple, replace

from sind_monitoring.errors import InputError
from sind_monitoring.experiments import figures, sdiag
from sind_monitoring.query.jobs import recorded
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.workloads import Cycles, Lateness, Scheduling
from tests.doubles.fake_jobs import FakeJobs
from tests.support.job_lines import run_line
from tests.support.report_jobs import START, job, task
from tests.support.schedules import BACKFILL, BUILTIN, jobs_of, observed, record_of, sample

SDIAG = """\
Data since      {since}
Jobs started:   {started}

Main schedule statistics (microseconds):
\tMax cycle:    900
\tTotal cycles: {cycles}
\tMean cycle:   {mean}

Backfilling stats
\tTotal backfilled jobs (since last slurm start): 999
\tTotal backfilled jobs (since last stats cycle start): {backfilled}
\tTotal cycles: 0
\tMax cycle:  0
"""


def test_the_figures_are_those_on_paper():
    run = sample(BUILTIN).run
    assert (run.jobs, run.started, run.cpus, run.makespan_seconds) == (3, 3, 2, 110)
    assert run.utilization == round((60 + 2 * 20 + 30) / (2 * 110), 4)
    assert astuple(run.wait_seconds) == (45.667, 59, 76.1, 78)
    assert (run.bounded_slowdown.mean, run.bounded_slowdown.max) == (2.85, 3.95)
    assert {user: (one.jobs, one.mean) for user, one in run.waits_by_user.items()} == {
        "alice": (2, 39),
        "bob": (1, 59),
    }
    assert {size: one.max for size, one in run.waits_by_size.items()} == {"1": 78, "2": 59}
    better = sample(BACKFILL).run
    assert (better.makespan_seconds, better.utilization, better.wait_seconds.median) == (80, 0.8125, 0)


def test_the_makespan_does_not_begin_before_the_run():
    assert sample(BUILTIN, start=START + 0.6).run.makespan_seconds == 109.4


def test_a_short_job_counts_as_ten_seconds_in_its_slowdown():
    assert sample([(0, 29, 30, 1, "a"), (0, 2, 3, 1, "a")]).run.bounded_slowdown.mean == (3 + 1) / 2


def test_sizes_are_grouped_by_powers_of_two():
    assert [figures.size_class(cpus) for cpus in (1, 2, 3, 4, 5, 8, 9)] == [
        "1",
        "2",
        "3-4",
        "3-4",
        "5-8",
        "5-8",
        "9-16",
    ]


def test_a_job_that_never_started_has_no_wait_and_does_not_end_the_run():
    jobs = [job(1, submit=0, start=1, end=11), job(2, "CANCELLED", submit=0, start=None, end=99)]
    (found,) = figures.samples(observed(jobs))
    assert (found.run.makespan_seconds, found.run.wait_seconds.max, found.run.started) == (11, 1, 1)
    assert found.run.outcomes == {"COMPLETED": 1, "CANCELLED": 1}
    (none,) = figures.samples(observed(jobs[1:]))
    assert (none.run.makespan_seconds, none.run.utilization, none.run.wait_seconds.mean) == (None, None, None)


def test_a_requeued_job_has_the_waits_and_the_cpu_time_of_all_its_runs():
    first = job(1, "PREEMPTED", submit=0, start=5, end=15)
    (found,) = figures.samples(observed([job(1, submit=15, start=30, end=50, earlier_runs=(first,))]))
    assert (found.run.wait_seconds.max, found.run.utilization, found.run.bounded_slowdown.max) == (
        20,
        0.3,
        2.5,
    )


def test_only_the_jobs_of_the_last_workload_count():
    earlier = jobs_of([(-50, -50, -40, 1, "old")] * 2)
    tasks = [task(5, index, number, submit=1, start=1, end=9) for index, number in ((0, 6), (1, 5))]
    beside, number_again = job(3, submit=0, start=0, end=5), job(4, submit=20_000, start=20_000, end=20_001)
    jobs = [*earlier, beside, job(4, submit=0, start=2, end=4), *tasks, number_again]
    both = observed(jobs, record_of([1, 2], start=START - 50), record_of([4, 0, 5]))
    (last,) = figures.samples(both)
    assert [one.key for one in last.jobs] == ["#1", "#3_0", "#3_1"]
    assert list(last.warnings) == ["1 other job ran beside the workload's"]
    assert [one.run.jobs for one in figures.samples(both, 2)] == [2, 3]
    with pytest.raises(InputError, match="dev has 2 runs of a workload, not 3"):
        figures.samples(both, 3)
    with pytest.raises(InputError, match="dev has no jobs"):
        figures.samples(observed([]))


@pytest.mark.parametrize(
    ("record", "warning"),
    [
        ({"late_seconds": Lateness(0.1, 4.2, 5)}, "the host was too busy to keep the schedule"),
        ({"lemons": ("worker-1",)}, "a lemon's weight changed placement: Slurm filled worker-1 last"),
        ({"complete": False, "planned": 9}, "the run was cut short, with 3 of 9 jobs submitted"),
        ({"submitted": 5}, "the figures lack 2 jobs that Slurm no longer knows"),
    ],
)
def test_what_spoils_a_run_is_told(record, warning):
    assert list(sample(BUILTIN).warnings) == []
    (told,) = sample(BUILTIN, **record).warnings
    assert told.startswith(warning)


def test_the_schedulers_figures_are_those_of_the_run_alone():
    before = SDIAG.format(since=1, started=10, cycles=10, mean=100, backfilled=4)
    after = SDIAG.format(since=1, started=30, cycles=40, mean=250, backfilled=9)
    counts = sdiag.scheduling(after, before)
    assert counts == Scheduling(Cycles(30, 0.0003, 0.0009), Cycles(0, None, None), 20, 5)
    assert sample(BUILTIN, scheduling=counts).run.backfilled_share == 0.25
    assert sdiag.scheduling(after, before.replace("since      1", "since      0")).started == 30
    assert sdiag.scheduling("") is None


def test_a_workloads_record_travels_with_the_jobs():
    record = record_of([7, 8, 9, 0, 0, 1, 12])
    assert list(record.ids()) == [7, 8, 9, 0, 0, 1, 12]
    older = replace(record, start=1)
    files = {
        "controller/jobs/runs.jsonl": run_line(),
        "controller/jobs/workloads.jsonl": msgspec.json.encode(record) + b"\n{cut\n",
        "controller-backup/jobs/workloads.jsonl": msgspec.json.encode(older) + b"\n",
        "worker-0/jobs/workloads.jsonl": msgspec.json.encode(record) + b"\n",
    }
    source = FakeJobs(recorded.parse(files), ())
    assert source.history().workloads == (older, record)
    assert source.history([JobId.parse("1")]).workloads == ()
