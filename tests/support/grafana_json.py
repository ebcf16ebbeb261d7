"""Checks Grafana's dashboard JSON without Grafana, and fills in its variables as Grafana would.

SIND_GRAFANA_SCHEMAS names a folder with the JSON Schemas of Grafana's Foundation SDK.
"""

import json
import os
import re
from functools import cache
from pathlib import Path

import jsonschema
import promql_parser
import pytest

from sind_monitoring.stack.grafana import DATASOURCE_UIDS

SCHEMA_OF = {"state-timeline": "statetimeline"}
TRANSFORMATIONS = {
    "merge": set(),
    "filterFieldsByName": {"include"},
    "organize": {"excludeByName", "indexByName", "renameByName"},
    "groupingToMatrix": {"rowField", "columnField", "valueField", "emptyValue"},
}
BUILT_IN = {"__all", "__interval", "__range", "__range_s", "__rate_interval", "__auto", "__url_time_range"}
VARIABLE = re.compile(r"\$\{(\w+)(?::(\w+))?\}|\$([A-Za-z_]\w*)")


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def interpolate(text, **values):
    """Every picker is at All and the search is empty, unless `values` says otherwise."""
    values = {
        **dict.fromkeys(("node", "unit", "level"), ".*"),
        **dict.fromkeys(("resources_interval", "slurm_interval", "users_interval"), "2"),
        "realm": "sind",
        "cluster": "default",
        "search": "",
        "__range_s": "600",
        "__interval": "2s",
        "__range": "600s",
        "__rate_interval": "8s",
        "__auto": "600s",
        **values,
    }

    def value(found):
        text = values[found[1] or found[3]]
        return re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", text) if found[2] == "regex" else text

    return VARIABLE.sub(value, text)


