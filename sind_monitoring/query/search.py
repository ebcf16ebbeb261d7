"""Turns the names that a user typed into a filter, and says so when one of them never existed."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from sind_monitoring.errors import InputError
from sind_monitoring.query.model import LogFilter, Logs, LogSource
from sind_monitoring.realm.inventory import Inventory, natural
from sind_monitoring.render.environment import quoted
from sind_monitoring.slurm import nodesets
from sind_monitoring.text import some

_UNIT_KINDS = (
    *(".service", ".scope", ".socket", ".target", ".timer", ".mount", ".automount"),
    *(".slice", ".path", ".swap", ".device"),
)


MOST_NAMED = 8
LONGEST_TEXT = 4096


def log_filter(
    cluster: str = "",
    nodes: Iterable[str] = (),
    units: Iterable[str] = (),
    levels: tuple[str, ...] = (),
    text: str = "",
    start: int | None = None,
) -> LogFilter:
    """Takes nodes as Slurm host lists, with or without `.cluster`, and units with or without `.service`."""
    nodes, units = list(nodes), [unit.strip() for listed in units for unit in listed.split(",")]
    for given in (cluster, text, *nodes, *units):
        if given.encode(errors="replace").decode() != given:
            raise InputError(f"{given!a} is not UTF-8", "check the terminal's encoding")
        if len(given) > LONGEST_TEXT:
            raise InputError(
                f"a name or search text has {len(given)} characters", f"use at most {LONGEST_TEXT}"
            )
    if not all(units):
        raise InputError("a unit's name is empty", "give one such as slurmctld")
    names = []
    for title in (title for listed in nodes for title in nodesets.expand(listed)):
        name, _, home = title.partition(".")
        if home and cluster not in ("", home):
            raise InputError(
                f"node {quoted(title)} is not of cluster {quoted(cluster)}", "ask for one at a time"
            )
        cluster = cluster or home
        names.append(name)
    units = [unit if unit.endswith(_UNIT_KINDS) else f"{unit}.service" for unit in units]
    return LogFilter(cluster, tuple(dict.fromkeys(names)), tuple(dict.fromkeys(units)), levels, text, start)


def check_sources(logs: Logs, inventory: Inventory, filter: LogFilter) -> None:
    """Raises InputError unless the cluster and each node are monitored now, or have left logs."""
    live = {LogSource(node.cluster, node.name) for node in inventory.nodes if node.monitored}
    if _objection(live, inventory, filter) and (
        objection := _objection({*live, *logs.sources()}, inventory, filter)
    ):
        raise InputError(objection)


def unknown_units(logs: Logs, filter: LogFilter) -> list[str]:
    """A sentence for each of the filter's units that has never logged."""
    known = logs.units(filter) if filter.units else []
    return [
        f"no unit {quoted(unit)} has logged on these nodes; {_hint(unit, known)}"
        for unit in filter.units
        if unit not in known
    ]


def unmonitored(inventory: Inventory, cluster: str) -> str:
    """What to tell of a cluster that exists without monitoring; else nothing."""
    nodes = inventory.clusters.get(cluster)
    if not nodes or any(node.monitored for node in nodes):
        return ""
    return f'cluster "{cluster}" is not monitored; read one node\'s journal with sind logs {nodes[0].title}'


def _objection(sources: set[LogSource], inventory: Inventory, filter: LogFilter) -> str:
    realm = f'realm "{inventory.names.realm}"'
    clusters = sorted({source.cluster for source in sources})
    if filter.cluster and filter.cluster not in clusters:
        remedy = f"it has logs of {some(clusters, MOST_NAMED)}" if clusters else "it has no logs yet"
        return (
            unmonitored(inventory, filter.cluster)
            or f"no cluster {quoted(filter.cluster)} in {realm}; {remedy}"
        )
    nodes = sorted({s.node for s in sources if filter.cluster in ("", s.cluster)}, key=natural)
    for node in filter.nodes:
        if node not in nodes:
            where = f'cluster "{filter.cluster}"' if filter.cluster else realm
            remedy = f"it has logs of {some(nodes, MOST_NAMED)}" if nodes else "it has no logs yet"
            return f"no monitored node {quoted(node)} in {where}; {remedy}"
    return ""


def _hint(unit: str, known: Sequence[str]) -> str:
    name, stems = unit.rpartition(".")[0], {other.rpartition(".")[0]: other for other in known}
    close = [stem for stem in stems if stem.endswith(name)] or get_close_matches(name, stems, n=1, cutoff=0.7)
    if name == "slurmstepd" and not (close and close[0].endswith(name)):
        return "a step's lines are under slurmd.service"
    return f"did you mean {stems[close[0]]}?" if close else "check its name"
