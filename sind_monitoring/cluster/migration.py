"""Brings a cluster that another version made up to date, while its jobs go on."""

import hashlib
from collections.abc import Sequence
from functools import cache
from socket import inet_aton

from sind_monitoring import __version__, bundled
from sind_monitoring.cluster import addresses, events, machine, node_files, node_spec
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.console import log
from sind_monitoring.engine.images.definitions import read_folder
from sind_monitoring.errors import SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import each
from sind_monitoring.realm import labels, mesh
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.session import Session


@cache
def programs_digest() -> str:
    """Differs whenever this sind may give nodes other scripts or units."""
    sources = (
        __version__,
        sorted(read_folder(bundled.folder("templates")).items()),
        node_files.agent_files(),
    )
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:16]


def update_programs(session: Session, *, exporter_is_current: bool) -> bool:
    """Gives the nodes of the realm's clusters this version's scripts and units. Says whether any got them.

    The exporter reads what the scripts write, so a monitored cluster's are replaced only together with it.
    A cluster with a frozen node waits for a later change, as that node's systemd cannot reload.
    """
    before = dict(session.state.clusters)
    for cluster, record in before.items():
        if record.ready is None or record.programs == programs_digest():
            continue
        members = session.realm.inventory().clusters.get(cluster, [])  # all may have been pruned
        frozen = any(node.container.state == "paused" for node in members)
        if not frozen and (exporter_is_current or not record.spec.monitoring):
            log.info('Updating sind\'s scripts in the nodes of cluster "%s"', cluster)
            try:
                _replace_programs(session, cluster, members)
            except SindError as error:
                log.warning('cluster "%s" keeps old scripts until the next change: %s', cluster, error)
    return session.state.clusters != before


def _replace_programs(session: Session, cluster: str, members: Sequence[Node]) -> None:
    engine, record, libraries = session.engine, session.record(cluster), machine.Libraries(session)
    context = ClusterContext(session.names, engine.host, record.spec, record.ports)
    specs = {node.name: node for node in record.spec.nodes}

    def replace(node: Node) -> None:
        spec = specs[node.name]
        engine.put_files(node.container.id, {**libraries.files(spec), **node_spec.programs(context, spec)})
        if node.container.running:
            # This fails only while systemd starts or ends, and it reads the units at its start.
            engine.run(node.container.id, ["systemctl", "daemon-reload"])

    each(replace, [node for node in members if node.name in specs])
    session.amend(cluster, programs=programs_digest())


def fix_addresses(session: Session, cluster: str) -> None:
    """Fixes the addresses that Docker gave the nodes, which Slurm knows.

    Such nodes also lack the rest of what makes them behave like machines, for which slurmd is restarted.
    """
    old = addresses.network(session.realm, cluster)
    earlier = [event for event in session.record(cluster).events if event.action == events.MIGRATE]
    if old and old.dynamic_range and all(event.succeeded for event in earlier[-1:]):
        return
    if old is None:  # an earlier run ended between removing the network and making it
        addresses.make_network(session.realm, cluster)
        old = addresses.require_network(session.realm, cluster)
    mesh.refuse_guests(session, old.name, "run this again")
    log.info('Giving the nodes of cluster "%s" fixed addresses', cluster)
    engine, before = session.engine, session.realm.inventory()
    record = session.record(cluster)
    context = ClusterContext(session.names, engine.host, record.spec, record.ports)
    specs = {node.name: node for node in record.spec.nodes}
    members, libraries = before.cluster(cluster), machine.Libraries(session)
    addresses.assign(session, cluster)
    for node in members:
        spec = specs[node.name]
        engine.put_files(
            node.container.id, {**node_spec.machine_files(context, spec), **libraries.files(spec)}
        )
    addresses.publish(session, members)  # first, as Docker resolves no name for a node without a network

    running = [(cluster, node.name) for node in members if node.container.running]
    with events.recorded(session, events.MIGRATE, running), defer_signals():
        _remove_network(session, old.name, before)
        engine.create_network(old.name, labels.stamp(session.realm.name, cluster), addresses.pool(old.subnet))
        each(lambda node: addresses.connect(session, node), session.realm.inventory().cluster(cluster))
        for service, container in before.services.items():
            if old.name in container.addresses:
                mesh.join_clusters(session, service, container.addresses.keys() - {old.name}, [cluster])
        mesh.join_connected(session, before)
        # boot.sh makes that file for su, but only when a node starts.
        script = "touch /etc/default/locale; systemctl daemon-reload && systemctl try-restart slurmd"
        restart = ["sh", "-c", script]
        workers = [node for node in members if node.role == "worker" and node.managed]
        each(lambda node: engine.run(node.container.id, restart), [n for n in workers if n.container.running])
    session.save()


def _remove_network(session: Session, name: str, before: Inventory) -> None:
    """If Docker holds on to it, its members go back. Docker hands out the lowest free address first."""
    if mesh.remove_network(session, name):
        return
    names = session.names
    aliases = [(node.container, names.aliases(node.cluster, node.name)) for node in before.nodes]
    aliases += [(container, (names.service_host(service),)) for service, container in before.services.items()]
    members = [(container, alias) for container, alias in aliases if name in container.addresses]
    for container, alias in sorted(members, key=lambda one: inet_aton(one[0].addresses[name] or "0")):
        session.engine.join(container.id, name, alias)
    mesh.join_connected(session, before)
    raise addresses.stuck(name)
