"""Chooses the few nodes that become workers.

Nodes are of one kind if they have the same shape and are in the same partitions. The budget goes first to
a worker for each partition, then for each type of GRES, each partition's MinNodes, each feature and each
kind, and what is left to further nodes of each kind.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sind_monitoring.site_import.changes import Changes, Place
from sind_monitoring.site_import.nodes import Node, Shape
from sind_monitoring.slurm import nodesets
from sind_monitoring.text import counted, some

# Without a budget, there are as many workers as partitions, GRES and features need, within these.
USUAL_WORKERS = 8
MOST_BY_DEFAULT = 32


@dataclass(frozen=True)
class Demand:
    """A partition's nodes, and how many of them its smallest job needs."""

    place: Place
    nodes: Sequence[Node]
    least: int
    is_up: bool


@dataclass(eq=False)
class _Kind:
    shape: Shape
    partitions: frozenset[str]
    nodes: list[Node] = field(default_factory=list)
    count: int = 0


@dataclass(frozen=True)
class Workers:
    """`names` maps the chosen nodes to their workers. `lent` has a worker for a partition without one."""

    names: dict[Node, str]
    lent: dict[str, Node]
    site_hosts: frozenset[str]

    def among(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if node in self.names]

    def of(self, partition: str, nodes: Iterable[Node]) -> list[Node]:
        return [self.lent[partition]] if partition in self.lent else self.among(nodes)

    def fold(self, nodes: Iterable[Node]) -> str:
        return nodesets.fold(self.names[node] for node in self.among(nodes))


def choose(
    nodes: Mapping[str, Node], partitions: Mapping[str, Demand], budget: int | None, changes: Changes
) -> Workers:
    kinds = _kinds(nodes.values(), partitions)
    left = _cover(kinds, partitions, budget or MOST_BY_DEFAULT)
    if budget is None:
        left = max(0, USUAL_WORKERS - (MOST_BY_DEFAULT - left))
    for _ in range(left):
        if spare := [kind for kind in kinds if kind.count < len(kind.nodes)]:
            min(spare, key=lambda kind: (kind.count, -len(kind.nodes))).count += 1

    # Nodes from all over a kind's range are likely to be on several switches.
    chosen = [kind.nodes[n * len(kind.nodes) // kind.count] for kind in kinds for n in range(kind.count)]
    names = {node: f"worker-{index}" for index, node in enumerate(chosen)}
    workers = Workers(names, {}, frozenset(nodes))
    for name, partition in partitions.items():
        if partition.nodes and not workers.among(partition.nodes):
            wanted = partition.nodes[0].shape
            workers.lent[name] = min(chosen, key=lambda node: _distance(wanted, node.shape))
            reason = "--workers leaves it none of its own, so it shares the most similar worker"
            changes.changed(partition.place, "a partition", reason)
    _note(kinds, nodes.values(), workers, changes)
    return workers


def _kinds(nodes: Iterable[Node], partitions: Mapping[str, Demand]) -> list[_Kind]:
    """Nodes in no partition run no job, so they count only at a site that has no others."""
    homes: dict[Node, list[str]] = {}
    for name, partition in partitions.items():
        for node in partition.nodes:
            homes.setdefault(node, []).append(name)
    kinds: dict[tuple[Shape, frozenset[str]], _Kind] = {}
    for node in nodes:
        if node in homes or not homes:
            key = node.shape, frozenset(homes.get(node, ()))
            kinds.setdefault(key, _Kind(*key)).nodes.append(node)
    return list(kinds.values())


def _cover(kinds: Sequence[_Kind], partitions: Mapping[str, Demand], budget: int) -> int:
    """Adds workers while one meets a need, and returns what is left of the budget."""
    shortfall = Counter({name: partition.least for name, partition in partitions.items()})
    up = {name for name, partition in partitions.items() if partition.is_up}
    has_worker: set[str] = set()
    gres: set[str] = set()
    features: set[str] = set()
    gres_of = {kind: frozenset(kind.shape.gres_types) for kind in kinds}

    def gain(kind: _Kind) -> tuple[int, ...]:
        return (
            len((kind.partitions & up) - has_worker),
            len(kind.partitions - has_worker),
            len(gres_of[kind] - gres),
            any(shortfall[name] > 0 for name in kind.partitions),
            len(set(kind.shape.features) - features),
        )

    useful = list(kinds)
    for left in range(budget, 0, -1):
        gains = {kind: gain(kind) for kind in useful if kind.count < len(kind.nodes)}
        useful = [kind for kind in gains if any(gains[kind])]
        if not useful:
            return left
        best = max(useful, key=lambda kind: (gains[kind], len(kind.nodes)))
        best.count += 1
        shortfall.subtract(best.partitions)
        has_worker |= best.partitions
        gres |= gres_of[best]
        features.update(best.shape.features)
    return 0


def _distance(wanted: Shape, other: Shape) -> tuple[Any, ...]:
    names, others = ({gres.partition(":")[0] for gres in shape.gres} for shape in (wanted, other))
    return (
        len(names - others),
        len(set(wanted.gres_types) ^ set(other.gres_types)),
        other.memory < wanted.memory,
        abs(other.cpus - wanted.cpus),
    )


def _note(kinds: Sequence[_Kind], nodes: Iterable[Node], workers: Workers, changes: Changes) -> None:
    for kind in kinds:
        reason = (
            f"{workers.fold(kind.nodes)} for {counted(len(kind.nodes), 'node')} of this kind"
            if kind.count
            else ""
        )
        for where in {node.place for node in kind.nodes}:
            if kind.count:
                changes.changed(where, "NodeName", reason)
            else:
                changes.left_out(where, "NodeName", "--workers has no room for this kind of node")
    present = {word for node in workers.names for word in (*node.shape.gres_types, *node.shape.features)}
    if lost := [
        word
        for kind in kinds
        for word in (*kind.shape.gres_types, *kind.shape.features)
        if word not in present
    ]:
        changes.left_out(Place("", ""), some(lost, 20), "--workers has no room for these GRES and features")
    for node in set(nodes).difference(*(kind.nodes for kind in kinds)):
        changes.left_out(node.place, "NodeName", "a node in no partition runs no job")
