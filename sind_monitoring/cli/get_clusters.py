"""`sind get` for clusters and nodes."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import (
    WHOLE_REALM,
    App,
    cluster_argument,
    cluster_option,
    output_option,
    pass_app,
)
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json, print_records, print_table
from sind_monitoring.console import log

if TYPE_CHECKING:
    from sind_monitoring.realm.inventory import Inventory


@click.command(cls=Command)
@output_option
@pass_app
def clusters(app: App, output: str) -> None:
    """List the realm's clusters. S/C/W counts submitters, controllers and workers.

    $ sind get clusters
    """
    from sind_monitoring.status import describe

    inventory = _inventory(app, None)
    run = app.realm().run(inventory) if inventory.stack == "archive" else None
    found = describe.clusters(inventory.with_nodes_of(run) if run else inventory)
    if output == "json":
        return print_json(found)
    counts = "{nodes} ({submitters}/{controllers}/{workers})"
    rows = [[one["name"], counts.format(**one), one["slurm_version"] or "-", one["status"]] for one in found]
    return print_table(["NAME", "NODES (S/C/W)", "SLURM", "STATUS"], rows)


@click.command("cluster", cls=Command)
@cluster_argument()
@output_option
@pass_app
def cluster(app: App, cluster: str | None, output: str) -> None:
    """Show a cluster's networks, services, mounts and nodes.

    $ sind get cluster dev
    """
    from sind_monitoring.status import describe

    cluster = app.cluster(cluster)
    found = describe.cluster(app.realm(), _inventory(app, cluster), cluster)
    if output == "json":
        print_json(found)
        return
    print_table(
        ["CLUSTER", "SLURM", "STATUS"], [[found["name"], found["slurm_version"] or "-", found["status"]]]
    )
    network = found["network"]
    _section(
        "NETWORKS",
        ["NAME", "DRIVER", "SUBNET", "GATEWAY", "STATUS"],
        (
            [
                *(network[f"{which}_{key}"] for key in ("name", "driver", "subnet", "gateway")),
                _mark(network[f"{which}_ok"]),
            ]
            for which in ("mesh", "cluster")
        ),
    )
    services = ([one["name"], one["container"], one["status"]] for one in found["mesh_services"])
    _section("MESH SERVICES", ["NAME", "CONTAINER", "STATUS"], services)
    mounts = ([one["path"], one["source"], one["type"], _mark(one["ok"])] for one in found["mounts"])
    _section("MOUNTS", ["MOUNT", "SOURCE", "TYPE", "STATUS"], mounts)
    _section(
        "NODES",
        ["NAME", "ROLE", "IP", "STATUS", "SERVICES"],
        (
            [one["name"], one["role"], health["ip"] or "-", health["status"], _services(health["services"])]
            for one in found["nodes"]
            if (health := one["health"])
        ),
    )


@click.command(cls=Command)
@cluster_argument(WHOLE_REALM)
@output_option
@pass_app
def nodes(app: App, cluster: str | None, output: str) -> None:
    """List the nodes of a cluster or the whole realm.

    $ sind get nodes
    """
    from sind_monitoring.realm.choice import named_cluster
    from sind_monitoring.status import describe

    cluster = named_cluster(cluster)
    found = describe.nodes(_inventory(app, cluster), cluster)
    print_records(output, ["container", "cluster", "role", "fqdn", "ip", "status"], found)


@click.command(cls=Command)
@click.argument("name", metavar="NODE[.CLUSTER]")
@cluster_option()
@output_option
@pass_app
def node(app: App, name: str, cluster: str | None, output: str) -> None:
    """Show a node and its services.

    $ sind get node worker-0
    """
    from sind_monitoring.cluster import selection
    from sind_monitoring.status import describe

    realm = app.realm()
    inventory = realm.inventory().with_missing()
    found = describe.node(realm, inventory, selection.one(inventory, app.node(name, cluster)))
    if output == "json":
        print_json(found)
        return
    print_records(output, ["container", "role", "fqdn", "ip", "status"], [found])
    _section("SERVICES", ["NAME", "STATUS"], ([unit, _mark(ok)] for unit, ok in found["services"].items()))


@click.command("auth-key", cls=Command)
@cluster_argument()
@click.option(
    "--type",
    "kind",
    type=click.Choice(["munge", "slurm", "jwt"]),
    help="Which key [default: slurm with identity clientIds, else munge].",
)
@output_option
@pass_app
def auth_key(app: App, cluster: str | None, kind: str | None, output: str) -> None:
    """Print a cluster's key for auth/munge, auth/slurm or auth/jwt in base64.

    $ sind get auth-key --type jwt | base64 -d > jwt_hs256.key
    """
    from sind_monitoring.cluster import auth_keys

    kind, key = auth_keys.read(app.realm(), app.cluster(cluster), kind)
    text = base64.b64encode(key).decode()
    if output == "json":
        print_json({"type": kind, "key": text})
    else:
        click.echo(text)


@click.command("munge-key", cls=Command)
@cluster_argument()
@output_option
@pass_app
def munge_key(_: App, cluster: str | None, output: str) -> None:
    """Print a cluster's munge key in base64, as sind get auth-key --type munge does.

    $ sind get munge-key
    """
    click.get_current_context().invoke(auth_key, cluster=cluster, kind="munge", output=output)


def _inventory(app: App, cluster: str | None) -> "Inventory":
    """Warns of each node of the cluster, or of the realm, that has lost its container."""
    from sind_monitoring.realm.inventory import missing_container

    inventory = app.realm().inventory()
    for lost in inventory.missing:
        if cluster in (None, lost.cluster):
            log.warning("%s", missing_container(lost.names, lost.cluster, lost.name))
    return inventory


def _section(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    click.echo(f"\n{title}")
    print_table(headers, rows)


def _mark(ok: bool) -> str:
    return "✓" if ok else "✗"


def _services(services: Mapping[str, bool]) -> str:
    return " ".join(f"{name} {_mark(ok)}" for name, ok in services.items())
