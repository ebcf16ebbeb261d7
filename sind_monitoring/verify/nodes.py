"""The built-in checks on what was done to the nodes, and on how they are at the end."""

from collections.abc import Iterator

from sind_monitoring.cluster.events import SERVICING, unfinished_apply
from sind_monitoring.realm.state import Event
from sind_monitoring.records.nodes import SOUND, SlurmNode, worker_state
from sind_monitoring.verify import downtimes, drains, expected_errors
from sind_monitoring.verify.downtimes import RESULTS
from sind_monitoring.verify.findings import Findings
from sind_monitoring.verify.model import NODES, Finding, moment
from sind_monitoring.verify.subject import Subject


def check(subject: Subject, findings: Findings) -> None:
    _states(subject, findings)
    _usable(subject, findings)
    _actions(subject, findings)
    for finding in _unplanned(subject):
        findings.fault(finding, _in_maintenance(subject, finding))


def _word(container: str) -> str:
    return {"paused": "frozen", "missing": "missing", "running": "running"}.get(container, "off")


def _states(subject: Subject, findings: Findings) -> None:
    for node, state in subject.states.items():
        if state.container != "running":
            summary, evidence = f"the node is {_word(state.container)}", f"its container is {state.container}"
            expected = downtimes.reason(subject.absence(node, subject.end, before=subject.looking))
        elif (slurm := state.slurm) and slurm.state in ("down", "unresponsive"):
            summary, evidence = f"Slurm's state is {slurm.fields['State']}", _shown(slurm)
            expected = _planned(subject, node, slurm)
        else:
            continue
        findings.fault(subject.at_end(NODES, "violation", node, summary, evidence), expected)


def _shown(slurm: SlurmNode) -> str:
    return f"State={slurm.fields['State']} Reason={slurm.reason or 'none'}"


def _planned(subject: Subject, node: str, slurm: SlurmNode) -> str:
    # Slurm notices a node's return a moment later.
    silent = not slurm.fault or (slurm.fault == "down" and slurm.reason.startswith("Not responding"))
    lag = expected_errors.LAG if silent and not slurm.drained else 0
    return downtimes.reason(subject.downtime(node, subject.end, before=subject.looking, after=lag))


def _usable(subject: Subject, findings: Findings) -> None:
    """A cluster on which no job can run any more has failed, unless sind took every worker out.

    Slurm itself brings back a worker that is reserved, rebooting or powered down.
    """
    known = {node: state for node, state in subject.states.items() if state.slurm}
    if any(worker_state(state.slurm, state.container) in SOUND for state in known.values()):
        return
    lost = [
        f"{node}: {_shown(slurm)}"
        for node, state in known.items()
        if (slurm := state.slurm)
        and slurm.flags != {"UNKNOWN"}  # a slurmctld that has just started has yet to ask it
        and not (slurm.drained and drains.is_sinds(subject, node, slurm.reason))
        and not _planned(subject, node, slurm)
    ]
    if lost:
        findings.fault(subject.at_end(NODES, "violation", "", "no worker is usable", *lost[:3]))


def _actions(subject: Subject, findings: Findings) -> None:
    """Reports what the user did. What has not come to its end leaves the verdict open."""
    record = subject.record
    if record.ready is None:
        summary = "the cluster has not become ready; wait for sind create cluster, or create it again"
        findings.add(subject.at_end(NODES, "unknown", "", summary, f"created at {moment(record.created)}"))
    if apply := unfinished_apply(record.events):
        summary = "sind apply has not finished; wait for it, or run it again"
        findings.add(subject.at_end(NODES, "unknown", "", summary, f"it began at {moment(apply.time)}"))
    latest = {event.node: event for event in record.events if event.action in RESULTS}
    for event in record.events:
        command = downtimes.command(event)
        evidence = (f"it began at {moment(event.time)}{', and failed' if event.left else ''}",)
        until = event.finished or event.time
        if event.time <= subject.end and until >= subject.start:
            findings.add(
                Finding(NODES, "expected", event.node, event.time, until, command, evidence, 1, command)
            )
        if event is latest.get(event.node) and event.node in subject.present and _is_open(subject, event):
            remedy = "delete worker" if event.action in ("create", "delete") else "power reboot"
            summary = f"{command} has not finished; wait for it, or run sind {remedy} {event.node}"
            findings.add(Finding(NODES, "unknown", event.node, event.time, subject.end, summary, evidence))


def _is_open(subject: Subject, event: Event) -> bool:
    if event.action == "create":
        return not event.succeeded
    state = subject.states.get(event.node)
    is_away = RESULTS[event.action] != "running" and (state is None or state.container != "running")
    return event.finished is None and not is_away


def _unplanned(subject: Subject) -> Iterator[Finding]:
    """Compares the state in which each action found its node with that in which the last one left it."""
    last: dict[str, Event] = {}

    def surprise(node: str, found: str, time: float, finder: str) -> Iterator[Finding]:
        before = last.get(node)
        planned = downtimes.result(before) if before else "running"
        certain = before is None or before.finished is not None
        if certain and _word(found) != _word(planned) and subject.start <= time <= subject.end:
            evidence = f"{finder} found its container {found}, and sind had left it {planned}"
            summary = f"the node was {_word(found)} without sind power"
            yield Finding(NODES, "violation", node, time, time, summary, (evidence,))

    for event in (event for event in subject.record.events if event.action in RESULTS):
        # The first release did not record the state, but only a node that is away is switched on.
        away = {"on": "exited", "unfreeze": "paused"}.get(event.action, "")
        was_up = event.node not in last or downtimes.result(last[event.node]) == "running"
        if event.action != "create" and (found := event.found or (away if was_up else "")):
            yield from surprise(event.node, found, event.time, downtimes.command(event))
        last[event.node] = event
    for node, state in subject.states.items():
        settled = node in last and (last[node].finished or subject.end) < subject.end
        if state.container == "running" and settled:
            yield from surprise(node, "running", subject.end, "sind verify")


def _in_maintenance(subject: Subject, finding: Finding) -> str:
    spans = (one for one in subject.record.events if one.node == finding.node and one.action in SERVICING)
    during = (one for one in spans if one.time <= finding.time <= (one.finished or subject.end))
    return next(map(downtimes.command, during), "")
