"""The folders of the journal volume.

A node writes to `<cluster>/<node>`, and `<cluster>/<node>.json` beside it names its role. When the node is
deleted, both move below `.archive/<epoch seconds>/`, where they stay for a week.
"""

import json
import time
from collections.abc import Iterable

from sind_monitoring import bundled
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.realm.session import Session
from sind_monitoring.services import RETENTION_SECONDS

NODE_JOURNAL = "/var/log/journal"
FORMAT_VERSION = 1


def prepare(session: Session, cluster: str, nodes: Iterable[NodeSpec]) -> None:
    """Gives each node an empty folder."""
    pairs = [(node.name, json.dumps({"version": FORMAT_VERSION, "role": node.role})) for node in nodes]
    _run(session, "prepare", cluster, [word for pair in pairs for word in pair])


def archive(session: Session, cluster: str, nodes: Iterable[str] = ()) -> None:
    """Moves these nodes' journals, or the whole cluster's, to the archive."""
    _run(session, "archive", cluster, nodes)


def discard(session: Session, cluster: str, nodes: Iterable[str] = ()) -> None:
    _run(session, "discard", cluster, nodes)


def _run(session: Session, action: str, cluster: str, arguments: Iterable[str]) -> None:
    times = str(int(time.time())), str(RETENTION_SECONDS)
    session.shell(bundled.text("realm/journals.sh"), *times, cluster, action, *arguments)
