"""Reads the JSON of a report."""

import base64
import gzip
import json

from sind_monitoring.boards import load
from sind_monitoring.boards.sampling import Sampler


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
        self.panels = {panel["title"]: panel for board in report["dashboards"] for panel in board["panels"]}

    def _data(self, title):
        assert self.panels[title]["error"] is None
        return self.panels[title]["data"] or {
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

    @property
    def findings(self):
        return {(each["panel"], each["name"]): each["value"] for each in self.report["findings"]}


def queries_without_data(metrics, scope):
    """Runs each built-in PromQL query. Returns those that gave nothing, with the reason that they declare."""
    sampler, blank = Sampler(metrics, scope), {}
    for board in load.builtin():
        for panel in board.dashboard.panels:
            for query in panel.queries:
                if query.query:
                    axis = sampler.axis(panel.type)
                    found = sampler.instant(query.query) if panel.instant else sampler.over(query.query, axis)
                    if not any(value is not None for series in found for value in series.values):
                        blank[panel.title, query.name] = query.empty or panel.empty
    return blank
