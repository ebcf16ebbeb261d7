"""The folders of the state volume in which nodes leave what their hooks and timers record.

Each managed node sees only its own, `nodes/<cluster>/<node>`. It outlives a deleted worker, whose jobs are
still the cluster's history, and goes with the cluster. Beside them lies the one folder that all controllers
and workers of the cluster share, for their incidents.
"""

import posixpath
from collections.abc import Iterable

from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.session import Session
from sind_monitoring.records.incident_folder import CREATED, DUE, INCIDENTS, MARKS, NAME

NODE_DIR = "/var/lib/sind"

# A worker that is made under a deleted one's name is a new machine.
_PREPARE = f"""
cd {STATE_MOUNT} && mkdir -p "$1" && cd "$1" && shift
mkdir -p "$@" {NAME}/{INCIDENTS} {NAME}/{MARKS} {NAME}/{posixpath.dirname(DUE)}
forget() {{ for node; do set -- "$@" {NAME}/*/"$node".*; shift; done; rm -f "$@"; }}
forget "$@"
now=$(date +%s)
for node; do echo "$now" > {NAME}/{MARKS}/"$node".{CREATED}; done
for node; do rm -f "$node/fleet/maintenance"; done
"""


def folder(cluster: str, node: str = "") -> str:
    """The path within the state volume."""
    return f"nodes/{cluster}/{node}".rstrip("/")


def prepare(session: Session, cluster: str, nodes: Iterable[str]) -> None:
    session.shell(_PREPARE, folder(cluster), *nodes)


def discard(session: Session, cluster: str) -> None:
    session.discard(folder(cluster))
