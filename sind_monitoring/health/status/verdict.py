"""Puts what was seen of a cluster together. Nothing here needs Docker."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from sind_monitoring.cluster import events
from sind_monitoring.cluster.probes import with_ports
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.config.roles import ROLES
from sind_monitoring.fleet import holds
from sind_monitoring.health.status.collector import Key, Reports
from sind_monitoring.health.status.daemons import Place, judge, restart_note
from sind_monitoring.health.status.model import (
    SCHEMA_VERSION,
    Daemon,
    Endpoint,
    NodeStatus,
    Pending,
    Phase,
    Status,
    Summary,
)
from sind_monitoring.health.status.probe_output import ProbeOutput
from sind_monitoring.query.model import SECOND
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.text import timestamp, visible

SHOWN_JOBS = 10
# A drained node is someone's choice. These are not.
_BAD_STATES = ("down", "fail", "failing", "inval")
_AT_WORK = ("idle", "planned", "mixed", "allocated", "completing")


@dataclass
class Evidence:
    """`reports` is None without monitoring. `cut_off` holds daemons that the network does not reach."""

    names: Names
    record: ClusterRecord
    nodes: Mapping[str, Node]
    probe_outputs: Mapping[str, ProbeOutput]
    time: float
    reports: Reports | None = None
    cut_off: Collection[Key] = field(default_factory=set)

    def container(self, node: str) -> str:
        return self.nodes[node].container.state if node in self.nodes else "missing"

    def seen(self, node: str) -> ProbeOutput:
        return self.probe_outputs.get(node) or ProbeOutput()

    def in_maintenance(self, node: str) -> bool:
        """The node's own marker decides, and the record where it cannot be asked."""
        seen = self.seen(node)
        return seen.maintenance if seen.units else node in events.serviced(self.record.events)

    def place(self, node: str) -> Place:
        return Place(self.record.spec.name, node)


def services(record: ClusterRecord, node: NodeSpec) -> dict[str, int]:
    """The daemons that sind runs on a node, with their ports."""
    return with_ports(ROLES[node.role].units if node.managed else (), record.ports)


def conclude(evidence: Evidence) -> Status:
    record, spec = evidence.record, evidence.record.spec
    daemons = [
        _daemon(evidence, node.name, service, port)
        for node in spec.nodes
        for service, port in services(record, node).items()
    ]
    endpoint = _endpoint(evidence, daemons)
    slurm = evidence.seen(endpoint.node) if endpoint else ProbeOutput()
    nodes = [_node(evidence, node, slurm) for node in spec.nodes]
    counts = Counter(row.state for row in daemons)
    stale = sum(row.stale for row in daemons)

    serviced = {node.name for node in nodes if node.maintenance}
    faults = [row.fail_reason for row in daemons if row.fail_reason and row.node not in serviced]
    faults += _slurm_faults(evidence, nodes, daemons, slurm)
    phase = _phase(evidence, endpoint, daemons, faults)
    if phase == "stopped":
        faults = [f"all nodes are off; start them with sind power on '*.{spec.name}'"]
    elif phase == "starting":
        faults = ["sind create cluster has not finished; wait for it, or delete the cluster if it was ended"]
    elif phase == "failed" and any(row.service == "slurmctld" and row.state == "running" for row in daemons):
        last = evidence.place(spec.managed_nodes("controller")[-1].name)
        faults.append(
            "no controller is in control; a standby takes over after SlurmctldTimeout, "
            f"and if none does, see {last.logs('slurmctld')}"
        )
    notes = [
        restart_note(evidence.place(row.node), row, evidence.seen(row.node).units[row.service])
        for row in daemons
        if row.restarts and row.state == "running"
    ]
    notes += [
        f"{node.name} is in maintenance, but was resumed and takes jobs; "
        f"run sind maintenance {evidence.place(node.name).title} with on or off"
        for node in nodes
        if node.maintenance and node.slurm_state in _AT_WORK
    ]
    if evidence.reports and evidence.reports.stale:
        notes.append(f"rows are stale: {evidence.reports.trouble}")
    return Status(
        schema_version=SCHEMA_VERSION,
        realm=evidence.names.realm,
        cluster=spec.name,
        monitored=spec.monitoring is not None,
        phase=phase,
        endpoint=endpoint,
        summary=Summary(
            len(daemons), counts["running"], counts["unhealthy"], counts["failed"], counts["stopped"], stale
        ),
        daemons=daemons,
        nodes=nodes,
        pending=_pending(slurm) if slurm.slurm_answered else None,
        errors=list(dict.fromkeys([*faults, *notes])),
    )


