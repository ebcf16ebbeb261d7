"""Records what a user did to nodes, so that dashboards can show it and verdicts can expect it."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from sind_monitoring.errors import SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.realm.inventory import MISSING, Inventory
from sind_monitoring.realm.session import Session
from sind_monitoring.realm.state import Event
from sind_monitoring.records.nodes import MAINTENANCE, ROLLOUT
from sind_monitoring.stack import exporter

Place = tuple[str, str]  # a cluster and a node of it

OOM_KILLS = "sind_node_oom_kills_total"
KEPT = 10_000
# The action of a node that was off its network for a moment, to get a fixed address.
MIGRATE = "migrate"
RESTART = "restart"
# The one action on a whole cluster. Its event has no node, and in `unit` all the units that it involved.
APPLY = "apply"
# How an apply may be `left`: as the cluster was before it, or in a state that nobody knows.
ROLLED_BACK, FAILED = "rolled back", "failed"
MARKED_APPLIES = 20
# These end a node's processes, and so its count of OOM kills.
STOPS = ("shutdown", "cut", "reboot", "cycle", "delete")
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
def recorded(session: Session, action: str, nodes: Iterable[Place], unit: str = "") -> Iterator[None]:
    """Notes the action on each node before the block, and its end after it, also if it fails."""
    places = [place for place in nodes if place[0] in session.state.clusters]
    inventory = session.realm.inventory()
    kills = _oom_kills(session, inventory, places) if action in STOPS else {}
    started = time.time()
    for place in places:
        found = _state(inventory, place)
        event = Event(place[1], action, started, found=found, oom_kills=kills.get(place, 0), unit=unit)
        session.amend(place[0], events=trimmed((*session.record(place[0]).events, event)))

    def finish(left: Callable[[Place], str]) -> None:
        now = time.time()
        for cluster in {cluster for cluster, _ in places}:
            events = (
                replace(one, finished=now, left=left((cluster, one.node))) if one.time == started else one
                for one in session.record(cluster).events
            )
            session.amend(cluster, events=tuple(events))

    try:
        session.save()
        yield
    except BaseException:
        with defer_signals(), suppress(SindError):
            finish(partial(_state, session.realm.inventory()))
            session.save()
        raise
    finish(lambda _: "")


def note_apply(session: Session, cluster: str, event: Event) -> None:
    """Adds the event of an apply, or replaces the one that began at its time. The caller saves the record."""
    others = [one for one in session.record(cluster).events if (one.action, one.time) != (APPLY, event.time)]
    session.amend(cluster, events=trimmed(sorted((*others, event), key=lambda one: one.time)))


def unfinished_apply(events: Sequence[Event]) -> Event | None:
    """The latest apply that was not rolled back, if it still runs, was killed or failed to roll back."""
    last = next((one for one in reversed(events) if one.action == APPLY and one.left != ROLLED_BACK), None)
    return last if last and (last.finished is None or last.left == FAILED) else None


def applied_units(event: Event) -> list[str]:
    return event.unit.split(",")


def mark_applies(session: Session) -> None:
    """Tells the exporter of each monitored cluster's latest applies that have ended."""
    marks = {}
    for cluster, record in session.state.clusters.items():
        applies = enumerate((event for event in record.events if event.action == APPLY), 1)
        ended = [(number, one.time, one.left or "applied") for number, one in applies if one.finished]
        if ended and record.spec.monitoring:
            marks[cluster] = ended[-MARKED_APPLIES:]
    if marks:
        session.publish({"applies/latest.json": json.dumps(marks)}, ("applies",))


def _state(inventory: Inventory, place: Place) -> str:
    found = (node.container.state for node in inventory.nodes if (node.cluster, node.name) == place)
    return next(found, MISSING)


def _oom_kills(session: Session, inventory: Inventory, places: Sequence[Place]) -> dict[Place, int | None]:
    """A kill since the last scrape would be forgotten when its node stops."""
    kills: dict[Place, int | None] = {
        place: None
        for place in places
        if session.record(place[0]).spec.monitoring and _state(inventory, place) in ("running", "paused")
    }
    for cluster in {cluster for cluster, _ in kills}:
        with suppress(SindError):
            for labels, value in exporter.measure(
                session.realm.service_client(inventory), cluster, OOM_KILLS
            ):
                kills[cluster, labels["node"]] = int(value)
    return kills
