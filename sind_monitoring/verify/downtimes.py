"""The times in which a node may be away, because the user sent it away."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sind_monitoring.cluster.events import MIGRATE, SERVICING
from sind_monitoring.realm.state import Event

# The actions that leave a node away, and those after which it is back. Any other action plans
# no downtime.
LEAVES = {"shutdown", "cut", "freeze", "delete"}
RETURNS = {"on", "unfreeze", "reboot", "cycle", "create", MIGRATE}


@dataclass(frozen=True)
class PlannedDowntime:
    """`end` is infinite while the node is away. `gone` is when it was deleted, if it was."""

    node: str
    start: float
    end: float
    reason: str
    gone: float = math.inf


def reason(downtime: PlannedDowntime | None) -> str:
    return downtime.reason if downtime else ""


def command(event: Event) -> str:
    action = event.action
    if action == MIGRATE:
        return "sind fixed the address of"
    if action in SERVICING:
        return f"sind {action}"
    return f"sind {action} worker" if action in ("create", "delete") else f"sind power {action}"


def of(events: Sequence[Event]) -> list[PlannedDowntime]:
    """Oldest first."""
    return sorted([*_absences(events), *_maintenance(events)], key=lambda downtime: downtime.start)


def _maintenance(events: Sequence[Event]) -> Iterator[PlannedDowntime]:
    """It also ends when the worker is deleted."""
    replaced: dict[str, float] = {}
    for event in reversed(events):
        if event.action in ("create", "delete"):
            replaced[event.node] = event.time
        elif event.action in SERVICING:
            end = event.finished or replaced.get(event.node, math.inf)
            yield PlannedDowntime(event.node, event.time, end, f"{command(event)} {event.node}")


def _absences(events: Sequence[Event]) -> Iterator[PlannedDowntime]:
    """Each runs from the start of the action that took a node away to the end of one that brought it back."""
    away: dict[str, PlannedDowntime] = {}
    for event in events:
        if event.action not in LEAVES | RETURNS:
            continue
        downtime = away.pop(event.node, None)
        if downtime and event.action in ("create", "delete"):
            yield replace(downtime, end=event.time)
            downtime = None
        downtime = downtime or PlannedDowntime(
            event.node, event.time, math.inf, f"{command(event)} {event.node}"
        )
        if event.action == "delete":
            downtime = replace(downtime, gone=event.finished or event.time)
        if event.action in RETURNS and event.finished is not None:
            yield replace(downtime, end=event.finished)
        else:
            away[event.node] = downtime
    yield from away.values()
