"""Checks that the nodes, GRES and QOS which a site's lines name are the cluster's."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from sind_monitoring.config import database_checks, gresconf, node_parameters, slurmconf
from sind_monitoring.config.model import MIB, ClusterSpec, NodeSpec
from sind_monitoring.config.node_parameters import GPU_SHARES, Gres
from sind_monitoring.config.slurmconf import Line, Setting, refuse
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted, some

# In these states Slurm does not look for a node.
_ABSENT = re.compile("future|cloud|external", re.IGNORECASE)


def check(spec: ClusterSpec) -> list[str]:
    """Raises a refusal, or returns the warnings."""
    if not spec.managed:
        return []
    _check_defaults(spec)
    check_workers(spec, spec.managed_nodes("worker"))
    return [*_foreign_hosts(spec), *_unknown_nodes(spec), *database_checks.check(spec)]


def check_workers(spec: ClusterSpec, workers: Iterable[NodeSpec]) -> None:
    """Refuses a worker that the site's lines describe a second time, or in a way that does not fit it."""
    declared = _declared_nodes(spec)
    for worker in workers:
        if line := declared.get(worker.name):
            refuse(
                line.settings[0],
                f"describes {worker.name}, as sind does",
                'give the worker keys such as "gres" and "parameters" in its place, or use NodeName=DEFAULT',
            )
        _check_parameters(spec, worker)
        _check_gres(spec, worker)


def node_lists(spec: ClusterSpec, section: str = slurmconf.MAIN) -> Iterator[Setting]:
    """The settings that name nodes one by one. Slurm stops, or logs an error, at one that it lacks."""
    for line in slurmconf.lines(spec.slurm, section):
        setting = line.by_key.get("nodes") or line.by_key.get("downnodes")
        if setting and setting.value.upper() != "ALL" and "{" not in setting.value:
            yield setting


def warn_of_unenforced_limits(spec: ClusterSpec) -> None:
    limits = [owner.limits for owners in (spec.qos, spec.accounts, spec.users) for owner in owners]
    keys = [key for own in limits for key in own if key.startswith(("Max", "Grp"))]
    enforced = slurmconf.listed(slurmconf.effective(spec.slurm), "accountingstorageenforce")
    if keys and {"limits", "safe", "all", "2"}.isdisjoint(enforced):
        log.warning(
            "Slurm will not enforce %s; add AccountingStorageEnforce=limits to slurm.main", some(keys)
        )


def _check_defaults(spec: ClusterSpec) -> None:
    """Holds NodeName=DEFAULT to the rules of a worker's own keys."""
    for name, setting in node_parameters.site_defaults(spec.slurm).items():
        try:
            if name == "Gres":
                node_parameters.with_gres((), setting.value)
            elif name not in ("CPUs", "RealMemory", "Features"):
                node_parameters.checked(name, setting.value)
        except InputError as error:
            advice = "end your own nodes with NodeName=DEFAULT State=UNKNOWN" if name == "State" else ""
            refuse(setting, f"reaches the workers: {error.cause}", advice or error.remedy)


def _declared_nodes(spec: ClusterSpec) -> dict[str, Line]:
    """The nodes of the site's own NodeName lines."""
    lines = (line for line in slurmconf.lines(spec.slurm) if line.key == "nodename")
    own = (line for line in lines if line.settings[0].value.upper() != "DEFAULT")
    return {name: line for line in own for name in slurmconf.hostlist(line.settings[0])}


