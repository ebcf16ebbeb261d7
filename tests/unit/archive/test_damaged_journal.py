from contextlib import nullcontext
from types import SimpleNamespace

from sind_monitoring.archive import export
from sind_monitoring.archive.format import Missing
from sind_monitoring.archive.spool import open_spool
from sind_monitoring.boards.sampling import Scope
from tests.doubles.recorded_sources import T0, FakeRun


def test_each_damaged_journal_is_recorded_as_missing_once(tmp_path, monkeypatch):
    run = FakeRun()
    run.log(100, "db", "mine.service", "still readable")
    run.store.warnings = ["a is damaged", "b is damaged", "a is damaged"]
    monkeypatch.setattr(export, "open_journals", lambda *_: nullcontext(run.store))
    monkeypatch.setattr(export._Export, "require_cluster", lambda _: None)
    lite = SimpleNamespace(require_stack=lambda _: "lite")
    found = SimpleNamespace(
        realm=lite, inventory=None, logs_end=None, scope=Scope("ci", "default", T0, T0 + 200)
    )
    with open_spool(tmp_path) as spool:
        saving = export._Export(found, None, spool)
        saving.save_logs()
    assert saving.missing == [Missing("logs", "a is damaged"), Missing("logs", "b is damaged")]
