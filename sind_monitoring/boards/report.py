"""Evaluates dashboards against any source of metrics and logs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import msgspec

from sind_monitoring import parallel
from sind_monitoring.boards import events, journal, load, shapes
from sind_monitoring.boards.job_pages import PeriodJobs, Use
from sind_monitoring.boards.journal import Journal, Reading
from sind_monitoring.boards.load import Board
from sind_monitoring.boards.model import LogSelection, Panel
from sind_monitoring.boards.result import (
    SCHEMA_VERSION,
    DashboardResult,
    Data,
    Finding,
    JobPage,
    Lines,
    PanelResult,
    Report,
    Stat,
)
from sind_monitoring.boards.sampling import Extreme, Sampled, Sampler, Scope
from sind_monitoring.config.document import STORED
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.jobs.model import History
from sind_monitoring.query.model import SECOND, Logs, Metrics
from sind_monitoring.stack import alert_history
from sind_monitoring.stack.alert_history import Alert

T = TypeVar("T")

NO_DATA = "No data."
NOT_SCRAPED = "Jobs have ended, but no scrape has their records yet. The list of jobs has them."


def build(
    metrics: Metrics,
    logs: Logs,
    scope: Scope,
    own: Sequence[UserDashboard] = (),
    history: History | None = None,
) -> Report:
    """Runs the built-in dashboards and the cluster's `own`, and makes a page for each job of `history`.

    A source that fails spoils only its panels. All sources must be redacted already.
    """
    warnings: list[str] = []
    jobs = PeriodJobs(history or History(cluster=scope.cluster, recorded=False, notes=(), jobs=()), scope)
    boards = [*load.builtin(), *_own_boards(scope.cluster, own, warnings)]
    sampler, lines = Sampler(metrics, scope), Journal(logs, scope)
    panels = [panel for board in boards for panel in board.dashboard.panels]
    results = _panels(panels, sampler, lines, jobs)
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
    logged = _unless_failing(lambda: events.logged(lines), warnings)
    marked = _unless_failing(lambda: events.marked(sampler), warnings)
    pages = _job_pages(jobs, sampler, lines, warnings) if jobs.jobs else []
    alerts = _unless_failing(lambda: _alerts(metrics, sampler), warnings)
    warnings += _unless_failing(lines.gaps, warnings)
    warnings += jobs.notes
    findings = sorted(_findings(dashboards), key=lambda finding: finding.tone != "bad")
    return Report(
        schema_version=SCHEMA_VERSION,
        realm=scope.realm,
        cluster=scope.cluster,
        start=round(scope.start, 3),
        end=round(scope.end, 3),
        findings=findings,
        events=events.joined(logged, marked),
        warnings=warnings,
        dashboards=dashboards,
        alerts=alerts,
        jobs=pages,
    )


def _job_pages(jobs: PeriodJobs, sampler: Sampler, lines: Journal, warnings: list[str]) -> list[JobPage]:
    """A source that fails leaves the pages without its part."""
    use, reading = Use(), Reading([], cut=False)
    with suppress(SindError):
        reading = lines.read(LogSelection())
    try:
        use = Use(sampler)
    except SindError as error:
        _warn(error, warnings)
    if reading.cut:
        since = journal.clock(reading.lines[-1].time / SECOND)
        warnings.append(f"the jobs' pages have only the log lines since {since}; see sind job logs")
    return jobs.pages(use, reading.lines[::-1])


def _warn(error: SindError, warnings: list[str]) -> None:
    if not any(warning.endswith(str(error)) for warning in warnings):
        warnings.append(str(error))


def _unless_failing(ask: Callable[[], list[T]], warnings: list[str]) -> list[T]:
    try:
        return ask()
    except SindError as error:
        _warn(error, warnings)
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


def _panels(
    panels: Sequence[Panel], sampler: Sampler, lines: Journal, jobs: PeriodJobs
) -> Iterator[PanelResult]:
    """In the order of `panels`. Those of log lines are made last, to share the room that is left."""
    others = [panel for panel in panels if panel.type != "logs"]
    figures = parallel.each(lambda panel: _panel(panel, sampler, lines, jobs, 0), others)
    budget = journal.budget(len(msgspec.json.encode(figures))) // max(1, len(panels) - len(others))
    made = iter(figures)
    return (
        _panel(panel, sampler, lines, jobs, budget) if panel.type == "logs" else next(made)
        for panel in panels
    )


def _panel(panel: Panel, sampler: Sampler, lines: Journal, jobs: PeriodJobs, budget: int) -> PanelResult:
    data = note = error = None
    try:
        data, note = _data(panel, sampler, lines, jobs, budget)
        if data is None:
            note = note or _without_records(panel, sampler, jobs) or panel.empty or NO_DATA
    except SindError as failure:
        error = str(failure)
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


def _without_records(panel: Panel, sampler: Sampler, jobs: PeriodJobs) -> str | None:
    """Why a panel of the jobs' records is empty, if it is not for lack of jobs."""
    if not any("sind_job_record_" in query.query for query in panel.queries):
        return None
    if not jobs.recorded:
        return f"No history of jobs is kept: {jobs.notes[0]}." if jobs.notes else None
    return NOT_SCRAPED if jobs.ended_runs and not sampler.has_job_records else None


