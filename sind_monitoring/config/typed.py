"""Reads a document into msgspec structs, with the places and hints that `msgspec.convert` lacks."""

import math
import re
from dataclasses import replace
from typing import Any, TypeVar, cast

from msgspec import inspect

from sind_monitoring.config.document import Field, Item

T = TypeVar("T")

_LARGEST = 10**18 - 1


def read_as(field: Field, model: type[T]) -> T:
    """Reads a `model`; an empty key gets its default. `Meta(description=...)` says what text to write."""
    return cast(T, _read(field, inspect.type_info(model)))


def _read(field: Field, kind: inspect.Type, wanted: str = "one text") -> Any:
    match kind:
        case inspect.Metadata(type=inner, extra_json_schema={"description": description}):
            return _read(field, inner, description)
        case inspect.UnionType(types=(inner, inspect.NoneType())):
            return _read(field, inner)
        case inspect.StructType():
            keys = field.fields(*(one.name for one in kind.fields))
            given = [one for one in kind.fields if one.required or keys[one.name].given]
            return kind.cls(**{one.name: _read(keys[one.name], one.type) for one in given})
        case inspect.VarTupleType():
            if not (entries := field.entries("a list")) and kind.min_length:
                field.fail("the list is missing or empty", "write at least one entry")
            return tuple(_read(entry, kind.item_type) for entry in entries)
        case inspect.DictType():
            pairs = field.pairs("a map")
            for key, entry in pairs.items():
                _read(replace(entry, item=Item(key, entry.item.line)), kind.key_type)
            return {key: _read(entry, kind.value_type) for key, entry in pairs.items()}
        case inspect.LiteralType():
            return field.choice("value", cast(tuple[str, ...], kind.values))
        case inspect.BoolType():
            return field.flag()
        case inspect.IntType():
            return field.integer(-_LARGEST if kind.ge is None else kind.ge, kind.le or _LARGEST)
        case inspect.FloatType():
            return _number(field)
        case inspect.StrType(pattern=None) if field.item.data == "":
            return ""
        case inspect.StrType():
            text = field.text(wanted)
            return text if re.search(kind.pattern or "", text) else field.expected(wanted)
    raise TypeError(f"a document cannot be read as {kind}")


def _number(field: Field) -> float:
    wanted = "a number such as 0.9"
    try:
        number = float(field.word(wanted))
    except ValueError:
        number = math.nan
    return number if math.isfinite(number) else field.expected(wanted)
