"""Judges a cluster of a running realm, once the data in flight has arrived."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

from msgspec import structs

from sind_monitoring import services
from sind_monitoring.console import activity, log
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.parallel import together
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.query.jobs.model import History
from sind_monitoring.query.logs import open_journals, with_loki
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import Metrics
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm import presence
from sind_monitoring.realm.inventory import MISSING, Inventory, Node
from sind_monitoring.realm.realm import NotMonitoredError, Realm
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.redaction import configs
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.stack import shipping
from sind_monitoring.verify import assertions, drains, last_look, scrapes, stored, wait_for_data
from sind_monitoring.verify.findings import published
from sind_monitoring.verify.jobs import JobRecords
from sind_monitoring.verify.judge import judge
from sind_monitoring.verify.model import LOGS, METRICS, NODES, Finding, Verdict
from sind_monitoring.verify.rules import Rules
from sind_monitoring.verify.samples import Sample
from sind_monitoring.verify.subject import NodeState, Subject
from sind_monitoring.waiting import Deadline

# What is waited by default, on top of the longest scrape interval.
SPARE_SECONDS = 45
SCONTROL_SECONDS = 30
LONGEST_PROGRAM = 2**20


@dataclass(frozen=True)
class Examined:
    """A verdict that still has the cluster's secrets, and what it rests on besides metrics and logs."""

    verdict: Verdict
    subject: Subject
    data_gaps: Sequence[Finding]
    history: History | None


def verify(
    realm: Realm, cluster: str, rules: Rules, *, since: float | None = None, wait: float | None = None
) -> Verdict:
    """Judges the cluster's whole life, or its last `since` seconds. The verdict has none of its secrets.

    In a realm that `sind open` made, it judges the stored run.
    """
    if since is not None and not since > 0:
        raise InputError("--since leaves no time to judge", "give a duration such as 10m, or leave it out")
    inventory = realm.inventory()
    with presence.required(realm, inventory, cluster):
        if run := realm.run(inventory, cluster):
            return stored.verify(realm, inventory, run, rules, since)
        record = realm.record(cluster, inventory)
        found = examine(realm, inventory, record, rules, since=since, wait=wait)
        return published(found.verdict, _cleaner(realm, inventory, record))


def examine(
    realm: Realm,
    inventory: Inventory,
    record: ClusterRecord,
    rules: Rules,
    *,
    since: float | None = None,
    wait: float | None = None,
) -> Examined:
    """Takes the last look at a cluster, and judges it."""
    if record.spec.monitoring is None:
        raise NotMonitoredError(record.spec.name)
    source = metrics(realm, inventory)
    skew = _skew(source)
    subject = _until_now(realm, record, skew).last(since)
    _check_rules(subject, source, rules)

    with ExitStack() as cleanup:
        look = _Look(realm, inventory, subject, cleanup)
        due = list(scrapes.due(subject, rules, _running(inventory, subject)))
        longest = max((one.interval for one in due), default=scrapes.interval(subject))
        look.deadline = Deadline(longest + SPARE_SECONDS if wait is None else wait)
        cleanup.enter_context(presence.watching(realm, inventory, subject.cluster, look.deadline.cancel))
        if due:
            with activity("Waiting for the scrapes that the rules need"):
                look.attempt(
                    METRICS, lambda: wait_for_data.metrics_arrived(due, subject, source, look.deadline)
                )
            presence.check(realm, inventory, subject.cluster)
            look.subject = replace(subject, end=_now(skew))
        look.take(record)
        # A power action may have begun meanwhile. It is recorded before it takes effect.
        seen = look.result(_shifted(realm.record(subject.cluster), skew), _now(skew))
        verdict = judge(seen, source, look.logs, rules, look.data_gaps)
    return Examined(verdict, seen, look.missing, look.history)


