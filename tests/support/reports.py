"""Reads the JSON of a report."""

import base64
import gzip
import json
from functools import cache, cached_property, partial

import msgspec

from sind_monitoring.boards import live, load, report
from sind_monitoring.boards.job_pages import PeriodJobs
from sind_monitoring.boards.sampling import Sampler
from sind_monitoring.query.jobs import stored
from sind_monitoring.query.jobs.model import History
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm.realm import Realm
from tests.support.node_shells import engine


def _payload(page):
    return json.JSONDecoder().raw_decode(page, page.index('{"report":'))[0]


def embedded_jobs(page):
    return json.loads(gzip.decompress(base64.b64decode(_payload(page)["jobs"])))


def embedded(page):
    """The report that an HTML page holds."""
    return _payload(page)["report"] | {"jobs": embedded_jobs(page)["pages"]}


class Figures:
    """A report's panels by title."""

    def __init__(self, report):
        self.report = report

    @cached_property
    def panels(self):
        return {panel["title"]: panel for board in self.report["dashboards"] for panel in board["panels"]}

    def panel(self, title):
        return self.panels[title]

    def _data(self, title):
        panel = self.panel(title)
        assert panel["error"] is None
        return panel["data"] or {
            "figures": [],
            "series": [],
            "rows": [],
            "columns": [],
            "lines": [],
        }

    def stat(self, title):
        return {figure["name"]: figure["value"] for figure in self._data(title)["figures"]}

    def chart(self, title):
        return {series["name"]: series["values"] for series in self._data(title)["series"]}

    def last(self, title):
        """The series that are there, and not zero, at the end."""
        return {name: values[-1] for name, values in self.chart(title).items() if values[-1]}

    def table(self, title):
        """Rows by their first cell, each with the cells that it has by column; a matrix's cells are words."""
        data = self._data(title)
        words = {state["value"]: state["text"] for state in data.get("states", ())}
        names = [column["name"] for column in data["columns"]][1:]
        return {
            key: {
                name: words.get(cell, cell)
                for name, cell in zip(names, cells, strict=True)
                if cell is not None
            }
            for key, *cells in data["rows"]
        }

    def rows(self, title):
        return self._data(title)["rows"]

    def messages(self, title):
        return [line["message"] for line in self._data(title)["lines"]]

    @property
    def events(self):
        return [event["text"] for event in self.report["events"]]

    def tones(self, title):
        """The figures of a stat that are findings."""
        return {one["name"]: one["value"] for one in self._data(title)["figures"] if one["tone"]}

    @property
    def findings(self):
        return {(each["panel"], each["name"]): each["value"] for each in self.report["findings"]}


class LazyFigures(Figures):
    """A whole report takes hundreds of queries, and a panel a few.

    It makes each built-in panel of metrics when it is asked for, and calls `whole` for anything else.
    """

    def __init__(self, metrics, scope, whole):
        self._sampler, self._whole = Sampler(metrics, scope), whole
        self.panel = cache(self.panel)

    @cached_property
    def report(self):
        return self._whole()

    def panel(self, title):
        panel = _builtin_panels().get(title)
        if panel is None or panel.queries[0].logs:
            return self.panels[title]
        jobs = PeriodJobs(self._history(panel), self._sampler.scope)
        return json.loads(msgspec.json.encode(report._panel(panel, self._sampler, None, jobs, 0)))

    def _history(self, panel):
        return History(cluster=self._sampler.scope.cluster, recorded=False, notes=(), jobs=())


class LiveFigures(LazyFigures):
    """For a test that asks a running cluster again and again."""

    def __init__(self, sind, cluster="default"):
        self._realm = realm = Realm(engine(), sind.realm)
        whole = partial(sind.json, "report", cluster, "--no-verdict")
        super().__init__(metrics(realm), live.subject(realm, cluster, 3600)[0], whole)

    def _history(self, panel):
        if any(query.ended for query in panel.queries):
            return stored.jobs(self._realm, self._sampler.scope.cluster).history()
        return super()._history(panel)


def _builtin_panels():
    return {one.title: one for board in load.builtin() for one in board.dashboard.panels}


def queries_without_data(metrics, scope, among=None):
    """Runs the built-in PromQL queries. Returns those that gave nothing, with the reason that they give."""
    sampler, blank = Sampler(metrics, scope), {}
    for board in load.builtin():
        for panel in board.dashboard.panels:
            for query in panel.queries:
                if query.query and (among is None or (panel.title, query.name) in among):
                    axis = sampler.axis(panel.type)
                    found = sampler.instant(query.query) if panel.instant else sampler.over(query.query, axis)
                    if not any(value is not None for series in found for value in series.values):
                        blank[panel.title, query.name] = query.empty or panel.empty
    return blank
