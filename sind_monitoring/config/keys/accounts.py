"""`qos` and `accounts`, and the `limits` of these and of users."""

import graphlib
import re
from collections.abc import Collection, Iterable

from sind_monitoring.config import limits
from sind_monitoring.config.document import Field
from sind_monitoring.config.model import Account, Limits, NodeSpec, Qos
from sind_monitoring.text import listed, nearest, quoted

MAX_QOS = 200
MAX_ACCOUNTS = 1000

_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


def read_qos(field: Field, nodes: tuple[NodeSpec, ...]) -> tuple[Qos, ...]:
    entries = _named(field, "QOS", "short", MAX_QOS, "limits")
    need_database(field, nodes)
    found = {name: read_limits(keys["limits"], "qos", entries) for name, keys in entries.items()}
    victims = {name: limits.named_qos("Preempt", own.get("Preempt", "")) for name, own in found.items()}
    try:
        graphlib.TopologicalSorter(victims).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1]
        entries[circle[0]]["limits"].fail(
            f"preemption runs in a circle through {listed(circle[:-1][:8], 'and')}",
            "take one out of Preempt; a QOS preempts its own jobs with PreemptMode=Within",
        )
    return tuple(Qos(name, own) for name, own in found.items())


def read_accounts(field: Field, nodes: tuple[NodeSpec, ...], qos: Iterable[Qos]) -> tuple[Account, ...]:
    entries = _named(field, "account", "physics", MAX_ACCOUNTS, "parent", "limits")
    need_database(field, nodes)
    accounts: dict[str, Account] = {}
    for name, keys in entries.items():
        parent = read_name(keys["parent"], "account", "physics") if keys["parent"].given else "root"
        if parent != "root" and (parent not in accounts or name == "root"):
            keys["parent"].fail(
                f'account "{parent}" does not come before "{name}"', "list each account below its parent"
            )
        accounts[name] = Account(name, parent, read_limits(keys["limits"], "account", [q.name for q in qos]))
    return tuple(accounts.values())


def read_limits(field: Field, owner: limits.Owner, qos: Collection[str]) -> Limits:
    """A list stands for its items with commas between them, and a map for its pairs, as in {cpu: 4}."""
    found: Limits = {}
    for key, entry in field.pairs('a map such as {MaxWall: "01:00:00"}').items():
        if entry.is_map:
            items = [f"{name}={count.word('a number')}" for name, count in entry.pairs("a map").items()]
        else:
            items = [item.word() for item in entry.one_or_more("a value as sacctmgr takes it") or [entry]]
        with entry.blamed():
            name, value = limits.checked(owner, key, ",".join(items))
        if name in found:
            entry.fail(f"{name} is given twice, under two of its names", "keep one")
        for other in limits.named_qos(name, value):
            if other != "normal" and other not in qos:
                match = nearest(other, qos)
                entry.fail(
                    f'there is no QOS "{other}"', f'did you mean "{match}"?' if match else 'add it to "qos"'
                )
        found[name] = value
    return found


def read_name(field: Field, kind: str, example: str) -> str:
    """In lower case, as Slurm stores it."""
    article = "a" if kind == "QOS" else "an"
    name = field.word(f"{article} {kind} name such as {example}")
    if not _NAME.fullmatch(name) or (kind == "QOS" and name.isdecimal()):
        field.fail(
            f"{quoted(name)} is not {article} {kind} name", 'use up to 64 letters, digits, "_", "-" and "."'
        )
    return name.lower()


def need_database(field: Field, nodes: Iterable[NodeSpec]) -> None:
    if field.item.data and not any(node.managed and node.role == "db" for node in nodes):
        field.fail("the cluster has no managed db node", 'add "db" to the nodes, or remove this key')


def _named(field: Field, kind: str, example: str, most: int, *others: str) -> dict[str, dict[str, Field]]:
    """The keys of each entry, by its name."""
    found: dict[str, dict[str, Field]] = {}
    for entry in field.entries(f"a list such as [{example}]", most):
        keys = entry.name_or_fields(*others)
        if (name := read_name(keys["name"], kind, example)) in found:
            entry.fail(f'{kind} "{name}" is listed twice', "keep one entry")
        found[name] = keys
    return found
