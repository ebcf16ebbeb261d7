"""The errors with which Slurm ends a job that a drain's deadline requeues."""

import re
from dataclasses import replace

from sind_monitoring.agent import deadlines
from sind_monitoring.query.model import SECOND, LogLine, Logs
from sind_monitoring.verify.expected_errors import LAG
from sind_monitoring.verify.subject import Subject

REASON = "sind drain --deadline"

_REQUEUED = re.compile(rf"{re.escape(deadlines.REQUEUED)} job (\S+) \(JobId=(\d+)\) from \S+")
_KILLED = re.compile(
    r"\berror: \*\*\* (?:JOB|STEP) ([\d+]+)\S* ON \S+ CANCELLED AT \S+ DUE TO JOB REQUEUE \*\*\*$"
)


class Requeues:
    """Read from the controllers' own lines, so a requeue by anyone else stays an error."""

    def __init__(self, subject: Subject, logs: Logs) -> None:
        self._subject, self._logs = subject, logs
        self._times: dict[str, list[float]] | None = None

    def reason(self, line: LogLine) -> str:
        """Why this error is expected, or nothing."""
        if not (killed := _KILLED.search(line.message)):
            return ""
        time = line.time / SECOND
        return REASON if any(at - 1 <= time <= at + LAG for at in self._read().get(killed[1], ())) else ""

    def _read(self) -> dict[str, list[float]]:
        if self._times is None:
            subject = self._subject
            wider = replace(subject, start=max(subject.start - LAG, subject.record.created))
            self._times = {}
            for line in self._logs.lines(wider.lines(text=deadlines.REQUEUED)):
                if line.unit.startswith(deadlines.UNIT) and (found := _REQUEUED.fullmatch(line.message)):
                    for name in found.groups():
                        self._times.setdefault(name, []).append(line.time / SECOND)
        return self._times
