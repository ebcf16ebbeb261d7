"""Tells from a worker's notes how many incidents it had. Nothing here reads a file or the clock.

A worker has at most two open: an outage, and one for checks that fail while it can work.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sind_monitoring.records.incident_log import Note

SLURMD = "slurmd"
MUNGE = "munge"
# The node as a whole does not answer.
NODE = "node"
# It answers, but was set down in Slurm.
DOWN = "down"
OUTAGES = (SLURMD, MUNGE, NODE, DOWN)


@dataclass
class Incident:
    """`faults` has the first note of each cause, and `pending` the causes that have not recovered."""

    faults: list[Note] = field(default_factory=list)
    pending: set[str] = field(default_factory=set)
    closed: float | None = None

    @property
    def opened(self) -> float:
        return self.faults[0].time

    @property
    def cause(self) -> str:
        return self.faults[0].cause


def is_outage(cause: str) -> bool:
    return cause.partition(":")[0] in OUTAGES


def incidents(notes: Iterable[Note]) -> list[Incident]:
    """Oldest first."""
    story = _Story()
    for note in notes:
        story.take(note)
    return story.incidents


def is_news(known: Sequence[Note], note: Note) -> bool:
    story = _Story()
    for earlier in known:
        story.take(earlier)
    return story.take(note)


class _Story:
    def __init__(self) -> None:
        self.incidents: list[Incident] = []
        # By whether it is the outage.
        self._open: dict[bool, Incident] = {}

    def take(self, note: Note) -> bool:
        """Says whether the note changed anything."""
        return self._fault(note) if note.event == "fault" else self._recovery(note)

    def _fault(self, note: Note) -> bool:
        outage = is_outage(note.cause)
        if not outage and True in self._open:
            # Any check may fail on a worker that is out. One that still does afterwards is another fault.
            return _witness(self._open[True], note)
        if outage not in self._open:
            self._open[outage] = Incident()
            self.incidents.append(self._open[outage])
        incident = self._open[outage]
        fresh = note.cause not in incident.pending
        incident.pending.add(note.cause)
        _witness(incident, note)
        return fresh

    def _recovery(self, note: Note) -> bool:
        outage = is_outage(note.cause)
        incident = self._open.get(outage)
        if incident is None:
            return False
        healed = {cause for cause in incident.pending if f"{cause}:".startswith(f"{note.cause}:")}
        incident.pending -= healed
        if not incident.pending:
            self._open.pop(outage).closed = note.time
        return bool(healed)


def _witness(incident: Incident, note: Note) -> bool:
    fresh = all(fault.cause != note.cause for fault in incident.faults)
    if fresh:
        incident.faults.append(note)
    return fresh
