"""Evaluates dashboards against any source of metrics and logs."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import msgspec

from sind_monitoring import parallel
from sind_monitoring.boards import journal, load, shapes
from sind_monitoring.boards.journal import Journal
from sind_monitoring.boards.load import Board
from sind_monitoring.boards.model import LogSelection, Panel
from sind_monitoring.boards.result import (
    SCHEMA_VERSION,
    DashboardResult,
    Data,
    Event,
    Finding,
    Lines,
    PanelResult,
    Report,
    Stat,
)
from sind_monitoring.boards.sampling import Sampler, Scope
from sind_monitoring.config.document import STORED
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.model import Logs, Metrics
from sind_monitoring.stack import alert_history
from sind_monitoring.stack.alert_history import Alert

T = TypeVar("T")

NO_DATA = "No data."


def build(metrics: Metrics, logs: Logs, scope: Scope, own: Sequence[UserDashboard] = ()) -> Report:
    """Runs the built-in dashboards and the cluster's `own`. A source that fails spoils only its panels."""
    warnings: list[str] = []
    boards = [*load.builtin(), *_own_boards(scope.cluster, own, warnings)]
    sampler, lines = Sampler(metrics, scope), Journal(logs, scope)
    panels = [panel for board in boards for panel in board.dashboard.panels]
    results = _panels(panels, sampler, lines)
    dashboards = [
        DashboardResult(
            board.uid,
            board.dashboard.title,
            board.dashboard.description,
            [next(results) for _ in board.dashboard.panels],
        )
        for board in boards
    ]
    warnings += _shortcomings(dashboards)
    events = _unless_failing(lambda: _events(sampler), warnings)
    alerts = _unless_failing(lambda: _alerts(metrics, sampler), warnings)
    warnings += _unless_failing(lines.gaps, warnings)
    findings = sorted(_findings(dashboards), key=lambda finding: finding.tone != "bad")
    start, end = round(scope.start, 3), round(scope.end, 3)
    return Report(
        SCHEMA_VERSION, scope.realm, scope.cluster, start, end, findings, events, warnings, dashboards, alerts
    )


def _unless_failing(ask: Callable[[], list[T]], warnings: list[str]) -> list[T]:
    try:
        return ask()
    except SindError as error:
        if not any(warning.endswith(str(error)) for warning in warnings):
            warnings.append(str(error))
        return []


def _own_boards(cluster: str, files: Sequence[UserDashboard], warnings: list[str]) -> Iterator[Board]:
    for file in files:
        try:
            loaded = load.from_user(cluster, file, STORED)
        except InputError as error:
            warnings.append(str(error))
            continue
        if isinstance(loaded, Board):
            yield loaded
        else:
            warnings.append(f"dashboard {file.file_name} is Grafana's JSON, so only Grafana shows it")


def _panels(panels: Sequence[Panel], sampler: Sampler, lines: Journal) -> Iterator[PanelResult]:
    """In the order of `panels`. Those of log lines are made last, to share the room that is left."""
    others = [panel for panel in panels if panel.type != "logs"]
    figures = parallel.each(lambda panel: _panel(panel, sampler, lines, 0), others)
    budget = journal.budget(len(msgspec.json.encode(figures))) // max(1, len(panels) - len(others))
    made = iter(figures)
    return (_panel(panel, sampler, lines, budget) if panel.type == "logs" else next(made) for panel in panels)


def _panel(panel: Panel, sampler: Sampler, lines: Journal, budget: int) -> PanelResult:
    data = note = error = None
    try:
        data, note = _data(panel, sampler, lines, budget)
    except SindError as failure:
        error = str(failure)
    if data is None and error is None:
        note = note or panel.empty or NO_DATA
    return PanelResult(
        title=panel.title,
        type=panel.type,
        section=panel.section,
        description=panel.description,
        unit=panel.unit,
        width=panel.columns,
        summary=panel.summary,
        data=data,
        note=note,
        error=error,
    )


def _data(panel: Panel, sampler: Sampler, lines: Journal, budget: int) -> tuple[Data | None, str | None]:
    if panel.type == "logs":
        shown, note = lines.read(panel.queries[0].logs or LogSelection()).shown(budget)
        return Lines(shown) if shown else None, note
    axis = sampler.axis(panel.type, fine=panel.fine)
    answers, notes = [], []
    for query in panel.queries:
        if query.logs:
            reading = lines.read(query.logs)
            answers.append(reading.totals(panel.by) if panel.instant else reading.over(panel.by, axis))
            notes.append(reading.note)
        else:
            answers.append(sampler.instant(query.query) if panel.instant else sampler.over(query.query, axis))
    data: Data | None
    match panel.type:
        case "stat":
            data, note = shapes.stat(panel, answers)
        case "table":
            data, note = shapes.table(panel, answers)
        case "matrix":
            data, note = shapes.matrix(panel, answers)
        case _:
            data, note = shapes.chart(panel, answers, axis)
    return data, " ".join(dict.fromkeys(filter(None, [*notes, note]))) or None


def _shortcomings(dashboards: Sequence[DashboardResult]) -> Iterator[str]:
    """A summary without findings must not pass for a good one when its figures are missing."""
    panels = [panel for dashboard in dashboards for panel in dashboard.panels]
    failed: dict[str, list[str]] = {}
    for panel in panels:
        if panel.error:
            failed.setdefault(panel.error, []).append(panel.title)
    for error, titles in failed.items():
        which = f'panel "{titles[0]}"' if len(titles) == 1 else f"{len(titles)} panels"
        yield f"{which} failed: {error}"
    if blank := [panel.title for panel in panels if panel.type == "stat" and panel.note == NO_DATA]:
        yield f"no data at the end of the period for: {', '.join(blank)}"


def _findings(dashboards: Sequence[DashboardResult]) -> Iterator[Finding]:
    for dashboard in dashboards:
        for panel in dashboard.panels:
            for figure in panel.data.figures if isinstance(panel.data, Stat) else ():
                if figure.tone:
                    yield Finding(
                        dashboard.uid, panel.title, figure.tone, figure.name, figure.value, figure.unit
                    )


def _alerts(metrics: Metrics, sampler: Sampler) -> list[Alert]:
    sampler.require_source()
    return alert_history.between(metrics, sampler.scope.cluster, sampler.scope.start, sampler.scope.end)


def _events(sampler: Sampler) -> list[Event]:
    axis, scope = sampler.axis("timeseries"), sampler.scope
    found = {
        Event(moment, annotation.name, shapes.fill(annotation.text, each.labels), annotation.color)
        for annotation in load.annotations()
        for each in sampler.over(annotation.query, axis)
        for moment in each.values
        if moment is not None and scope.start <= moment <= scope.end
    }
    return sorted(found, key=lambda event: (event.time, event.text))
