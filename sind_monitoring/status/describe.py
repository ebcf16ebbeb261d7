"""Describes clusters and nodes, in the shapes of `sind get`'s JSON."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from sind_monitoring.cluster.context import HOME_FOLDER, STATE_FOLDER
from sind_monitoring.cluster.mounts import CVMFS
from sind_monitoring.config.model import BACKUP_CONTROLLER
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.types import EngineError, Mount, Network
from sind_monitoring.parallel import Background, each
from sind_monitoring.realm import labels
from sind_monitoring.realm.inventory import MISSING, Inventory, Node
from sind_monitoring.realm.journals import NODE_JOURNAL
from sind_monitoring.realm.mesh import DNS
from sind_monitoring.realm.names import CONFIG_FOLDER, MUNGE_FOLDER
from sind_monitoring.realm.node_dirs import NODE_DIR
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records import incident_log
from sind_monitoring.services import STACKS
from sind_monitoring.status import control
from sind_monitoring.waiting import Deadline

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
_COUNTED_ROLES = ("submitter", "controller", "db", "api", "worker")
_MOUNT_ORDER = {CONFIG_FOLDER: 0, MUNGE_FOLDER: 1, HOME_FOLDER: 3, STATE_FOLDER: 4, NODE_JOURNAL: 5}


def clusters(inventory: Inventory) -> list[Json]:
    return [
        {
            **_heading(name, nodes),
            "nodes": len(nodes),
            **{f"{role}s": sum(node.role == role for node in nodes) for role in _COUNTED_ROLES},
            "monitoring": name in inventory.monitored,
        }
        for name, nodes in inventory.with_missing().clusters.items()
    ]


def cluster(realm: Realm, inventory: Inventory, name: str) -> Json:
    members = inventory.with_missing().cluster(name)
    healths, services = _healths(realm, inventory, members), _mesh_services(realm, inventory)
    return {
        **_heading(name, members),
        "nodes": [
            {"name": member.title, "role": member.role, "managed": member.managed, "health": health}
            for member, health in zip(members, healths, strict=True)
        ],
        "network": _network(realm, inventory, name)
        | {f"{service['name']}_ok": service["status"] == "running" for service in services},
        "mounts": _mounts(realm, inventory.cluster(name)[0]),
        "monitoring": name in inventory.monitored,
        "mesh_services": services,
    }


def nodes(inventory: Inventory, only: str | None) -> list[Json]:
    whole = inventory.with_missing()
    chosen = whole.nodes if only is None else whole.cluster(only)
    return [_identity(inventory, member) | {"status": _status([member])} for member in chosen]


def node(realm: Realm, inventory: Inventory, member: Node) -> Json:
    (health,) = _healths(realm, inventory, [member])
    return {**_identity(inventory, member), "managed": member.managed, **health}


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


def _healths(realm: Realm, inventory: Inventory, members: Sequence[Node]) -> list[Json]:
    """Asks these nodes of one cluster about their units, and meanwhile Slurm about them."""
    asking = Background({"": partial(_slurm_fields, realm, inventory, members)})
    healths = each(lambda member: _health(realm, member), members)
    fields = asking.results(Deadline())[""]
    return [health | fields.get(member.name, {}) for member, health in zip(members, healths, strict=True)]


def _slurm_fields(realm: Realm, inventory: Inventory, members: Sequence[Node]) -> dict[str, Json]:
    """`ha` for each of a pair of controllers, and `slurm` for each managed worker, by the node's name."""
    cluster = members[0].cluster
    paired = any(node.name == BACKUP_CONTROLLER for node in inventory.with_missing().cluster(cluster))
    pair = [node.name for node in members if paired and node.managed and node.role == "controller"]
    workers = [node.name for node in members if node.managed_worker]
    if not (pair or workers):
        return {}
    in_control = control.find(realm, inventory, cluster)
    fields: dict[str, Json] = {}
    for name in pair:
        position = "backup" if name == BACKUP_CONTROLLER else "primary"
        fields[name] = {"ha": {"position": position, "in_control": name == in_control.node}}
    known = in_control.nodes() if workers else {}
    for name in workers:
        fields[name] = {"slurm": None}
        if node := known.get(name):
            fields[name]["slurm"] = {
                "state": node.sinfo_state,
                "reason": node.reason,
                "registered": node.registered,
            }
    return fields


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
    return {"status": _status([member]), "ip": member.ip, "services": services}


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
            return {"path": mount.target, "source": source, "type": "hostPath", "ok": present, "subpath": ""}
        # On an engine without subpaths the journal's folder is a bind, which is a detail.
        source = realm.names.journal_volume if mount.target == NODE_JOURNAL else mount.source
        return {
            "path": mount.target,
            "source": source,
            "type": "volume",
            "ok": source in volumes or mount.target == CVMFS,
            "subpath": f"{controller.cluster}/{controller.name}" if mount.target == NODE_JOURNAL else "",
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
