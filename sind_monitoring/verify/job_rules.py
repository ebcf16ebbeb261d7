"""Evaluates the rules that a user wrote on jobs."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sind_monitoring.query.jobs.model import Job
from sind_monitoring.text import some
from sind_monitoring.verify.findings import MOST_EVIDENCE, Findings
from sind_monitoring.verify.model import Finding, Status
from sind_monitoring.verify.rules import Condition, JobRule, title
from sind_monitoring.verify.subject import Subject

MOST_NAMED = 10


class Measure(NamedTuple):
    """`may_grow` says that the true or the final value may be higher."""

    value: float | None
    may_grow: bool


_MEASURES: dict[str, tuple[str, Callable[[Job], Measure]]] = {
    "wait": ("s", lambda job: Measure(job.wait_seconds, not (job.start_time or job.finished))),
    "elapsed": ("s", lambda job: Measure(job.elapsed_seconds or 0, not job.finished)),
    "cpuEfficiency": (
        "",
        lambda job: Measure(
            job.cpu_efficiency if job.finished else None, bool(job.cpu_time and job.cpu_time.lower_bound)
        ),
    ),
    "memoryEfficiency": (
        "",
        lambda job: Measure(
            job.memory_efficiency, not job.finished or bool(job.peak_memory and job.peak_memory.lower_bound)
        ),
    ),
}


def check(subject: Subject, rule: JobRule, findings: Findings) -> None:
    for status, summary, jobs in _problems(subject, rule):
        named = f"{summary}: {some((job.id for job in jobs), MOST_NAMED)}" if jobs else summary
        evidence = tuple(_described(job, rule) for job in list(jobs)[:MOST_EVIDENCE])
        findings.add(
            Finding(title(rule), status, "", subject.end, subject.end, named, evidence or (summary,))
        )


def _problems(subject: Subject, rule: JobRule) -> Iterator[tuple[Status, str, Sequence[Job]]]:
    jobs, lack = [job for job in subject.jobs.since(subject.start) if _selects(rule, job)], subject.jobs.lack
    count = sum(job.tasks for job in jobs)
    if lack:
        yield "unknown", f"jobs may be missing: {lack}", ()
    if rule.count and _holds(rule.count, Measure(count, bool(lack))) is False:
        yield "violation", f"the count of jobs is {count}, not {rule.count}", jobs
    if not (jobs or rule.count or lack):
        yield "unknown", "the rule selects no job; check its names, or give it a count", ()
    if others := [job for job in jobs if rule.states and job.state not in rule.states]:
        yield "violation", f"jobs are not {' or '.join(rule.states)}", others
    for key, condition in rule.figures.items():
        unit, measure = _MEASURES[key]
        if broken := [job for job in jobs if _holds(condition, measure(job)) is False]:
            yield "violation", f"jobs' {key} is not {condition}{unit}", broken
        if open_ := [job for job in jobs if _holds(condition, measure(job)) is None]:
            yield "unknown", f"jobs' {key} is not measured, or not final", open_


def _selects(rule: JobRule, job: Job) -> bool:
    fields = {"name": job.name, "user": job.user, "partition": job.partition, "state": job.state}
    return all(
        any(fnmatchcase(fields[key], one) for one in patterns) for key, patterns in rule.select.items()
    )


def _holds(condition: Condition, measure: Measure) -> bool | None:
    """None if a higher value would give another answer."""
    if measure.value is None:
        return None
    holds = condition.holds(measure.value)
    higher = (max(measure.value, condition.limit), max(measure.value, condition.limit) + 1)
    return None if measure.may_grow and any(condition.holds(one) != holds for one in higher) else holds


def _described(job: Job, rule: JobRule) -> str:
    figures = (
        f", {key} {value:g}{_MEASURES[key][0]}"
        for key in rule.figures
        if (value := _MEASURES[key][1](job).value) is not None
    )
    return f"job {job.id} ({job.name}) of {job.user} in {job.partition}: {job.state}{''.join(figures)}"
