"""The built-in check on processes that were killed for lack of memory."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sind_monitoring.cluster.events import STOPS
from sind_monitoring.realm.state import Event
from sind_monitoring.verify import downtimes, scrapes
from sind_monitoring.verify.findings import Findings
from sind_monitoring.verify.job_errors import OVER_MEMORY
from sind_monitoring.verify.model import OOM, Finding
from sind_monitoring.verify.samples import Series
from sind_monitoring.verify.subject import Subject


class Reading(NamedTuple):
    """A node's count of kills, which starts at zero whenever the node does."""

    time: float
    kills: float
    evidence: str


def check(subject: Subject, node: str, stored: Sequence[Series], findings: Findings) -> None:
    """A kill by a job's own memory limit is expected, as far as the jobs' records account for it."""
    events = [event for event in subject.record.events if event.node == node]
    stops = [event for event in events if event.action in STOPS and event.time <= subject.end]
    readings = [
        Reading(time, run.value, series.cited(run))
        for series in stored
        for run in series.runs
        # A run may span a stop, after which the count may be back at its old value.
        for time in (run.first, run.last, *(stop.time for stop in stops if run.first < stop.time < run.last))
    ]
    for before, stop in zip([None, *events], events, strict=False):
        command = downtimes.command(stop)
        if stop.oom_kills:
            readings.append(
                Reading(stop.time, stop.oom_kills, f"{command} found the count at {stop.oom_kills}")
            )
        never_ready = before and before.action == "create" and not before.succeeded
        if stop.oom_kills is None and stop.time >= subject.start and not never_ready:
            summary = "its last OOM kills are not known, as the exporter did not answer when it was stopped"
            findings.add(Finding(OOM, "unknown", node, stop.time, stop.time, summary, (command,)))

    accounted = 0
    for reading, kills in _rises(sorted(readings), stops):
        if reading.time < subject.start:
            continue
        runs = subject.jobs.runs(subject.start - scrapes.interval(subject), reading.time)
        limited = [run for run in runs if run.killed_by == "job_memory_limit" and node in run.nodes]
        own = max(0, min(kills, sum(run.oom_kills or 0 for run in limited) - accounted))
        accounted += own
        for count, expected in ((own, OVER_MEMORY), (kills - own, "")):
            summary, time = "a process was killed for lack of memory (OOM)", reading.time
            if count:
                findings.fault(
                    Finding(OOM, "violation", node, time, time, summary, (reading.evidence,), count), expected
                )


def _rises(readings: Sequence[Reading], stops: Sequence[Event]) -> Iterator[tuple[Reading, int]]:
    """Each reading at which the count had risen, and by how much."""
    before, pending = Reading(-math.inf, 0, ""), [stop for stop in stops if stop.finished]
    for reading in readings:
        dropped = reading.kills < before.kills
        # A drop during a stop is that stop's, and any other stop is over once it has finished.
        over = [stop for stop in pending if reading.time > (stop.time if dropped else stop.finished or 0)]
        pending = pending[len(over) :]
        if kills := round(reading.kills - (0 if dropped or over else before.kills)):
            yield reading, kills
        before = reading
