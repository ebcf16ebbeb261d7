"""The times in which a node or its service may be away, because the user sent it away."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from sind_monitoring.cluster.events import APPLY, MIGRATE, RESTART, SERVICING
from sind_monitoring.config.roles import ROLES
from sind_monitoring.realm.inventory import MISSING
from sind_monitoring.realm.state import Event

# The state in which each action leaves a node's container. Any other action leaves it alone.
RESULTS = {"shutdown": "exited", "cut": "exited", "freeze": "paused", "delete": MISSING} | dict.fromkeys(
    ("on", "unfreeze", "reboot", "cycle", "create", MIGRATE), "running"
)
_USUAL_SECONDS = 60


@dataclass(frozen=True)
class PlannedDowntime:
    """`end` is infinite while the node is away. `gone` is when it was deleted, if it was.

    With `unit`, only that service is away.
    """

    node: str
    start: float
    end: float
    reason: str
    gone: float = math.inf
    unit: str = ""

    @property
    def affects_slurm(self) -> bool:
        return not self.unit or any(
            self.unit.removesuffix(".service") in role.units for role in ROLES.values()
        )


def reason(downtime: PlannedDowntime | None) -> str:
    return downtime.reason if downtime else ""


def command(event: Event) -> str:
    action, node = event.action, event.node
    if action == APPLY:
        return f"sind apply ({event.left})" if event.left else "sind apply"
    if action == MIGRATE:
        return f"sind fixed the address of {node}"
    if action in (*SERVICING, RESTART):
        return f"sind {action} {node} {event.unit.removesuffix('.service')}".strip()
    return f"sind {action} worker {node}" if action in ("create", "delete") else f"sind power {action} {node}"


def result(event: Event) -> str:
    """The state in which one of RESULTS left the container, or would have if its command was killed."""
    return event.left or RESULTS[event.action]


def of(events: Sequence[Event], present: Collection[str]) -> list[PlannedDowntime]:
    """Oldest first. `present` are the nodes that the cluster has now."""
    found = [*_absences(events, present), *_maintenance(events), *_restarts(events)]
    return sorted(found, key=lambda downtime: downtime.start)


def _restarts(events: Sequence[Event]) -> Iterator[PlannedDowntime]:
    for event in events:
        if event.action == RESTART:
            end = event.finished or event.time
            yield PlannedDowntime(event.node, event.time, end, command(event), unit=event.unit)


def _maintenance(events: Sequence[Event]) -> Iterator[PlannedDowntime]:
    """It also ends when the worker is deleted."""
    replaced: dict[str, float] = {}
    for event in reversed(events):
        if event.action in ("create", "delete"):
            replaced[event.node] = event.time
        elif event.action in SERVICING:
            end = event.finished or replaced.get(event.node, math.inf)
            yield PlannedDowntime(event.node, event.time, end, command(event))


def _absences(events: Sequence[Event], present: Collection[str]) -> Iterator[PlannedDowntime]:
    """Each runs from the start of the action that took a node away to the end of one that brought it back."""
    away: dict[str, PlannedDowntime] = {}
    for event in events:
        if event.action not in RESULTS:
            continue
        downtime = away.pop(event.node, None)
        if downtime and event.found == "running":
            # A command was killed, and nobody knows for how long it had the node away.
            yield replace(downtime, end=min(event.time, downtime.start + _USUAL_SECONDS))
            downtime = None
        elif downtime and event.action in ("create", "delete"):
            yield replace(downtime, end=event.time)
            downtime = None
        downtime = downtime or PlannedDowntime(event.node, event.time, math.inf, command(event))
        if event.action == "delete" and result(event) == MISSING:
            downtime = replace(downtime, gone=event.finished or event.time)
        if result(event) == "running" and event.finished is not None:
            yield replace(downtime, end=event.finished)
        else:
            away[event.node] = downtime
    for node, downtime in away.items():
        # The first release recorded no end for a worker whose create was rolled back.
        yield (
            downtime
            if node in present or downtime.gone < math.inf
            else replace(downtime, gone=downtime.start)
        )
