"""Cleanup's judging and saving, with doubles for the realm's data."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from sind_monitoring.archive.redact import Redactor
from sind_monitoring.boards.sampling import Scope
from sind_monitoring.ci.action import cleaning, finish
from sind_monitoring.errors import SindError
from sind_monitoring.verify.findings import LONGEST
from tests.doubles.recorded_sources import T0, FakeRun
from tests.support import archives

PASSWORD = "Tr0ub4dor-horse"
REDACTOR = Redactor((), [PASSWORD])


@pytest.fixture
def run():
    run = FakeRun()
    run.log(100, "db", "mine.service", f"error: cannot log in with {PASSWORD}")
    run.log(200, "db", "mine.service", f"{'a ' * (LONGEST // 2 - 5)}{PASSWORD}")  # cut inside the password
    run.log(300, "db", "mine.service", f"known {PASSWORD}")
    return run


@pytest.mark.parametrize(("redactor", "mark"), [(REDACTOR, "redacted"), (None, "withheld")])
def test_no_form_of_the_verdict_has_a_secret(run, redactor, mark, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    monkeypatch.setattr(finish.live, "verify", lambda *_: run.verdict(allow=[f"known {PASSWORD}"]))
    assert finish._judge(None, "default", None, tmp_path, True, redactor) == "fail"
    shown = [capsys.readouterr().out, *(path.read_text() for path in tmp_path.iterdir())]
    assert [(mark in text, PASSWORD[:6] in text) for text in shown] == [(True, False)] * 4


def test_the_report_is_the_exports(tmp_path, monkeypatch):
    monkeypatch.setattr(finish, "_sind", lambda *_: None)
    files = archives.unpack(archives.FORMAT_1) | {"report.html": b"<p>cleaned</p>"}
    archives.pack(tmp_path / "default-run.tar.gz", archives.listed(files))
    finish._save(None, "default", tmp_path, REDACTOR)
    assert (tmp_path / "default-report.html").read_bytes() == b"<p>cleaned</p>"


def test_without_an_export_the_report_is_made_from_cleaned_lines(run, tmp_path, monkeypatch):
    def stopped(*_):
        raise SindError("prometheus is stopped")

    found = SimpleNamespace(
        inventory=None, scope=Scope("ci", "default", T0, T0 + 1000), dashboards=lambda _: []
    )
    monkeypatch.setattr(finish, "_sind", lambda *_: None)
    monkeypatch.setattr(cleaning.subject, "find", lambda *_: found)
    monkeypatch.setattr(cleaning, "metrics", lambda *_: SimpleNamespace(instant=stopped, range=stopped))
    monkeypatch.setattr(cleaning, "open_logs", lambda *_: nullcontext(run.store))
    finish._save(None, "default", tmp_path, None)
    assert list(tmp_path.iterdir()) == []
    finish._save(None, "default", tmp_path, REDACTOR)
    report = str(archives.embedded_report({"report.html": (tmp_path / "default-report.html").read_bytes()}))
    assert ("cannot log in with [redacted]" in report, PASSWORD in report) == (True, False)
