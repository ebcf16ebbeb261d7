"""The site's nodes, from its NodeName lines."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sind_monitoring.config import node_parameters
from sind_monitoring.config.slurmconf import MOST_NAMES
from sind_monitoring.config.values import MAX_CPUS
from sind_monitoring.errors import InputError
from sind_monitoring.site_import import tables
from sind_monitoring.site_import.changes import Changes, Place
from sind_monitoring.site_import.folder import Entry, Folder
from sind_monitoring.site_import.hostlists import Hostlists
from sind_monitoring.site_import.rules import number

# Megabytes. With less, slurmd and a job do not fit into a worker.
LEAST_MEMORY = 128
_HEAVIEST = 2**32 - 3


@dataclass(frozen=True)
class Shape:
    """All that the scheduler knows of a node. `memory` is in megabytes, and 0 if the site does not say."""

    cpus: int = 1
    sockets: int = 1
    cores: int = 1
    threads: int = 1
    memory: int = 0
    gres: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    weight: int = 1
    parameters: tuple[tuple[str, str], ...] = ()

    @property
    def gres_types(self) -> list[str]:
        """Such as `gpu:a100`, without the counts."""
        return [
            f"{one.name}:{one.type}".removesuffix(":") for one in map(node_parameters.parse_gres, self.gres)
        ]


@dataclass(frozen=True, eq=False)
class Node:
    """`features` are those of its line, also any that `shape` has lost."""

    name: str
    shape: Shape
    place: Place
    features: frozenset[str] = frozenset()


def read(entries: Iterable[Entry], hostlists: Hostlists, changes: Changes) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    defaults: dict[str, str] = {}
    for entry in entries:
        own = tables.NODE.kept(entry.place, entry.attributes, changes)
        if "Feature" in own:
            own["Features"] = own.pop("Feature")
        if own.pop("State", "unknown").lower() not in ("unknown", "idle"):
            changes.left_out(entry.place, "State", "every worker starts in service")
        if entry.value.lower() == "default":
            defaults |= own
            changes.changed(entry.place, "NodeName=DEFAULT", "its values are written out for each worker")
            continue
        values = defaults | own
        shape = _shape(values, entry.place, changes)
        features = frozenset(values.get("Features", "").split(","))
        for name in hostlists.expand("NodeName", entry.value, entry.place):
            if name in nodes:
                first = nodes[name].place
                entry.place.refuse(f"a node is defined twice, first in {first.name}:{first.line}", "keep one")
            nodes[name] = Node(name, shape, entry.place, features)
        if len(nodes) > MOST_NAMES:
            entry.place.refuse(f"the site has more than {MOST_NAMES:,} nodes", "import a part")
    return {name: _without_own_name(node, changes) for name, node in nodes.items()}


def dynamic(lines: Mapping[str, list[Entry]], folder: Folder, changes: Changes) -> dict[str, Node]:
    """For a site whose nodes register themselves: two nodes for each feature that a NodeSet has."""
    keys = {entry.key.lower() for entry in lines["main"]}
    if "maxnodecount" not in keys:
        folder.place(folder.main).refuse("no line defines a node", "add the site's NodeName lines")
    changes.added("the workers", "the site's nodes are dynamic, so no file has their hardware")
    features = [entry.get("feature") for entry in lines["nodeset"] if is_feature(entry.get("feature"))]
    shapes = [Shape(features=(feature,)) for feature in dict.fromkeys(features)] or [Shape()]
    made = (
        Node(f"dynamic {index}", shape, folder.place(folder.main), frozenset(shape.features))
        for index, shape in enumerate(shapes * 2)
    )
    return {node.name: node for node in made}


def _without_own_name(node: Node, changes: Changes) -> Node:
    if node.name not in node.shape.features:
        return node
    changes.left_out(node.place, "a feature", "it is the node's host name")
    features = tuple(feature for feature in node.shape.features if feature != node.name)
    return replace(node, shape=replace(node.shape, features=features))


def _shape(values: dict[str, str], where: Place, changes: Changes) -> Shape:
    numbers = {key: number(value) for key, value in values.items()}
    cpus, sockets, cores, threads = _layout(numbers, where, changes)
    memory = numbers.get("RealMemory") or 0
    if 0 < (reserved := numbers.get("MemSpecLimit") or 0) < memory:
        memory -= reserved
        changes.changed(where, "MemSpecLimit", "it is taken off RealMemory, so jobs get as much as before")
    elif reserved:
        changes.left_out(where, "MemSpecLimit", "Slurm ignores one that is not below RealMemory")
    weight = numbers.get("Weight", 1)
    return Shape(
        cpus,
        sockets,
        cores,
        threads,
        memory if memory >= LEAST_MEMORY else 0,
        _gres(values.get("Gres", ""), where),
        _features(values.get("Features", ""), where, changes),
        _HEAVIEST if weight is None else min(weight, _HEAVIEST),
        tuple(
            (key, values[key])
            for key in ("CoreSpecCount", "CpuSpecList", "TmpDisk")
            if key in values and (numbers[key] != 0 or key == "CpuSpecList")
        ),
    )


def _layout(numbers: dict[str, int | None], where: Place, changes: Changes) -> tuple[int, int, int, int]:
    """CPUs, sockets, cores per socket and threads per core, with what is missing inferred as by Slurm."""
    boards, cores, threads = (numbers.get(key) or 1 for key in ("Boards", "CoresPerSocket", "ThreadsPerCore"))
    cpus = numbers.get("CPUs") or numbers.get("Procs")
    sockets = boards * (numbers.get("SocketsPerBoard") or 0) or numbers.get("Sockets")
    if not sockets:
        sockets = cpus // (cores * threads) if cpus and cpus % (cores * threads) == 0 else boards
    if boards > 1:
        changes.changed(where, "Boards", "its sockets are on one board")
    total = sockets * cores * threads
    if cpus and cpus not in (sockets, sockets * cores, total):
        changes.changed(where, "CPUs", f"now {total}, to which Slurm resets a count that fits no layout")
        cpus = total
    if (cpus or total) > MAX_CPUS:
        changes.changed(where, "CPUs", f"now {MAX_CPUS}, the most that a worker can have")
        return MAX_CPUS, 1, MAX_CPUS, 1
    return cpus or total, sockets, cores, threads


def _gres(text: str, where: Place) -> tuple[str, ...]:
    """A suffix such as (S:0-1), which slurmd prints, is not part of the syntax."""
    try:
        items = node_parameters.with_gres((), _added_up(re.sub(r"\([^()]*\)", "", text)))
    except InputError as error:
        where.refuse(error.cause, error.remedy)
    return tuple(item for item in items if node_parameters.parse_gres(item).count)


def _added_up(text: str) -> list[str]:
    """Slurm adds up the counts of a GRES that is listed several times."""
    alike: dict[str, list[str]] = {}
    for item in filter(None, map(str.strip, text.split(","))):
        gres = node_parameters.parse_gres(item)
        alike.setdefault(f"{gres.name}:{gres.type}".removesuffix(":"), []).append(item)
    return [
        f"{kind}:{sum(node_parameters.parse_gres(item).count for item in items)}" if items[1:] else items[0]
        for kind, items in alike.items()
    ]


def _features(text: str, where: Place, changes: Changes) -> tuple[str, ...]:
    features = [feature for feature in map(str.strip, text.split(",")) if feature]
    kept = [feature for feature in features if is_feature(feature)]
    if kept != features:
        changes.left_out(where, "a feature", "it is no plain name, or looks like a host")
    return tuple(dict.fromkeys(kept))


def is_feature(text: str) -> bool:
    looks_like_host = re.fullmatch(r"(.+\.){2,}[a-z]{2,}|\d+(\.\d+){3}", text, re.IGNORECASE)
    return bool(re.fullmatch(r"\w[\w.:=+-]{0,63}", text, re.ASCII)) and not looks_like_host
