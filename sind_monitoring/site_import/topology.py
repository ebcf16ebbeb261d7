"""Cuts the site's topology down to the workers. Switches and blocks get new names, as theirs may be hosts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from sind_monitoring.config.document import Field
from sind_monitoring.config.yaml_document import from_yaml
from sind_monitoring.site_import.changes import Changes, Place
from sind_monitoring.site_import.folder import Entry, Folder
from sind_monitoring.site_import.hostlists import Hostlists
from sind_monitoring.site_import.rules import NAME
from sind_monitoring.site_import.settings import Settings
from sind_monitoring.site_import.workers import Workers
from sind_monitoring.slurm import nodesets

YAML_FILE = "topology.yaml"
# For each plugin, its unit's key in topology.conf, and its list's and its unit's key in topology.yaml.
_UNITS = {
    "tree": ("SwitchName", "switches", "switch"),
    "block": ("BlockName", "blocks", "block"),
    "ring": ("RingName", "rings", "ring"),
}


@dataclass(frozen=True)
class _Unit:
    """A switch, a block or a ring, with its hostlists."""

    place: Place
    name: str
    nodes: str
    children: str = ""


@dataclass
class Topology:
    """The text of topology.conf or of topology.yaml, and the topologies that a partition may name."""

    conf: str = ""
    yaml: str = ""
    names: set[str] = field(default_factory=set)


class Reader:
    def __init__(self, workers: Workers, hostlists: Hostlists, changes: Changes) -> None:
        self._workers = {node.name: name for node, name in workers.names.items()}
        self._hostlists = hostlists
        self._changes = changes

    def read(self, folder: Folder, main: Settings) -> Topology:
        plugin = main.values.get("TopologyPlugin", "flat").removeprefix("topology/")
        conf = folder.path / "topology.conf"
        if folder.has(YAML_FILE):
            return self._yaml(folder)
        if plugin == "tree" and main.has("SelectType", "select/linear"):
            main.drop("TopologyPlugin", "Slurm 26.05 refuses it beside select/linear")
        elif plugin in _UNITS:
            if folder.has(conf.name) and (text := self._conf(list(folder.entries(conf)), plugin)):
                return Topology(conf=text)
            main.drop("TopologyPlugin", "there is no topology.conf with any of the workers in it")
        if folder.has(conf.name):
            self._changes.left_out(folder.place(conf), "the file", "no TopologyPlugin reads it")
        return Topology()

    def _conf(self, entries: Sequence[Entry], plugin: str) -> str:
        key, _, noun = _UNITS[plugin]
        units, lines = [], []
        for entry in entries:
            if entry.key.lower() == key.lower():
                units.append(_Unit(entry.place, entry.value, entry.get("nodes"), entry.get("switches")))
            elif (plugin, entry.key.lower()) == ("block", "blocksizes"):
                if not re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})*", entry.value):
                    entry.place.refuse("BlockSizes has a bad value", "write numbers such as 4,16")
                lines = [f"BlockSizes={entry.value}"]
            else:
                entry.place.refuse(f"topology/{plugin} cannot parse this line", f"start it with {key}=")
        pruned = self._prune(units, noun)
        for name, (nodes, children) in pruned.items():
            lines.append(f"{key}={name} " + (f"Nodes={nodes}" if nodes else f"Switches={children}"))
        return "".join(f"{line}\n" for line in lines) if pruned else ""

    def _yaml(self, folder: Folder) -> Topology:
        path = folder.path / YAML_FILE
        file, kept = folder.place(path), []
        for entry in from_yaml(folder.text(path), str(path)).entries("a list of topologies", 100):
            keys = entry.pairs("a map")
            name = keys["topology"].word("a name") if "topology" in keys else ""
            if not re.fullmatch(NAME, name, re.ASCII):
                entry.fail("a topology has no plain name", 'give it one, as in "topology: default"')
            is_default = "cluster_default" in keys and keys["cluster_default"].flag()
            plugin = next((plugin for plugin in _UNITS if plugin in keys), "flat")
            body = self._yaml_body(keys[plugin].pairs("a map"), plugin, file) if plugin in _UNITS else None
            if not body and "flat" not in keys:
                reason = "now flat, as it has none of the workers or is no tree, block or ring"
                self._changes.changed(file._replace(line=entry.item.line), "a topology", reason)
            kept.append({"topology": name, "cluster_default": is_default, **(body or {"flat": True})})
        return Topology(yaml=yaml.safe_dump(kept, sort_keys=False), names={str(t["topology"]) for t in kept})

    def _yaml_body(self, keys: Mapping[str, Field], plugin: str, file: Place) -> dict[str, Any] | None:
        _, plural, noun = _UNITS[plugin]
        units = []
        for entry in keys[plural].entries(f"a list of {plural}", 20_000) if plural in keys else ():
            words = {key: value.text() for key, value in entry.pairs("a map").items() if value.given}
            where = file._replace(line=entry.item.line)
            units.append(_Unit(where, words.get(noun, ""), words.get("nodes", ""), words.get("children", "")))
        body: dict[str, Any] = {
            plural: [
                {noun: name, **({"nodes": nodes} if nodes else {"children": children})}
                for name, (nodes, children) in self._prune(units, noun).items()
            ]
        }
        if "block_sizes" in keys:
            body["block_sizes"] = [
                size.integer(1, 65536) for size in keys["block_sizes"].entries("a list", 32)
            ]
        return {plugin: body} if body[plural] else None

    def _prune(self, units: Iterable[_Unit], noun: str) -> dict[str, tuple[str, str]]:
        """The workers and the children of each unit that has a worker below it, by its new name."""
        by_name = {unit.name: unit for unit in units}
        workers: dict[str, list[str]] = {}
        children: dict[str, Sequence[str]] = {}
        parents: dict[str, list[str]] = {}
        for name, unit in by_name.items():
            nodes = self._hostlists.expand("Nodes", unit.nodes, unit.place)
            workers[name] = [self._workers[node] for node in nodes if node in self._workers]
            children[name] = self._hostlists.expand("Switches", unit.children, unit.place)
            for child in children[name]:
                if child not in by_name:
                    unit.place.refuse(
                        "a switch below this one is not defined", "define it, or remove it here"
                    )
                parents.setdefault(child, []).append(name)
        needed, reached = set(), [name for name in by_name if workers[name]]
        while reached:
            if (name := reached.pop()) not in needed:
                needed.add(name)
                reached += parents.get(name, ())
        renamed = {name: f"{noun}-{n}" for n, name in enumerate(name for name in by_name if name in needed)}
        for name, unit in by_name.items():
            if name in renamed:
                self._changes.changed(unit.place, f"a {noun}", "it is renamed, and leads only to workers")
            else:
                self._changes.left_out(unit.place, f"a {noun}", "none of its nodes became a worker")
        return {
            new: (
                nodesets.fold(workers[name]),
                nodesets.fold(renamed[c] for c in children[name] if c in renamed),
            )
            for name, new in renamed.items()
        }
