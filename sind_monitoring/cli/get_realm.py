"""`sind get` for realms and what their clusters share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import App, output_option, pass_app
from sind_monitoring.cli.output import print_json, print_records, print_table
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.realm import labels

if TYPE_CHECKING:
    from sind_monitoring.realm.inventory import Inventory


@click.command()
@output_option
@pass_app
def realms(app: App, output: str) -> None:
    """List the engine's realms."""
    from sind_monitoring.realm.inventory import made_by_us

    found: dict[str, set[str]] = {}
    for container in app.engine.containers(labels.OWNER):
        if labels.REALM in container.labels and made_by_us(container):
            clusters = found.setdefault(container.labels[labels.REALM], set())
            if labels.NODE in container.labels:
                clusters.add(container.labels[labels.CLUSTER])
    print_records(
        output, ["name", "clusters"], [{"name": name, "clusters": len(found[name])} for name in sorted(found)]
    )


@click.command()
@output_option
@pass_app
def mesh(app: App, output: str) -> None:
    """Show the realm's network and DNS server."""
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


@click.command()
@output_option
@pass_app
def dns(app: App, output: str) -> None:
    """List the realm's DNS records."""
    from sind_monitoring.realm.mesh import records

    found = [{"hostname": host, "ip": address} for host, address in records(_with_dns(app)).items()]
    print_records(output, ["hostname", "ip"], found)


@click.command()
@output_option
@pass_app
def networks(app: App, output: str) -> None:
    """List the realm's Docker networks."""
    found = app.engine.networks(labels.of_realm(app.realm_name()))
    _print_resources(output, ["name", "driver", "subnet", "gateway"], list(found))


@click.command()
@output_option
@pass_app
def volumes(app: App, output: str) -> None:
    """List the realm's Docker volumes."""
    _print_resources(output, ["name", "driver"], list(app.engine.volumes(labels.of_realm(app.realm_name()))))


def _print_resources(output: str, keys: list[str], resources: list[object]) -> None:
    found = [{key: getattr(resource, key) for key in keys} for resource in resources]
    print_records(output, keys, sorted(found, key=lambda record: record["name"]))


def _with_dns(app: App) -> Inventory:
    realm = app.realm()
    inventory = realm.inventory()
    if "dns" not in inventory.services:
        remedy = "sind power on starts it again" if inventory.nodes else "its first cluster makes one"
        raise InputError(f'no mesh in realm "{realm.name}"', remedy)
    return inventory


@click.command()
@output_option
@pass_app
def monitoring(app: App, output: str) -> None:
    """Show the realm's monitoring stack and the clusters it collects.

    STATUS is the container's state; "not ready" when it runs but fails its readiness check, "unchecked" when
    it runs but cannot be asked, or "missing". Each fault is told in a warning, or under "errors" in JSON.
    """

    from sind_monitoring.stack.status import status

    found = status(app.realm())
    if output == "json":
        print_json(found)
        return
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
