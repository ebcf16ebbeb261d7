"""An opened run is judged as the cluster was, and what its archive lacks never passes."""

from types import SimpleNamespace

import msgspec
import pytest

from sind_monitoring.archive import older
from sind_monitoring.archive.format import Action, Node
from sind_monitoring.query.stored import pieces
from sind_monitoring.redaction.redactor import Redactor
from sind_monitoring.redaction.sources import RedactedLogs
from sind_monitoring.verify import drains, snapshot, stored
from sind_monitoring.verify.findings import published
from sind_monitoring.verify.rules import load
from sind_monitoring.verify.snapshot import Snapshot
from tests.doubles.recorded_sources import T0, FakeRun
from tests.unit.verify import test_users
from tests.unit.verify.test_matrix import FAULTS, HARMLESS, off_and_on
from tests.unit.verify.test_users import worker

captured = test_users.captured

PASSWORD = "Tr0ub4dor-horse"
REDACTOR = Redactor((), [PASSWORD])
NODES = ["controller", "db", {"worker": 4}]


def exported(run, asked=0, gaps=()):
    return msgspec.json.encode(snapshot.of(run.subject(), T0 + asked, gaps, REDACTOR.text))


def judged(run, content, rules=None):
    kept, live = msgspec.json.decode(content, type=Snapshot), run.subject()
    subject = kept.subject(live.realm, live.start, live.end, live.jobs)
    return stored.verdict(kept, subject, run.store, RedactedLogs(run.store, REDACTOR), load(rules))


def assert_alike(run):
    assert judged(run, exported(run)) == published(run.verdict(), REDACTOR.text)


@pytest.mark.parametrize("name", [*FAULTS, *HARMLESS])
def test_each_fault_and_harmless_action_is_judged_as_it_was(name):
    run = FakeRun(NODES)
    (FAULTS | HARMLESS)[name](run, 300)
    assert_alike(run)


def test_redaction_makes_no_fault_of_what_users_did(captured):
    assert_alike(captured)


def test_the_last_look_is_kept_without_secrets():
    run = FakeRun(slurm={"main": "SlurmctldDebug=quiet", "slurmdbd": f"StoragePass={PASSWORD}"})
    run.states = {"worker-0": worker("IDLE+DRAIN", f"disk {PASSWORD}"), "worker-1": worker("DOWN", PASSWORD)}
    probe = {"__name__": "probe_success", "node": "db", "service": "slurmdbd", "check": "tcp"}
    program = f"mysql -pOnlyRootKnows || scontrol update state=drain reason='disk {PASSWORD}'"
    run.last_look = {
        "samples": [(probe, False)],
        "settings": {"healthcheckprogram": f"/opt/{PASSWORD}", "jobcomppass": "OnlyRootKnows"},
        "health_check_reasons": lambda: drains.possible_reasons(program),
    }
    assert_alike(run)
    assert {one.summary for one in judged(run, exported(run)).violations} >= {
        "its health check drained it: disk [redacted]",
        "slurmdbd failed its tcp probe",
    }
    content = exported(run, gaps=[run.subject().at_end("logs", "unknown", "", "silent", PASSWORD)])
    assert [secret for secret in (PASSWORD, "OnlyRootKnows") if secret.encode() in content] == []


def test_what_the_last_look_missed_is_still_missed():
    run = FakeRun()
    gap = run.subject().at_end("logs", "unknown", "db", "the node is silent", "no marker")
    assert judged(run, exported(run)).passed
    assert judged(run, exported(run, gaps=[gap])).findings == (gap,)


@pytest.mark.parametrize(
    ("asked", "value", "outcome"), [(980, 0, "pass"), (995, 0, "unknown"), (995, 1, "fail")]
)
def test_a_rule_on_metrics_passes_only_if_the_export_waited_for_the_scrape(asked, value, outcome):
    """The last scrape is at 990."""
    run = FakeRun()
    run.store.answers = {"figure": [({}, lambda _: value)]}
    instant = run.store.instant
    run.store.instant = lambda promql, at=T0 + run.end: instant(promql, at)
    rules = {"metrics": [{"name": "it stays 0", "query": "figure", "expect": 0}]}
    assert judged(run, exported(run, asked), rules).outcome == outcome
    assert judged(run, exported(run, asked)).passed


def of_the_first_release(run):
    for node in run.spec.nodes:
        run.log(3, node.name, "systemd-journald.service", "Journal started", "info")
    manifest = SimpleNamespace(
        start=T0,
        end=T0 + run.end,
        versions={"sind": "0.1.0"},
        nodes=[Node(node.name, node.role, "running", "", "", "") for node in run.spec.nodes],
        actions=[Action(one.node, one.action, one.time, one.finished) for one in run.events],
    )
    ((_, lines),) = pieces(sorted(run.store.held, key=lambda line: line.time))
    return judged(run, msgspec.json.encode(older.snapshot(manifest, run.spec, older.boots(lines))))


def test_an_archive_without_a_last_look_passes_no_check_and_still_expects_what_was_planned():
    run = FakeRun(NODES)
    off_and_on(run, 300)
    verdict = of_the_first_release(run)
    assert {check.outcome for check in verdict.checks} == {"unknown"}
    assert "errors" in {one.check for one in verdict.having("expected")}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_archive_without_a_last_look_still_shows_its_faults(fault):
    """Two of them show only in what a power action found, which such an archive does not have."""
    run = FakeRun(NODES)
    FAULTS[fault](run, 300)
    is_lost = fault in ("docker kill and power cycle", "an OOM kill and a cycle")
    assert of_the_first_release(run).outcome == ("unknown" if is_lost else "fail")