def _repaired(node):
    """The schemas reject valid dashboards: "any value" is spelt as an object, and variants overlap."""
    if isinstance(node, list):
        return [_repaired(each) for each in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") == "object" and node.get("additionalProperties") == {} and "properties" not in node:
        return {}
    return {"anyOf" if key == "oneOf" else key: _repaired(value) for key, value in node.items()}


@cache
def _definitions(name):
    folder = os.environ.get("SIND_GRAFANA_SCHEMAS")
    if not folder:
        pytest.skip("SIND_GRAFANA_SCHEMAS does not name a folder with Grafana's schemas")
    found = _repaired(json.loads(Path(folder, f"{name}.jsonschema.json").read_text())["definitions"])
    if name == "dashboard":  # It also takes a data link for a dashboard link.
        link = {"title": {"type": "string"}, "url": {"type": "string"}, "targetBlank": {"type": "boolean"}}
        items = {"required": ["title", "url"], "properties": link, "additionalProperties": False}
        found["FieldConfig"]["properties"]["links"] = {"type": "array", "items": items}
    return found


def _against(file, name, value):
    schema = {"$ref": f"#/definitions/{name}", "definitions": _definitions(file)}
    return [
        f"{name}: {error.message[:200]}" for error in jsonschema.Draft7Validator(schema).iter_errors(value)
    ]


def schema_faults(dashboard):
    """The dashboard's schema does not look inside options, targets or overrides, so each is checked apart."""
    faults = _against("dashboard", "Dashboard", dashboard | {"panels": []})
    units = {each["const"] for each in _definitions("units").values() if "const" in each}
    for panel in dashboard["panels"]:
        if panel["type"] == "row":
            faults += _against("dashboard", "RowPanel", panel)
            continue
        file = SCHEMA_OF.get(panel["type"], panel["type"])
        faults += _against("dashboard", "Panel", panel) + _against(file, "Options", panel["options"])
        for target in panel["targets"]:
            kind = target["datasource"]["type"]
            faults += _against(kind, {"prometheus": "Dataquery", "loki": "dataquery"}[kind], target)
        config = panel["fieldConfig"]
        for fields in [config["defaults"], *map(_as_defaults, config["overrides"])]:
            faults += _against("dashboard", "FieldConfig", fields)
            if "custom" in fields:
                required = {"align": "auto", "inspect": False} if file == "table" else {}
                faults += _against(file, "FieldConfig", required | fields["custom"])
            if fields.get("unit", "none") not in units:
                faults.append(f"no such unit: {fields['unit']}")
    return faults


def _as_defaults(override):
    fields = {}
    for each in override["properties"]:
        if each["id"].startswith("custom."):
            fields.setdefault("custom", {})[each["id"].removeprefix("custom.")] = each["value"]
        else:
            fields[each["id"]] = each["value"]
    return fields


def other_faults(dashboard):
    """What no schema says."""
    variables = dashboard["templating"]["list"]
    known = BUILT_IN | {variable["name"] for variable in variables}
    used = {found[1] or found[3] for found in VARIABLE.finditer(json.dumps(dashboard))}
    faults = [f"no variable {name}" for name in used - known]
    if not 8 <= len(dashboard["uid"]) <= 40:
        faults.append("the uid's length")
    for variable in variables:
        faults += [f"variable {variable['name']}: {fault}" for fault in _variable_faults(variable)]
    for annotation in dashboard["annotations"]["list"]:
        faults += _promql_faults(annotation["expr"])
    sources = set(re.findall(r'"datasource": \{"type": "(\w+)", "uid": "([^"]*)"', json.dumps(dashboard)))
    faults += [f"no datasource {uid}" for kind, uid in sources if uid != DATASOURCE_UIDS.get(kind)]
    ids = [panel["id"] for panel in dashboard["panels"]]
    squares = [
        (grid["x"] + x, grid["y"] + y)
        for grid in (panel["gridPos"] for panel in dashboard["panels"])
        for x in range(grid["w"])
        for y in range(grid["h"])
    ]
    if len(set(ids)) < len(ids) or len(set(squares)) < len(squares) or max(squares)[0] > 23:
        faults.append("panels share an id or a place, or leave the grid")
    for panel in panels(dashboard):
        faults += [f"{panel['title']}: {fault}" for fault in _panel_faults(panel)]
    return faults


def _variable_faults(variable):
    if variable["type"] != "query":
        return
    query = variable["query"]
    wanted = {"prometheus": {"query", "refId"}, "loki": {"type", "label", "stream", "refId"}}
    if set(query) != wanted[variable["datasource"]["type"]]:
        yield f"the keys {sorted(query)}"
    elif "query" in query:
        call = re.fullmatch(r"label_values\((.+), \w+\)|query_result\((.+)\)", query["query"])
        yield from _promql_faults(call[1] or call[2]) if call else ["no such function"]
    if variable["refresh"] != 2:
        yield "does not reload when the time changes"


def _promql_faults(expr):
    try:
        promql_parser.parse(interpolate(expr))
    except (ValueError, KeyError) as error:
        return [f"bad PromQL: {error}"]
    return []


def _panel_faults(panel):
    refs = [target["refId"] for target in panel["targets"]]
    if not refs or len(set(refs)) < len(refs):
        yield "needs targets with a refId each"
    columns = set()
    for step in panel.get("transformations", ()):
        if set(step["options"]) != TRANSFORMATIONS.get(step["id"]):
            yield f"the transformation {step}"
        columns |= set(step["options"].get("renameByName", {}).values())
        if step["id"] == "groupingToMatrix":
            columns.add(f"{step['options'].get('rowField')}\\{step['options'].get('columnField')}")
            if len(refs) != 1:
                yield "a matrix needs exactly one frame"
    for override in panel["fieldConfig"]["overrides"]:
        kind, name = override["matcher"]["id"], override["matcher"]["options"]
        if name not in {"byFrameRefID": refs, "byName": columns or [name], "byRegexp": ["/.*/"]}.get(
            kind, ()
        ):
            yield f"an override matches nothing: {kind} {name}"
    for target in panel["targets"]:
        expr = target["expr"]
        if target["datasource"] != panel["datasource"]:
            yield "a target has another datasource"
        if target["datasource"]["type"] == "loki":
            if target["queryType"] not in ("range", "instant"):
                yield "no such queryType"
            if "_over_time" in expr and "[$__auto]" not in expr:
                yield "a LogQL range without $__auto"
        else:
            yield from _promql_faults(expr)
            if len(re.findall(r"\bi?rate\(", expr)) != expr.count("[$__rate_interval])"):
                yield "a rate without $__rate_interval"
            if target["range"] and re.search(
                r"(?<!rate\()(?<!increase\()(?<!timestamp\()\b\w+_total\b", expr
            ):
                yield "charts a counter without a rate"
