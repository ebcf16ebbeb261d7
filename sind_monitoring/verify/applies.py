"""What `sind apply` is known to cause, by the record of each one."""

import re
from collections.abc import Iterator

from sind_monitoring.cluster.events import APPLY, ROLLED_BACK, applied_units
from sind_monitoring.query.model import SECOND, LogLine, Logs
from sind_monitoring.realm.state import Event
from sind_monitoring.verify.downtimes import command
from sind_monitoring.verify.samples import Span
from sind_monitoring.verify.slurm_lines import SlurmError, slurm_error
from sind_monitoring.verify.subject import Subject

# Nobody knows how long one took whose command was killed.
_USUAL_SECONDS = 60

_INVALID = "state to INVAL with reason:"
_EFFECTS = re.compile(
    "|".join(
        (
            # slurmctld's saved nodes and ended jobs may name what the change took away.
            r"Invalid partition \(\S+\) for JobId=.*",
            r"gres_(node|job|step)_state_unpack: no plugin configured to unpack data type .*",
            # A slurmd may register before it has read the files. sind resumes one that is drained for that.
            r"Node \S+ appears to have a different slurm.conf than the slurmctld\..*",
            rf"Setting node \S+ {_INVALID}.*",
            r"_slurm_rpc_node_registration node=\S+: Invalid argument",
        )
    )
)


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
    return command(event) if event and event.left == ROLLED_BACK else ""


def for_line(subject: Subject, line: LogLine) -> str:
    """Why a line of level err or worse is expected, or nothing. That of a job's step never is."""
    error = slurm_error(line)
    if error and error.step:
        return ""
    return for_refusal(subject, line.unit, line.time / SECOND) or (
        _for_error(subject, error) if error else ""
    )


def _for_error(subject: Subject, error: SlurmError) -> str:
    event = _during(subject, f"{error.daemon}.service", error.time)
    return command(event) if event and _EFFECTS.fullmatch(error.text) else ""


def for_drain(subject: Subject, logs: Logs, worker: str, time: float) -> str:
    """Why slurmctld drained a worker by itself, if that was for a registration during an apply."""
    if not (event := _during(subject, "slurmctld.service", time)):
        return ""
    said = logs.lines(subject.lines(units=("slurmctld.service",), text=f"Setting node {worker} {_INVALID}"))
    return command(event) if any(abs(line.time / SECOND - time) < 1 for line in said) else ""
