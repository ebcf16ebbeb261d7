"""Makes and removes what Docker holds of a cluster: its network, its volumes and its nodes' containers."""

import secrets
import struct
import time
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from sind_monitoring.cluster import addresses, machine, node_spec, slurm_files
from sind_monitoring.cluster.node_spec import Site
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import ContainerSpec, File, Mount
from sind_monitoring.fleet import incident_folder
from sind_monitoring.parallel import each, together
from sind_monitoring.realm import claims, credentials, journals, labels, mesh, outboxes
from sind_monitoring.realm.session import Session
from sind_monitoring.realm.subfolders import Subfolders

NodeImages = Mapping[str, NodeImage]


def check_names(session: Session, site: Site, nodes: Sequence[NodeSpec]) -> None:
    cluster = site.spec.name
    claims.check(
        session.engine,
        session.realm.name,
        cluster,
        containers=[site.names.node(cluster, node.name) for node in nodes],
        networks=[site.names.network(cluster)],
        volumes=[site.volume(purpose) for purpose in site.volumes],
    )


def make_network_and_volumes(session: Session, site: Site) -> None:
    realm, cluster = session.realm.name, site.spec.name
    stamp = labels.stamp(realm, cluster)

    def make_volume(purpose: str) -> None:
        # Another realm, under its own lock, may have taken the name since it was checked.
        volume = session.engine.create_volume(site.volume(purpose), stamp)
        claims.check_owner("volume", volume.name, volume.labels, realm, cluster)

    together(
        lambda: addresses.make_network(session.realm, cluster),
        lambda: each(make_volume, site.volumes),
    )


def fill_volumes(session: Session, site: Site, images: NodeImages) -> None:
    """Docker copies files only into containers, so one that never runs mounts the volumes."""
    helper = ContainerSpec(
        name="",
        image=session.tools_image,
        command=("true",),
        labels=labels.stamp(session.realm.name, site.spec.name),
        mounts=tuple(Mount(site.volume(purpose), f"/{purpose}") for purpose in site.volumes),
    )
    container = session.engine.create(helper)
    try:
        session.engine.put_files(container, _volume_files(site, images))
    finally:
        session.engine.remove(container)


def make_nodes(session: Session, site: Site, nodes: Sequence[NodeSpec], images: NodeImages) -> None:
    """Creates the containers of nodes that have their addresses, without starting them."""
    cluster = site.spec.name
    assigned, libraries = session.record(cluster).addresses, machine.Libraries(session)
    hosts = addresses.hosts_file(site.names, cluster, assigned)
    own: dict[str, list[Mount]] = {node.name: [] for node in nodes}
    if site.spec.monitoring:
        journals.prepare(session, cluster, nodes)
        journal = Subfolders(session.engine, session.realm.name, site.names.journal_volume)
        for name, mounts in own.items():
            mounts.append(journal.mount(f"{cluster}/{name}", journals.NODE_JOURNAL))
    if managed := [node.name for node in nodes if node.managed]:
        outboxes.prepare(session, cluster, managed)
        state = Subfolders(session.engine, session.realm.name, site.names.state_volume)
        for name in managed:
            own[name].append(state.mount(outboxes.folder(cluster, name), outboxes.NODE_OUTBOX))
        for node in nodes:
            if node.managed and node.role in ("controller", "worker"):
                own[node.name].append(
                    state.mount(outboxes.folder(cluster, incident_folder.NAME), incident_folder.MOUNT)
                )

    def make(node: NodeSpec) -> None:
        image = images[node.hardware.image]
        spec = node_spec.container(site, node, image, assigned[node.name], own[node.name])
        session.engine.create(spec)
        files = {**node_spec.files(site, node, image), **libraries.files(node), **hosts}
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
        lambda: outboxes.discard(session, cluster),
        lambda: credentials.discard(session, cluster),
    )
    return bool(containers or networks or volumes)


def _volume_files(site: Site, images: NodeImages) -> dict[str, File]:
    spec = site.spec
    users = images[spec.nodes[0].hardware.image].users
    slurm, munge = users.get("slurm", (0, 0)), users.get("munge", (0, 0))
    files = {
        "munge": File(None, 0o700, *munge),
        "munge/munge.key": File(secrets.token_bytes(128), 0o400, *munge),
    }
    if "data" in site.volumes:
        files["data"] = File(None, 0o1777)
    if "spool" in site.volumes and spec.managed:
        # The primary waits for its backup, which answers only once it has seen a heartbeat of server 0.
        files["spool/heartbeat"] = File(struct.pack(">QQ", int(time.time()), 0), 0o600, *slurm)
    if spec.managed:
        files["config/plugstack.conf.d"] = File(None, 0o755)
    texts: dict[str, str | bytes] = {**slurm_files.files(spec, site.ports, site.host, images)}
    if spec.managed_nodes("api"):
        texts[slurm_files.JWT_KEY] = secrets.token_bytes(32)
    for path, content in texts.items():
        if "/" in path:
            files[f"config/{PurePosixPath(path).parent}"] = File(None, 0o755)
        private = path.startswith(slurm_files.PRIVATE)
        files[f"config/{path}"] = File(content, 0o600, *slurm) if private else File(content)
    return files
