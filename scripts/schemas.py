"""Writes the JSON Schemas that the package ships from the types: python -m scripts.schemas.

A class's docstring describes the object, and the string below a field describes that field.
"""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec

from sind_monitoring.experiments.model import Comparison, WorkloadResult
from sind_monitoring.operations.apply.model import Difference
from sind_monitoring.query.jobs.model import History, JobLogs
from sind_monitoring.stack.status import StackStatus
from sind_monitoring.status.model import Status
from sind_monitoring.verify.model import Verdict

FOLDER = Path(__file__).parent.parent / "sind_monitoring/schemas"
SCHEMAS: dict[str, tuple[str, type]] = {
    "status": ("sind status", Status),
    "monitoring": ("sind get monitoring", StackStatus),
    "verify": ("sind verify", Verdict),
    "apply": ("sind apply", Difference),
    "job": ("sind job list|status|wait|cancel", History),
    "job-logs": ("sind job logs", JobLogs),
    "workload": ("sind workload run", WorkloadResult),
    "compare": ("sind compare", Comparison),
}
VERSION = "Rises when a field is removed or changes its meaning. A new field does not raise it."
# What types cannot say, by class.
RULES = {
    "Daemon": {
        "if": {"properties": {"state": {"const": "running"}}},
        "then": {"properties": {"fail_reason": {"type": "null"}}},
        "else": {"properties": {"fail_reason": {"type": "string"}}},
    }
}


def schema(command: str, root: type) -> dict[str, Any]:
    parts = msgspec.json.schema(root)["$defs"]
    for model in _models(root, set()):
        part = parts[model.__name__]
        del part["title"]
        # A default only spares the code an argument: no field is ever omitted.
        part |= {"required": list(part["properties"]), **RULES.get(model.__name__, {})}
        descriptions = dict(_field_docstrings(model))
        for name, field in part["properties"].items():
            field.pop("default", None)
            if name in descriptions:
                part["properties"][name] = {"description": descriptions[name], **field}
    top = parts.pop(root.__name__)
    version = sys.modules[root.__module__].SCHEMA_VERSION
    top["properties"]["schema_version"] = {"description": VERSION, "const": version}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"{command} -o json"}
    return {**head, **top, "$defs": parts}


def _models(hint: Any, seen: set[type]) -> set[type]:
    """The structs and dataclasses that a type is made of."""
    inner = list(get_args(hint))
    if hasattr(hint, "__match_args__") and hint not in seen:
        seen.add(hint)
        inner = list(get_type_hints(hint).values())
    for each in inner:
        _models(each, seen)
    return seen


def _field_docstrings(model: type) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(words))):
                yield name, " ".join(words.split())


def _layout(value: dict[str, Any], indent: str = "") -> str:
    """JSON with a line for each field."""
    inner = indent + "  "
    rows = [
        f"{inner}{json.dumps(key)}: "
        + (_layout(part, inner) if key in ("properties", "$defs") or _is_object(part) else json.dumps(part))
        for key, part in value.items()
    ]
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def _is_object(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "object"


def files() -> dict[str, str]:
    return {f"{name}.schema.json": _layout(schema(*source)) + "\n" for name, source in SCHEMAS.items()}


if __name__ == "__main__":
    for name, text in files().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
