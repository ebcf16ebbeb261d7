"""Gives each node an address for life, and every node the names of all the others.

Docker's own DNS forgets a container that is off, and Slurm then stalls for ten seconds in each lookup.
"""

from collections.abc import Iterable, Mapping
from ipaddress import IPv4Address, IPv4Network

from sind_monitoring.cluster.node_files import SCRIPT_FOLDER
from sind_monitoring.engine.types import EngineError, Network, Pool
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.parallel import each
from sind_monitoring.realm import claims, labels
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.session import Session

HOSTS_FILE = f"{SCRIPT_FOLDER}/hosts"
SUBNET_TRIES = 30
# A realm has up to six services, which join its clusters' networks.
_SMALLEST_DYNAMIC_RANGE = 29


def pool(subnet: str) -> Pool:
    """The last quarter is Docker's to hand out, to the realm's services and to users' containers."""
    whole = IPv4Network(subnet)
    length = max(whole.prefixlen, min(whole.prefixlen + 2, _SMALLEST_DYNAMIC_RANGE))
    return Pool(subnet, str(whole[1]), str(list(whole.subnets(new_prefix=length))[-1]))


def assigned(pool: Pool, known: Mapping[str, str], nodes: Iterable[str]) -> dict[str, str]:
    """The address of each of `nodes`: the one that is `known`, or else the lowest that is free."""
    dynamic, taken = IPv4Network(pool.dynamic_range), {pool.gateway, *known.values()}
    fixed = (str(address) for address in IPv4Network(pool.subnet).hosts() if address not in dynamic)
    free = (address for address in fixed if address not in taken)
    addresses = {node: known.get(node) or next(free, "") for node in nodes}
    if not all(addresses.values()):
        raise InputError(
            f"the subnet {pool.subnet} has no room for {len(addresses)} nodes",
            "give Docker's default-address-pools larger subnets, and create the cluster again",
        )
    return addresses


def network(realm: Realm, cluster: str) -> Network | None:
    name = realm.names.network(cluster)
    existing = next((network for network in realm.engine.networks() if network.name == name), None)
    if existing:
        claims.check_owner("network", name, existing.labels, realm.name, cluster)
    return existing


def make_network(realm: Realm, cluster: str) -> None:
    """Docker takes fixed addresses only in a subnet that it was given, yet only it knows which are free.

    So it picks one for a first network, which is made again. Another create may take the subnet in between.
    """
    engine, name, stamp = realm.engine, realm.names.network(cluster), labels.stamp(realm.name, cluster)
    # Docker may have refused to remove the network of an earlier cluster of this name.
    if left := network(realm, cluster):
        if left.dynamic_range:
            return
        try:
            engine.remove_network(name)
        except EngineError as error:
            raise stuck(name) from error
    for tries_left in reversed(range(SUBNET_TRIES)):
        engine.create_network(name, stamp)
        subnet = require_network(realm, cluster).subnet
        engine.remove_network(name)
        try:
            engine.create_network(name, stamp, pool(subnet))
            return
        except EngineError as error:
            if error.status is None or not tries_left:
                raise


def stuck(name: str) -> SindError:
    """Docker before 28.1 can miscount a network's members, and then refuses to remove it."""
    return SindError(
        f"network {name} must be made again, and Docker holds on to it", "restart Docker, and run this again"
    )


def assign(session: Session, cluster: str) -> None:
    """Records an address for each node of the cluster's record that has none in the subnet."""
    record = session.record(cluster)
    nodes = (node.name for node in record.spec.nodes)
    subnet = require_network(session.realm, cluster).subnet
    known = {
        node: ip for node, ip in record.addresses.items() if ip and IPv4Address(ip) in IPv4Network(subnet)
    }
    session.amend(cluster, addresses=assigned(pool(subnet), known, nodes))


def hosts_file(names: Names, cluster: str, addresses: Mapping[str, str]) -> dict[str, str]:
    """By its path in a node."""
    lines = (f"{address} {node} {names.fqdn(cluster, node)}\n" for node, address in addresses.items())
    return {HOSTS_FILE: "".join(lines)}


def publish(session: Session, nodes: Iterable[Node]) -> None:
    """Brings these nodes' /etc/hosts up to date. One that is off follows when it boots."""

    def update(node: Node) -> None:
        addresses = session.record(node.cluster).addresses
        session.engine.put_files(node.container.id, hosts_file(session.names, node.cluster, addresses))
        if node.container.running:
            session.engine.run(node.container.id, ["sh", f"{SCRIPT_FOLDER}/hosts.sh"])

    each(update, nodes)


def connect(session: Session, node: Node) -> None:
    """Puts a node back on its cluster's network, if it has been taken off or given another address."""
    names, address = session.names, session.record(node.cluster).addresses[node.name]
    if node.ip != address:
        network = names.network(node.cluster)
        if network in node.container.addresses:
            session.engine.leave(node.container.id, network)
        session.engine.join(node.container.id, network, names.aliases(node.cluster, node.name), address)


def require_network(realm: Realm, cluster: str) -> Network:
    if existing := network(realm, cluster):
        return existing
    raise SindError(
        f"network {realm.names.network(cluster)} has been removed", "delete the cluster and create it again"
    )
