"""Reads what a comparison needs from a cluster or an export, without its secrets."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sind_monitoring.agent.weights import LEMON
from sind_monitoring.archive import format, reader, scheduler
from sind_monitoring.boards.live import redacted_history
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.operations.health.model import Health
from sind_monitoring.parallel import together
from sind_monitoring.query.jobs import stored
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.query.jobs.model import History, Job
from sind_monitoring.query.jobs.workloads import WorkloadRun
from sind_monitoring.query.logql import selector
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm import presence
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.redaction import configs
from sind_monitoring.reporting import WAIT_SECONDS
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.verify import live
from sind_monitoring.verify.findings import published
from sind_monitoring.verify.model import Verdict
from sind_monitoring.verify.rules import Rules

_NODE_CPUS = "slurm_node_cpus"


@dataclass
class Observed:
    """`files` are Slurm's configs and listings, by their paths in an export. `notes` say what is missing."""

    name: str
    cluster: str
    history: History = field(default_factory=lambda: History(cluster="", recorded=False, notes=(), jobs=()))
    node_cpus: dict[str, int] = field(default_factory=dict)
    lemons: tuple[str, ...] = ()
    verdict: Verdict | None = None
    files: dict[str, str] = field(default_factory=dict)
    slurm_version: str = ""
    notes: list[str] = field(default_factory=list)


def node_cpus(nodes: Mapping[str, SlurmNode]) -> dict[str, int]:
    return {name: int(node.fields["CPUTot"]) for name, node in nodes.items() if not node.has("FUTURE")}


def lemons(nodes: Mapping[str, SlurmNode]) -> tuple[str, ...]:
    return tuple(name for name, node in nodes.items() if node.weight == LEMON)


def _declared_cpus(spec: ClusterSpec) -> dict[str, int]:
    """For a cluster whose Slurm did not tell."""
    return {node.name: node.hardware.cpus for node in spec.managed_nodes("worker")}


def of_cluster(
    realm: Realm, cluster: str, *, jobs_only: bool = False, remembered: Iterable[Job] = ()
) -> Observed:
    """`jobs_only` leaves out the verdict and the listings. `remembered` are jobs that Slurm may have lost."""
    inventory = realm.inventory()
    with presence.required(realm, inventory, cluster):
        if realm.run(inventory, cluster):
            return _of_opened_run(realm, inventory, cluster)
        return _of_live_cluster(realm, inventory, cluster, jobs_only, remembered)


def _of_live_cluster(
    realm: Realm, inventory: Inventory, cluster: str, jobs_only: bool, remembered: Iterable[Job]
) -> Observed:
    record = realm.record(cluster, inventory)
    found = Observed(cluster, cluster, slurm_version=inventory.cluster(cluster)[0].slurm_version)
    config = configs.read(realm, inventory, cluster)
    redactor = configs.redactor(realm, inventory, cluster, record.spec, config)
    found.files = {f"{format.CONFIGS}{path}": redactor.config(text) for path, text in config.texts.items()}
    found.node_cpus = _declared_cpus(record.spec)

    def read_jobs() -> None:
        history = None
        if record.spec.monitoring and not jobs_only:
            try:
                examined = live.examine(realm, inventory, record, Rules(), wait=WAIT_SECONDS)
                found.verdict, history = published(examined.verdict, redactor.text), examined.history
            except SindError as error:
                found.notes.append(f"there is no verdict: {redactor.text(error.cause)}")
        history = history or Jobs(realm, cluster, inventory, record).history()
        known = {job.id for job in history.jobs}
        jobs = (*(job for job in remembered if job.id not in known), *history.jobs)
        workloads = redactor.document(msgspec.to_builtins(history.workloads))
        history = replace(history, jobs=jobs, workloads=msgspec.convert(workloads, tuple[WorkloadRun, ...]))
        found.history = redacted_history(history, redactor)

    def ask_slurm() -> None:
        for name, listing in scheduler.listings(realm, record.spec).items():
            if isinstance(listing, str):
                found.files[f"{format.SCHEDULER}{name}.txt"] = redactor.text(listing)
        with suppress(SindError):  # The history's notes tell of a silent Slurm.
            nodes = Slurm(realm, cluster, seconds=scheduler.SECONDS).nodes()
            found.node_cpus, found.lemons = node_cpus(nodes), lemons(nodes)

    together(read_jobs, *([] if jobs_only else [ask_slurm]))
    return found


def _of_opened_run(realm: Realm, inventory: Inventory, cluster: str) -> Observed:
    found = Observed(cluster, cluster, stored.jobs(realm, cluster).history())
    found.notes.append("an opened run has no configs; name the export's file to compare them too")
    promql = f"max by (node) (max_over_time({_NODE_CPUS}{selector(cluster=cluster)}[10y]))"
    for series in metrics(realm, inventory).instant(promql, realm.now(inventory))["result"]:
        found.node_cpus[series["metric"]["node"]] = int(float(series["value"][1]))
    try:
        found.verdict = live.verify(realm, cluster, Rules())
    except SindError as error:
        found.notes.append(f"there is no verdict: {error.cause}")
    return found


def of_export(path: Path) -> Observed:
    """It needs no Docker. The export was redacted when it was written."""
    with reader.opened(path) as archive, archive.checking():
        manifest = archive.manifest
        name = path.name.removesuffix(".gz").removesuffix(".tar").removesuffix(".tgz")
        found = Observed(name, manifest.cluster, slurm_version=manifest.versions.get("slurm", ""))
        if format.JOBS not in manifest.files:
            reasons = [one.reason for one in manifest.missing if one.part == "jobs"]
            raise InputError(f"{path} has no jobs", *(ascii(reason)[1:-1] for reason in reasons[:1]))
        declared: dict[str, int] = {}
        for content in archive.files():
            try:
                if content.path == format.CLUSTER:
                    with suppress(msgspec.DecodeError):  # Its fields may change.
                        spec = msgspec.json.decode(content.whole(reader.LARGEST_SETTINGS), type=ClusterSpec)
                        declared = _declared_cpus(spec)
                else:
                    _take(found, content)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise reader.DamagedError(f"{content.path}: {error}") from error
    found.node_cpus = found.node_cpus or declared
    return found


def _take(found: Observed, content: reader.Content) -> None:
    if content.path == format.JOBS:
        found.history = msgspec.json.decode(content.whole(reader.LARGEST_JOBS), type=History)
    elif content.path == format.VERDICT:
        found.verdict = msgspec.json.decode(content.whole(reader.LARGEST_SETTINGS), type=Verdict)
    elif content.path == format.HEALTH:
        health = msgspec.json.decode(content.whole(reader.LARGEST_SETTINGS), type=Health)
        found.lemons = tuple(node.name for node in health.nodes if node.weight == LEMON)
    elif content.path.startswith((format.CONFIGS, format.SCHEDULER)):
        found.files[content.path] = content.whole(reader.LARGEST_SETTINGS).decode()
    elif content.path == format.METRICS:
        for line in content.lines():
            if f'"{_NODE_CPUS}"'.encode() in line:
                series = msgspec.json.decode(line, type=format.Series)
                counts = [value for value in series.values if isinstance(value, float)]
                if counts and series.metric.get("__name__") == _NODE_CPUS:
                    found.node_cpus[series.metric.get("node", "")] = int(counts[-1])
