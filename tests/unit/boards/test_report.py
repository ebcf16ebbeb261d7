import json
import random

import msgspec
import pytest

from sind_monitoring.boards import journal, page, report, shapes
from sind_monitoring.boards.sampling import Scope
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.errors import SindError
from sind_monitoring.query.model import SECOND, Gap, LogLine
from tests.doubles.fake_sources import FakeLogs, FakeMetrics
from tests.support.reports import Figures

START = 1_800_000_000
HOUR = Scope("sind", "dev", START, START + 3600)


def line(at, message="text", level="info", node="worker-0", cluster="dev"):
    return LogLine(int((START + at) * SECOND), cluster, node, "worker", "slurmd.service", level, message)


def built(metrics=None, logs=None, *panels, scope=HOUR):
    own = [UserDashboard("own.yaml", json.dumps({"title": "Own", "panels": panels}))] if panels else []
    return Figures(
        msgspec.to_builtins(report.build(metrics or FakeMetrics(), logs or FakeLogs(), scope, own))
    )


def test_the_json_has_every_dashboard_and_every_field():
    found = built().report
    assert list(found) == [
        *("schema_version", "realm", "cluster", "start", "end"),
        *("findings", "events", "warnings", "dashboards", "alerts", "jobs", "verdict"),
    ]
    assert found["dashboards"][0]["title"] == "Slurm cluster"
    assert {tuple(panel) for board in found["dashboards"] for panel in board["panels"]} == {
        ("title", "type", "section", "description", "unit", "width", "summary", "data", "note", "error")
    }
    assert found["warnings"] == []


def test_a_refused_query_spoils_only_its_panel():
    found = built(None, None, {"title": "Bad", "query": "refuse"}, {"title": "Good", "query": "x"})
    assert {title: panel["error"] for title, panel in found.panels.items() if panel["error"]} == {
        "Bad": "prometheus refuses the query: as asked"
    }
    assert found.panels["Good"]["data"]
    assert found.report["warnings"] == ['panel "Bad" failed: prometheus refuses the query: as asked']


def test_a_dead_prometheus_is_asked_once_and_leaves_the_logs():
    metrics = FakeMetrics(failure=SindError("prometheus is stopped"))
    found = built(metrics, FakeLogs([line(1, "kept")]))
    assert len(metrics.asked) == 1
    assert found.panels["Jobs"]["error"] == "prometheus is stopped"
    assert found.messages("Journal") == ["kept"]
    (warning,) = found.report["warnings"]
    assert warning.endswith(" panels failed: prometheus is stopped")


def test_unreadable_logs_are_not_counted_as_none():
    logs = FakeLogs(failure=SindError("loki is stopped"))
    found = built(None, logs)
    assert (found.panels["Logged in this period"]["data"], logs.readings) == (None, 1)
    assert found.panels["Journal"]["error"] == "loki is stopped"
    assert found.stat("Jobs")


def test_what_the_report_cannot_show_is_told():
    own = [
        UserDashboard("theirs.json", '{"title": "T", "schemaVersion": 39}'),
        UserDashboard("old.yaml", "x"),
    ]
    logs = FakeLogs(gaps=[Gap("dev", "worker-0", START * SECOND, 1234)])
    assert report.build(FakeMetrics(), logs, HOUR, own).warnings == [
        "dashboard theirs.json is Grafana's JSON, so only Grafana shows it",
        'dashboard old.yaml:1: "x" does not fit here; write a map with keys such as title',
        "worker-0 lost 1,234 log lines to rotation before 2027-01-15 08:00:00 UTC",
    ]


