"""Reads and checks dashboard files: those in `dashboards/`, and a cluster's own."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import Any

import msgspec
import yaml
from msgspec.structs import replace

from sind_monitoring import bundled
from sind_monitoring.boards import macros
from sind_monitoring.boards.model import LOG_LABELS, Annotation, Dashboard, LogSelection, Panel, Query
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.errors import InputError
from sind_monitoring.query.levels import LEVELS

LOGS_UID = "sind-logs"
MAX_QUERIES = 26  # Grafana names a panel's queries A to Z.


@dataclass(frozen=True)
class Board:
    """A checked dashboard whose PromQL holds only Grafana's variables."""

    uid: str
    dashboard: Dashboard


@cache
def builtin() -> tuple[Board, ...]:
    boards = [
        Board(f"sind-{path.stem}", _dashboard(_parse(path.read_text(encoding="utf-8"))))
        for path in sorted(bundled.folder("dashboards").glob("*.yaml"))
    ]
    return tuple(sorted(boards, key=lambda board: board.dashboard.order))


@cache
def annotations() -> tuple[Annotation, ...]:
    text = (bundled.folder("dashboards") / "shared" / "annotations.yaml").read_text(encoding="utf-8")
    found = msgspec.convert(_parse(text), list[Annotation])
    return tuple(replace(each, query=macros.expand(each.query, {})) for each in found)


def user_uid(cluster: str, file: UserDashboard) -> str:
    """At most 40 characters, as Grafana wants, and never the uid of another file or cluster."""
    digest = hashlib.sha256(json.dumps([cluster, file.file_name, file.text]).encode()).hexdigest()
    words = re.sub(r"[^a-z0-9]+", "-", f"{cluster}-{PurePath(file.file_name).stem}".lower())
    return f"user-{words[:24].strip('-')}-{digest[:10]}"


def from_user(cluster: str, file: UserDashboard) -> Board | dict[str, Any]:
    """A board for a file in our format, and the parsed JSON for one in Grafana's."""
    try:
        content = _parse(file.text, is_json=file.file_name.lower().endswith(".json"))
        return _grafanas(content) or Board(user_uid(cluster, file), _dashboard(content))
    except InputError as error:
        raise InputError(" ".join(f"dashboard {file.file_name}: {error}".split())) from None


def _parse(text: str, *, is_json: bool = False) -> Any:
    text = text.removeprefix("\ufeff")
    try:
        if is_json:
            return msgspec.json.decode(text)
        return yaml.load(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"not valid YAML{line}: {error.problem}", "correct the file") from None
    except (yaml.YAMLError, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"cannot be parsed: {error}", "correct the file") from None


def _grafanas(content: Any) -> dict[str, Any] | None:
    if not isinstance(content, dict):
        raise InputError("not a map", "a dashboard has a title and panels")
    if isinstance(content.get("dashboard"), dict):  # as Grafana's HTTP API returns it
        content = content["dashboard"]
    if "apiVersion" in content and "spec" in content:
        raise InputError("in Grafana's resource format", "export it again with the model Classic")
    panels = content.get("panels")
    placed = isinstance(panels, list) and any(
        isinstance(panel, dict) and ("gridPos" in panel or "targets" in panel) for panel in panels
    )
    if not (placed or "schemaVersion" in content or "templating" in content):
        return None
    if not (isinstance(content.get("title"), str) and content["title"].strip()):
        raise InputError("has no title", "Grafana needs one")
    try:
        json.dumps(content, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"not Grafana's JSON: {error}", "export it again") from None
    return dict(content)


def _dashboard(content: Any) -> Dashboard:
    try:
        dashboard = msgspec.convert(content, Dashboard)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace(" - at ", " at ")
        raise InputError(
            f"{problem[0].lower()}{problem[1:]}", "see docs/dashboards.md for the keys"
        ) from None
    if taken := macros.RESERVED.intersection(dashboard.define):
        raise InputError(f"define: ${min(taken)} is built in", "choose another name")
    panels = []
    for panel in dashboard.panels:
        try:
            panels.append(_panel(panel, dashboard))
        except InputError as error:
            raise InputError(f'panel "{panel.title}": {error}') from None
    return replace(dashboard, panels=tuple(panels), pickers=tuple(dict.fromkeys(dashboard.pickers)))


def _panel(panel: Panel, dashboard: Dashboard) -> Panel:
    if panel.type == "logs" and not (panel.query or panel.queries or panel.logs):
        panel = replace(panel, logs=LogSelection())
    if bool(panel.query) + bool(panel.logs) + bool(panel.queries) != 1:
        raise InputError("needs exactly one of query, logs and queries", "keep or add one")
    queries = panel.queries or (Query(query=panel.query, logs=panel.logs),)
    panel = replace(panel, query="", logs=None, queries=queries)
    _check_shape(panel)
    return replace(panel, queries=tuple(_query(query, panel, dashboard) for query in queries))


def _check_shape(panel: Panel) -> None:
    counts = [query.logs is not None for query in panel.queries]
    if len(counts) > MAX_QUERIES:
        raise InputError(f"has more than {MAX_QUERIES} queries", "split it")
    if any(counts) and not all(counts):
        raise InputError("mixes logs and metrics", "give each a panel")
    if panel.type == "logs" and counts != [True]:
        raise InputError("a logs panel takes one filter", "write it under logs")
    if panel.type in ("matrix", "timeline") and (counts != [False] or not panel.states):
        raise InputError(f"a {panel.type} takes one query and states", "add what is missing")
    if panel.type == "matrix" and len(panel.by) != 2:
        raise InputError("a matrix needs two labels", "write by: [ROW, COLUMN]")
    if panel.type == "table" and not panel.by:
        raise InputError("a table needs the labels of its rows", "write by: [LABEL]")
    if any(counts) and (unknown := set(panel.by) - set(LOG_LABELS)):
        raise InputError(f"logs have no label {min(unknown)}", f"use {', '.join(LOG_LABELS)}")


def _query(query: Query, panel: Panel, dashboard: Dashboard) -> Query:
    if bool(query.query.strip()) == bool(query.logs):
        raise InputError("each of queries needs either query or logs", "keep or add one")
    if query.logs:
        if unknown := set(query.logs.levels) - set(LEVELS):
            raise InputError(f"{min(unknown)} is no log level", f"use {', '.join(LEVELS)}")
        return query
    promql = macros.expand(query.query, dashboard.define)
    if re.search(r"\$\{?node\b", promql) and "node" not in dashboard.pickers:
        raise InputError("$node needs its picker", "write pickers: [node]")
    return replace(query, query=f"sum by ({', '.join(panel.by)}) ({promql})" if panel.by else promql)
