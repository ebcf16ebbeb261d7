"""Finds the nodes that a command line names."""

from fnmatch import fnmatchcase

from sind_monitoring.errors import InputError
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.names import DEFAULT_CLUSTER
from sind_monitoring.slurm.nodesets import expand


def select(inventory: Inventory, expression: str) -> list[Node]:
    """Reads Slurm's nodeset notation, where a name may end in `.CLUSTER` and `*` stands for any text."""
    chosen = set()
    for word in expand(expression):
        name, dot, cluster = word.rpartition(".")
        name, cluster = (name, cluster) if dot else (word, DEFAULT_CLUSTER)
        if "*" not in word:
            chosen.add(inventory.node(cluster, name).title)
            continue
        if "*" not in cluster:
            inventory.cluster(cluster)  # says which clusters there are
        matches = [
            n.title for n in inventory.nodes if fnmatchcase(n.name, name) and fnmatchcase(n.cluster, cluster)
        ]
        if not matches:
            raise InputError(
                f'no node of realm "{inventory.names.realm}" matches "{word}"', "see sind get nodes"
            )
        chosen.update(matches)
    return [node for node in inventory.nodes if node.title in chosen]


def one(inventory: Inventory, name: str) -> Node:
    """Reads `NODE[.CLUSTER]`."""
    node, _, cluster = name.partition(".")
    if "." in cluster:
        raise InputError(f'"{name}" is a full host name', f"write {node}.{cluster.split('.')[0]}")
    return inventory.node(cluster or DEFAULT_CLUSTER, node)


def by_cluster(nodes: list[Node]) -> dict[str, list[Node]]:
    return {node.cluster: [other for other in nodes if other.cluster == node.cluster] for node in nodes}
