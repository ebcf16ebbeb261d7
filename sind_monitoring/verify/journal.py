"""The built-in checks on logs: errors, daemons that ended, what befell the nodes, and gaps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sind_monitoring.config.roles import ROLES
from sind_monitoring.query.levels import at_least
from sind_monitoring.query.model import SECOND, LogLine, Logs
from sind_monitoring.services import RETENTION_SECONDS
from sind_monitoring.slurm.daemon_log import NODE_SET, RECONFIGURE
from sind_monitoring.verify import applies, drains, expected_errors
from sind_monitoring.verify.downtimes import reason
from sind_monitoring.verify.findings import Findings, cited
from sind_monitoring.verify.job_errors import JobErrors
from sind_monitoring.verify.model import DAEMONS, ERRORS, LOGS, NODES, Finding, moment
from sind_monitoring.verify.refusals import Refusals
from sind_monitoring.verify.slurm_lines import slurm_error, unstamped
from sind_monitoring.verify.subject import Setting, Subject

JOURNALD = "systemd-journald.service"

# What systemd says, after the unit's name, when a service ends. Old releases say "Succeeded".
_ENDED = re.compile(r"Deactivated successfully\.|Succeeded\.|Failed with result '([-\w]+)'\.")
_EXITED = re.compile(r"Main process exited, code=\w+, status=(\S+)")
# How a service may end while it is being stopped. slurmdbd sends itself SIGUSR1 then, which at times ends it.
_ORDERLY = (None, "timeout")
_SWITCHED_OFF = ("9/KILL", "15/TERM")
# How a daemon ends that does not take its settings.
_REFUSAL = "1/FAILURE"
_OWN_SIGNAL = ("slurmdbd.service", "10/USR1")
# For each daemon, the setting that decides which of its lines reach the journal.
_LOG_LEVELS: dict[str, Setting] = {
    "controller": "SlurmctldDebug",
    "worker": "SlurmdSyslogDebug",
    "db": "DebugLevel",
}
_WITHOUT_ERRORS = ("quiet", "fatal", "0", "1")


@dataclass
class Seen:
    """What `story` has learnt that other checks need."""

    nodes: set[str] = field(default_factory=set)
    drained: set[str] = field(default_factory=set)
    reconfigures: list[float] = field(default_factory=list)


def errors(subject: Subject, logs: Logs, findings: Findings, *, strict: bool) -> None:
    jobs, refusals, applied = JobErrors(subject, logs), Refusals(subject, logs), applies.Errors(subject, logs)
    for line in logs.lines(subject.lines(levels=at_least("err"))):
        error, expected = None if strict else slurm_error(line), ""
        if error:
            expected = (
                jobs.notification(error)
                or expected_errors.for_error(subject, error)
                or jobs.reason(error)
                or refusals.reason(error)
            )
        elif not strict:
            expected = reason(expected_errors.for_unmount(subject, line))
        if not (strict or expected):
            expected = applied.reason(line)
        if error and not expected and jobs.lacks_record(error):
            summary = f"no record says what befell the job: {subject.jobs.lack}"
            findings.add(
                Finding(ERRORS, "unknown", line.node, error.time, error.time, summary, (cited(line),))
            )
        else:
            findings.line(ERRORS, line, unstamped(line.message), expected)


def daemons(subject: Subject, logs: Logs, findings: Findings) -> None:
    """Any service that fails, and any daemon that sind started and that ends at all."""
    for line, result, status in _endings(subject, logs):
        unit, node = line.unit, subject.nodes.get(line.node)
        if result or status:
            summary = f"{unit} crashed or failed ({', '.join(filter(None, (result, status)))})"
        elif node and node.managed and unit.removesuffix(".service") in ROLES[node.role].units:
            summary = f"{unit} was stopped or restarted"
        else:
            continue
        orderly = result in _ORDERLY or status in _SWITCHED_OFF or (unit, status) == _OWN_SIGNAL
        downtime = subject.absence(line.node, line.time / SECOND, unit=unit) if orderly else None
        refused = applies.for_refusal(subject, unit, line.time / SECOND) if status == _REFUSAL else ""
        findings.line(DAEMONS, line, summary, refused or reason(downtime))


def _endings(subject: Subject, logs: Logs) -> Iterator[tuple[LogLine, str | None, str]]:
    """Each end of a service, with systemd's result and the exit status if it was no success."""
    exits: dict[tuple[str, str], tuple[LogLine, str]] = {}
    for line in logs.lines(subject.lines(text=".service: ")):
        unit, _, said = line.message.partition(": ")
        if unit != line.unit:
            continue
        if exited := _EXITED.match(said):
            exits[line.node, unit] = line, exited[1]
        elif ended := _ENDED.match(said):
            _, status = exits.pop((line.node, unit), (line, ""))
            yield line, ended[1], status if ended[1] else ""
    # systemd gives the result only after the unit's ExecStopPost, which may still be running.
    yield from ((line, "", status) for line, status in exits.values() if status != "0/SUCCESS")


