"""What an export saves of Loki and the journals, both of which are doubles here."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sind_monitoring.archive import export
from sind_monitoring.archive.spool import open_spool
from sind_monitoring.errors import SindError
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import SECOND, Gap, LogFilter
from tests.doubles.recorded_sources import T0, FakeRun

ROTATION = Gap("default", "db", (T0 + 15) * SECOND, 9)


@pytest.fixture
def journals():
    run = FakeRun()
    run.store.warnings, run.store.lost = [], [ROTATION]
    run.log(20, "db", "", "skipped")
    run.log(30, "db", "", "in both")
    return run


@pytest.fixture
def loki():
    run = FakeRun()
    run.log(10, "db", "", "rotated")
    return run


@pytest.fixture
def save(journals, loki, monkeypatch, tmp_path):
    monkeypatch.setattr(export, "with_loki", lambda kept, *_, warn: MergedLogs(kept, loki.store, warn=warn))
    monkeypatch.setattr(export, "open_journals", lambda *_: nullcontext(journals.store))
    subject = SimpleNamespace(
        realm=None,
        scope=SimpleNamespace(cluster="default", start=T0),
        inventory=None,
        logs_end=None,
    )
    monkeypatch.setattr(export._Export, "require_cluster", lambda _: None)

    def saved():
        with open_spool(tmp_path) as spool:
            work = export._Export(subject, None, spool)
            try:
                work.save_logs()
            finally:
                saved.lines = [line.message for line in work.saved_logs().lines(LogFilter())]
            return saved.lines, work.gaps

    return saved


def test_each_line_of_either_source_is_saved_once(save, loki):
    for time in range(1, ROTATION.entries):
        loki.log(time, "db", "", "early")
    loki.log(30, "db", "", "in both")
    assert save() == ([*["early"] * 8, "rotated", "skipped", "in both"], [])


def test_the_lines_that_neither_source_has_are_counted(save, loki):
    loki.log(30, "db", "", "in both")
    assert save() == (["rotated", "skipped", "in both"], [replace(ROTATION, entries=8)])


def test_without_loki_the_journals_are_saved_with_a_warning(save, loki, monkeypatch):
    warnings = []
    monkeypatch.setattr(export.log, "warning", lambda text, *values: warnings.append(text % values))
    loki.store.logs_failure = SindError("loki is stopped", "start it")
    assert save() == (["skipped", "in both"], [ROTATION])
    assert warnings == [
        "loki is stopped; reading only the journals",
        "the archive lacks logs: the journal of db was full, and dropped 9 lines, "
        "which Loki may hold, but loki is stopped",
    ]


def test_without_the_journals_lokis_lines_are_saved_and_the_lack_is_told(save, journals):
    journals.store.logs_failure = SindError("the reader's image is missing")
    with pytest.raises(SindError, match="the reader's image is missing"):
        save()
    assert save.lines == ["rotated"]
