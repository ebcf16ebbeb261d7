"""Finds the nodes that a command line names."""

from fnmatch import fnmatchcase

from sind_monitoring.config.values import MAX_NODES
from sind_monitoring.errors import InputError
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.names import DEFAULT_CLUSTER

NOTATION = "write them as worker-0, worker-[0-3].dev or controller,worker-*"


def select(inventory: Inventory, expression: str) -> list[Node]:
    """Reads Slurm's nodeset notation, where a name may end in `.CLUSTER` and `*` stands for any text."""
    chosen = set()
    for word in expand(expression):
        name, dot, cluster = word.rpartition(".")
        name, cluster = (name, cluster) if dot else (word, DEFAULT_CLUSTER)
        if "*" not in word:
            chosen.add(inventory.node(cluster, name).title)
            continue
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


def expand(expression: str) -> list[str]:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    # The library would expand a huge range before we could count it.
    digits = "".join(char if char.isdecimal() else " " for char in expression).split()
    if "[" in expression and (expression.count("[") > 64 or any(len(number) > 5 for number in digits)):
        raise InputError(f'"{expression}" names too many nodes', f"a cluster has at most {MAX_NODES}")
    try:
        nodes = NodeSet(expression, resolver=RESOLVER_NOGROUP)
        if len(nodes) > 100 * MAX_NODES:
            raise InputError(f'"{expression}" names too many nodes', f"a cluster has at most {MAX_NODES}")
        words = list(nodes)
    except (NodeSetException, ValueError) as error:
        raise InputError(f'cannot read the nodes "{expression}": {error}', NOTATION) from error
    if not words:
        raise InputError("no nodes are named", NOTATION)
    return words