def _check_parameters(spec: ClusterSpec, worker: NodeSpec) -> None:
    site, hardware = node_parameters.site_defaults(spec.slurm), worker.hardware
    try:
        own = node_parameters.of_worker(hardware, spec.slurm)
    except InputError as error:
        setting = next(setting for name, setting in site.items() if name in node_parameters.LAYOUT)
        refuse(setting, f"reaches {worker.name}: {error.cause}", error.remedy)
    cores = max(1, hardware.cpus // int(own.get("ThreadsPerCore", 1)))
    for name, whole in (("MemSpecLimit", hardware.memory // MIB), ("CoreSpecCount", cores)):
        if int(own.get(name, 0)) >= whole:
            where = worker.name if name in hardware.parameters else site[name].where
            raise InputError(f"{where}: {name}={own[name]} leaves nothing for jobs", f"keep it below {whole}")


def _check_gres(spec: ClusterSpec, worker: NodeSpec) -> None:
    own = [gres for gres in node_parameters.gres_of(worker.hardware, spec.slurm) if gres.count]
    names = {gres.name for gres in own}
    if (shares := sorted(names.intersection(GPU_SHARES))) and "gpu" not in names:
        raise InputError(f"{worker.name} has {shares[0]} but no GPU to share", 'add "gpu:1" to its gres')
    if len(shares) > 1:
        raise InputError(f"{worker.name} has both mps and shard, which Slurm cannot mix on a GPU", "keep one")
    records = gresconf.records(spec.slurm, worker.name)
    for record in records:
        if record.name == "gpu" and "gpu" in names and not record.files:
            refuse(
                record.line.by_key["name"],
                "has no File, so Slurm ignores it",
                "remove the line, as sind writes one",
            )
    for gres in own:
        described = [record for record in records if record.name == gres.name]
        if described and gres.name not in GPU_SHARES:
            _check_count(worker, gres, described)


def _check_count(worker: NodeSpec, gres: Gres, described: list[gresconf.Record]) -> None:
    counts: Counter[str] = Counter()
    for record in described:
        counts[record.type.lower() if gres.type else ""] += record.count
    if (count := counts[gres.type.lower()]) < gres.count and (count or any(one.files for one in described)):
        title = f"{gres.name}:{gres.type}".removesuffix(":")
        refuse(
            described[0].line.by_key["name"],
            f"gives {worker.name} {count} of {title}, and its gres says {gres.count}",
            "make them agree, or remove the line, as sind writes one",
        )


def _foreign_hosts(spec: ClusterSpec) -> Iterator[str]:
    ours = {node.name for node in spec.nodes}
    for line in dict.fromkeys(_declared_nodes(spec).values()):
        own = line.by_key
        named = [own[key] for key in ("nodeaddr", "nodehostname") if key in own] or [own["nodename"]]
        hosts = {host for setting in named for host in slurmconf.hostlist(setting)} - ours
        # Such a worker may be added later, unmanaged.
        foreign = [host for host in hosts if not re.fullmatch(r"worker-\d+", host)]
        if foreign and not ("state" in own and _ABSENT.search(own["state"].value)):
            yield slurmconf.warning(
                own["nodename"],
                f"names the host {quoted(min(foreign))}, which is not the cluster's",
                'describe workers under "nodes", or let sind import do that',
            )


def _unknown_nodes(spec: ClusterSpec) -> Iterator[str]:
    """Refuses only one of a partition, at which slurmctld stops. For any other it logs an error."""
    lines = list(slurmconf.lines(spec.slurm))
    workers = [worker.name for worker in spec.managed_nodes("worker")]
    sets = {line.settings[0].value: line.by_key.get("nodes") for line in lines if line.key == "nodeset"}
    known = {*_declared_nodes(spec), *workers, *sets}
    fatal = [line.by_key.get("nodes") for line in lines if line.key == "partitionname"]
    fatal += [sets.get(name) for setting in fatal if setting for name in setting.value.split(",")]
    plugin = "".join(slurmconf.listed(slurmconf.effective(spec.slurm), "topologyplugin"))
    topology = node_lists(spec, "slurm.topology") if re.search("tree|block|ring", plugin) else ()
    for setting in () if slurmconf.includes_unread(spec.slurm) else (*node_lists(spec), *topology):
        if unknown := [name for name in slurmconf.hostlist(setting) if name not in known]:
            words = f"names {quoted(unknown[0])}, which is no worker", f"the workers are {some(workers)}"
            if setting in fatal:
                refuse(setting, *words)
            yield slurmconf.warning(setting, *words)
