"""Describes clusters and nodes, in the shapes of `sind get`'s JSON."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from sind_monitoring.cluster.context import HOME_FOLDER, STATE_FOLDER
from sind_monitoring.cluster.mounts import CVMFS
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.types import EngineError, Mount, Network
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import each
from sind_monitoring.realm import labels
from sind_monitoring.realm.inventory import MISSING, Inventory, Node
from sind_monitoring.realm.journals import NODE_JOURNAL
from sind_monitoring.realm.mesh import DNS
from sind_monitoring.realm.names import CONFIG_FOLDER, MUNGE_FOLDER
from sind_monitoring.realm.node_dirs import NODE_DIR
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records import incident_log
from sind_monitoring.services import STACKS

Json = dict[str, Any]

ASK_SECONDS = 5
_STATUS = {
    "running": "running",
    "paused": "paused",
    "exited": "stopped",
    "dead": "stopped",
    "created": "stopped",
    MISSING: MISSING,
}
_MOUNT_ORDER = {CONFIG_FOLDER: 0, MUNGE_FOLDER: 1, HOME_FOLDER: 3, STATE_FOLDER: 4, NODE_JOURNAL: 5}


def clusters(inventory: Inventory) -> list[Json]:
    return [
        {
            **_heading(name, nodes),
            "nodes": len(nodes),
            **{
                f"{role}s": sum(n.role == role for n in nodes)
                for role in ("submitter", "controller", "worker")
            },
            "monitoring": name in inventory.monitored,
        }
        for name, nodes in inventory.with_missing().clusters.items()
    ]


def cluster(realm: Realm, inventory: Inventory, name: str) -> Json:
    members = inventory.with_missing().cluster(name)
    healths = each(lambda member: _health(realm, member), members)
    return {
        **_heading(name, members),
        "nodes": [
            {"name": member.title, "role": member.role, "health": health}
            for member, health in zip(members, healths, strict=True)
        ],
        "network": _network(realm, inventory, name),
        "mounts": _mounts(realm, inventory.cluster(name)[0]),
        "monitoring": name in inventory.monitored,
        "mesh_services": _mesh_services(realm, inventory),
    }


def nodes(inventory: Inventory, only: str | None) -> list[Json]:
    chosen = [member for member in inventory.with_missing().nodes if only in (None, member.cluster)]
    return [_identity(inventory, member) | {"status": _status([member])} for member in chosen]


def node(realm: Realm, inventory: Inventory, member: Node) -> Json:
    return _identity(inventory, member) | _health(realm, member)


def munge_key(realm: Realm, name: str) -> bytes:
    container = realm.inventory().cluster(name)[0].container
    files = realm.engine.get_files(container.id, f"{MUNGE_FOLDER}/munge.key")
    if not files:
        raise SindError(f'cluster "{name}" has no munge key', "delete it and create it again")
    return files["munge.key"]


def _heading(name: str, members: list[Node]) -> Json:
    return {"name": name, "slurm_version": members[0].slurm_version, "status": _status(members)}


def _status(members: Iterable[Node]) -> str:
    statuses = {_STATUS.get(member.container.state, "unknown") for member in members}
    return statuses.pop() if len(statuses) == 1 else "mixed"


def _identity(inventory: Inventory, member: Node) -> Json:
    return {
        "container": member.container.name,
        "cluster": member.cluster,
        "role": member.role,
        "fqdn": inventory.names.fqdn(member.cluster, member.name),
        "ip": member.ip,
    }


def _health(realm: Realm, member: Node) -> Json:
    """An unmanaged node shows its role's services too, as the user's provisioning may have started them."""
    units = ROLES[member.role].units
    states: list[str] = []
    if member.container.running:
        try:
            command = ["systemctl", "is-active", *units]
            states = realm.engine.run(member.container.id, command, timeout=ASK_SECONDS).text.split()
        except EngineError:
            states = []
    active = {unit for unit, state in zip(units, states, strict=False) if state in ("active", "reloading")}
    services = {unit: unit in active for unit in sorted(units)}
    return {"status": member.container.state, "ip": member.ip, "services": services}


def _network(realm: Realm, inventory: Inventory, name: str) -> Json:
    names = realm.names
    networks = {network.name: network for network in realm.engine.networks(labels.of_realm(realm.name))}
    return {
        **_network_fields("mesh", names.mesh, networks),
        "dns_ok": DNS in inventory.services and inventory.services[DNS].running,
        "dns_name": names.service(DNS),
        **_network_fields("cluster", names.network(name), networks),
    }


def _network_fields(prefix: str, name: str, networks: Mapping[str, Network]) -> Json:
    network = networks.get(name)
    details = {key: getattr(network, key, "") for key in ("driver", "subnet", "gateway")}
    return {
        f"{prefix}_{key}": value
        for key, value in {"ok": network is not None, "name": name, **details}.items()
    }


def _mounts(realm: Realm, controller: Node) -> list[Json]:
    volumes = {volume.name for volume in realm.engine.volumes(labels.of_realm(realm.name))}
    host_path = controller.container.labels.get(labels.DATA_HOST_PATH)
    data_path = controller.container.labels[labels.DATA_MOUNT_PATH]

    def describe(mount: Mount) -> Json:
        if mount.type == "bind" and mount.target != NODE_JOURNAL:
            source = host_path if host_path and mount.target == data_path else mount.source
            present = realm.engine.host.remote or os.path.exists(source)
            return {"path": mount.target, "source": source, "type": "hostPath", "ok": present}
        # On an engine without subpaths the journal's folder is a bind, which is a detail.
        source = realm.names.journal_volume if mount.target == NODE_JOURNAL else mount.source
        return {
            "path": mount.target,
            "source": source,
            "type": "volume",
            "ok": source in volumes or mount.target == CVMFS,
        }

    def is_shown(mount: Mount) -> bool:
        is_ours = mount.type == "bind" or mount.source in volumes or mount.target == CVMFS
        return is_ours and mount.target not in (NODE_DIR, incident_log.MOUNT)

    shown = filter(is_shown, controller.container.mounts)
    return [describe(mount) for mount in sorted(shown, key=lambda mount: _MOUNT_ORDER.get(mount.target, 2))]


def _mesh_services(realm: Realm, inventory: Inventory) -> list[Json]:
    kind = realm.stack(inventory)
    return [
        {
            "name": name,
            "container": realm.names.service(name),
            "status": inventory.services[name].state if name in inventory.services else "missing",
        }
        for name in (DNS, *(STACKS[kind] if kind else ()))
    ]
