"""Which workers are in maintenance: those with an open event in the cluster's record.

Every command goes by that record. What runs in a worker cannot read it, and gets a marker file that is
written under the same lock. The reason in Slurm is only a label, which scontrol can change.
"""

import posixpath
import time
from collections.abc import Sequence

from msgspec.structs import replace

from sind_monitoring.cluster import events
from sind_monitoring.cluster.change import shrinking
from sind_monitoring.cluster.probes import MAINTENANCE_FILE
from sind_monitoring.engine.images.store import Images
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.operations.control import Control
from sind_monitoring.realm import node_dirs
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.state import Event
from sind_monitoring.records.nodes import MAINTENANCE, ROLLOUT

_SET = f'cd {STATE_MOUNT}; for file; do mkdir -p "${{file%/*}}"; rm -f "$file"; : > "$file"; done'
_CLEAR = f'cd {STATE_MOUNT}; rm -f "$@"'


def among(control: Control, names: Sequence[str]) -> list[str]:
    """Those of these workers that are in maintenance."""
    serviced = events.serviced(control.realm.record(control.cluster).events)
    return [name for name in names if name in serviced]


def begin(control: Control, images: Images, names: Sequence[str], action: str) -> None:
    """Works on workers that are off too. `action` is one of events.SERVICING.

    `sind maintenance` takes a worker over from a rollout, but not the other way round.
    """
    with shrinking(control.realm, images) as change, defer_signals():
        session, now = change.session, time.time()
        known = session.record(control.cluster).events
        if action == MAINTENANCE:
            known = _closed(known, names, (ROLLOUT,), now)
        serviced = events.serviced(known)
        new = [Event(name, action, now) for name in names if name not in serviced]
        session.amend(control.cluster, events=events.trimmed((*known, *new)))
        session.save()
        session.shell(_SET, *(_marker(control, name) for name in names))


def end(
    control: Control, images: Images, names: Sequence[str], actions: Sequence[str] = events.SERVICING
) -> list[str]:
    """Ends the maintenance that one of `actions` began. Returns the workers that are out of it then."""
    with shrinking(control.realm, images) as change, defer_signals():
        session = change.session
        after = _closed(session.record(control.cluster).events, names, actions, time.time())
        serviced = events.serviced(after)
        ended = [name for name in names if name not in serviced]
        session.shell(_CLEAR, *(_marker(control, name) for name in ended))
        session.amend(control.cluster, events=after)
        session.save()
    return ended


def _closed(
    known: Sequence[Event], names: Sequence[str], actions: Sequence[str], now: float
) -> tuple[Event, ...]:
    ending = {one for one in events.serviced(known).values() if one.node in names and one.action in actions}
    return tuple(replace(event, finished=now) if event in ending else event for event in known)


def _marker(control: Control, name: str) -> str:
    within = posixpath.relpath(MAINTENANCE_FILE, node_dirs.NODE_DIR)
    return f"{node_dirs.folder(control.cluster, name)}/{within}"
