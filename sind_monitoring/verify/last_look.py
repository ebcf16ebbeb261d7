"""Asks the exporter and the daemons themselves, so that a verdict need not wait for the next scrape."""

from collections.abc import Sequence

from sind_monitoring import bundled
from sind_monitoring.config.model import SlurmPorts
from sind_monitoring.config.roles import ROLES
from sind_monitoring.errors import SindError
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.service_client import REPAIR, ServiceClient
from sind_monitoring.stack import exporter
from sind_monitoring.verify.expected_errors import PROBE_LAG
from sind_monitoring.verify.samples import Sample
from sind_monitoring.verify.series import EXPORTERS_METRICS, STANDBYS_PROBE
from sind_monitoring.waiting import Deadline


def measure(client: ServiceClient, cluster: str) -> list[Sample]:
    return exporter.measure(client, cluster, *EXPORTERS_METRICS)


def probe(client: ServiceClient, nodes: Sequence[Node], ports: SlurmPorts) -> list[Sample]:
    """Probes the daemons of those `nodes` that run, from inside the realm."""
    targets = {
        f"{node.ip}:{ports.of(daemon)}{'' if check == 'tcp' else f'/{check}'}": (node.name, daemon, check)
        for node in nodes
        if node.managed and node.container.running and (daemon := ROLES[node.role].daemon)
        for check in ROLES[node.role].probes
    }
    # A daemon that is reading its settings again gets the time for that.
    answered: set[str] = set()
    for _ in Deadline(PROBE_LAG).tries(0.5):
        command = ["python3", "-IS", "-c", bundled.text("verify/probe.py"), *(targets.keys() - answered)]
        outcome = client.engine.run(client.relay("a daemon").id, command)
        if outcome.code:
            raise SindError(f"cannot probe the daemons: {outcome.complaint}", REPAIR)
        answered.update(outcome.text.split())
        if all(targets[target][::2] == STANDBYS_PROBE for target in targets.keys() - answered):
            break
    return [
        ({"__name__": "probe_success", "node": node, "service": daemon, "check": check}, target in answered)
        for target, (node, daemon, check) in targets.items()
    ]
