"""`sind get`."""

import click

from sind_monitoring.cli.common import FORMATS, global_options
from sind_monitoring.cli.help import LazyGroup

COMMANDS = {
    "alerts": ("get_realm:alerts", "The alerts of the realm or of a cluster."),
    "auth-key": ("get_clusters:auth_key", "A cluster's munge, Slurm or JWT key, in base64."),
    "cluster": ("get_clusters:cluster", "One cluster's network, mounts and health."),
    "clusters": ("get_clusters:clusters", "The realm's clusters."),
    "coredns-config": ("get_realm:coredns_config", "A Corefile block that forwards the realm's names."),
    "dns": ("get_realm:dns", "The realm's DNS records."),
    "logs": ("get_logs:logs", "The journals of all nodes, merged."),
    "mesh": ("get_realm:mesh", "The realm's network and DNS server."),
    "monitoring": ("get_realm:monitoring", "The monitoring stack and the clusters it collects."),
    "munge-key": ("get_clusters:munge_key", "A cluster's munge key, in base64."),
    "networks": ("get_realm:networks", "The realm's Docker networks."),
    "node": ("get_clusters:node", "One node and its services."),
    "nodes": ("get_clusters:nodes", "The nodes of the realm or of a cluster."),
    "realms": ("get_realm:realms", "The engine's realms."),
    "volumes": ("get_realm:volumes", "The realm's Docker volumes."),
}
INSTEAD = dict.fromkeys(
    ("ssh-config", "ssh-private-key", "ssh-public-key", "ssh-known-hosts"),
    "the nodes run no SSH server, so use sind exec --node NODE -- COMMAND or sind enter",
)


@click.group(cls=LazyGroup, sections={"Commands": COMMANDS}, instead=INSTEAD)
@click.option("-o", "--output", type=FORMATS, help="The format [default: SIND_OUTPUT, or human].")
@global_options
def get(output: str | None) -> None:
    """Show clusters, nodes, logs, alerts and more.

    $ sind get clusters
    $ sind get nodes -o json
    """
    click.get_current_context().meta["output"] = output
