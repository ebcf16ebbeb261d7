"""Why sind drained a worker, and the drain's deadline, as they stand in the node's reason in Slurm.

    drain, deadline 2026-12-25T08:30:00Z: new firmware

So a deadline passes to a backup controller as the drain does, and ends with it, whoever resumes the node.
"""

from __future__ import annotations

import calendar
import re
import time
from typing import NamedTuple

DRAIN = "drain"
MAINTENANCE = "maintenance"
ROLLOUT = "rollout"
# The reason with which sind sets a worker down to delete it.
DELETING = "sind delete worker"

_TIME = "%Y-%m-%dT%H:%M:%SZ"
# Slurm appends its own findings after " : ".
_REASON = re.compile(
    rf"({DRAIN}|{MAINTENANCE}|{ROLLOUT})(?:, deadline (\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ))?(?:$| ?: (.*))"
)


class DrainReason(NamedTuple):
    """`kind` is empty for a reason that sind did not give. `deadline` is in epoch seconds."""

    kind: str = ""
    deadline: int | None = None
    text: str = ""

    @classmethod
    def parse(cls, reason: str) -> DrainReason:
        match = _REASON.match(reason)
        if not match:
            return cls(text=reason)
        try:
            deadline = calendar.timegm(time.strptime(match[2], _TIME)) if match[2] else None
        except ValueError:
            return cls(text=reason)
        return cls(match[1], deadline, match[3] or "")

    def __str__(self) -> str:
        head = self.kind if self.deadline is None else f"{self.kind}, deadline {stamp(self.deadline)}"
        return ": ".join(filter(None, (head, self.text)))


def stamp(seconds: float) -> str:
    return time.strftime(_TIME, time.gmtime(seconds))
