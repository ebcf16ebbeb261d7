"""Judges a cluster of a running realm, once the data in flight has arrived."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from msgspec import structs

from sind_monitoring import services
from sind_monitoring.console import activity
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.parallel import each
from sind_monitoring.query.journals import JournalLogs
from sind_monitoring.query.logs import open_journals, open_logs_or_fail_later
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import Logs, Metrics
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm.inventory import MISSING, Inventory
from sind_monitoring.realm.realm import NotMonitoredError, Realm
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.stack import shipping
from sind_monitoring.stack.checks import Checks
from sind_monitoring.verify import assertions, scrapes, wait_for_data
from sind_monitoring.verify.judge import judge
from sind_monitoring.verify.model import LOGS, METRICS, NODES, Finding, Verdict
from sind_monitoring.verify.rules import Rules
from sind_monitoring.verify.subject import NodeState, Subject
from sind_monitoring.verify.wait_for_data import dropped_lines, log_gaps
from sind_monitoring.waiting import Deadline

# What is waited by default, on top of the longest scrape interval.
SPARE_SECONDS = 45
SCONTROL_SECONDS = 30
ALLOY_SECONDS = 30

_SOURCES = {METRICS: services.METRICS, LOGS: services.LOGS}


def verify(
    realm: Realm, cluster: str, rules: Rules, *, since: float | None = None, wait: float | None = None
) -> Verdict:
    """Judges the cluster's whole life, or its last `since` seconds."""
    if since is not None and not since > 0:
        raise InputError("--since leaves no time to judge", "give a duration such as 10m, or leave it out")
    inventory = realm.inventory()
    record = realm.record(cluster, inventory)
    if record.spec.monitoring is None:
        raise NotMonitoredError(cluster)
    source = metrics(realm, inventory)
    skew = _skew(source)
    now, record = time.time() + skew, _shifted(record, skew)
    start = record.created if since is None else max(record.created, now - since)
    asked = Subject(realm.name, record, min(start, now), now)
    _check_rules(asked, source, rules)

    with ExitStack() as cleanup:
        lines = cleanup.enter_context(open_logs_or_fail_later(realm, inventory))
        with activity("Waiting for the data in flight"):
            data_gaps = _wait(realm, inventory, asked, source, lines, rules, wait)
        # Look again, as a power action may have begun meanwhile. It is recorded before it takes effect.
        inventory = realm.inventory()
        states, unheard = _states(realm, inventory, record)
        end = time.time() + skew
        record = _shifted(realm.record(cluster, inventory), skew)
        present = {node.name for node in record.spec.nodes}
        subject = replace(
            asked, record=record, end=end, states={n: states[n] for n in states if n in present}
        )
        controllers = record.spec.managed_nodes("controller")
        if unheard and not any(
            subject.downtime(node.name, end, after=SCONTROL_SECONDS) for node in controllers
        ):
            data_gaps.append(
                subject.at_end(NODES, "unknown", "", "Slurm does not tell its nodes' states", unheard)
            )
        if realm.require_stack(inventory) != "full":
            return judge(subject, source, lines, rules, lambda: [*data_gaps, *_damage(subject, lines)])
        try:
            journals = cleanup.enter_context(open_journals(realm, inventory))
        except SindError as error:
            data_gaps.append(subject.at_end(LOGS, "unknown", "", "the journals cannot be read", str(error)))
            return judge(subject, source, lines, rules, lambda: data_gaps)
        both = MergedLogs(journals, lines)

        def missing() -> list[Finding]:
            lost = log_gaps(
                both, subject, lambda: dropped_lines(Checks(realm.service_client(inventory), ALLOY_SECONDS))
            )
            return [*data_gaps, *lost, *_damage(subject, journals)]

        return judge(subject, source, both, rules, missing)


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


def _wait(
    realm: Realm,
    inventory: Inventory,
    subject: Subject,
    source: Metrics,
    lines: Logs,
    rules: Rules,
    wait: float | None,
) -> list[Finding]:
    running = [node for node in inventory.cluster(subject.cluster) if node.container.running]
    due = list(scrapes.due(subject, rules, {node.name for node in running}))
    longest = max((one.interval for one in due), default=0)
    deadline = Deadline(longest + SPARE_SECONDS if wait is None else wait)
    kind, reach = realm.require_stack(inventory), realm.service_client(inventory)
    waits: dict[str, Callable[[], list[Finding]]] = {
        LOGS: lambda: wait_for_data.logs_arrived(realm.engine, running, subject, lines, deadline),
        METRICS: lambda: wait_for_data.metrics_arrived(due, subject, source, deadline),
    }

    def attempt(data: str) -> list[Finding]:
        try:
            for service in services.pipeline(kind, *_SOURCES[data]):
                reach.running(service)
            return waits[data]()
        except SindError as error:
            return [subject.at_end(data, "unknown", "", f"the {data} are not being collected", str(error))]

    data_gaps = [finding for found in each(attempt, waits, deadline=deadline) for finding in found]
    # No marker can vouch for the reader of a node that is off.
    for title, cause in shipping.stalls(realm, inventory).items():
        if title.endswith(f".{subject.cluster}"):
            summary = "alloy has stopped reading its journal; run sind upgrade monitoring"
            data_gaps.append(subject.at_end(LOGS, "unknown", title.partition(".")[0], summary, cause))
    return data_gaps


def _states(realm: Realm, inventory: Inventory, record: ClusterRecord) -> tuple[dict[str, NodeState], str]:
    """Each node's state, and why slurmctld gave none, if a controller runs and did not."""
    containers = {node.name: node.container.state for node in inventory.cluster(record.spec.name)}
    slurm, known, unheard = Slurm(realm, record.spec.name, seconds=SCONTROL_SECONDS), {}, ""
    if slurm.running():
        try:
            known = slurm.nodes()
        except SindError as error:
            unheard = error.cause
    names = (node.name for node in record.spec.nodes)
    return {name: NodeState(containers.get(name, MISSING), known.get(name)) for name in names}, unheard


def _damage(subject: Subject, lines: Logs) -> list[Finding]:
    warnings = lines.warnings if isinstance(lines, JournalLogs) else []
    summary = "a journal could not be read in full"
    return [subject.at_end(LOGS, "unknown", "", summary, warning) for warning in dict.fromkeys(warnings)]
