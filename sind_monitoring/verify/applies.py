"""What `sind apply` is known to cause, by the record of each one."""

import re
from collections.abc import Iterator

from sind_monitoring.cluster.events import APPLY, applied_units
from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.realm.state import Event
from sind_monitoring.verify.samples import Span
from sind_monitoring.verify.slurm_lines import SlurmError, slurm_error
from sind_monitoring.verify.subject import Subject

APPLIED = "sind apply"
REFUSED = "sind apply was rolled back"
# Nobody knows how long one took whose command was killed.
_USUAL_SECONDS = 60

# What slurmctld says while it reads the jobs that have ended, which may name what the change took away.
# sind refuses to take it from a job that has not ended.
_LEFTOVERS = re.compile(r"Invalid partition \(\S+\) for JobId=.*")
# A slurmd may register before it is told to read the files.
_OTHER_CONFIG = re.compile(r"Node \S+ appears to have a different slurm.conf than the slurmctld\..*")


def spans(subject: Subject, unit: str) -> Iterator[tuple[Event, Span]]:
    """Each apply that involved this unit, from its start until it had worked or was rolled back."""
    for event in subject.record.events:
        if event.action == APPLY and unit in applied_units(event):
            yield event, (event.time, event.finished or event.time + _USUAL_SECONDS)


def _during(subject: Subject, unit: str, time: float) -> Event | None:
    return next((event for event, (start, end) in spans(subject, unit) if start <= time <= end), None)


def for_refusal(subject: Subject, unit: str, time: float) -> str:
    """Why this daemon may have refused its settings at this time, or nothing."""
    event = _during(subject, unit, time)
    return REFUSED if event and event.left else ""


def for_line(subject: Subject, line: LogLine) -> str:
    """Why a line of level err or worse is expected, or nothing. That of a job's step never is."""
    error = slurm_error(line)
    if error and error.step:
        return ""
    return for_refusal(subject, line.unit, line.time / SECOND) or (
        _for_error(subject, error) if error else ""
    )


def _for_error(subject: Subject, error: SlurmError) -> str:
    known = _LEFTOVERS.fullmatch(error.text) or _OTHER_CONFIG.fullmatch(error.text)
    return APPLIED if known and _during(subject, f"{error.daemon}.service", error.time) else ""