@pytest.mark.parametrize(
    ("interval", "seconds", "step", "window"), [(1, 60, 1, 4), (15, 60, 15, 60), (2, 86400, 144, 8)]
)
def test_steps_and_rate_windows_follow_the_interval(interval, seconds, step, window):
    metrics = FakeMetrics(interval=interval)
    panel = {"title": "Rate", "query": "rate(mine[$__rate_interval])"}
    times = built(metrics, None, panel, scope=Scope("sind", "dev", START, START + seconds)).panels["Rate"][
        "data"
    ]["times"]
    assert (times[0], times[1] - times[0], times[-1]) == (START + step, step, START + seconds)
    asked = f"rate(mine[{window}s])"
    assert (asked if step == interval else f"max_over_time(({asked})[{step}s:{interval}s])") in metrics.asked


def test_lines_are_counted_by_level_source_and_step_from_one_reading():
    lines = [
        *(line(0, "first", "err"), line(39, level="crit"), line(41, level="warning", node="db")),
        *(
            line(3599.9, "last"),
            line(-1, level="err"),
            line(3600, level="err"),
            line(5, level="err", cluster="x"),
        ),
    ]
    logs = FakeLogs(lines)
    found = built(None, logs)
    assert found.stat("Logged in this period") == {"errors": 2, "warnings": 1}
    assert found.chart("Errors and warnings over time") == {
        "errors": [2] + [0] * 89,
        "warnings": [0, 1] + [0] * 88,
    }
    assert found.table("Errors and warnings by source") == {
        "db": {"Unit": "slurmd.service", "Errors": 0, "Warnings": 1},
        "worker-0": {"Unit": "slurmd.service", "Errors": 2, "Warnings": 0},
    }
    assert found.messages("Journal") == ["last", "text", "text", "first"]
    assert (found.findings["Logged in this period", "errors"], logs.readings) == (2, 1)


def test_a_flood_is_cut_and_does_not_hide_an_earlier_error(monkeypatch):
    monkeypatch.setattr(journal, "MOST_COUNTED", 100)
    monkeypatch.setattr(journal, "MOST_SHOWN", 10)
    found = built(
        None, FakeLogs([line(1, "the cause", "err"), *(line(3000 + n, str(n)) for n in range(500))])
    )
    assert found.messages("Error and warning lines") == ["the cause"]
    assert found.messages("Journal") == [str(n) for n in range(499, 489, -1)]
    assert found.panels["Journal"]["note"].startswith("Cut to the newest 10 of more than 100 lines.")
    assert found.panels["Lines by level"]["note"].startswith("Counts only the newest 100 lines")
    assert found.chart("Lines by level")["info"] == [None] * 84 + [1, 40, 40, 19, 0, 0]


def test_a_stack_of_too_many_series_keeps_its_height():
    names = [f"user-{n}" for n in range(100)]
    panel = {"title": "Many", "query": "x", "by": ["username"], "stack": True}
    metrics = FakeMetrics(names)
    found = built(metrics, None, panel, scope=Scope("sind", "dev", START, START + 30))
    whole = metrics.instant("sum by (username) (x)", START + 30)["result"]
    assert sum(found.last("Many").values()) == pytest.approx(sum(float(each["value"][1]) for each in whole))
    assert list(found.chart("Many"))[shapes.MOST_SERIES :] == ["36 others"]
    assert found.panels["Many"]["note"] == "Shows the 64 highest of 100 series."


@pytest.mark.parametrize("text", ["<", "\x01", "😀"])
def test_a_five_node_hour_at_its_worst_stays_under_10_mb(text):
    class ManyJobs(FakeMetrics):
        def range(self, promql, start, end, step):
            names = [str(n) for n in range(200)] if "job_id" in promql else self.names
            return FakeMetrics(names).range(promql, start, end, step)

    dice = random.Random(1)
    logs = FakeLogs(line(n / 5, text * dice.choice((1, 200, 5000)), "err") for n in range(15_000))
    found = report.build(ManyJobs([f"worker-{n}" for n in range(5)], interval=1), logs, HOUR)
    html = page.html(found)
    assert len(html.encode()) < 8_000_000
    assert html.count("Cut to the newest") == 2
