"""Judges drains by who ordered them: Slurm or a health check found a fault, and anybody else chose to."""

import re

from sind_monitoring.records.nodes import MAINTENANCE, REGISTRATION_FAULT, DrainReason
from sind_monitoring.verify.findings import Findings
from sind_monitoring.verify.model import NODES, Finding
from sind_monitoring.verify.subject import Subject

BY_HAND = "a worker was drained by hand"
BY_SIND = "sind drain"

# The reasons that Slurm's daemons give.
_SLURMS = re.compile(
    r"(Prolog|Epilog|Job env setup) error|Prolog/Epilog failure|Duplicate jobid|batch job complete failure"
    r"|Kill task failed|Job not ending|SlurmdSpoolDir is full|switch_g_job_postfini failed"
    rf"|{REGISTRATION_FAULT.pattern}",
    re.IGNORECASE,
)
# In a script: the fixed start of a reason, with or without quotes.
_GIVEN_REASON = re.compile(r"""reason=(?:\\?["'](\w[^"'$`\\%{\n]*)?|([^\s"'$`\\%{;]*))""", re.IGNORECASE)
# A compiled program, or a script that leaves the drain to another.
_MAY_DRAIN = re.compile("\0|drain|nhc", re.IGNORECASE)


def is_sinds(subject: Subject, node: str, reason: str) -> bool:
    kind = DrainReason.parse(reason).kind
    serviced = any(event.node == node and event.action == MAINTENANCE for event in subject.record.events)
    return bool(kind) and (kind != MAINTENANCE or serviced)


def judge(
    subject: Subject, findings: Findings, node: str, reason: str | None, time: float, evidence: str
) -> None:
    """`reason` is None for a drain that slurmctld decided on, as it then logs none."""
    if reason is None or _SLURMS.match(reason):
        summary, expected = "Slurm drained it", ""
    elif is_sinds(subject, node, reason):
        summary, expected = "it was drained", BY_SIND
    elif reason.startswith(("NHC:", *subject.health_check_reasons())):
        summary, expected = "its health check drained it", ""
    else:
        summary, expected = "it was drained", BY_HAND
    summary += f": {reason}" if reason else ""
    findings.fault(Finding(NODES, "violation", node, time, time, summary, (evidence,)), expected)


def possible_reasons(program: str | None) -> tuple[str, ...]:
    """Lists the starts of the reasons that a HealthCheckProgram may give, as Slurm does not record who asked.

    `program` is its text: None if there is none, and empty if it cannot be read.
    """
    if program is None:
        return ()
    starts = tuple(quoted or bare for quoted, bare in _GIVEN_REASON.findall(program))
    return starts or (("",) if not program or _MAY_DRAIN.search(program) else ())