def wait_for_scrapes(realm: Realm, inventory: Inventory, record: ClusterRecord, seconds: float) -> float:
    """Waits for each scrape that some rule could need, if it comes that often. Returns when the wait began.

    What does not arrive is no error here: a verdict whose rules need it cannot tell.
    """
    source = metrics(realm, inventory)
    subject = _until_now(realm, record, _skew(source))
    due = [one for one in scrapes.due(subject, None, _running(inventory, subject)) if one.interval < seconds]
    with suppress(SindError):
        _require(realm, inventory, *services.METRICS)
        if due:
            limit = min(seconds, scrapes.longest_pause(max(one.interval for one in due)))
            deadline = Deadline(limit)
            with (
                activity(f"Waiting up to {limit:g}s for the last scrapes"),
                presence.watching(realm, inventory, subject.cluster, deadline.cancel),
            ):
                wait_for_data.metrics_arrived(due, subject, source, deadline)
    return subject.end


class _Look:
    """The last look at a cluster. It begins at the end of the subject's time, so it sees all of that."""

    def __init__(self, realm: Realm, inventory: Inventory, subject: Subject, cleanup: ExitStack) -> None:
        self.realm, self.inventory, self.subject = realm, inventory, subject
        self.deadline = Deadline()
        self._journals = cleanup.enter_context(open_journals(realm, inventory))
        self.logs = with_loki(self._journals, realm, inventory)
        self._client = realm.service_client(inventory)
        self._slurm = Slurm(realm, subject.cluster, seconds=SCONTROL_SECONDS)
        self.missing: list[Finding] = []
        self.history: History | None = None
        self._samples: list[Sample] = []
        self._workers: dict[str, SlurmNode] = {}
        self._settings: dict[str, str] = {}
        self._jobs, self._unheard = JobRecords(), ""

    def take(self, record: ClusterRecord) -> None:
        together(
            lambda: self.attempt(LOGS, self._sync_logs),
            lambda: self.attempt(METRICS, self._measure),
            self._ask_slurm,
            lambda: self._read_jobs(record),
        )

    def attempt(self, data: str, step: Callable[[], list[Finding]]) -> None:
        try:
            self.missing += step()
        except SindError as error:
            self._lacks(data, "", f"the {data} are not being collected", str(error))

    def result(self, record: ClusterRecord, now: float) -> Subject:
        containers = {node.name: node.container.state for node in self._members}
        names = (node.name for node in record.spec.nodes if node.name in self.subject.present)
        subject = replace(
            self.subject,
            record=record,
            looking=now - self.subject.end,
            states={
                name: NodeState(containers.get(name, MISSING), self._workers.get(name)) for name in names
            },
            samples=self._samples or None,
            settings=self._settings,
            jobs=self._jobs,
            health_check_reasons=cache(lambda: drains.possible_reasons(self._health_check())),
        )
        planned = (
            subject.downtime(node.name, subject.end, before=subject.looking, after=SCONTROL_SECONDS)
            for node in record.spec.managed_nodes("controller")
        )
        if self._unheard and not any(planned):
            self._lacks(NODES, "", "Slurm does not tell its nodes' states", self._unheard)
        return subject

    def data_gaps(self) -> list[Finding]:
        """Call it after reading the logs."""
        for warning in dict.fromkeys(self._journals.warnings):
            self._lacks(LOGS, "", "a journal could not be read in full", warning)
        for source, error in self.logs.failures.items() if isinstance(self.logs, MergedLogs) else ():
            self._lacks(LOGS, "", f"{source} cannot be read", str(error))
        return self.missing

    @cached_property
    def _members(self) -> list[Node]:
        """As they are after the wait for scrapes."""
        return self.realm.inventory().cluster(self.subject.cluster)

    def _lacks(self, check: str, node: str, summary: str, evidence: str) -> None:
        self.missing.append(self.subject.at_end(check, "unknown", node, summary, evidence))

    def _sync_logs(self) -> list[Finding]:
        """On the full stack the marker comes back through Loki, which proves that lines are shipped."""
        marker = wait_for_data.Marker(self.realm.engine, self._members, self.deadline)
        together(marker.send, self._journals.sources)  # The first question starts the journals' reader.
        _require(self.realm, self.inventory, *services.LOGS)
        # No marker can vouch for the reader of a node that is off.
        for title, cause in shipping.stalls(self.realm, self.inventory).items():
            if title.endswith(f".{self.subject.cluster}"):
                summary = "alloy has stopped reading its journal; run sind upgrade monitoring"
                self._lacks(LOGS, title.partition(".")[0], summary, cause)
        collected = self.logs.loki if isinstance(self.logs, MergedLogs) else self.logs
        silent = marker.silent(collected, self.subject.end)
        summary = "the node is silent; check its journald, and see sind get monitoring"
        return [self.subject.at_end(LOGS, "unknown", name, summary, cause) for name, cause in silent.items()]

    def _measure(self) -> list[Finding]:
        probes = last_look.probe(self._client, self._members, self.subject.record.ports)
        self._samples = [*probes, *last_look.measure(self._client, self.subject.cluster)]
        _require(self.realm, self.inventory, *services.METRICS)
        return []

    def _ask_slurm(self) -> None:
        if any(node.role == "controller" and node.container.running for node in self._members):
            try:
                self._workers, self._settings = self._slurm.nodes(), self._slurm.settings()
            except SindError as error:
                self._unheard = error.cause

    def _read_jobs(self, record: ClusterRecord) -> None:
        try:
            self.history = Jobs(self.realm, self.subject.cluster, self.inventory, record).history()
        except SindError as error:
            self._jobs = JobRecords(lack=error.cause)
        else:
            self._jobs = JobRecords.of(self.history)

    def _health_check(self) -> str | None:
        if not (path := replace(self.subject, settings=self._settings).setting("HealthCheckProgram")):
            return None
        with suppress(SindError):
            return self._slurm.run("head", f"--bytes={LONGEST_PROGRAM}", "--", path, role="worker").text
        return ""


