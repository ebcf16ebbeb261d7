"""Comes to a verdict. It only reads, and is the same for both stacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.model import Logs, Metrics
from sind_monitoring.verify import (
    assertions,
    drains,
    job_rules,
    journal,
    nodes,
    series,
)
from sind_monitoring.verify.findings import Findings
from sind_monitoring.verify.model import (
    BUILT_IN,
    LOGS,
    METRICS,
    SCHEMA_VERSION,
    STATUSES,
    Check,
    Finding,
    Outcome,
    Verdict,
)
from sind_monitoring.verify.rules import Rules, title
from sind_monitoring.verify.subject import Subject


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
    nodes.check(subject, findings)
    seen = journal.Seen()
    with reading(LOGS):
        journal.errors(subject, logs, findings, strict=rules.strict)
        journal.daemons(subject, logs, findings)
        journal.story(subject, logs, findings, seen)
        journal.gaps(subject, logs, findings, seen)
    for node, state in subject.states.items():
        if (slurm := state.slurm) and slurm.drained and not slurm.fault and node not in seen.drained:
            drains.judge(subject, findings, node, slurm.reason, subject.end, f"State={slurm.fields['State']}")
    with reading(METRICS):
        series.check(subject, metrics, rules, findings, seen.reconfigures)
    broken, unseen = Findings(()), {METRICS: Findings(()), LOGS: Findings(())}
    for metric_rule in rules.metrics:
        with reading(METRICS):
            assertions.check_metric(subject, metrics, metric_rule, broken, unseen[METRICS])
    for log_rule in rules.logs:
        with reading(LOGS):
            assertions.check_log(subject, logs, log_rule, broken, unseen[LOGS])
    for job_rule in rules.jobs:
        job_rules.check(subject, job_rule, broken)
    for gap in data_gaps():
        findings.add(gap)

    lacking = {finding.check for finding in findings.all() if finding.status == "unknown"}
    found = [*findings.all(), *broken.all()]
    for source, absences in unseen.items():  # where data is lacking, an absence proves nothing
        found += [replace(one, status="unknown") if source in lacking else one for one in absences.all()]
    needs = (
        BUILT_IN
        | {title(rule): (METRICS,) for rule in rules.metrics}
        | {title(rule): (LOGS,) for rule in rules.logs}
        | {title(rule): () for rule in rules.jobs}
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
        subject.jobs.outcomes(subject.start),
    )


def _outcome(findings: Sequence[Finding], lacks_data: bool) -> Outcome:
    statuses = {finding.status for finding in findings}
    return "fail" if "violation" in statuses else "unknown" if lacks_data or "unknown" in statuses else "pass"
