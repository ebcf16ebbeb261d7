"""Records what a user did to nodes, so that dashboards can show it and verdicts can expect it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec

from sind_monitoring.fleet import holds
from sind_monitoring.realm.session import Session
from sind_monitoring.realm.state import Event

KEPT = 10_000
# The action of a node that was off its network for a moment, to get a fixed address.
MIGRATE = "migrate"
# The event of each of these lasts as long as its worker is in maintenance.
SERVICING = (holds.MAINTENANCE, holds.ROLLOUT)


def serviced(events: Iterable[Event]) -> dict[str, Event]:
    """The workers that are in maintenance, each with the event that began it."""
    found = {}
    for event in events:
        if event.action in SERVICING and event.finished is None:
            found[event.node] = event
        elif event.action in ("create", "delete"):
            found.pop(event.node, None)
    return found


@contextmanager
def recorded(session: Session, action: str, nodes: Iterable[tuple[str, str]]) -> Iterator[None]:
    """Notes the action on each (cluster, node) before the block, and its end after it."""
    started = time.time()
    clusters = set()
    for cluster, node in nodes:
        if cluster in session.state.clusters:
            clusters.add(cluster)
            session.amend(
                cluster, events=(*session.record(cluster).events, Event(node, action, started))[-KEPT:]
            )
    session.save()
    yield
    for cluster in clusters:
        events = [
            msgspec.structs.replace(event, finished=time.time()) if event.time == started else event
            for event in session.record(cluster).events
        ]
        session.amend(cluster, events=tuple(events))
