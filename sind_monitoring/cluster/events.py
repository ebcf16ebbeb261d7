"""Records what a user did to nodes, so that dashboards can show it and verdicts can expect it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from sind_monitoring.realm.session import Session
from sind_monitoring.realm.state import Event
from sind_monitoring.records.nodes import MAINTENANCE, ROLLOUT

KEPT = 10_000
# The action of a node that was off its network for a moment, to get a fixed address.
MIGRATE = "migrate"
# The event of each of these lasts as long as its worker is in maintenance.
SERVICING = (MAINTENANCE, ROLLOUT)


def serviced(events: Iterable[Event]) -> dict[str, Event]:
    """The workers that are in maintenance, each with the event that began it."""
    begun = {}
    for event in events:
        if event.action in SERVICING and event.finished is None:
            begun[event.node] = event
        elif event.action in ("create", "delete"):
            begun.pop(event.node, None)
    return begun


def trimmed(events: Sequence[Event]) -> tuple[Event, ...]:
    """The latest KEPT, and any older one that still keeps a worker in maintenance."""
    current = serviced(events).values()
    return (*(event for event in events[:-KEPT] if event in current), *events[-KEPT:])


@contextmanager
def recorded(session: Session, action: str, nodes: Iterable[tuple[str, str]]) -> Iterator[None]:
    """Notes the action on each (cluster, node) before the block, and its end after it."""
    started = time.time()
    clusters = set()
    for cluster, node in nodes:
        if cluster in session.state.clusters:
            clusters.add(cluster)
            session.amend(
                cluster, events=trimmed((*session.record(cluster).events, Event(node, action, started)))
            )
    session.save()
    yield
    for cluster in clusters:
        events = [
            msgspec.structs.replace(event, finished=time.time()) if event.time == started else event
            for event in session.record(cluster).events
        ]
        session.amend(cluster, events=tuple(events))
