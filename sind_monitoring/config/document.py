"""A document whose values know where they stand, so that each complaint names a file, a line and a key.

A scalar stays text until its key asks for a type. So `name: no` is a name, and `"true"` is as good as `yes`.
"""

import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar, cast

from msgspec import inspect

from sind_monitoring.config.files import place, unseen
from sind_monitoring.config.values import parse_duration
from sind_monitoring.errors import InputError
from sind_monitoring.text import nearest, quoted, remedy

MAX_DEPTH = 20
MAX_VALUES = 20_000
MAX_TEXT = 4 * 1024**2
CHECK_NESTING = "check the brackets and indents"

_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}
_INTEGER = re.compile(r"([-+]?[0-9]{1,18})(?:\.0+)?")
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")

Choice = TypeVar("Choice", bound=str)
T = TypeVar("T")

_LARGEST = 10**18 - 1


@dataclass(frozen=True, slots=True)
class Item:
    """One value. `line` counts from 1, is that of the key in a map, and is 0 if there is no file."""

    data: "str | list[Item] | dict[str, Item] | None"
    line: int = 0


@dataclass(frozen=True)
class Limits:
    depth: int = MAX_DEPTH
    values: int = MAX_VALUES
    text: int = MAX_TEXT
    repeated_keys: bool = False  # if allowed, the last one wins
    curly_quotes: bool = False  # around a value that has no others

    @property
    def too_deep(self) -> str:
        return f"values are nested more than {self.depth} deep"


NEW = Limits()
# The first release stored dashboards with no limit but that of 1 MiB a file, which holds a million values.
# An export is untrusted, so aliases stay bounded, and the depth stays within Python's stack.
STORED = Limits(depth=400, values=1_100_000, text=16 * 1024**2, repeated_keys=True, curly_quotes=True)


@dataclass
class Budget:
    """Counts a document as it would be with every alias written out."""

    limits: Limits
    values: int = 0
    text: int = 0

    def spend(self, values: int, text: int, depth: int) -> None:
        self.values += values
        self.text += text
        if depth > self.limits.depth:
            raise InputError(self.limits.too_deep, CHECK_NESTING)
        if self.values > self.limits.values or self.text > self.limits.text:
            raise InputError(
                f"more than {self.limits.values} values or {self.limits.text // 1024**2} MiB of text, "
                "with aliases written out",
                "repeat less",
            )


