"""An error's cause and remedy are fields, and no code takes its message apart."""

import ast
import re
from pathlib import Path

import pytest

from sind_monitoring import bundled
from sind_monitoring.config.load import parse
from sind_monitoring.errors import InputError, SindError

SOURCES = sorted(bundled.PACKAGE.rglob("*.py"))


def test_the_message_is_the_cause_and_then_the_remedy():
    assert str(SindError("it broke; twice", "mend it")) == "it broke; twice; mend it"
    assert str(SindError("it broke")) == "it broke"


def test_a_fields_place_goes_into_the_cause_and_the_remedy_stays_apart():
    with pytest.raises(InputError) as raised:
        parse("kind: Cluster\ndefaults: {memory: lots}", origin="c.yaml", base=Path())
    assert raised.value.cause.startswith("c.yaml:2: defaults.memory: ")
    assert "512m" in raised.value.remedy


def test_no_remedy_is_written_into_a_cause():
    def literal_text(node):
        return "".join(part.value for part in ast.walk(node) if isinstance(getattr(part, "value", 0), str))

    joined = [
        f"{path}:{call.lineno}"
        for path in SOURCES
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("SindError", "InputError")
        if "; " in literal_text(call.args[0])
    ]
    assert joined == []


def test_no_message_is_split_at_its_semicolon():
    assert [path for path in SOURCES if re.search(r'(partition|split)\("; "', path.read_text())] == []
