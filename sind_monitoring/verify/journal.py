"""The built-in checks on logs: errors, daemons that ended, nodes that booted or were set down, and gaps."""

import re
from collections.abc import Iterator

from sind_monitoring.config.roles import ROLES
from sind_monitoring.query.levels import at_least
from sind_monitoring.query.model import SECOND, Logs
from sind_monitoring.services import RETENTION_SECONDS
from sind_monitoring.verify import expected_errors
from sind_monitoring.verify.downtimes import reason
from sind_monitoring.verify.expected_errors import Requeues
from sind_monitoring.verify.findings import Findings, unstamped
from sind_monitoring.verify.model import DAEMONS, ERRORS, LOGS, NODES, Finding, moment
from sind_monitoring.verify.subject import Subject

JOURNALD = "systemd-journald.service"

# What systemd says, after the unit's name, when a service ends. Old releases say "Succeeded".
_ENDED = re.compile(r"Deactivated successfully\.|Succeeded\.|Failed with result '([-\w]+)'\.")
_EXITED = re.compile(r"Main process exited, code=\w+, status=(\S+)")
_SET_DOWN = re.compile(r"update_node: node (\S+) state set to (DOWN|FAIL)\b")
# How a service may end while its node is on its way down or up.
_ORDERLY = (None, "timeout")
_SWITCHED_OFF = ("9/KILL", "15/TERM")


def errors(subject: Subject, logs: Logs, findings: Findings) -> None:
    requeues = Requeues(subject, logs)
    for line in logs.lines(subject.lines(levels=at_least("err"))):
        expected = expected_errors.for_any_time(line) or requeues.reason(line)
        expected = expected or reason(expected_errors.for_line(subject, line))
        findings.line(ERRORS, line, unstamped(line.message), expected)


def daemons(subject: Subject, logs: Logs, findings: Findings) -> None:
    """Any service that fails, and any daemon that sind started and that ends at all."""
    exits: dict[tuple[str, str], str] = {}
    for line in logs.lines(subject.lines(text=".service: ")):
        unit, _, said = line.message.partition(": ")
        if unit != line.unit:
            continue
        if exited := _EXITED.match(said):
            exits[line.node, unit] = exited[1]
        if not (ended := _ENDED.match(said)):
            continue
        status, node = exits.pop((line.node, unit), ""), subject.nodes.get(line.node)
        if ended[1]:
            summary = f"{unit} crashed or failed ({', '.join(filter(None, (ended[1], status)))})"
        elif node and node.managed and unit.removesuffix(".service") in ROLES[node.role].units:
            summary = f"{unit} was stopped or restarted"
        else:
            continue
        orderly = ended[1] in _ORDERLY or status in _SWITCHED_OFF
        downtime = subject.downtime(line.node, line.time / SECOND) if orderly else None
        findings.line(DAEMONS, line, summary, reason(downtime))


def boots(subject: Subject, logs: Logs, findings: Findings) -> None:
    """A restart by Docker can fall between two scrapes."""
    for line in logs.lines(subject.lines(units=(JOURNALD,), text="Journal started")):
        time = line.time / SECOND
        if time > (subject.record.ready or subject.end) and not subject.downtime(line.node, time):
            findings.line(NODES, line, "the node, or its journald, restarted without sind power")


def set_down(subject: Subject, logs: Logs, findings: Findings) -> None:
    """slurmctld logs an error when it sets a node down itself, but not when it is told to."""
    for line in logs.lines(subject.lines(units=("slurmctld.service",), text="update_node: node ")):
        if found := _SET_DOWN.match(unstamped(line.message)):
            downtime = expected_errors.for_set_down(subject, found[1], line.time / SECOND)
            findings.line(
                NODES, line, f"Slurm's state was set to {found[2]}", reason(downtime), node=found[1]
            )


def gaps(subject: Subject, logs: Logs, findings: Findings) -> None:
    for finding in _gaps(subject, logs):
        findings.add(finding)


def _gaps(subject: Subject, logs: Logs) -> Iterator[Finding]:
    def missing(node: str, until: float, summary: str, evidence: str) -> Finding:
        return Finding(LOGS, "unknown", node, subject.start, until, summary, (evidence,))

    if (oldest := subject.end - RETENTION_SECONDS) > subject.start:
        summary = "logs are kept for 7 days; judge a shorter time with --since"
        yield missing("", oldest, summary, f"lines from before {moment(oldest)} may have expired")
    for gap in logs.gaps(subject.lines()):
        until = gap.until / SECOND
        summary = "its journal has been rotated; log less, or judge a shorter time with --since"
        yield missing(gap.node, until, summary, f"{gap.entries} entries from before {moment(until)} are gone")
    known = {source.node for source in logs.sources() if source.cluster == subject.cluster}
    for node in subject.record.spec.nodes:
        if node.name not in known and not subject.downtime(node.name, subject.start):
            yield missing(node.name, subject.end, "it has no logs", f"no line of {node.name} is kept")
