"""The realm's network and its DNS server, from the first cluster to the last."""

from collections.abc import Iterable
from contextlib import suppress

from sind_monitoring.config.model import MIB
from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import Container, ContainerSpec, EngineError
from sind_monitoring.errors import InputError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import each, together
from sind_monitoring.realm import claims, host_dns, labels
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.names import JOURNAL_MOUNT, STATE_MOUNT
from sind_monitoring.realm.session import LIVE, Session

DNS = "dns"
HOSTS = f"{DNS}/hosts"


def ensure_network(session: Session) -> None:
    engine, names = session.engine, session.names
    existing = [network for network in engine.networks() if network.name == names.mesh]
    for network in existing:
        claims.check_owner("network", names.mesh, network.labels, names.realm, None)
    if not existing:
        engine.create_network(names.mesh, labels.stamp(names.realm))


def ensure_dns(session: Session, inventory: Inventory) -> None:
    """Makes the DNS server run. The mesh must exist."""
    engine, container = session.engine, inventory.services.get(DNS)
    if container is None or not container.running:
        publish_records(session, inventory)  # dnsmasq watches only a folder that is there when it starts
    if container is None:
        claims.check(engine, session.realm.name, containers=[session.names.service(DNS)])
        engine.start(engine.create(_dns_container(session)))
    else:
        revive(engine, container)


def settle(session: Session, inventory: Inventory) -> None:
    """Brings the DNS server's records and the networks' members in line with the inventory."""
    publish_records(session, inventory)
    if container := inventory.services.get(DNS):
        join_clusters(session, DNS, container.addresses, inventory.clusters)
        host_dns.announce(session.engine, inventory)
    join_connected(session, inventory)


def records(inventory: Inventory) -> dict[str, str]:
    """Host names and their addresses: a node's on its cluster's network, a service's on the mesh."""
    names = inventory.names
    hosts = {names.fqdn(node.cluster, node.name): node.ip for node in inventory.nodes}
    hosts |= {
        names.service_host(name): inventory.address(name)
        for name in sorted(inventory.services)
        if name != DNS
    }
    return {host: address for host, address in hosts.items() if address}


def publish_records(session: Session, inventory: Inventory) -> None:
    hosts = "".join(f"{address} {host}\n" for host, address in records(inventory).items())
    session.publish({HOSTS: hosts}, (DNS,))


def revive(engine: Engine, container: Container) -> None:
    if container.state == "paused":
        engine.unpause(container.name)
    elif not container.running:
        engine.start(container.name)


def join_clusters(session: Session, service: str, joined: Iterable[str], clusters: Iterable[str]) -> None:
    """Connects a service to those of the mesh and these clusters' networks that it has not `joined`."""
    names = session.names
    for network in sorted({names.mesh, *map(names.network, clusters)} - set(joined)):
        session.engine.join(names.service(service), network, [names.service_host(service)])


def networks_in_use(session: Session, inventory: Inventory) -> list[str]:
    """The mesh and the clusters' networks, as far as they exist."""
    names = session.names
    present = {network.name for network in session.engine.networks(labels.of_realm(names.realm))}
    return [name for name in (names.mesh, *map(names.network, inventory.clusters)) if name in present]


def connected(session: Session) -> list[Container]:
    """The users' containers that `sind connect` has put on the realm's networks."""
    ids = session.state.connected
    return [container for container in session.engine.containers() if container.id in ids] if ids else []


def record_connected(session: Session, ids: Iterable[str]) -> None:
    if (wanted := tuple(sorted(set(ids)))) != session.state.connected:
        session.state.connected = wanted
        session.save()


def join_connected(session: Session, inventory: Inventory) -> None:
    """Puts the connected containers on the networks that they lack. Their faults fail no change."""
    if not (containers := connected(session)):
        return
    networks = networks_in_use(session, inventory)
    for container in containers:
        for network in networks:
            if network not in container.addresses:
                try:
                    session.engine.join(container.name, network)
                except EngineError as error:
                    log.warning("%s; try sind connect container %s", error.cause, container.name)


def remove_realm(session: Session) -> None:
    """Removes all that the realm has, except the lock and its volumes, which go when it is released."""
    engine, names = session.engine, session.names
    selector = labels.of_realm(names.realm)
    networks = [network.name for network in engine.networks(selector)]

    def remove_containers_and_data() -> None:
        engine.remove_all(one for one in session.realm.containers() if one.name != names.lock)
        own = {names.state_volume, names.journal_volume}
        together(
            lambda: each(engine.remove_volume, {volume.name for volume in engine.volumes(selector)} - own),
            # A waiting create may keep the two volumes, and must find them empty.
            lambda: session.shell(f"find {STATE_MOUNT} {JOURNAL_MOUNT} -mindepth 1 -delete"),
        )
        session.forget_all()

    with defer_signals():
        each(lambda network: _release_connected(session, network), networks)  # while the record names them
        # Containers that have no network can be killed all at once, and the networks can go meanwhile.
        with suppress(EngineError):  # one that has just stopped has left by itself
            each(lambda network: _vacate(session, network), networks)
        together(
            remove_containers_and_data, lambda: each(lambda name: remove_network(session, name), networks)
        )


def _vacate(session: Session, network: str) -> None:
    members = [container for container in session.realm.containers() if network in container.addresses]
    each(lambda member: session.engine.leave(member.id, network), members)


def _release_connected(session: Session, network: str) -> None:
    """Also takes a stopped container off, which could not start again without the network."""
    for container in connected(session):
        if network in container.addresses:
            session.engine.leave(container.name, network)


def remove_network(session: Session, network: str) -> bool:
    """Takes the realm's and the connected containers off a network, and says whether Docker let go of it.

    Any other container on it makes this fail.
    """
    engine = session.engine
    _release_connected(session, network)
    _vacate(session, network)
    try:
        engine.remove_network(network)
    except EngineError as error:
        if "active endpoints" not in error.reply:
            raise
        refuse_guests(session, network, "delete again")
        log.warning(
            "Docker holds on to the empty network %s until it is restarted; delete again then", network
        )
        return False
    return True


def refuse_guests(session: Session, network: str, next_step: str) -> None:
    """Fails if a container that is neither the realm's nor connected by sind runs on the network."""
    ours = {container.id for container in session.realm.containers()}.union(session.state.connected)
    members = [container for container in session.engine.containers() if container.addresses.get(network)]
    if guests := [container.name for container in members if container.id not in ours]:
        raise InputError(
            f"network {network} is in use by {', '.join(guests)}",
            f"run sind disconnect container {' '.join(guests)}, and {next_step}",
        )


def _dns_container(session: Session) -> ContainerSpec:
    names = session.names
    return ContainerSpec(
        name=names.service(DNS),
        image=session.tools_image,
        labels={**labels.stamp(names.realm), labels.SERVICE: DNS},
        entrypoint=("dnsmasq",),
        command=(
            "--keep-in-foreground",
            "--conf-file=/dev/null",
            "--pid-file=",
            "--log-facility=-",
            "--no-resolv",
            "--no-hosts",
            f"--local=/{names.zone}/",
            f"--hostsdir={STATE_MOUNT}/{LIVE}/{DNS}",
        ),
        user="65534:65534",
        network=names.mesh,
        aliases=(names.service_host(DNS),),
        mounts=(session.realm.state_mount(),),
        memory=256 * MIB,  # for the commands that are relayed through it
        cap_drop=("ALL",),
        security_opt=("no-new-privileges",),
        read_only=True,
        capped_log=True,
    )
