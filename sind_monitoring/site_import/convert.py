"""The steps of an import, from a site's folder to the content of a cluster file."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sind_monitoring.config import conflicts, prerequisites, references
from sind_monitoring.config.load import parse
from sind_monitoring.config.values import MAX_NODES
from sind_monitoring.errors import InputError
from sind_monitoring.site_import import (
    access,
    database,
    document,
    dump,
    lua,
    nodes,
    partitions,
    resources,
    settings,
    tables,
    topology,
    workers,
)
from sind_monitoring.site_import.changes import Changes
from sind_monitoring.site_import.folder import Entry, Folder
from sind_monitoring.site_import.hostlists import Hostlists
from sind_monitoring.site_import.lua_text import Vocabulary
from sind_monitoring.site_import.nodes import Node
from sind_monitoring.site_import.result import ImportedSite
from sind_monitoring.site_import.settings import Settings

# A controller and a database are nodes too.
MAX_WORKERS = MAX_NODES - 2

_RECORDS = ("nodename", "nodeset", "partitionname")
_NEED_DATABASE = ("AccountingStorageEnforce", "AccountingStorageTRES", "AccountingStoreFlags")
_UNREAD = {
    "slurmdbd.conf": "it names the site's database; the cluster has its own",
    "plugstack.conf": tables.PROGRAM.reason,
    **dict.fromkeys(("helpers.conf", "oci.conf", "burst_buffer.lua", "jobcomp.lua"), tables.PROGRAM.reason),
    **dict.fromkeys(
        ("acct_gather.conf", "burst_buffer.conf", "job_container.conf", "mpi.conf", "namespace.yaml"),
        tables.HARDWARE.reason,
    ),
    "resources.yaml": "hierarchical resources are not imported",
}


def convert(path: Path, budget: int | None = None, dump_file: Path | None = None) -> ImportedSite:
    if budget is not None and not 1 <= budget <= MAX_WORKERS:
        raise InputError(f"a cluster cannot have {budget} workers", f"use 1 to {MAX_WORKERS}")
    changes, hostlists = Changes(), Hostlists()
    folder = Folder(path, changes)
    lines: dict[str, list[Entry]] = defaultdict(list)
    for entry in folder.entries(folder.main):
        lines[entry.key.lower() if entry.key.lower() in _RECORDS else "main"].append(entry)
    main = settings.read_main(lines["main"], changes)
    site_nodes = nodes.read(lines["nodename"], hostlists, changes) or nodes.dynamic(lines, folder, changes)
    reader = partitions.Reader(site_nodes, hostlists, changes)
    queues = reader.read(lines["nodeset"], lines["partitionname"])
    demands = {
        queue.name: workers.Demand(queue.place, queue.nodes, queue.least_nodes, queue.is_up)
        for queue in queues
    }
    chosen = workers.choose(site_nodes, demands, budget, changes)

    tres = resources.Resources(main, (node.shape for node in chosen.names))
    network = topology.Reader(chosen, hostlists, changes).read(folder, main)
    for queue in queues:
        tres.keep_weights(queue.settings, "TRESBillingWeights")
        if queue.settings.values.get("Topology") not in network.names:
            queue.settings.drop("Topology", f"there is no {topology.YAML_FILE} that defines it")
    scripts = lua.read(folder, main, changes)

    qos = access.named(queues, access.QOS_KEYS)
    accounts = access.named(queues, access.ACCOUNT_KEYS)
    dump_file = dump_file or dump.find(folder, main.values.get("ClusterName", ""))
    held = database.Reader(tres, qos, accounts, changes).read(
        dump.read(folder, dump_file) if dump_file else ()
    )
    if not held.defined:
        for name in scripts.qos():
            held.add_qos(database.plain(name))
    has_db = bool(dump_file or held.qos or accounts) or _has_accounting(lines["main"], main)
    access.complete(held, queues, changes)
    people = access.users_and_groups(held, queues, main, changes)

    records = partitions.lines(reader.node_sets, queues, chosen, changes)
    words = {*held.qos, *held.accounts, *demands, *people["groups"], *(one.name for one in held.members)}
    files = scripts.files(folder, _vocabulary(words, lines, chosen, site_nodes.values(), main), changes)
    if network.yaml:
        files[topology.YAML_FILE] = network.yaml
    keys = document.without_empty(
        kind="Cluster",
        nodes=["controller", *["db"] * has_db, *document.workers(chosen.names, main, queues, changes)],
        **document.accounting(held),
        **people,
        slurm=document.without_empty(
            main=document.section(main, records),
            cgroup=document.section(_other_files(folder, changes)),
            topology=network.conf,
            files={name: {"text": text} for name, text in files.items()},
        ),
    )
    _check(keys, folder)
    return ImportedSite(keys, changes.all(), len(site_nodes), len(chosen.names), tuple(demands))


def _has_accounting(entries: Iterable[Entry], main: Settings) -> bool:
    types = [entry.value.lower() for entry in entries if entry.key.lower() == "accountingstoragetype"]
    return any(key in main.values for key in _NEED_DATABASE) or any("none" not in one for one in types[-1:])


def _other_files(folder: Folder, changes: Changes) -> Settings:
    """The settings of cgroup.conf. Of the other files, only the fate is noted."""
    for name, reason in _UNREAD.items():
        if folder.has(name):
            changes.left_out(folder.place(folder.path / name), "the file", reason)
    gres, cgroup = (
        folder.entries(folder.path / name) if folder.has(name) else ()
        for name in ("gres.conf", "cgroup.conf")
    )
    resources.note_gres_conf(gres, changes)
    limits = settings.read(cgroup, tables.CGROUP, changes)
    limits.default("ConstrainRAMSpace", "no")
    return limits


def _vocabulary(
    words: set[str],
    lines: dict[str, list[Entry]],
    chosen: workers.Workers,
    site_nodes: Iterable[Node],
    main: Settings,
) -> Vocabulary:
    for shape in {node.shape for node in site_nodes}:
        words.update(shape.features, *(gres.split(":") for gres in shape.gres))
    words.update(main.items("ClusterName"), (licence.partition(":")[0] for licence in main.items("Licenses")))
    servers = [entry.value for entry in lines["main"] if tables.MAIN.rule(entry.key) is tables.HOST]
    aliases = [entry.get(key) for entry in lines["nodename"] for key in ("nodeaddr", "nodehostname")]
    return Vocabulary.of(
        words, [*servers, *aliases], chosen.site_hosts, {n.name: w for n, w in chosen.names.items()}
    )


def _check(keys: dict[str, Any], folder: Folder) -> None:
    """What `create cluster --monitoring` would refuse, on any host, is refused now."""
    try:
        spec = parse(keys, origin="the cluster file", base=Path())
        prerequisites.check_monitoring(spec)
        conflicts.check(spec, {*conflicts.circumstances(spec, None), "hybrid", "unified"})
        references.check(spec)
    except InputError as error:
        folder.place(folder.main).refuse(f"it cannot be imported: {error.cause}", error.remedy)
