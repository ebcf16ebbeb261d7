"""Makes and removes what Docker holds of a cluster: its network, its volumes and its nodes' containers."""

import secrets
import struct
import time
from collections.abc import Iterator, Mapping, Sequence

from sind_monitoring.cluster import (
    addresses,
    identity,
    machine,
    mounts,
    node_spec,
    slurm_files,
    slurm_settings,
)
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import ContainerSpec, File, Mount
from sind_monitoring.parallel import each, together
from sind_monitoring.realm import claims, journals, labels, mesh, node_dirs
from sind_monitoring.realm.session import Session
from sind_monitoring.records import incident_log

NodeImages = Mapping[str, NodeImage]


def check_names(session: Session, context: ClusterContext, nodes: Sequence[NodeSpec]) -> None:
    cluster = context.spec.name
    claims.check(
        session.engine,
        session.realm.name,
        cluster,
        containers=[context.names.node(cluster, node.name) for node in nodes],
        networks=[context.names.network(cluster)],
        volumes=[context.volume(purpose) for purpose in context.volumes],
    )


def make_network_and_volumes(session: Session, context: ClusterContext) -> None:
    realm, cluster = session.realm.name, context.spec.name
    stamp = labels.stamp(realm, cluster)

    def make_volume(purpose: str) -> None:
        # Another realm, under its own lock, may have taken the name since it was checked.
        volume = session.engine.create_volume(context.volume(purpose), stamp)
        claims.check_owner("volume", volume.name, volume.labels, realm, cluster)

    together(
        lambda: addresses.make_network(session.realm, cluster),
        lambda: each(make_volume, context.volumes),
    )


def fill_volumes(session: Session, context: ClusterContext, images: NodeImages) -> None:
    """Writes Slurm's files and the keys into the cluster's volumes.

    Docker copies files only into containers, so one that never runs mounts the volumes.
    """
    helper = ContainerSpec(
        name="",
        image=session.tools_image,
        command=("true",),
        labels=labels.stamp(session.realm.name, context.spec.name),
        mounts=tuple(Mount(context.volume(purpose), f"/{purpose}") for purpose in context.volumes),
    )
    container = session.engine.create(helper)
    try:
        session.engine.put_files(container, _volume_files(context, images))
    finally:
        session.engine.remove(container)


def make_nodes(
    session: Session, context: ClusterContext, nodes: Sequence[NodeSpec], images: NodeImages
) -> None:
    """Creates the containers of nodes that have their addresses, without starting them."""
    cluster = context.spec.name
    assigned = session.record(cluster).addresses
    hosts = addresses.hosts_file(context.names, cluster, assigned)
    shared = mounts.of_host(session.engine, context.spec)
    libraries, managed = machine.Libraries(session), [node.name for node in nodes if node.managed]
    together(
        libraries.fetch,
        lambda: journals.prepare(session, cluster, nodes) if context.spec.monitoring else None,
        lambda: node_dirs.prepare(session, cluster, managed) if managed else None,
    )

    def make(node: NodeSpec) -> None:
        image = images[node.hardware.image]
        own = [*_own_mounts(session, context.spec, node), *shared]
        spec = node_spec.container(context, node, image, assigned[node.name], own)
        session.engine.create(spec)
        files = {**node_spec.files(context, node, image), **libraries.files(node), **hosts}
        session.engine.put_files(spec.name, files)

    each(make, nodes)


def remove_cluster(session: Session, cluster: str) -> bool:
    """Removes whatever carries the cluster's labels, and says whether there was anything."""
    engine, selector = session.engine, labels.of_cluster(session.realm.name, cluster)
    containers = session.realm.containers(cluster)
    engine.remove_all(containers)
    networks, volumes = engine.networks(selector), engine.volumes(selector)
    together(
        lambda: each(lambda network: mesh.remove_network(session, network.name), networks),
        lambda: each(lambda volume: engine.remove_volume(volume.name), volumes),
        lambda: node_dirs.discard(session, cluster),
    )
    return bool(containers or networks or volumes)


def _own_mounts(session: Session, spec: ClusterSpec, node: NodeSpec) -> Iterator[Mount]:
    """The node's folders of the realm's two volumes."""
    state, journal = session.names.state_volume, session.names.journal_volume
    if spec.monitoring:
        yield session.folder_mount(journal, f"{spec.name}/{node.name}", journals.NODE_JOURNAL)
    if node.managed:
        yield session.folder_mount(state, node_dirs.folder(spec.name, node.name), node_dirs.NODE_DIR)
    if node.managed and ROLES[node.role].has_agent:
        shared = node_dirs.folder(spec.name, incident_log.NAME)
        yield session.folder_mount(state, shared, incident_log.MOUNT)


def _volume_files(context: ClusterContext, images: NodeImages) -> dict[str, File]:
    spec = context.spec
    users = images[spec.controller.hardware.image].users
    slurm, munge = users.get("slurm", (0, 0)), users.get("munge", (0, 0))
    files = {
        "munge": File(None, 0o700, *munge),
        "munge/munge.key": File(secrets.token_bytes(128), 0o400, *munge),
    }
    if "data" in context.volumes:
        files["data"] = File(None, 0o1777)
    if "spool" in context.volumes and spec.managed:
        # The primary waits for its backup, which answers only once it has seen a heartbeat of server 0.
        files["spool/heartbeat"] = File(struct.pack(">QQ", int(time.time()), 0), 0o600, *slurm)
    keys = {slurm_settings.JWT_KEY: 32} if slurm_settings.uses_jwt(spec) else {}
    keys |= {identity.SLURM_KEY: 1024} if spec.identity.mode == "clientIds" else {}
    config = {name: File(secrets.token_bytes(size), 0o600, *slurm) for name, size in keys.items()}
    config |= slurm_files.tree(spec, context.ports, context.host, images)
    return files | {f"config/{path}": file for path, file in config.items()}
