"""Comes to a verdict. It only reads, and is the same for both stacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from sind_monitoring.cluster.events import SERVICING
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.model import Logs, Metrics
from sind_monitoring.records.nodes import worker_state
from sind_monitoring.verify import assertions, downtimes, expected_errors, journal, series
from sind_monitoring.verify.findings import Findings
from sind_monitoring.verify.model import (
    BUILT_IN,
    LOGS,
    METRICS,
    NODES,
    SCHEMA_VERSION,
    STATUSES,
    Check,
    Finding,
    Outcome,
    Verdict,
    moment,
)
from sind_monitoring.verify.rules import Rules
from sind_monitoring.verify.subject import Subject

_CONTAINERS = {"paused": "frozen", "missing": "missing"}


def judge(
    subject: Subject,
    metrics: Metrics,
    logs: Logs,
    rules: Rules,
    data_gaps: Callable[[], Iterable[Finding]] = tuple,
) -> Verdict:
    """A source that fails makes its checks unknown. Only a rule that cannot be used raises.

    `data_gaps` gives what else is known to be missing. It is asked once the logs have been read.
    """
    findings = Findings(rules.allow)

    @contextmanager
    def reading(source: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except SindError as error:
            findings.add(subject.at_end(source, "unknown", "", f"the {source} cannot be read", str(error)))

    for log_rule in rules.logs:
        assertions.check_nodes(subject, log_rule)
    _states(subject, findings)
    _actions(subject, findings)
    with reading(LOGS):
        for check in (journal.errors, journal.daemons, journal.boots, journal.set_down, journal.gaps):
            check(subject, logs, findings)
    with reading(METRICS):
        series.check(subject, metrics, rules, findings)
    broken, unseen = Findings(()), {METRICS: Findings(()), LOGS: Findings(())}
    for metric_rule in rules.metrics:
        with reading(METRICS):
            assertions.check_metric(subject, metrics, metric_rule, broken, unseen[METRICS])
    for log_rule in rules.logs:
        with reading(LOGS):
            assertions.check_log(subject, logs, log_rule, broken, unseen[LOGS])
    for gap in data_gaps():
        findings.add(gap)

    lacking = {finding.check for finding in findings.all() if finding.status == "unknown"}
    found = [*findings.all(), *broken.all()]
    for source, absences in unseen.items():  # where data is lacking, an absence proves nothing
        found += [replace(one, status="unknown") if source in lacking else one for one in absences.all()]
    needs = (
        BUILT_IN
        | {assertions.title(rule): (METRICS,) for rule in rules.metrics}
        | {assertions.title(rule): (LOGS,) for rule in rules.logs}
    )
    checks = tuple(
        Check(name, _outcome([one for one in found if one.check == name], not lacking.isdisjoint(sources)))
        for name, sources in needs.items()
    )
    found.sort(key=lambda one: (STATUSES.index(one.status), one.time, one.node))
    return Verdict(
        SCHEMA_VERSION,
        subject.realm,
        subject.cluster,
        subject.start,
        subject.end,
        _outcome(found, False),
        checks,
        tuple(found),
    )


def _outcome(findings: Sequence[Finding], lacks_data: bool) -> Outcome:
    statuses = {finding.status for finding in findings}
    return "fail" if "violation" in statuses else "unknown" if lacks_data or "unknown" in statuses else "pass"


def _states(subject: Subject, findings: Findings) -> None:
    for node, state in subject.states.items():
        if state.container != "running":
            summary = f"the node is {_CONTAINERS.get(state.container, 'off')}"
            evidence = f"its container is {state.container}"
            downtime = subject.downtime(node, subject.end)
        elif (slurm := state.slurm) and worker_state(slurm) in ("down", "unresponsive"):
            summary = f"Slurm's state is {slurm.fields['State']}"
            evidence = f"State={slurm.fields['State']} Reason={slurm.reason or 'none'}"
            # Slurm notices a node's return a moment later.
            silent = not slurm.fault or (slurm.fault == "down" and slurm.reason.startswith("Not responding"))
            lag = expected_errors.LAG if silent else 0
            downtime = subject.downtime(node, subject.end, after=lag)
        else:
            continue
        findings.fault(
            subject.at_end(NODES, "violation", node, summary, evidence), downtimes.reason(downtime)
        )


def _actions(subject: Subject, findings: Findings) -> None:
    """Reports what the user did. What has not come to its end leaves the verdict open."""
    record = subject.record
    if record.ready is None:
        summary = "the cluster has not become ready; wait for sind create cluster, or create it again"
        findings.add(subject.at_end(NODES, "unknown", "", summary, f"created at {moment(record.created)}"))
    latest = {event.node: event for event in record.events if event.action not in SERVICING}
    for event in record.events:
        command = f"{downtimes.command(event)} {event.node}"
        evidence = (f"it began at {moment(event.time)}",)
        until = event.finished or event.time
        if event.time <= subject.end and until >= subject.start:
            findings.add(
                Finding(NODES, "expected", event.node, event.time, until, command, evidence, 1, command)
            )
        last = event is latest.get(event.node) and event.node in subject.present
        if last and event.finished is None and event.action in downtimes.RETURNS:
            summary = f"{command} has not finished; wait for it, or run sind power reboot {event.node}"
            findings.add(Finding(NODES, "unknown", event.node, event.time, subject.end, summary, evidence))
