"""The site's partitions and node sets, and their lines for the workers that stand for its nodes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sind_monitoring.config.slurmconf import is_true
from sind_monitoring.site_import import tables
from sind_monitoring.site_import.changes import Changes, Place
from sind_monitoring.site_import.folder import Entry
from sind_monitoring.site_import.hostlists import Hostlists
from sind_monitoring.site_import.nodes import Node, is_feature
from sind_monitoring.site_import.rules import NAME, number
from sind_monitoring.site_import.settings import Settings
from sind_monitoring.site_import.workers import Workers
from sind_monitoring.text import quoted

MAX_PARTITIONS = 1000

# Slurm takes these from a partition's own line only.
_NOT_INHERITED = {"DisableRootJobs", "ExclusiveTopo", "ExclusiveUser", "SelectTypeParameters"}
_OUR_HOST = re.compile(r"controller|db|worker-\d+")
_BY_FEATURE = re.compile(r"feature\{(.*)\}")


@dataclass(frozen=True)
class NodeSet:
    place: Place
    feature: str
    nodes: list[Node]
    has_list: bool


@dataclass(frozen=True)
class Partition:
    name: str
    place: Place
    settings: Settings
    nodes: list[Node]

    @property
    def is_up(self) -> bool:
        return self.settings.values.get("State", "up").lower() == "up"

    @property
    def least_nodes(self) -> int:
        """How many nodes its smallest job needs."""
        return min(max(number(self.settings.values.get("MinNodes", "")) or 0, 1), len(self.nodes))


class Reader:
    def __init__(self, nodes: Mapping[str, Node], hostlists: Hostlists, changes: Changes) -> None:
        self._nodes = nodes
        self._hostlists = hostlists
        self._changes = changes
        self._by_feature: dict[str, list[Node]] = {}
        for node in nodes.values():
            for feature in node.features - {""}:
                self._by_feature.setdefault(feature, []).append(node)
        self.node_sets: dict[str, NodeSet] = {}

    def read(self, node_sets: Iterable[Entry], entries: Iterable[Entry]) -> list[Partition]:
        for entry in node_sets:
            feature, listed = entry.get("feature"), entry.get("nodes")
            members = self._members(f"{listed},feature{{{feature}}}", entry.place)
            self.node_sets[_name(entry)] = NodeSet(entry.place, feature, members, bool(listed))
        partitions: dict[str, Partition] = {}
        defaults: dict[str, str] = {}
        for entry in entries:
            own = tables.PARTITION.kept(entry.place, entry.attributes, self._changes)
            if entry.value.lower() == "default":
                defaults |= {key: value for key, value in own.items() if key not in _NOT_INHERITED}
                self._changes.changed(
                    entry.place, "PartitionName=DEFAULT", "its values are written out for each partition"
                )
                continue
            name, values = _name(entry), defaults | own
            if name in partitions:
                entry.place.refuse(f"partition {quoted(name)} is defined twice", "keep one")
            if len(partitions) == MAX_PARTITIONS:
                entry.place.refuse(f"the site has more than {MAX_PARTITIONS} partitions", "import a part")
            settings = Settings(values, dict.fromkeys(values, entry.place), self._changes)
            settings.drop_overruled()
            partitions[name] = Partition(
                name, entry.place, settings, self._members(values.get("Nodes", ""), entry.place)
            )
        return list(partitions.values())

    def _members(self, expression: str, where: Place) -> list[Node]:
        members: list[Node] = []
        for name in self._hostlists.expand("Nodes", expression, where):
            if name in self.node_sets:
                found = self.node_sets[name].nodes
            elif name in self._nodes:
                members.append(self._nodes[name])
                continue
            elif name.upper() == "ALL":
                found = list(self._nodes.values())
            elif by_feature := _BY_FEATURE.fullmatch(name):
                found = self._by_feature.get(by_feature[1], [])
            elif "{" in name:
                where.refuse("of the hostlist functions, only feature{} is followed", "name the nodes")
            else:
                where.refuse(
                    f"no NodeName or NodeSet line defines {quoted(name)}", "define it, or remove it here"
                )
            self._hostlists.spend(len(found), where)
            members += found
        return list(dict.fromkeys(members))


def _name(entry: Entry) -> str:
    if not re.fullmatch(NAME, entry.value, re.ASCII):
        entry.place.refuse(f"{entry.key} has a bad value", 'use up to 64 letters, digits, "_", "-" and "."')
    return entry.value


def lines(
    node_sets: Mapping[str, NodeSet], partitions: Sequence[Partition], workers: Workers, changes: Changes
) -> list[str]:
    """A list of nodes that is `ALL`, or names only node sets, stays as it is."""
    result, kept_sets = [], {"ALL"}
    for name, node_set in node_sets.items():
        by_feature = is_feature(node_set.feature) and not node_set.has_list
        if name in workers.site_hosts or _OUR_HOST.fullmatch(name) or not workers.among(node_set.nodes):
            changes.left_out(node_set.place, "NodeSet", "it has no worker, or a host's name")
            continue
        kept_sets.add(name)
        if by_feature and all(node_set.feature in node.shape.features for node in node_set.nodes):
            result.append(f"NodeSet={name} Feature={node_set.feature}")
        else:
            result.append(f"NodeSet={name} Nodes={workers.fold(node_set.nodes)}")
            changes.changed(node_set.place, "Nodes", "now the workers that stand for them")
    _choose_default(partitions)
    for partition in partitions:
        values = partition.settings.values
        members = workers.of(partition.name, partition.nodes)
        if not (workers.among(partition.nodes) and kept_sets.issuperset(partition.settings.items("Nodes"))):
            values["Nodes"] = workers.fold(members)
            if members:
                changes.changed(partition.place, "Nodes", "now the workers that stand for them")
        if len(members) < partition.least_nodes:
            partition.settings.set("MinNodes", str(len(members)), "--workers allows it no more workers")
        attributes = {"Nodes": "", **values}
        words = [f"{key}={value}" if value else f'{key}=""' for key, value in attributes.items()]
        result.append(f"PartitionName={partition.name} {' '.join(words)}")
    if partitions and all(partition.name != "all" for partition in partitions):
        result.append('PartitionName=all Nodes="" State=INACTIVE Hidden=YES')
        changes.added(
            "PartitionName=all", "sind's own partition is empty, as it would bypass the site's limits"
        )
    return result


def _choose_default(partitions: Sequence[Partition]) -> None:
    if any(is_true(partition.settings.values.get("Default", "")) for partition in partitions):
        return
    for partition in sorted(partitions, key=_obstacles)[:1]:
        partition.settings.places["Default"] = partition.place
        partition.settings.set("Default", "YES", "Slurm logs an error if no partition is the default")


def _obstacles(partition: Partition) -> tuple[bool, ...]:
    values = partition.settings.values
    return (
        not (partition.nodes and partition.is_up),
        any(is_true(values.get(key, "")) for key in ("Hidden", "ReqResv", "RootOnly")),
        any(values.get(key, "all").lower() != "all" for key in ("AllowAccounts", "AllowGroups", "AllowQos")),
    )
