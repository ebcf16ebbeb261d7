"""`sind get` for realms and what their clusters share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from sind_monitoring.cli.common import WHOLE_REALM, App, Duration, cluster_argument, output_option, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json, print_records, print_table
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.query.model import SECOND
from sind_monitoring.realm import labels
from sind_monitoring.text import one_line, timestamp

if TYPE_CHECKING:
    from sind_monitoring.realm.inventory import Inventory


@click.command(cls=Command)
@output_option
@pass_app
def realms(app: App, output: str) -> None:
    """List the engine's realms.

    $ sind get realms
    """
    from sind_monitoring.realm.inventory import made_by_us

    found: dict[str, set[str]] = {}
    for container in app.engine.containers(labels.OWNER):
        if labels.REALM in container.labels and made_by_us(container):
            clusters = found.setdefault(container.labels[labels.REALM], set())
            if labels.NODE in container.labels:
                clusters.add(container.labels[labels.CLUSTER])
    _print_sorted(
        output, ["name", "clusters"], [{"name": name, "clusters": len(found[name])} for name in found]
    )


@click.command(cls=Command)
@output_option
@pass_app
def mesh(app: App, output: str) -> None:
    """Show the realm's network and DNS server.

    $ sind get mesh
    """
    inventory = _with_dns(app)
    server = inventory.services["dns"]
    found = {
        "network": inventory.names.mesh,
        "dns_container": server.name,
        "dns_ip": inventory.address("dns"),
        "dns_zone": inventory.names.zone,
        "dns_image": server.image,
    }
    if output == "json":
        # Scripts written for the Go program sind expect the keys of its SSH relay.
        print_json(found | {"ssh_container": "", "ssh_volume": "", "ssh_image": ""})
    else:
        print_table(
            ["PROPERTY", "VALUE"], ([key.replace("_", "-"), value or "-"] for key, value in found.items())
        )


@click.command(cls=Command)
@output_option
@pass_app
def dns(app: App, output: str) -> None:
    """List the realm's DNS records.

    $ sind get dns
    """
    from sind_monitoring.realm.mesh import records

    found = [{"hostname": host, "ip": address} for host, address in records(_with_dns(app)).items()]
    _print_sorted(output, ["hostname", "ip"], found)


@click.command("coredns-config", cls=Command)
@output_option
@pass_app
def coredns_config(app: App, output: str) -> None:
    """Print a block for the Corefile of your own CoreDNS, which forwards the realm's names to its DNS server.

    That CoreDNS must reach the realm's network, as it does in a container after sind connect container.

    $ sind get coredns-config >> Corefile
    """
    inventory = _with_dns(app)
    zone, server = inventory.names.zone, inventory.address("dns")
    if not server:
        raise InputError(
            f'the DNS server of realm "{app.realm_name()}" is stopped', "sind power on NODE starts it again"
        )
    corefile = f"{zone}:53 {{\n    forward . {server}\n}}\n"
    if output == "json":
        print_json({"zone": zone, "server": server, "corefile": corefile})
    else:
        click.echo(corefile, nl=False)


@click.command(cls=Command)
@output_option
@pass_app
def networks(app: App, output: str) -> None:
    """List the realm's Docker networks.

    $ sind get networks
    """
    found = app.engine.networks(labels.of_realm(app.realm_name()))
    _print_resources(output, ["name", "driver", "subnet", "gateway"], list(found))


@click.command(cls=Command)
@output_option
@pass_app
def volumes(app: App, output: str) -> None:
    """List the realm's Docker volumes.

    $ sind get volumes
    """
    _print_resources(output, ["name", "driver"], list(app.engine.volumes(labels.of_realm(app.realm_name()))))


def _print_resources(output: str, keys: list[str], resources: list[object]) -> None:
    found = [{key: getattr(resource, key) for key in keys} for resource in resources]
    _print_sorted(output, keys, found)


def _print_sorted(output: str, keys: list[str], records: list[dict[str, Any]]) -> None:
    """Sorts by the first key, with dev2 before dev10."""
    from sind_monitoring.realm.inventory import natural

    print_records(output, keys, sorted(records, key=lambda record: natural(record[keys[0]])))


def _with_dns(app: App) -> Inventory:
    realm = app.realm()
    inventory = realm.inventory()
    if "dns" not in inventory.services:
        remedy = "sind power on NODE starts it again" if inventory.nodes else "its first cluster makes one"
        raise InputError(f'no mesh in realm "{realm.name}"', remedy)
    return inventory


@click.command(cls=Command)
@output_option
@pass_app
def monitoring(app: App, output: str) -> None:
    """Show the monitoring stack and the clusters that it monitors.

    STATUS is the container's state, "not ready", "unchecked" (running but unreachable) or "missing". Faults
    are warnings, or "errors" in JSON. JSON also has Slurm's counts of nodes and jobs.

    $ sind get monitoring
    """

    from sind_monitoring.stack.status import status

    if output == "json":
        from sind_monitoring.status.control import counts

        print_json(status(app.realm(), counts))
        return
    found = status(app.realm())
    print_table(
        ("SERVICE", "CONTAINER", "ADDRESS", "STATUS"),
        [(each.name, each.container, each.address or "-", each.status) for each in found.services],
    )
    click.echo("\nCLUSTERS")
    print_table(
        ("NAME", "NODES", "SLURM"),
        [(each.name, each.nodes, each.slurm_version or "-") for each in found.clusters],
    )
    for error in found.errors:
        log.warning("%s", error)


@click.command(cls=Command)
@cluster_argument(WHOLE_REALM)
@click.option("--since", type=Duration(), help="Also show those that were resolved in this time, such as 1h.")
@output_option
@pass_app
def alerts(app: App, cluster: str | None, since: float | None, output: str) -> None:
    """Show the pending and firing alerts of a cluster or the whole realm.

    It fails if it finds none while a rule or a collector is broken.

    $ sind get alerts --since 1h
    """

    from sind_monitoring.realm.choice import named_cluster
    from sind_monitoring.stack import alert_list

    found = alert_list.read(app.realm(), named_cluster(cluster), since)
    if output == "json":
        print_json(found)
    elif not found.alerts:
        more = ", and none was resolved in that time." if since else "; --since 1h adds the resolved ones."
        click.echo(f"No alert is firing or pending{more}")
    else:
        rows = (
            [
                *(_line(cell) for cell in (one.name, one.state, one.severity, one.cluster, one.node)),
                *(_time(moment) for moment in ([one.since, one.until] if since else [one.since])),
                _line(one.summary),
            ]
            for one in found.alerts
        )
        times = ["SINCE", "UNTIL"] if since else ["SINCE"]
        print_table(["NAME", "STATE", "SEVERITY", "CLUSTER", "NODE", *times, "SUMMARY"], rows)
        if advice := dict.fromkeys((one.name, one.advice) for one in found.alerts if one.advice):
            click.echo("\nADVICE")
            click.echo("\n".join(f"{_line(name)}: {_line(text)}" for name, text in advice))
    for warning in found.warnings:
        log.warning("%s", warning)


def _line(text: str) -> str:
    """A job chooses some of the labels."""
    return one_line(text) or "-"


def _time(seconds: float | None) -> str:
    return "-" if seconds is None else timestamp(round(seconds) * SECOND, 0)
