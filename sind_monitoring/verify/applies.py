"""What `sind apply` is known to cause, by the record of each one."""

import re
from collections.abc import Iterator
from functools import cache

from sind_monitoring.cluster.events import APPLY, ROLLED_BACK, applied_units
from sind_monitoring.query.levels import at_least
from sind_monitoring.query.model import SECOND, LogLine, Logs
from sind_monitoring.realm.state import Event
from sind_monitoring.verify.downtimes import command
from sind_monitoring.verify.samples import Span
from sind_monitoring.verify.slurm_lines import slurm_error, unstamped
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
# A daemon that has taken settings which another refuses may find fault with one, or fail to reach the other.
_HALF_APPLIED = re.compile(
    r"invalid \w+Parameters|persist|slurmdbd|socket|connect|authenticat|slurm_(send|receive|unpack)",
    re.IGNORECASE,
)
_STARTS = re.compile(r"Reconfigure signal \(SIGHUP\) received|Caught SIGHUP|(Start|Stopp)ing \S+\.service")
_WORKS = {
    "slurmctld.service": re.compile(r"Running as primary controller"),
    "slurmd.service": re.compile(r"slurmd started on|Resuming operation, reconfigure failed"),
    "slurmdbd.service": re.compile(r"slurmdbd version \S+ started"),
}
# slurmdbd's last words on each request that it refuses.
_REFUSED_REQUEST = "Processing last message from connection"
# What systemd says when a daemon is told to stop, and when it has ended by itself.
_STOPS, _FAILS = "Stopping ", "Main process exited"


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


class Errors:
    """Tells which lines of level err or worse an apply has caused."""

    def __init__(self, subject: Subject, logs: Logs) -> None:
        self._subject, self._logs = subject, logs
        self._turns, self._lines = cache(self._read_turns), cache(self._read_lines)

    def reason(self, line: LogLine) -> str:
        """Why the line is expected, or nothing. That of a job's step never is."""
        error, event = slurm_error(line), _during(self._subject, line.unit, line.time / SECOND)
        if not event or (error and error.step):
            return ""
        refusal = event.left == ROLLED_BACK and (_HALF_APPLIED.search(line.message) or self._refuses(line))
        return command(event) if refusal or (error and _EFFECTS.fullmatch(error.text)) else ""

    def _refuses(self, line: LogLine) -> bool:
        """Whether its daemon was still reading its settings, or slurmdbd was refusing sacctmgr."""
        if line.unit not in _WORKS:  # slurmrestd does not say when it works, and ends if it refuses
            ends = (one for one in self._later(line) if _STOPS in one.message or _FAILS in one.message)
            return next((_FAILS in one.message for one in ends), False)
        turns = reversed(self._turns(line.unit))
        if not next((works for node, time, works in turns if node == line.node and time <= line.time), False):
            return True
        return line.unit == "slurmdbd.service" and any(
            _REFUSED_REQUEST in one.message and one.time <= line.time + SECOND for one in self._later(line)
        )

    def _later(self, line: LogLine) -> Iterator[LogLine]:
        return (one for one in self._lines(line.unit) if one.node == line.node and one.time >= line.time)

    def _read_lines(self, unit: str) -> list[LogLine]:
        return list(self._logs.lines(self._subject.lines(units=(unit,), levels=at_least("info"))))

    def _read_turns(self, unit: str) -> list[tuple[str, int, bool]]:
        """The node and time of each line with which the daemon begins to start, or takes up its work."""
        return [
            (line.node, line.time, bool(works))
            for line in self._read_lines(unit)
            if (works := _WORKS[unit].match(said := unstamped(line.message))) or _STARTS.match(said)
        ]


def for_drain(subject: Subject, logs: Logs, worker: str, time: float) -> str:
    """Why slurmctld drained a worker by itself, if that was for a registration during an apply."""
    if not (event := _during(subject, "slurmctld.service", time)):
        return ""
    said = logs.lines(subject.lines(units=("slurmctld.service",), text=f"Setting node {worker} {_INVALID}"))
    return command(event) if any(abs(line.time / SECOND - time) < 1 for line in said) else ""