def _daemon(evidence: Evidence, node: str, service: str, port: int) -> Daemon:
    seen, place, key = evidence.seen(node), evidence.place(node), (node, service)
    container = evidence.container(node)
    row = judge(place, service, port, container, seen, evidence.record.spec.watchdog)
    if row.state == "running" and port and (key in evidence.cut_off or not evidence.nodes[node].ip):
        reason = (
            f"{service} on {node} answers there but not over the cluster's network; "
            f"check its firewall and routes, or put it back on {evidence.names.network(place.cluster)} "
            f"with sind power on {place.title}"
        )
        row = replace(row, state="unhealthy", http_ready=row.http_ready and False, fail_reason=reason)
    if evidence.reports:
        moment, stale = evidence.reports.last_seen.get(key), key in evidence.reports.stale
    else:
        moment = evidence.time if service in seen.units else None
        stale = container == "running" and moment is None
    return replace(row, last_seen=timestamp(int(moment * SECOND), 3) if moment else None, stale=stale)


def _endpoint(evidence: Evidence, daemons: list[Daemon]) -> Endpoint | None:
    """Where Slurm has no HTTP, the first controller that runs is the one in control."""
    for row in daemons:
        unit = evidence.seen(row.node).units.get(row.service)
        if row.service == "slurmctld" and unit and unit.answer in ("ready", "up"):
            host = evidence.names.fqdn(evidence.record.spec.name, row.node)
            return Endpoint(row.node, host, evidence.nodes[row.node].ip, evidence.record.ports.slurmctld)
    return None


def _node(evidence: Evidence, node: NodeSpec, slurm: ProbeOutput) -> NodeStatus:
    known = slurm.nodes.get(node.name)
    deadline = holds.hold(known.reason).deadline if known else None
    return NodeStatus(
        node.name,
        node.role,
        node.managed,
        evidence.container(node.name),
        known.state if known else None,
        known.responding if known else None,
        (known.reason or None) if known else None,
        evidence.in_maintenance(node.name),
        None if deadline is None else holds.stamp(deadline),
    )


def _slurm_faults(
    evidence: Evidence, nodes: list[NodeStatus], daemons: list[Daemon], slurm: ProbeOutput
) -> list[str]:
    """What Slurm holds against nodes whose daemons do not explain it."""
    cluster = evidence.record.spec.name
    if slurm.slurm_trouble:
        cause = visible(slurm.slurm_trouble)
        return [f"Slurm's nodes and jobs cannot be listed: {cause}; try sind exec {cluster} -- sinfo"]
    explained = {row.node for row in daemons if row.fail_reason}
    faults = []
    for node in nodes:
        if node.name in explained or node.maintenance or not node.managed:
            continue
        if node.responding is False:
            logs = evidence.place(node.name).logs("slurmd")
            faults.append(f"slurmctld does not hear from {node.name}, though its slurmd runs; see {logs}")
        elif node.slurm_state in _BAD_STATES:
            why = visible(node.reason or "no reason is given")
            faults.append(
                f"Slurm has {node.name} as {node.slurm_state}: {why}; once that is mended, "
                f"run sind exec {cluster} -- scontrol update node={node.name} state=resume"
            )
    return faults


def _phase(evidence: Evidence, endpoint: Endpoint | None, daemons: list[Daemon], faults: list[str]) -> Phase:
    if all(node.container.state in ("exited", "dead") for node in evidence.nodes.values()):
        return "stopped"
    if not evidence.record.spec.managed:
        return "unmanaged"
    if evidence.record.ready is None and not any(row.state == "failed" for row in daemons):
        return "starting"
    if endpoint is None:
        running = [
            row.node
            for row in daemons
            if row.service == "slurmctld" and evidence.container(row.node) == "running"
        ]
        return "failed" if all("slurmctld" in evidence.seen(node).units for node in running) else "unknown"
    return "degraded" if faults else "running"


def _pending(slurm: ProbeOutput) -> list[Pending]:
    groups: dict[tuple[str, str], list[str]] = {}
    for job in slurm.jobs:
        groups.setdefault((job.partition, job.reason), []).append(job.id)
    found = [Pending(*key, len(ids), ids[:SHOWN_JOBS]) for key, ids in groups.items()]
    return sorted(found, key=lambda group: (-group.jobs, group.partition, group.reason))