def _with_display_id(series: Sampled, jobs: PeriodJobs) -> Sampled:
    if "job_id" not in series.labels:
        return series
    return replace(series, labels=series.labels | {"job_id": jobs.display_id(series.labels["job_id"])})


def _data(
    panel: Panel, sampler: Sampler, lines: Journal, jobs: PeriodJobs, budget: int
) -> tuple[Data | None, str | None]:
    if panel.type == "logs":
        shown, note = lines.read(panel.queries[0].logs or LogSelection()).shown(budget)
        return Lines(shown) if shown else None, note
    if jobs.recorded and any(query.ended for query in panel.queries):
        counts = [[Sampled({}, [jobs.count(query.ended)])] if query.ended else [] for query in panel.queries]
        return shapes.stat(panel, counts) if jobs.ended_runs or not panel.empty else (None, None)
    axis = sampler.axis(panel.type, fine=panel.fine)
    extreme = _extreme(panel) if sampler.skips_scrapes(axis) else None
    answers, notes = [], []
    for query in panel.queries:
        if query.logs:
            reading = lines.read(query.logs)
            answers.append(reading.totals(panel.by) if panel.instant else reading.over(panel.by, axis))
            notes.append(reading.note)
        else:
            if extreme:
                found = sampler.extremes(query.query, axis, extreme)
            else:
                found = sampler.instant(query.query) if panel.instant else sampler.over(query.query, axis)
            answers.append([_with_display_id(series, jobs) for series in found])
    data: Data | None
    match panel.type:
        case "stat":
            data, note = shapes.stat(panel, answers)
        case "table":
            data, note = shapes.table(panel, answers)
        case "matrix":
            data, note = shapes.matrix(panel, answers)
        case _:
            # The peaks of several series need not have come at once, so their sum would be false.
            drawn = msgspec.structs.replace(panel, stack=False) if extreme else panel
            data, note = shapes.chart(drawn, answers, axis)
            if data and extreme:
                which = "highest" if extreme == "max" else "lowest"
                notes.append(f"Shows the {which} value of every {axis.step:,} s.")
    return data, " ".join(dict.fromkeys(filter(None, [*notes, note]))) or None


def _extreme(panel: Panel) -> Extreme | None:
    """What a step that spans several scrapes shows of them: a line's peak, and a timeline's worst state."""
    if panel.type not in ("timeseries", "timeline") or panel.fine or panel.queries[0].logs:
        return None
    top = max(panel.states, key=lambda state: state.value, default=None)
    return "min" if top and top.color not in ("red", "orange", "yellow") else "max"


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
