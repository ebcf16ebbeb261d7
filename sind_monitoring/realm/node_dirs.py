"""The folders of the state volume in which nodes leave what their hooks and timers record.

Each managed node sees only its own, `nodes/<cluster>/<node>`. It outlives a deleted worker, whose jobs are
still the cluster's history, and goes with the cluster. Beside them lies the one folder that all controllers
and workers of the cluster share, for their incidents.
"""

from collections.abc import Iterable

from sind_monitoring import bundled
from sind_monitoring.realm.session import Session

NODE_DIR = "/var/lib/sind"


def folder(cluster: str, node: str = "") -> str:
    """The path within the state volume."""
    return f"nodes/{cluster}/{node}".rstrip("/")


def prepare(session: Session, cluster: str, nodes: Iterable[str]) -> None:
    session.shell(bundled.text("realm/node-dirs.sh"), folder(cluster), *nodes)


def discard(session: Session, cluster: str) -> None:
    session.discard(folder(cluster))
