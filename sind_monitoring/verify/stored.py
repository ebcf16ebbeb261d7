"""Judges the run that a realm was opened on. The export took the last look."""

from collections.abc import Iterator

import msgspec

from sind_monitoring.errors import SindError
from sind_monitoring.query.jobs import stored
from sind_monitoring.query.logs import open_logs
from sind_monitoring.query.model import Logs, Metrics
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm import state
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.state import Run
from sind_monitoring.redaction.patterns import without_credentials
from sind_monitoring.verify import scrapes, wait_for_data
from sind_monitoring.verify.findings import published
from sind_monitoring.verify.jobs import JobRecords
from sind_monitoring.verify.judge import judge
from sind_monitoring.verify.model import METRICS, Finding, Verdict, moment
from sind_monitoring.verify.rules import Rules
from sind_monitoring.verify.snapshot import Snapshot
from sind_monitoring.verify.subject import Subject


def verify(realm: Realm, inventory: Inventory, run: Run, rules: Rules, since: float | None) -> Verdict:
    content = realm.read(state.RUN_LAST_LOOK, inventory)
    if content is None:
        raise SindError(
            f'realm "{realm.name}" lacks the settings of its run, so it cannot be judged',
            "sind get monitoring says why; if an older sind opened the archive, open it again",
        )
    snapshot = msgspec.json.decode(content, type=Snapshot)
    try:
        jobs = JobRecords.of(stored.jobs(realm, run.cluster.name).history())
    except SindError as error:
        jobs = JobRecords(lack=error.cause)
    subject = snapshot.subject(run.realm, run.start, run.end, jobs).last(since)
    with open_logs(realm, inventory) as lines:
        return verdict(snapshot, subject, metrics(realm, inventory), lines, rules)


def verdict(snapshot: Snapshot, subject: Subject, samples: Metrics, lines: Logs, rules: Rules) -> Verdict:
    """The data has no secrets any more, but the rules may."""
    gaps = (*snapshot.data_gaps, *_unscraped(subject, snapshot.asked, samples, rules))
    return published(judge(subject, samples, lines, rules, lambda: gaps), without_credentials)


def _unscraped(subject: Subject, asked: float, samples: Metrics, rules: Rules) -> Iterator[Finding]:
    """The scrapes that a live verdict would have waited for, and the export did not."""
    due = list(scrapes.due(subject, rules, subject.running))
    try:
        late = wait_for_data.unscraped(due, subject, samples, asked, max(subject.end - asked, 0))
    except SindError as error:
        yield subject.at_end(METRICS, "unknown", "", "the metrics cannot be read", str(error))
        return
    summary = "the run ends before a scrape that the rules need; next time raise the --wait of sind export"
    for source in late:
        evidence = f"no sample of {source.title}, taken every {source.interval}s, from after {moment(asked)}"
        yield subject.at_end(METRICS, "unknown", "", summary, evidence)
