"""Joins a cluster file with the record of the running cluster, and names what cannot change in place."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import structs

from sind_monitoring.cluster import node_spec
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.cluster.provision import NodeImages
from sind_monitoring.config.model import ClusterSpec, Hardware, NodeSpec
from sind_monitoring.operations.apply.model import Obstacle
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.text import listed, some

ANEW = "leave it as it was, or create the cluster anew"

# Any other field of a cluster, and of a node's hardware, must stay as it is.
_APPLIED = ("slurm", "qos", "accounts", "users", "groups", "defaults")
_OF_SLURM = ("gres", "features", "parameters")
# A flag may have given these, so a file without them says nothing about them.
_OPTIONAL = ("monitoring", "storage")


@dataclass(frozen=True)
class Merged:
    spec: ClusterSpec
    notes: list[str]
    obstacles: list[Obstacle]


def merge(record: ClusterRecord, file: ClusterSpec) -> Merged:
    """The cluster keeps its nodes. Those that the file has too take what it tells Slurm of them."""
    old, given = record.spec, {node.name: node for node in file.nodes}
    nodes = tuple(_with_slurms_view(node, given.get(node.name, node)) for node in old.nodes)
    spec = structs.replace(old, nodes=nodes, **{field: getattr(file, field) for field in _APPLIED})

    latest = {event.node: event.action for event in record.events if event.action in ("create", "delete")}
    present = {node.name for node in old.nodes}
    added = [node.name for node in old.nodes if node.name not in given and node.name in latest]
    deleted = [name for name in given if name not in present and name in latest]
    notes = [f"{some(added)} came with sind create worker, and will stay"] if added else []
    notes += [f"{some(deleted)} went with sind delete worker, and will not come back"] if deleted else []

    obstacles = [*_fixed_keys(old, file), *_people(old, file), *_hardware(spec, given)]
    if new := [node for node in file.nodes if node.name not in (*present, *deleted)]:
        remedy = f"first add workers with sind create worker {old.name}"
        obstacles.append(_other_nodes(new, "the cluster lacks", remedy))
    if gone := [node for node in old.nodes if node.name not in (*given, *added)]:
        obstacles.append(_other_nodes(gone, "the file lacks", "remove workers with sind delete worker first"))
    return Merged(spec, notes, obstacles)


def _with_slurms_view(node: NodeSpec, given: NodeSpec) -> NodeSpec:
    own = {field: getattr(given.hardware, field) for field in _OF_SLURM}
    return structs.replace(node, hardware=structs.replace(node.hardware, **own))


def _other_nodes(nodes: list[NodeSpec], lack: str, remedy: str) -> Obstacle:
    only_workers = all(node.role == "worker" for node in nodes)
    return Obstacle(f"{lack} {some(node.name for node in nodes)}", remedy if only_workers else ANEW)


def _key(field: str) -> str:
    """As the cluster file spells it."""
    first, *rest = field.split("_")
    return "storage.cvmfs" if field == "cvmfs" else first + "".join(word.title() for word in rest)


def _fixed_keys(old: ClusterSpec, file: ClusterSpec) -> Iterator[Obstacle]:
    for field in ClusterSpec.__struct_fields__:
        wanted = getattr(file, field)
        if field in (*_APPLIED, "name", "realm", "nodes") or (field in _OPTIONAL and wanted is None):
            continue
        if wanted != getattr(old, field):
            yield Obstacle(f"{_key(field)} cannot change in place", ANEW)


def _hardware(spec: ClusterSpec, given: dict[str, NodeSpec]) -> Iterator[Obstacle]:
    by_keys: dict[str, list[str]] = {}
    for node in spec.nodes:
        other = given.get(node.name, node)
        keys = [
            _key(field)
            for field in Hardware.__struct_fields__
            if getattr(node.hardware, field) != getattr(other.hardware, field)
        ] + ["managed"] * (node.managed != other.managed)
        if keys:
            by_keys.setdefault(listed(keys, "and"), []).append(node.name)
    for words, names in by_keys.items():
        yield Obstacle(f"{words} of {some(names)} cannot change in place", ANEW)


def _people(old: ClusterSpec, file: ClusterSpec) -> Iterator[Obstacle]:
    """Ids that the file does not give follow from the order of its lists, so a new entry may shift them."""
    users, groups = {user.name: user for user in old.users}, {group.name: group for group in old.groups}
    for user in file.users:
        before = users.get(user.name, user)
        if before.uid != user.uid:
            yield Obstacle(f'the uid of user "{user.name}" cannot change', f'give it "uid: {before.uid}"')
        if (before.group, set(before.groups)) != (user.group, set(user.groups)):
            yield Obstacle(f'the groups of user "{user.name}" cannot change in place', ANEW)
    for group in file.groups:
        if (gid := groups.get(group.name, group).gid) != group.gid:
            yield Obstacle(f'the gid of group "{group.name}" cannot change', f'give it "gid: {gid}"')


def containers(old: ClusterContext, new: ClusterContext, images: NodeImages) -> Iterator[Obstacle]:
    """Finds the settings that would have given the nodes other containers."""
    if "home" in old.volumes.keys() ^ new.volumes.keys():
        yield Obstacle("a cluster cannot get its first user or lose its last, as /home is a volume", ANEW)
    lacking = {
        capability
        for node in new.spec.nodes
        for capability in node_spec.container(new, node, images[node.hardware.image], "", ()).cap_add
        if capability not in node_spec.container(old, node, images[node.hardware.image], "", ()).cap_add
    }
    if lacking:
        needed = listed(sorted(lacking), "and")
        yield Obstacle(f"the new TaskPlugin needs {needed}, which the workers were created without", ANEW)
