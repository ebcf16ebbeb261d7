"""The hooks that turn a node's faults into incidents, and what keeps the user's own acts out of them."""

from collections.abc import Sequence

from sind_monitoring.cluster import fleet_program, probes
from sind_monitoring.cluster.probes import SCRIPT_FOLDER, UNIT_FOLDER
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import File
from sind_monitoring.realm import node_dirs
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.session import Session
from sind_monitoring.records import incident_folder
from sind_monitoring.records.incident_folder import DAEMONS, FROZEN, MARKS

SCRIPT = f"{SCRIPT_FOLDER}/incidents"
# On a controller: reviews the workers and waits for that, unless the cluster has never needed it.
REVIEW_NOW = ("/bin/sh", SCRIPT, "review-now")

_DAEMON_MARKS = " ".join(f'"$node.{daemon}"' for daemon in DAEMONS)
_OFF = f'rm -f {_DAEMON_MARKS} "$node.{FROZEN}"'
# The new times tell a review that the silence until now was meant.
_THAW = f'[ ! -e "$node.{FROZEN}" ] || {{ touch -c {_DAEMON_MARKS}; rm "$node.{FROZEN}"; }}'
_FREEZE = f': > "$node.{FROZEN}"'


def files(spec: ClusterSpec, node: NodeSpec, image: NodeImage | None) -> dict[str, File | str]:
    """By absolute path in a managed node."""

    def text(template: str) -> str:
        return probes.script(
            f"incidents/{template}",
            script=SCRIPT,
            node=node.name,
            paired=len(spec.managed_nodes("controller")) > 1,
            folder=incident_folder,
            note=" ".join(fleet_program.command("incidents")),
            review=" ".join(fleet_program.command("incident_review")),
        )

    if node.role == "worker":
        # The name sorts before the watchdog's, whose stop at its limit would look like the user's.
        drop_ins = [f"{UNIT_FOLDER}/{daemon}.service.d/sind-incidents.conf" for daemon in DAEMONS]
        return {SCRIPT: text("worker.sh"), **dict.fromkeys(drop_ins, text("daemon.conf"))}
    if node.role != "controller":
        return {}
    units = ("sind-triggers.service", "sind-review.service", "sind-review.path", "sind-review.timer")
    return {
        SCRIPT: File(text("controller.sh"), 0o755),
        f"{UNIT_FOLDER}/slurmctld.service.d/sind-incidents.conf": text("slurmctld.conf"),
        **{f"{UNIT_FOLDER}/{unit}": text(unit) for unit in units},
    }


def excuse(session: Session, action: str, nodes: Sequence[Node]) -> None:
    """Says before a power action that it is meant. A worker that had died by itself is not excused."""
    workers = [
        f"{STATE_MOUNT}/{node_dirs.folder(node.cluster, incident_folder.NAME)}/{MARKS}/{node.name}"
        for node in nodes
        if node.role == "worker" and node.managed and node.container.state in ("running", "paused")
    ]
    if workers:
        step = {"freeze": _FREEZE, "unfreeze": _THAW, "on": _THAW}.get(action, _OFF)
        session.shell(f'for node; do if [ -d "${{node%/*}}" ]; then {step}; fi; done', *workers)