@dataclass(frozen=True, slots=True)
class Field:
    """An item with the way to it. A key that is absent and a key without a value read the same."""

    item: Item
    origin: str
    path: str = ""

    @property
    def where(self) -> str:
        return ": ".join(filter(None, (place(self.origin, self.item.line), self.path)))

    @property
    def given(self) -> bool:
        return self.item.data is not None and self.item.data != ""

    @property
    def is_map(self) -> bool:
        return isinstance(self.item.data, dict)

    def fail(self, cause: str, remedy: str = "") -> NoReturn:
        raise InputError(f"{self.where}: {cause}", remedy) from None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives this field's place to an InputError that has none."""
        try:
            yield
        except InputError as error:
            self.fail(error.cause, error.remedy)

    def expected(self, wanted: str) -> NoReturn:
        data = self.item.data
        if not self.given:
            self.fail("no value is given", f"write {wanted}")
        found = quoted(data) if isinstance(data, str) else "a map" if self.is_map else "a list"
        self.fail(f"{found} does not fit here", f"write {wanted}")

    def text(self, wanted: str = "one text") -> str:
        data = self.item.data
        if not (isinstance(data, str) and data):
            self.expected(wanted)
        if found := _NOT_TEXT.search(data):
            self.fail(f"{quoted(found[0])} cannot be part of a text", "remove it")
        return data

    def word(self, wanted: str = "one text") -> str:
        """A text without the blanks around it."""
        return self.text(wanted).strip() or self.expected(wanted)

    def flag(self, wanted: str = "true or false") -> bool:
        value = _FLAGS.get(self.word(wanted).lower())
        return self.expected(wanted) if value is None else value

    def integer(self, least: int, most: int) -> int:
        wanted = f"a whole number from {least} to {most}"
        match = _INTEGER.fullmatch(self.word(wanted))
        if not (match and least <= int(match[1]) <= most):
            self.expected(wanted)
        return int(match[1])

    def seconds(self, least: float, most: float, wanted: str) -> float:
        text = self.word(wanted)
        with self.blamed():
            seconds = parse_duration(text)
        return seconds if least <= seconds <= most else self.expected(wanted)

    def whole_seconds(self, least: int, most: int, wanted: str) -> int:
        seconds = self.seconds(least, most, wanted)
        return self.expected(wanted) if seconds % 1 else int(seconds)

    def choice(self, kind: str, choices: Collection[Choice]) -> Choice:
        word = self.word(f"a {kind}, such as {next(iter(choices))}")
        if word not in choices:
            self.fail(f"unknown {kind} {quoted(word)}", f"{remedy(word, choices)}")
        return cast(Choice, word)

    def entries(self, wanted: str, most: int = MAX_VALUES) -> list["Field"]:
        """The entries of a list, which may be absent."""
        data = self.item.data if self.given else []
        if not isinstance(data, list):
            self.expected(wanted)
        if len(data) > most:
            self.fail(f"the list has {len(data)} entries", f"use at most {most}")
        return [Field(item, self.origin, f"{self.path}[{index}]") for index, item in enumerate(data)]

    def one_or_more(self, wanted: str, most: int = MAX_VALUES) -> list["Field"]:
        """As `entries`, and a single text counts as a list of one."""
        return [self] if self.given and isinstance(self.item.data, str) else self.entries(wanted, most)

    def pairs(self, wanted: str) -> dict[str, "Field"]:
        """The entries of a map with any keys, which may be absent."""
        data = self.item.data if self.given else {}
        if not isinstance(data, dict):
            self.expected(wanted)
        return {key: self._child(key, item) for key, item in data.items()}

    def fields(self, *keys: str, elsewhere: Mapping[str, str] | None = None) -> dict[str, "Field"]:
        """A field for each of `keys`, given or not. `elsewhere` says where keys that stray here belong."""
        found = self.pairs(f"a map with keys such as {keys[0]}")
        for key, field in found.items():
            if key not in keys:
                home = (elsewhere or {}).get(key)
                advice = f"it belongs {home}" if home else _key_remedy(key, keys)
                Field(field.item, self.origin, self.path).fail(f"unknown key {quoted(key)}", advice)
        return {key: found.get(key) or self._child(key, Item(None, self.item.line)) for key in keys}

    def name_or_fields(self, *keys: str) -> dict[str, "Field"]:
        """As `fields` for "name" and `keys`, of an entry that may be just the name."""
        if self.is_map:
            return self.fields("name", *keys)
        return {key: self._child(key, Item(None, self.item.line)) for key in keys} | {"name": self}

    def _child(self, key: str, item: Item) -> "Field":
        step = key if re.fullmatch(r"[\w.-]{1,60}", key, re.ASCII) else quoted(key)
        return Field(item, self.origin, f"{self.path}.{step}" if self.path else step)


def _key_remedy(key: str, keys: tuple[str, ...]) -> str:
    head, colon, _ = key.partition(":")
    if colon and nearest(head, keys) == head:
        return f'put a space after "{head}:"'
    return unseen(key) or remedy(key, keys)


def from_mapping(data: object, origin: str, limits: Limits = NEW) -> Field:
    """The document of Python's own maps, lists and scalars."""
    budget = Budget(limits)

    def convert(value: object, depth: int) -> Item:
        budget.spend(1, len(value) if isinstance(value, str) else 0, depth)
        if value is None or isinstance(value, str):
            return Item(value)
        if isinstance(value, int) and value.bit_length() > 64:
            raise InputError("a number has more than 64 bits", "use a smaller one")
        if isinstance(value, bool | int | float):
            return Item(str(value).lower())
        if isinstance(value, os.PathLike):
            return Item(os.fsdecode(value))
        if isinstance(value, Mapping):
            return Item({str(key): convert(inner, depth + 1) for key, inner in value.items()})
        if isinstance(value, list | tuple):
            return Item([convert(inner, depth + 1) for inner in value])
        raise InputError(f"a {type(value).__name__} cannot be used", "use maps, lists, texts and numbers")

    with Field(Item(None), origin).blamed():
        return Field(convert(data, 0), origin)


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
