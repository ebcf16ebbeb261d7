"""Every LogQL query of the dashboards on a real Loki, against what the report makes of the same lines."""

import json

import msgspec
import pytest

from sind_monitoring.boards import grafana, report
from sind_monitoring.boards.sampling import Scope
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import SECOND
from tests.doubles.fake_sources import FakeLogs, FakeMetrics
from tests.support.grafana_json import interpolate, panels
from tests.support.reports import Figures

BOARDS = [json.loads(text) for text in grafana.builtin().values()]
PANELS = {
    each["title"]: each for board in BOARDS for each in panels(board) if each["datasource"]["type"] == "loki"
}
AWKWARD = 'C:\\tmp/a.b "x" [[y]] $HOME (ΣΟΦΊΑ)'


class Grafana:
    """Asks Loki as Grafana's datasource does, for the two minutes around the test's lines."""

    def __init__(self, loki, cluster, middle):
        self.loki, self.cluster = loki, cluster
        self.start, self.end = middle // SECOND - 60, middle // SECOND + 60

    def ask(self, target, **variables):
        instant = target["queryType"] == "instant"
        query = interpolate(
            target["expr"], cluster=self.cluster, __auto="120s" if instant else "10s", **variables
        )
        times = {"time": self.end} if instant else {"start": self.start, "end": self.end, "step": 10}
        reply = self.loki.get(
            "loki", f"/loki/api/v1/query{'' if instant else '_range'}", {"query": query, **times}
        )
        assert reply.ok, reply.text
        return reply.json()["data"]["result"]

    def messages(self, panel, **variables):
        entries = [
            entry for stream in self.ask(panel["targets"][0], **variables) for entry in stream["values"]
        ]
        return [entry[1] for entry in sorted(entries, reverse=True)]

    def counts(self, target):
        """The number of lines of each series."""
        found = [each.get("values") or [each["value"]] for each in self.ask(target)]
        return sorted(sum(int(value) for _, value in values) for values in found)


@pytest.fixture
def view(loki, cluster, line):
    lines = [
        line(1, "routine"),
        line(2, "error: one", level="err"),
        line(3, "fatal: two", "controller", "slurmctld.service", "crit"),
        line(4, "error: three", level="err"),
        line(5, "warning: no unit", "db", "", "warning"),
        line(6, f"before {AWKWARD} after"),
    ]
    loki.push(lines)
    return Grafana(loki, cluster, lines[0].time)


def reported(view, *own):
    scope = Scope("sind", view.cluster, view.start, view.end)
    lines = MergedLogs(FakeLogs(), view.loki.logs())
    return Figures(msgspec.to_builtins(report.build(FakeMetrics(), lines, scope, own)))


def test_every_panel_shows_in_grafana_what_it_shows_in_the_report(view):
    found = reported(view)
    assert found.stat("Logged in this period") == {"errors": 3, "warnings": 1}
    assert len(PANELS) >= 6
    for title, panel in PANELS.items():
        if panel["type"] == "logs":
            assert view.messages(panel) == found.messages(title) != [], title
            continue
        data = found.panels[title]["data"]
        expected = {
            "stat": lambda data: [figure["value"] for figure in data["figures"]],
            "timeseries": lambda data: [sum(series["values"]) for series in data["series"]],
            "table": lambda data: [
                cell for row in data["rows"] for cell in row if cell and isinstance(cell, int)
            ],
        }[panel["type"]](data)
        assert sorted(count for target in panel["targets"] for count in view.counts(target)) == sorted(
            expected
        ), title


def test_no_lines_count_as_zero(loki, cluster, line):
    view = Grafana(loki, cluster, line(0, "").time)
    assert [view.counts(target) for target in PANELS["Logged in this period"]["targets"]] == [[0], [0]]


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({"node": "controller|db"}, 2),
        ({"unit": "slurmd\\\\.service", "level": "err"}, 2),
        ({"search": "ERROR: "}, 2),
        ({"search": "error. "}, 0),
        ({"search": AWKWARD}, 1),
        ({"search": "σοφία"}, 1),
    ],
    ids=["nodes", "unit and level", "any case", "literal", "awkward", "greek"],
)
def test_the_pickers_filter_the_journal(view, variables, count):
    assert len(view.messages(PANELS["Journal"], **variables)) == count


def test_the_text_of_a_users_filter_is_literal_in_both(view):
    panel = {"title": "Mine", "type": "logs", "logs": {"text": AWKWARD}}
    file = UserDashboard("mine.json", json.dumps({"title": "Mine", "panels": [panel]}))
    (made,) = json.loads(grafana.for_user(view.cluster, file)[1])["panels"]
    assert view.messages(made) == reported(view, file).messages("Mine") == [f"before {AWKWARD} after"]
