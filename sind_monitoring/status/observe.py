"""Asks a cluster's nodes and its collector, all at once and within a time limit."""

import time
from collections.abc import Mapping
from functools import partial

from sind_monitoring.cluster import probes
from sind_monitoring.engine.connection import POOL_SIZE
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import Background
from sind_monitoring.realm import presence
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import NoRouteError, ServiceClient, UnreachableError
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.status import collector, probe_output, verdict
from sind_monitoring.status.collector import Key, Reports
from sind_monitoring.status.model import Status
from sind_monitoring.status.probe_output import WORKING, ProbeOutput
from sind_monitoring.waiting import Deadline

# A node's probes have limits of their own. These are for a node, or an engine, that gets no further.
LOOK_SECONDS = 4 * probes.PROBE_SECONDS
SECONDS_PER_NODE = 0.2
RECHECK_SECONDS = 2


def status(realm: Realm, cluster: str) -> Status:
    """Takes no lock and changes nothing. A fault of the cluster is part of the answer, not an error."""
    inventory = realm.inventory()
    with presence.required(realm, inventory, cluster):
        return _status(realm, inventory, cluster)


def _status(realm: Realm, inventory: Inventory, cluster: str) -> Status:
    record, reach = realm.record(cluster, inventory), realm.service_client(inventory)
    nodes = {node.name: node for node in inventory.cluster(cluster)}
    daemons = {node.name: verdict.services(record, node) for node in record.spec.nodes}
    keys = [(node, service) for node, services in daemons.items() for service in services]
    limit = LOOK_SECONDS + SECONDS_PER_NODE * len(nodes)

    monitored = record.spec.monitoring is not None
    collected = Background({"": partial(collector.reports, reach, record, keys)} if monitored else {})
    logged = Background({"": partial(collector.log_faults, realm, reach, cluster)} if monitored else {})
    looks = {
        name: partial(_look, realm, node, daemons[name])
        for name, node in nodes.items()
        if node.container.running and daemons.get(name)
    }
    end = Deadline(limit)
    answers = Background(looks, workers=POOL_SIZE - 1).results(end)
    probe_outputs = {
        name: answers.get(name) or ProbeOutput(trouble=f"no answer within {limit:.0f}s") for name in looks
    }
    evidence = verdict.Evidence(realm.names, record, nodes, probe_outputs, time.time())
    _ask_slurm(realm, evidence)
    if monitored:
        late = Reports(stale=set(keys), trouble="prometheus does not answer; see sind get monitoring")
        evidence.reports = collected.results(end).get("", late)
        evidence.log_faults = logged.results(end).get("", [])
        evidence.cut_off = _cut_off(reach, evidence, evidence.reports.failing, daemons)
    return verdict.conclude(evidence)


def _look(realm: Realm, node: Node, services: Mapping[str, int]) -> ProbeOutput:
    command = probes.look_command(services)
    try:
        outcome = realm.engine.run(node.container.name, command, user="0", timeout=LOOK_SECONDS)
    except SindError as error:
        return ProbeOutput(trouble=str(error))
    found = probe_output.parse(outcome.text)
    found.trouble = outcome.complaint if outcome.code else ""
    return found


def _ask_slurm(realm: Realm, evidence: verdict.Evidence) -> None:
    """Adds Slurm's nodes and pending jobs. A question to a standby, or without munge, would log errors."""
    controller = evidence.in_control
    munge = evidence.seen(controller or "").units.get("munge")
    if not (controller and munge and munge.answer in WORKING):
        return
    cluster = evidence.record.spec.name
    slurm = Slurm(realm, cluster, seconds=probes.PROBE_SECONDS, controller=evidence.nodes[controller])
    try:
        evidence.slurm_nodes = slurm.nodes()
        evidence.pending = slurm.jobs("--states=PENDING")
    except SindError as error:
        evidence.slurm_trouble = error.cause


def _cut_off(
    reach: ServiceClient,
    evidence: verdict.Evidence,
    failing: set[Key],
    ports: Mapping[str, Mapping[str, int]],
) -> set[Key]:
    """Asks again where the collector and the node disagree, as the probe may be older than a recovery."""

    def unreachable(node: str, service: str) -> bool:
        address = f"{evidence.nodes[node].ip}:{ports[node][service]}"
        try:
            reach.relayed("exporter", address, "/livez", timeout=RECHECK_SECONDS)
        except UnreachableError as error:
            return not isinstance(error, NoRouteError)
        return False

    rechecks = {
        (node, service): partial(unreachable, node, service)
        for node, service in failing
        if (unit := evidence.seen(node).units.get(service))
        and unit.answer in ("ready", "live")
        and evidence.nodes[node].ip
    }
    answers = Background(rechecks, workers=POOL_SIZE - 1).results(Deadline(3 * RECHECK_SECONDS))
    return {key for key, failed in answers.items() if failed}
