"""The file that tells a worker's watchdog, checks and alerts to leave it alone, and the record of when."""

import posixpath
import time
from collections.abc import Sequence

from msgspec.structs import replace

from sind_monitoring.cluster import events
from sind_monitoring.cluster.change import shrinking
from sind_monitoring.cluster.probes import MAINTENANCE_FILE
from sind_monitoring.engine.images.store import Images
from sind_monitoring.health.drains.control import Control
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import each
from sind_monitoring.realm import node_dirs
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.state import Event

_SET = f'cd {STATE_MOUNT}; for file; do mkdir -p "${{file%/*}}"; rm -f "$file"; : > "$file"; done'
_CLEAR = f'cd {STATE_MOUNT}; rm -f "$@"'


def marked(control: Control, names: Sequence[str]) -> list[str]:
    """Works, as all of these do, on workers that are off."""
    inventory = control.realm.inventory()
    found = each(lambda name: control.realm.files(_path(control, name), inventory), names)
    return [name for name, files in zip(names, found, strict=True) if files]


def mark(control: Control, images: Images, names: Sequence[str], action: str) -> None:
    """`action` is one of events.SERVICING."""
    with shrinking(control.realm, images) as change, defer_signals():
        session = change.session
        known = session.record(control.cluster).events
        begun = events.serviced(known)
        new = [Event(name, action, time.time()) for name in names if name not in begun]
        session.amend(control.cluster, events=(*known, *new)[-events.KEPT :])
        session.save()
        session.shell(_SET, *(_path(control, name) for name in names))


def unmark(control: Control, images: Images, names: Sequence[str]) -> None:
    with shrinking(control.realm, images) as change, defer_signals():
        session = change.session
        session.shell(_CLEAR, *(_path(control, name) for name in names))
        known = session.record(control.cluster).events
        ending = [event for name, event in events.serviced(known).items() if name in names]
        closed = (replace(event, finished=time.time()) if event in ending else event for event in known)
        session.amend(control.cluster, events=tuple(closed))
        session.save()


def _path(control: Control, name: str) -> str:
    within = posixpath.relpath(MAINTENANCE_FILE, node_dirs.NODE_DIR)
    return f"{node_dirs.folder(control.cluster, name)}/{within}"
