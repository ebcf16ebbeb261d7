"""The hooks that turn a node's faults into incidents, and what keeps the user's own acts out of them."""

from collections.abc import Sequence

from sind_monitoring import bundled
from sind_monitoring.cluster.node_files import SCRIPT_FOLDER, NodeFiles, drop_in, script, unit
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.realm import node_dirs
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.session import Session
from sind_monitoring.records import incident_log
from sind_monitoring.records.incident_log import DAEMONS, MARKS

# On a controller: reviews the workers and waits for that, unless the cluster has never needed it.
REVIEW_NOW = ("/bin/sh", f"{SCRIPT_FOLDER}/incidents", "review-now")


def files(node: NodeSpec) -> NodeFiles:
    if node.role == "worker":
        # The name sorts before the watchdog's, whose stop at its limit would look like the user's.
        hooks = drop_in("sind-incidents", bundled.text("incidents/daemon.conf"), *DAEMONS)
        return script("incidents/worker.sh", "incidents") | hooks
    if node.role != "controller":
        return {}
    return {
        **script("incidents/controller.sh", "incidents"),
        **drop_in("sind-incidents", bundled.text("incidents/slurmctld.conf"), "slurmctld"),
        **unit("incidents/sind-triggers.service"),
        **unit("incidents/sind-review.service"),
        **unit("incidents/sind-review.path"),
        **unit("incidents/sind-review.timer"),
    }


def excuse(session: Session, action: str, nodes: Sequence[Node]) -> None:
    """Says before a power action that it is meant. A worker that had died by itself is not excused."""
    workers = [
        f"{STATE_MOUNT}/{node_dirs.folder(node.cluster, incident_log.NAME)}/{MARKS}/{node.name}"
        for node in nodes
        if node.managed_worker and node.container.state in ("running", "paused")
    ]
    if workers:
        session.shell(bundled.text("incidents/power.sh"), action, *workers)
