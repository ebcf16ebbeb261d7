"""Takes a line of one of Slurm's daemons apart."""

import re
from dataclasses import dataclass

from sind_monitoring.query.levels import STAMP
from sind_monitoring.query.model import SECOND, LogLine

_UNIT = re.compile(r"(slurm(?:ctld|d|dbd|restd))\.service|.*slurmstepd\.scope")
# Slurm's time stamp, or MariaDB's with its thread. In syslog, a slurmstepd's title and process id come first.
_HEAD = re.compile(rf"{STAMP} |\d{{4}}-\d\d-\d\d +\d+:\d\d:\d\d (?:\d+ )?|\[[^\]]+\]\[\d+\]: ")
_ERROR = re.compile(r"(?:\[((\d+)[.+][^\]]*)\] |[-\w.]+: )?error: (?:sched: )?(.*)", re.DOTALL)


@dataclass(frozen=True)
class SlurmError:
    """`step` and `job_id` are those of a slurmstepd, whose `daemon` is slurmd."""

    time: float
    node: str
    daemon: str
    step: str
    job_id: int | None
    text: str


def unstamped(message: str) -> str:
    """The message without the time that a daemon put before it."""
    return message[found.end() :] if (found := _HEAD.match(message)) else message


def slurm_error(line: LogLine) -> SlurmError | None:
    unit, error = _UNIT.fullmatch(line.unit), _ERROR.fullmatch(unstamped(line.message))
    if not (unit and error):
        return None
    job_id = int(error[2]) if error[2] else None
    return SlurmError(line.time / SECOND, line.node, unit[1] or "slurmd", error[1] or "", job_id, error[3])
