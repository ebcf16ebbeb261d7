"""Brings a cluster whose nodes get their addresses from Docker up to date, while its jobs go on."""

from sind_monitoring.cluster import addresses, events, machine
from sind_monitoring.console import log
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import each
from sind_monitoring.realm import labels, mesh
from sind_monitoring.realm.session import Session


def fix_addresses(session: Session, cluster: str) -> None:
    """The nodes keep the addresses that Slurm knows. The other files take effect at their next boot."""
    old = addresses.network(session.realm, cluster)
    if old is None or old.dynamic_range:
        return
    mesh.refuse_guests(session, old.name, "run this again")
    log.info('Giving the nodes of cluster "%s" fixed addresses', cluster)
    engine, before = session.engine, session.realm.inventory()
    specs = {node.name: node for node in session.record(cluster).spec.nodes}
    members, libraries = before.cluster(cluster), machine.Libraries(session)
    addresses.assign(session, cluster)
    for node in members:
        spec = specs[node.name]
        engine.put_files(node.container.id, {**machine.files(spec), **libraries.files(spec)})

    running = [(cluster, node.name) for node in members if node.container.running]
    with events.recorded(session, events.MIGRATE, running), defer_signals():
        mesh.remove_network(session, old.name)
        engine.create_network(old.name, labels.stamp(session.realm.name, cluster), addresses.pool(old.subnet))
        each(lambda node: addresses.connect(session, node), session.realm.inventory().cluster(cluster))
        for service, container in before.services.items():
            if old.name in container.addresses:
                mesh.join_clusters(session, service, container.addresses.keys() - {old.name}, [cluster])
        addresses.publish(session, members)
    session.save()
