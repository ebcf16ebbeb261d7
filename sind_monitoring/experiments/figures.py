"""Computes a run's figures from its jobs' records. Nothing here reads a file or the clock."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from msgspec.structs import asdict

from sind_monitoring.archive import format
from sind_monitoring.errors import InputError
from sind_monitoring.experiments import sdiag
from sind_monitoring.experiments.model import Run, Summary, Waits
from sind_monitoring.experiments.sources import Observed
from sind_monitoring.experiments.units import duration
from sind_monitoring.query.jobs.model import Job, seconds, submitted
from sind_monitoring.query.jobs.workloads import WorkloadRun
from sind_monitoring.text import counted, listed, one_line

# A shorter job counts as this long in its slowdown, as is usual in the literature.
SLOWDOWN_BOUND = 10
# Jobs that reach Slurm later than this are not the load that was meant.
ON_TIME_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Span:
    """One run of a job. Times are seconds since the epoch, and `elapsed` leaves suspensions out."""

    start: float
    end: float
    elapsed: float
    cpus: int
    nodes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Scheduled:
    """A job and its runs. `key` is the same for the same job of another run of the load."""

    key: str
    job: Job
    submit: float
    wait: float
    spans: tuple[Span, ...]

    @property
    def cpus(self) -> int:
        return self.job.cpus or 1

    @property
    def slowdown(self) -> float:
        total = self.wait + sum(span.elapsed for span in self.spans)
        return max(1, total / max(self.spans[-1].elapsed, SLOWDOWN_BOUND))


@dataclass(frozen=True)
class Sample:
    """One repeat of one side. `missing` counts the workload's jobs that have no record."""

    observed: Observed
    run: Run
    jobs: Sequence[Scheduled]
    node_cpus: dict[str, int]
    missing: int

    @property
    def late(self) -> float:
        record = self.run.workload
        return record.late_seconds.p99 if record and record.late_seconds else 0

    @property
    def warnings(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        observed, run, record = self.observed, self.run, self.run.workload
        yield from observed.notes
        if self.missing or not record:
            yield from observed.history.notes
        if self.missing:
            yield f"the figures lack {counted(self.missing, 'job')} that Slurm no longer knows"
        if record and not record.complete:
            yield f"the run was cut short, with {record.submitted} of {record.planned} jobs submitted"
        if unended := sum(one.job.tasks for one in self.jobs if not one.job.finished):
            yield f"the figures are not final, with {counted(unended, 'job')} still in the queue"
        if run.other_jobs:
            yield f"{counted(run.other_jobs, 'other job')} ran beside the workload's"
        if self.late > ON_TIME_SECONDS:
            yield (
                "the host was too busy to keep the schedule, or too many jobs came at once: at the 99th "
                f"percentile they reached Slurm {duration(self.late)} late"
            )
        if lemons := record.lemons if record else observed.lemons:
            yield f"a lemon's weight changed placement: Slurm filled {listed(lemons, 'and')} last"
        if (verdict := observed.verdict) is not None and not verdict.passed:
            word, status = (
                ("failed", "violation") if verdict.outcome == "fail" else ("cannot tell", "unknown")
            )
            first = next((one for one in verdict.findings if one.status == status), None)
            yield f"the verdict {word}" + (
                f": {one_line(f'{first.node} {first.counted}')[:200]}" if first else ""
            )


def samples(observed: Observed, repeats: int = 1) -> list[Sample]:
    """Those of the last runs of a workload, or else one of all the cluster's jobs."""
    records = observed.history.workloads[-repeats:]
    if repeats > 1 and len(records) < repeats:
        raise InputError(
            f"{observed.name} has {counted(len(records), 'run')} of a workload, not {repeats}",
            "use sind workload run for each repeat, or compare cluster files with --workload",
        )
    if not (records or observed.history.jobs):
        raise InputError(
            f"{observed.name} has no jobs", *observed.history.notes[:1] or ["see sind workload run"]
        )
    return [sample(observed, record) for record in records or [None]]


def sample(observed: Observed, record: WorkloadRun | None) -> Sample:
    every = observed.history.jobs
    jobs, others = _of_workload(every, record) if record else (_keyed_by_name(every), [])
    ran = [one for one in jobs if one.spans]
    node_cpus = record.node_cpus if record else observed.node_cpus
    cpus = sum(node_cpus.values())
    first = min((one.submit for one in jobs), default=0)
    if record and ran:  # Slurm rounds a submit time down, but no job came before the run's start.
        first = max(first, min(record.start, *(one.spans[-1].end for one in ran)))
    last = max((one.spans[-1].end for one in ran), default=first)
    used = sum(span.cpus * span.elapsed for one in ran for span in one.spans)
    statistics = observed.files.get(f"{format.SCHEDULER}sdiag.txt", "")
    counts = record.scheduling if record else sdiag.scheduling(statistics)
    outcomes: Counter[str] = Counter()
    for one in jobs:
        outcomes[one.job.state] += one.job.tasks
    run = Run(
        name=observed.name,
        cluster=observed.cluster,
        cpus=cpus,
        jobs=outcomes.total(),
        started=len(ran),
        makespan_seconds=round(last - first, 3) if ran else None,
        # Jobs that share CPUs are each allocated all of them.
        utilization=round(min(1, used / cpus / (last - first)), 4) if cpus and last > first else None,
        wait_seconds=summary([one.wait for one in ran]),
        bounded_slowdown=summary([one.slowdown for one in ran]),
        outcomes=dict(outcomes.most_common()),
        backfilled_share=round(counts.backfilled / counts.started, 4) if counts and counts.started else None,
        scheduler=counts,
        waits_by_user=_waits(sorted(ran, key=lambda one: one.job.user), lambda one: one.job.user),
        waits_by_size=_waits(sorted(ran, key=lambda one: one.cpus), lambda one: size_class(one.cpus)),
        other_jobs=sum(any(s.start < last and s.end > first for s in _spans(job)) for job in others),
        verdict=observed.verdict.outcome if observed.verdict is not None else None,
        workload=record,
    )
    found = len({_number(one.job) for one in jobs})
    return Sample(observed, run, jobs, node_cpus, record.submitted - found if record else 0)


def _number(job: Job) -> int:
    """What sbatch answered."""
    return job.array_job_id or job.het_job_id or job.job_id


def _of_workload(every: Sequence[Job], record: WorkloadRun) -> tuple[list[Scheduled], list[Job]]:
    """The run's jobs, and the others. Slurm may have used a job's number before, or again since."""
    places = {
        number: place for place, number in zip(range(1, record.planned + 1), record.ids(), strict=False)
    }
    own, others = [], []
    for job in every:
        if _number(job) in places and math.floor(record.start) <= submitted(job) <= record.end:
            part = job.id.removeprefix(str(_number(job)))
            own.append(_scheduled(f"#{places[_number(job)]}{part}", job))
        else:
            others.append(job)
    return own, others


def _keyed_by_name(jobs: Sequence[Job]) -> list[Scheduled]:
    """Without a workload's order, a job is the n-th of its name and user."""
    seen: Counter[tuple[str, str]] = Counter()
    keyed = []
    for job in jobs:
        seen[job.user, job.name] += 1
        keyed.append(_scheduled(f"{job.user}/{job.name}/{seen[job.user, job.name]}", job))
    return keyed


def _scheduled(key: str, job: Job) -> Scheduled:
    wait = sum(run.wait_seconds for run in job.runs if run.start_time)
    return Scheduled(key, job, submitted(job), wait, tuple(_spans(job)))


def _spans(job: Job) -> Iterator[Span]:
    for run in job.runs:
        if run.start_time:
            start, elapsed = seconds(run.start_time), run.elapsed_seconds or 0
            end = seconds(run.end_time) if run.end_time else start + elapsed + (run.suspended_seconds or 0)
            yield Span(start, end, elapsed, run.cpus or 1, run.nodes)


def size_class(cpus: int) -> str:
    most = 1 << (cpus - 1).bit_length()
    return str(most) if most <= 2 else f"{most // 2 + 1}-{most}"


def quantile(ordered: Sequence[float], share: float) -> float:
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return round(low + (high - low) * part, 3)


def summary(values: Sequence[float]) -> Summary:
    if not (ordered := sorted(values)):
        return Summary(None, None, None, None)
    return Summary(round(fmean(ordered), 3), *(quantile(ordered, share) for share in (0.5, 0.95, 1)))


def _waits(jobs: Sequence[Scheduled], group: Callable[[Scheduled], str]) -> dict[str, Waits]:
    groups: dict[str, list[float]] = {}
    for one in jobs:
        groups.setdefault(group(one), []).append(one.wait)
    return {name: Waits(**asdict(summary(waits)), jobs=len(waits)) for name, waits in groups.items()}
