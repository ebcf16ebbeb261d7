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
from sind_monitoring.config.document import NEW, Field, Item, Limits, from_mapping, read_as
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.config.yaml_document import from_yaml
from sind_monitoring.errors import InputError
from sind_monitoring.query.levels import LEVELS
from sind_monitoring.text import one_line, quoted, remedy, visible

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
        Board(f"sind-{path.stem}", _dashboard(from_yaml(path.read_bytes(), path.name)))
        for path in sorted(bundled.folder("dashboards").glob("*.yaml"))
    ]
    return tuple(sorted(boards, key=lambda board: board.dashboard.order))


@cache
def annotations() -> tuple[Annotation, ...]:
    path = bundled.folder("dashboards") / "shared" / "annotations.yaml"
    found = read_as(from_yaml(path.read_bytes(), path.name), tuple[Annotation, ...])
    return tuple(replace(each, query=macros.expand(each.query, {})) for each in found)


def user_uid(cluster: str, file: UserDashboard) -> str:
    """Returns Grafana's uid for a user's file: at most 40 characters, and unique by file and cluster."""
    digest = hashlib.sha256(json.dumps([cluster, file.file_name, file.text]).encode()).hexdigest()
    words = re.sub(r"[^a-z0-9]+", "-", f"{cluster}-{PurePath(file.file_name).stem}".lower())
    return f"user-{words[:24].strip('-')}-{digest[:10]}"


def from_user(cluster: str, file: UserDashboard, limits: Limits = NEW) -> Board | dict[str, Any]:
    """A board for a file in our format, and the parsed JSON for one in Grafana's."""
    origin = f"dashboard {file.file_name}"
    whole = from_mapping(None, origin)
    if file.file_name.lower().endswith(".json"):
        with whole.blamed():
            content = _json(file.text)
            if _is_grafanas(content):  # These are often larger than a document may be.
                return _grafanas(content)
        document = from_mapping(content, origin, limits)
    else:
        document = from_yaml(file.text, origin, limits)
        if _is_grafanas(_plain(document.item)):
            with whole.blamed():
                return _grafanas(_typed_yaml(file.text))
    return Board(user_uid(cluster, file), _dashboard(document))


def _json(text: str) -> Any:
    try:
        return msgspec.json.decode(text.removeprefix("\ufeff"))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"cannot be parsed: {visible(str(error))}", "correct the file") from None


def _plain(item: Item) -> Any:
    if isinstance(item.data, dict):
        return {key: _plain(inner) for key, inner in item.data.items()}
    return [_plain(inner) for inner in item.data] if isinstance(item.data, list) else item.data


def _typed_yaml(text: str) -> Any:
    """Grafana tells numbers from texts, as a document does not. Only for text that `from_yaml` has taken."""
    try:
        return json.loads(json.dumps(yaml.safe_load(text), allow_nan=False))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"not Grafana's JSON: {one_line(str(error))}", "export it again") from None


def _unwrapped(content: dict[str, Any]) -> dict[str, Any]:
    """Grafana's HTTP API returns a dashboard under this key."""
    return inner if isinstance(inner := content.get("dashboard"), dict) else content


def _is_grafanas(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    content = _unwrapped(content)
    panels = content.get("panels")
    placed = isinstance(panels, list) and any(
        isinstance(panel, dict) and ("gridPos" in panel or "targets" in panel) for panel in panels
    )
    return placed or "schemaVersion" in content or "templating" in content or _is_resource(content)


def _is_resource(content: dict[str, Any]) -> bool:
    return "apiVersion" in content and "spec" in content


def _grafanas(content: dict[str, Any]) -> dict[str, Any]:
    content = _unwrapped(content)
    if _is_resource(content):
        raise InputError("in Grafana's resource format", "export it again with the model Classic")
    if not (isinstance(content.get("title"), str) and content["title"].strip()):
        raise InputError("has no title", "Grafana needs one")
    return content


def _dashboard(document: Field) -> Dashboard:
    dashboard = read_as(document, Dashboard)
    keys = document.pairs("a map")
    if taken := macros.RESERVED.intersection(dashboard.define):
        keys["define"].fail(f"${min(taken)} is built in", "choose another name")
    panels = []
    for field, panel in zip(keys["panels"].entries("a list"), dashboard.panels, strict=True):
        with field.blamed():
            panels.append(_panel(panel, dashboard))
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
    if panel.type != "stat" and any(query.ended for query in panel.queries):
        raise InputError("only a stat takes ended", "write type: stat")
    if panel.type == "table" and not panel.by:
        raise InputError("a table needs the labels of its rows", "write by: [LABEL]")
    if any(counts) and (unknown := set(panel.by) - set(LOG_LABELS)):
        raise InputError(f"logs have no label {min(unknown)}", f"use {', '.join(LOG_LABELS)}")


def _query(query: Query, panel: Panel, dashboard: Dashboard) -> Query:
    if bool(query.query.strip()) == bool(query.logs):
        raise InputError("each of queries needs either query or logs", "keep or add one")
    if query.logs:
        if unknown := set(query.logs.levels) - set(LEVELS):
            raise InputError(f"{quoted(min(unknown))} is no log level", remedy(min(unknown), LEVELS))
        return query
    promql = macros.expand(query.query, dashboard.define)
    if re.search(r"\$\{?node\b", promql) and "node" not in dashboard.pickers:
        raise InputError("$node needs its picker", "write pickers: [node]")
    return replace(query, query=f"sum by ({', '.join(panel.by)}) ({promql})" if panel.by else promql)