def story(subject: Subject, logs: Logs, findings: Findings, seen: Seen) -> None:
    """Boots, and what slurmctld was told of the workers. It logs an error only for what it finds itself."""
    reasons: dict[str, str] = {}
    for line in logs.lines(subject.lines(units=(JOURNALD, "slurmctld.service"), levels=("info",))):
        time, said = line.time / SECOND, unstamped(line.message)
        seen.nodes.add(line.node)
        if is_boot(line):
            _boot(subject, line, findings)
        elif said in RECONFIGURE:
            seen.reconfigures.append(time)
        elif found := NODE_SET.fullmatch(said):
            by, worker, state, why = found.groups("")
            if why:
                reasons[worker] = why
            elif state in ("DOWN", "FAIL", "FAILING"):
                downtime = expected_errors.for_set_down(subject, worker, time)
                findings.line(NODES, line, f"Slurm's state was set to {state}", reason(downtime), node=worker)
            elif by == "drain_nodes" and (applied := applies.for_drain(subject, logs, worker, time)):
                findings.line(NODES, line, "Slurm drained it", applied, node=worker)
            # The state is logged at every update of a node, and the reason only when one is given.
            elif state.startswith("DRAIN") and (by == "drain_nodes" or worker in reasons):
                seen.drained.add(worker)
                given = None if by == "drain_nodes" else reasons[worker]
                drains.judge(subject, findings, worker, given, time, cited(line))
            if state:
                reasons.pop(worker, None)


def is_boot(line: LogLine) -> bool:
    return line.unit == JOURNALD and line.message.startswith("Journal started")


def _boot(subject: Subject, line: LogLine, findings: Findings) -> None:
    """A restart by Docker can fall between two scrapes."""
    time = line.time / SECOND
    planned = subject.absence(line.node, time, unit=JOURNALD, after=expected_errors.PROBE_LAG)
    if time > (subject.record.ready or subject.end) and not planned:
        findings.line(NODES, line, "the node, or its journald, restarted without sind power")


def gaps(subject: Subject, logs: Logs, findings: Findings, seen: Seen) -> None:
    for finding in _gaps(subject, logs, seen):
        findings.add(finding)


def _gaps(subject: Subject, logs: Logs, seen: Seen) -> Iterator[Finding]:
    def missing(node: str, until: float, summary: str, evidence: str) -> Finding:
        return Finding(LOGS, "unknown", node, subject.start, until, summary, (evidence,))

    if (oldest := subject.end - RETENTION_SECONDS) > subject.start:
        summary = "logs are kept for 7 days; judge a shorter time with --since"
        yield missing("", oldest, summary, f"lines from before {moment(oldest)} may have expired")
    for role, key in _LOG_LEVELS.items():
        has_role = any(node.managed and node.role == role for node in subject.record.spec.nodes)
        if has_role and (level := subject.setting(key)).lower() in _WITHOUT_ERRORS:
            summary = f"Slurm writes no errors to the journal of a {role}; set {key} to error or more"
            yield missing("", subject.end, summary, f"{key}={level}")
    if subject.setting("HealthCheckProgram") and subject.setting("SlurmctldDebug").lower() in ("error", "2"):
        summary = "slurmctld does not log the drains of a health check; set SlurmctldDebug to info or more"
        yield missing("", subject.end, summary, "SlurmctldDebug=error")
    for gap in logs.gaps(subject.lines()):
        until = gap.until / SECOND
        summary = "its journal has been rotated; log less, or judge a shorter time with --since"
        yield missing(gap.node, until, summary, f"{gap.entries} entries from before {moment(until)} are gone")
    if unheard := {
        node for node in subject.present - seen.nodes if not subject.downtime(node, subject.start)
    }:
        known = {source.node for source in logs.sources() if source.cluster == subject.cluster}
        for node in sorted(unheard - known):
            yield missing(node, subject.end, "it has no logs", f"no line of {node} is kept")