def _require(realm: Realm, inventory: Inventory, *sources: services.Source) -> None:
    for service in services.pipeline(realm.require_stack(inventory), *sources):
        realm.service_client(inventory).running(service)


def _running(inventory: Inventory, subject: Subject) -> set[str]:
    return {node.name for node in inventory.cluster(subject.cluster) if node.container.running}


def _now(skew: float) -> float:
    """The engine's time, cut to the milliseconds in which Prometheus counts."""
    return math.floor((time.time() + skew) * 1000) / 1000


def _until_now(realm: Realm, record: ClusterRecord, skew: float) -> Subject:
    shifted, now = _shifted(record, skew), _now(skew)
    return Subject(realm.name, shifted, min(shifted.created, now), now)


def _cleaner(realm: Realm, inventory: Inventory, record: ClusterRecord) -> Callable[[str], str]:
    """It reads the secrets at its first text. If they cannot be read, it withholds every text."""

    @cache
    def redaction() -> Callable[[str], str]:
        try:
            return configs.redactor(realm, inventory, record.spec.name, record.spec).text
        except SindError as error:
            presence.check(realm, inventory, record.spec.name)
            log.warning("cannot read the cluster's secrets, so the findings' texts are withheld: %s", error)
            return lambda _: "[withheld]"

    return lambda text: redaction()(text)


def _skew(source: Metrics) -> float:
    """How far the engine's clock, which stamps all data, is ahead of this machine's."""
    before = time.time()
    try:
        theirs = float(source.instant("time()")["result"][0])
    except SindError:
        return 0
    return theirs - min(max(theirs, before - 0.001), time.time())


def _shifted(record: ClusterRecord, skew: float) -> ClusterRecord:
    """The record with its times, which are the client's, moved to the engine's clock."""
    events = tuple(
        structs.replace(one, time=one.time + skew, finished=one.finished and one.finished + skew)
        for one in record.events
    )
    return structs.replace(
        record, created=record.created + skew, ready=record.ready and record.ready + skew, events=events
    )


def _check_rules(subject: Subject, source: Metrics, rules: Rules) -> None:
    """Refuses a bad rule before the wait."""
    for log_rule in rules.logs:
        assertions.check_nodes(subject, log_rule)
    for rule in rules.metrics:
        try:
            assertions.last_points(subject, source, rule)
        except InputError:
            raise
        except SindError:
            return
