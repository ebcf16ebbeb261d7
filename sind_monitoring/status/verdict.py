"""Puts what was seen of a cluster together. Nothing here needs Docker."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sind_monitoring.cluster import events
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.config.roles import ROLES
from sind_monitoring.query.model import SECOND
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.records.jobs import QueuedJob
from sind_monitoring.records.nodes import SOUND, SlurmNode, stamp, worker_state
from sind_monitoring.status.collector import Key, Reports
from sind_monitoring.status.daemons import Place, judge, restart_note
from sind_monitoring.status.model import (
    SCHEMA_VERSION,
    Daemon,
    Endpoint,
    NodeStatus,
    Pending,
    Phase,
    Status,
    Summary,
)
from sind_monitoring.status.probe_output import ProbeOutput
from sind_monitoring.text import timestamp, visible

SHOWN_JOBS = 10


@dataclass
class Evidence:
    """`reports` is None without monitoring. `cut_off` holds daemons that the network does not reach.

    `pending` is None unless Slurm answered. `slurm_trouble` says why a controller in control did not.
    """

    names: Names
    record: ClusterRecord
    nodes: Mapping[str, Node]
    probe_outputs: Mapping[str, ProbeOutput]
    time: float
    reports: Reports | None = None
    cut_off: Collection[Key] = field(default_factory=set)
    slurm_nodes: Mapping[str, SlurmNode] = field(default_factory=dict)
    pending: Sequence[QueuedJob] | None = None
    slurm_trouble: str = ""
    log_faults: Sequence[str] = ()

    def container(self, node: str) -> str:
        return self.nodes[node].container.state if node in self.nodes else "missing"

    def seen(self, node: str) -> ProbeOutput:
        return self.probe_outputs.get(node) or ProbeOutput()

    @property
    def in_control(self) -> str | None:
        """The controller in control. Where Slurm has no HTTP, that is the first whose slurmctld runs."""
        for node in self.record.spec.managed_nodes("controller"):
            unit = self.seen(node.name).units.get("slurmctld")
            if unit and unit.answer in ("ready", "up"):
                return node.name
        return None

    def place(self, node: str) -> Place:
        return Place(self.names, self.record.spec.name, node)


def services(record: ClusterRecord, node: NodeSpec) -> dict[str, int]:
    """The daemons that sind runs on a node, with their ports."""
    return {unit: record.ports.of(unit) for unit in ROLES[node.role].units if node.managed}


def conclude(evidence: Evidence) -> Status:
    record, spec = evidence.record, evidence.record.spec
    daemons = [
        _daemon(evidence, node.name, service, port)
        for node in spec.nodes
        for service, port in services(record, node).items()
    ]
    endpoint = _endpoint(evidence)
    serviced = events.serviced(record.events)
    nodes = [_node(evidence, node, node.name in serviced) for node in spec.nodes]
    counts = Counter(row.state for row in daemons)
    stale = sum(row.stale for row in daemons)

    faults = [row.fail_reason for row in daemons if row.fail_reason and row.node not in serviced]
    faults += _slurm_faults(evidence, nodes, daemons)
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
        if node.maintenance and worker_state(evidence.slurm_nodes.get(node.name)) in SOUND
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
        pending=None if evidence.pending is None else _pending(evidence.pending),
        errors=list(dict.fromkeys([*faults, *notes, *evidence.log_faults])),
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


def _endpoint(evidence: Evidence) -> Endpoint | None:
    if not (node := evidence.in_control):
        return None
    host = evidence.names.fqdn(evidence.record.spec.name, node)
    return Endpoint(node, host, evidence.nodes[node].ip, evidence.record.ports.slurmctld)


def _node(evidence: Evidence, node: NodeSpec, maintenance: bool) -> NodeStatus:
    known = evidence.slurm_nodes.get(node.name)
    return NodeStatus(
        node.name,
        node.role,
        node.managed,
        evidence.container(node.name),
        known.sinfo_state if known else None,
        known.responding if known else None,
        (known.reason or None) if known else None,
        maintenance,
        stamp(known.deadline) if known and known.deadline is not None else None,
    )


def _slurm_faults(evidence: Evidence, nodes: list[NodeStatus], daemons: list[Daemon]) -> list[str]:
    """What Slurm holds against nodes whose daemons do not explain it."""
    cluster = evidence.record.spec.name
    if evidence.slurm_trouble:
        cause = visible(evidence.slurm_trouble)
        return [f"Slurm's nodes and jobs cannot be listed: {cause}; try sind exec {cluster} -- sinfo"]
    explained = {row.node for row in daemons if row.fail_reason}
    faults = []
    for node in nodes:
        known = evidence.slurm_nodes.get(node.name)
        if not known or node.name in explained or node.maintenance or not node.managed:
            continue
        if not known.responding:
            logs = evidence.place(node.name).logs("slurmd")
            faults.append(f"slurmctld does not hear from {node.name}, though its slurmd runs; see {logs}")
        elif known.fault:
            why = visible(known.reason or "no reason is given")
            faults.append(
                f"Slurm has {node.name} as {known.fault}: {why}; once that is mended, "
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


def _pending(jobs: Sequence[QueuedJob]) -> list[Pending]:
    groups: dict[tuple[str, str], list[str]] = {}
    for job in jobs:
        groups.setdefault((job.partition, job.reason), []).append(job.id)
    found = [Pending(*key, len(ids), ids[:SHOWN_JOBS]) for key, ids in groups.items()]
    return sorted(found, key=lambda group: (-group.jobs, group.partition, group.reason))
