"""Slurm's notation for sets of nodes, such as `worker-[0-3],controller`."""

import re
from collections.abc import Iterable

from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted

MOST_NODES = 2000
_NOTATION = "write them as worker-0, worker-[0-3].dev or controller,worker-*"


def expand(expression: str) -> list[str]:
    """The names in a user's expression. A `*` is left for the caller to match."""
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    too_many = InputError(f"{quoted(expression)} names too many nodes", f"give at most {MOST_NODES}")
    # The library would expand a huge range before we could count it.
    if expression.count("[") > 64 or re.search(r"\[[^]]*\d{6}", expression):
        raise too_many
    _check_operators(expression)
    try:
        nodes = NodeSet(expression, resolver=RESOLVER_NOGROUP)
        if len(nodes) > MOST_NODES:
            raise too_many
        names = list(nodes)
    except (NodeSetException, ValueError, OverflowError) as error:
        raise InputError(f"cannot read the nodes {quoted(expression)}: {error}", _NOTATION) from error
    if not names:
        raise InputError("no nodes are named", _NOTATION)
    return names


def _check_operators(expression: str) -> None:
    """The operators compare names as text, so worker-*!worker-0 would have worker-0 after all."""
    if not re.search("[!&^]", expression):
        return
    if "*" in expression:
        raise InputError(
            f"{quoted(expression)} has * together with !, & or ^", "use a range, as in worker-[0-3]!worker-1"
        )
    parts = re.split("[,!&^]", re.sub(r"\[[^]]*\]", "", expression))
    if len({"." in part for part in parts if part}) > 1:
        raise InputError(
            f"{quoted(expression)} gives the cluster of only some names",
            "with !, & or ^, give it for all of them or for none",
        )


def fold(names: Iterable[str]) -> str:
    from ClusterShell.NodeSet import NodeSet

    return str(NodeSet.fromlist(list(names)))
