"""Finds the controller in control for `sind get`, which shows what Slurm says only where it answers."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sind_monitoring.cluster import probes
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import Background
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.stack.status import SlurmCounts
from sind_monitoring.status import probe_output, verdict
from sind_monitoring.status.observe import LOOK_SECONDS
from sind_monitoring.status.probe_output import WORKING, ProbeOutput
from sind_monitoring.waiting import Deadline


@dataclass(frozen=True)
class Control:
    """`node` is the controller in control. `slurm` is None where a question would only log errors."""

    node: str | None = None
    slurm: Slurm | None = None

    def nodes(self) -> dict[str, SlurmNode]:
        """Empty if Slurm does not answer."""
        with suppress(SindError):
            return self.slurm.nodes() if self.slurm else {}
        return {}


def find(realm: Realm, inventory: Inventory, cluster: str) -> Control:
    """Probes the controllers as `sind status` does. One that is off, frozen or silent is not in control."""
    try:
        record = realm.record(cluster, inventory)
    except SindError:  # a cluster whose record is lost can still be described
        return Control()
    nodes = {node.name: node for node in inventory.cluster(cluster)}
    looks = {
        spec.name: partial(_look, realm, nodes[spec.name], verdict.services(record, spec))
        for spec in record.spec.managed_nodes("controller")
        if spec.name in nodes and nodes[spec.name].container.running
    }
    outputs = Background(looks).results(Deadline(LOOK_SECONDS))
    name = verdict.Evidence(realm.names, record, nodes, outputs, time.time()).in_control
    munge = outputs[name].units.get("munge") if name else None
    if not (name and munge and munge.answer in WORKING):
        return Control(name)
    return Control(name, Slurm(realm, cluster, seconds=probes.PROBE_SECONDS, controller=nodes[name]))


def counts(realm: Realm, inventory: Inventory, cluster: str) -> SlurmCounts | None:
    """Counts Slurm's nodes and jobs, if it answers."""
    if not (slurm := find(realm, inventory, cluster).slurm):
        return None
    nodes = slurm.nodes().values()
    states = [job.state for job in slurm.jobs("--states=RUNNING,PENDING")]
    return SlurmCounts(
        nodes=len(nodes),
        nodes_down=sum(node.has("DOWN") for node in nodes),
        nodes_drain=sum(node.drained for node in nodes),
        jobs_running=states.count("RUNNING"),
        jobs_pending=states.count("PENDING"),
    )


def _look(realm: Realm, node: Node, services: dict[str, int]) -> ProbeOutput:
    with suppress(SindError):  # it has just stopped
        command = probes.look_command(services)
        return probe_output.parse(realm.engine.run(node.container.id, command, user="0").text)
    return ProbeOutput()
