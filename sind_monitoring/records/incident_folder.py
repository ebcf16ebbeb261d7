"""What lies in the folder that a cluster's controllers and workers share."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sind_monitoring.records import incident_log

# Where the nodes see it, and its name beside their own folders.
MOUNT = "/var/lib/sind-shared"
NAME = "shared"

INCIDENTS = "incidents"
# Empty files named `<node>.<mark>`. A daemon's name marks it from its start until it ends or is ended on
# purpose, so a mark that outlives its daemon tells of a node that died.
MARKS = "marks"
DAEMONS = ("munge", "slurmd")
FROZEN = "frozen"
NO_PYTHON = "no-python"
# The one mark with content: when the node was made, in seconds since the epoch.
CREATED = "created"
# While this file exists, a controller has to review the workers. Slurm's user may make it too.
DUE = "due/review"
REVIEW = "review.json"
VERSION = 1


class Review(NamedTuple):
    """What the last review learnt from Slurm: each partition's workers, and those that were down.

    `weights` holds what the user had given a lemon through scontrol.
    """

    partitions: Mapping[str, Sequence[str]] | None = None
    down: Sequence[str] = ()
    weights: Mapping[str, int] = {}

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **self._asdict()}).encode() + b"\n"

    @classmethod
    def decode(cls, text: bytes | None) -> Review:
        """What cannot be read is as good as no review."""
        try:
            fields = json.loads(text or b"")
            if fields["version"] != VERSION:
                return cls()
            partitions = {name: list(map(str, members)) for name, members in fields["partitions"].items()}
            weights = {name: int(weight) for name, weight in fields["weights"].items()}
            return cls(partitions, list(map(str, fields["down"])), weights)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
            return cls()


def created(shared: str, worker: str) -> float | None:
    return seconds(incident_log.content(f"{shared}/{MARKS}/{worker}.{CREATED}"))


def seconds(mark: bytes) -> float | None:
    return float(mark) if mark.strip().isdigit() and len(mark) < 13 else None
