"""Arranges a panel's series as a chart, a row of figures, a table or a matrix."""

import re
from collections.abc import Mapping, Sequence

from sind_monitoring.boards.model import LEVEL_COLORS, Panel, Query, heading, value_heading
from sind_monitoring.boards.result import Chart, Column, Figure, Series, Stat, Table, Tone
from sind_monitoring.boards.sampling import Axis, Sampled
from sind_monitoring.realm.inventory import natural

# What each of a panel's queries gave.
Answers = Sequence[Sequence[Sampled]]

MOST_SERIES = 64
MOST_STATE_ROWS = 128
MOST_FIGURES = 24
MOST_ROWS = 2_000

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_IMPLIED_LABELS = ("__name__", "realm", "cluster", "role", "job", "instance")


def fill(template: str, labels: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: labels.get(found[1], ""), template)


def _named(panel: Panel, answers: Answers) -> list[tuple[Query, str, Sampled]]:
    """In the order of the queries, and by name within each."""
    named = []
    for query, answer in zip(panel.queries, answers, strict=True):
        own = [(query, _name(panel.legend(query), each.labels), each) for each in answer]
        named += sorted(own, key=lambda entry: natural(entry[1]))
    return [entry for entry in named if any(value is not None for value in entry[2].values)]


def _name(template: str, labels: Mapping[str, str]) -> str:
    if template:
        return fill(template, labels).strip() or "(none)"
    return " ".join(value for label, value in labels.items() if label not in _IMPLIED_LABELS)


def chart(panel: Panel, answers: Answers, axis: Axis) -> tuple[Chart | None, str | None]:
    series = [
        Series(
            name or panel.title,
            each.labels,
            query.unit or panel.unit,
            query.color
            or (LEVEL_COLORS.get(each.labels.get("level", "")) if panel.by == ("level",) else None),
            query.limit,
            each.values,
        )
        for query, name, each in _named(panel, answers)
    ]
    most, note = MOST_STATE_ROWS if panel.type == "timeline" else MOST_SERIES, None
    if len(series) > most:
        note = f"Shows the {most} highest of {len(series):,} series."
        series = _highest(series, most, keep_sum=panel.stack)
    return Chart(axis.times, series, panel.stack, panel.states) if series else None, note


def _highest(series: list[Series], most: int, *, keep_sum: bool) -> list[Series]:
    def peak(each: Series) -> tuple[bool, float]:
        return each.limit, max(value for value in each.values if value is not None)

    kept = {id(each) for each in sorted(series, key=peak, reverse=True)[:most]}
    shown = [each for each in series if id(each) in kept]
    if keep_sum:
        rest = [each for each in series if id(each) not in kept]
        columns = zip(*(each.values for each in rest), strict=True)
        known = ([value for value in column if value is not None] for column in columns)
        sums = [round(sum(values), 6) if values else None for values in known]
        shown.append(Series(f"{len(rest):,} others", {}, rest[0].unit, "gray", False, sums))
    return shown


def _tone(query: Query, value: float) -> Tone | None:
    if query.bad is not None and value >= query.bad:
        return "bad"
    return "warn" if query.warn is not None and value >= query.warn else None


def stat(panel: Panel, answers: Answers) -> tuple[Stat | None, str | None]:
    figures = [
        Figure(name, each.labels, value, query.unit or panel.unit, query.limit, _tone(query, value))
        for query, name, each in _named(panel, answers)
        if (value := each.values[0]) is not None
    ]
    note = f"Shows {MOST_FIGURES} of {len(figures):,} figures." if len(figures) > MOST_FIGURES else None
    return Stat(figures[:MOST_FIGURES], panel.show) if figures else None, note


def table(panel: Panel, answers: Answers) -> tuple[Table | None, str | None]:
    """Joins the queries' results into rows. A missing count of log lines is 0; other gaps stay empty."""
    columns = [Column(heading(label), label=label) for label in panel.by]
    cells: dict[tuple[str, ...], list[float | None]] = {}
    for index, (query, answer) in enumerate(zip(panel.queries, answers, strict=True)):
        unit = query.unit or panel.unit
        columns.append(Column(value_heading(query, index), unit=unit, warn=query.warn, bad=query.bad))
        for each in answer:
            key = tuple(each.labels.get(label, "") for label in panel.by)
            cells.setdefault(key, [0 if query.logs else None] * len(answers))[index] = each.values[0]
    return _table(columns, cells, panel)


def matrix(panel: Panel, answers: Answers) -> tuple[Table | None, str | None]:
    down, across = panel.by
    names = sorted({each.labels.get(across, "") for each in answers[0]}, key=natural)
    cells: dict[tuple[str, ...], list[float | None]] = {}
    for each in answers[0]:
        row = cells.setdefault((each.labels.get(down, ""),), [None] * len(names))
        row[names.index(each.labels.get(across, ""))] = each.values[0]
    columns = [Column(heading(down), label=down), *(Column(name, unit=panel.unit) for name in names)]
    return _table(columns, cells, panel)


def _table(
    columns: list[Column], cells: Mapping[tuple[str, ...], list[float | None]], panel: Panel
) -> tuple[Table | None, str | None]:
    keys = sorted(cells, key=lambda key: [natural(part) for part in key])
    rows: list[list[str | float | None]] = [[*key, *cells[key]] for key in keys[:MOST_ROWS]]
    note = f"Shows the first {MOST_ROWS:,} of {len(keys):,} rows." if len(keys) > MOST_ROWS else None
    return Table(columns, rows, panel.states) if rows else None, note
