"""Turns dashboards into Grafana's JSON."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from sind_monitoring.boards import load, macros, model
from sind_monitoring.boards.load import Board
from sind_monitoring.boards.model import GRID_COLUMNS, LogSelection, Panel, Query
from sind_monitoring.config.document import NEW, Limits
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.query import logql
from sind_monitoring.render.environment import render

UNITS = {
    "count": "locale",
    "cores": "short",
    "bytes": "bytes",
    "MiB": "mbytes",
    "bytes/s": "binBps",
    "ratio": "percentunit",
    "seconds": "s",
    "microseconds": "µs",
    "per minute": "cpm",
    "none": "none",
    "time": "dateTimeAsIso",  # milliseconds since the epoch
}
COLORS = {"teal": "#2aa7a0", "gray": "#8e949e"}  # Grafana knows the others by name.
HEIGHTS = {"stat": 4, "timeline": 7, "matrix": 7, "logs": 16}

PROMETHEUS = {"type": "prometheus", "uid": "sind-prometheus"}
LOKI = {"type": "loki", "uid": "sind-loki"}


def builtin() -> dict[str, str]:
    """Grafana's JSON for each built-in dashboard, by file name."""
    return {f"{board.uid}.json": _dump(_render(board)) for board in load.builtin()}


def for_user(cluster: str, dashboard: UserDashboard, limits: Limits = NEW) -> tuple[str, str]:
    """A file name and Grafana's JSON for a cluster's own dashboard in either format.

    The uid is ours, and the title names the cluster, as several clusters may bring the same file.
    """
    loaded = load.from_user(cluster, dashboard, limits)
    content = _render(loaded, cluster) if isinstance(loaded, Board) else _connected(loaded)
    uid = load.user_uid(cluster, dashboard)
    content.pop("id", None)
    return f"{uid}.json", _dump(content | {"uid": uid, "title": f"{content['title']} ({cluster})"})


def _dump(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2) + "\n"


def _connected(content: dict[str, Any]) -> dict[str, Any]:
    """Fills in the datasources that an export for sharing leaves open; provisioning never asks for them."""
    text = json.dumps(content)
    inputs = content.get("__inputs")
    for wanted in inputs if isinstance(inputs, list) else ():
        for source in (PROMETHEUS, LOKI):
            if isinstance(wanted, dict) and wanted.get("pluginId") == source["type"]:
                text = text.replace(f'"${{{wanted.get("name")}}}"', json.dumps(source["uid"]))
    return dict(json.loads(text))


@dataclass(frozen=True)
class Target:
    ref: str
    query: Query
    expr: str
    legend: str
    heading: str
    interval: str

    @property
    def row_name(self) -> str:
        """The legend for a result whose labels are columns."""
        return re.sub(r"\{\{\s*(\w+)\s*\}\}", r"${__data.fields.\1}", self.legend)


@dataclass(frozen=True)
class Cell:
    """A panel in its place on the grid, or the heading of a section when it has no `panel`."""

    title: str
    grid: dict[str, int]
    panel: Panel | None = None
    targets: tuple[Target, ...] = ()


def _render(board: Board, cluster: str = "") -> dict[str, Any]:
    text = render(
        "grafana/dashboard.json",
        uid=board.uid,
        dashboard=board.dashboard,
        own_cluster=cluster,
        cells=list(_cells(board)),
        annotations=load.annotations(),
        intervals={source: _least_step(source) for source in macros.DEFAULT_INTERVALS},
        logs_uid=load.LOGS_UID,
        prometheus=PROMETHEUS,
        loki=LOKI,
        units=UNITS,
        color=lambda name: COLORS.get(name, name),
        level_colors=model.LEVEL_COLORS,
        heading=model.heading,
    )
    return dict(json.loads(text))


def _least_step(source: macros.Source) -> str:
    """PromQL for the seconds between scrapes, rounded up to whole minutes if they are over one.

    Grafana writes a step of 90 s as `1m` in `$__interval` and `$__auto`, and counts would miss the rest.
    """
    seconds = f"({macros.interval_query(source)})"
    return f"{seconds} <= 60 or 60 * ceil({seconds} / 60)"


def _cells(board: Board) -> Iterator[Cell]:
    x = y = bottom = 0
    for panel in board.dashboard.panels:
        if panel.section:
            yield Cell(panel.section, {"x": 0, "y": bottom, "w": GRID_COLUMNS, "h": 1})
            bottom += 1
        if panel.section or x + panel.columns > GRID_COLUMNS:
            x, y = 0, bottom
        height = HEIGHTS.get(panel.type, 8)
        targets = tuple(_target(board, panel, index) for index in range(len(panel.queries)))
        yield Cell(panel.title, {"x": x, "y": y, "w": panel.columns, "h": height}, panel, targets)
        x, bottom = x + panel.columns, max(bottom, y + height)


def _target(board: Board, panel: Panel, index: int) -> Target:
    query = panel.queries[index]
    expr = query.query
    if query.logs:
        expr = _logql(query.logs, board.dashboard.pickers)
        if panel.type != "logs":
            expr = f"sum by ({', '.join(panel.by)}) (count_over_time({expr} [$__auto]))"
        if panel.type == "stat" and not panel.by:
            expr += " or vector(0)"
    # Grafana makes `$__rate_interval` from a target's least step. Without a rate, a finer step is exacter.
    source = macros.source(expr) if "$__rate_interval" in expr else "resources"
    finest = (panel.instant or panel.fine) and "$__rate_interval" not in expr
    interval = "1s" if finest else f"${{{source}_interval}}s"
    heading = model.value_heading(query, index)
    return Target(ascii_uppercase[index], query, expr, panel.legend(query), heading, interval)


def _logql(selection: LogSelection, pickers: tuple[str, ...]) -> str:
    chosen = {"node": selection.nodes, "unit": selection.units, "level": selection.levels}
    matchers = [_no_variables(logql.matcher(label, values)) for label, values in chosen.items() if values]
    matchers += [f'{label}=~"${label}"' for label in chosen if label in pickers]
    parts = ["{" + ", ".join(['cluster="$cluster"', *matchers]) + "}"]
    if selection.text:
        parts.append(_no_variables(logql.containing(selection.text)))
    if "search" in pickers:
        # Of Grafana's formats this one keeps the most texts literal: all but those with a backtick. The
        # tail is there for the same reason as in `logql.containing`.
        parts.append("|~ `(?i)${search:regex}.??`")
    return " ".join(parts)


def _no_variables(code: str) -> str:
    """Hides what Grafana would take for a variable, `$name` or `[[name]]`, in the strings of `code`."""
    return code.replace("$", "\\x24").replace("[[", "[\\x5b")
