"""The one loader for users' YAML. It builds a document from YAML's event stream.

PyYAML's own loader would lose the lines, let a repeated key pass and expand aliases without limit.
"""

import re
from collections.abc import Iterator

import yaml

from sind_monitoring.config.document import CHECK_NESTING, NEW, Budget, Field, Item, Limits
from sind_monitoring.config.files import CURLY_QUOTES, decode, pasted, place, unseen
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted, visible

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CORE = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_CORE + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}
_NULLS = ("", "~", "null", "Null", "NULL")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_CURLY_QUOTED = re.compile(f"[{CURLY_QUOTES}][^{CURLY_QUOTES}]*[{CURLY_QUOTES}]")


def from_yaml(data: bytes | str, origin: str, limits: Limits = NEW) -> Field:
    """The one document in a file's content."""
    text = decode(data, origin)
    if found := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(f"{place(origin, line)}: YAML does not allow {quoted(found[0])}", "remove it")
    builder = _Builder(yaml.parse(text, Loader=_Loader), limits)
    try:
        return Field(builder.document(), origin)
    except InputError as error:
        raise InputError(f"{place(origin, builder.line)}: {error.cause}", error.remedy) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, origin, limits) from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(f"{place(origin, builder.line)}: not valid YAML", "check what follows") from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, origin: str, limits: Limits) -> InputError:
    lines = text.rstrip("\n").split("\n")
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may meet its own limit first.
        return InputError(f"{place(origin, index + 1)}: {limits.too_deep}", CHECK_NESTING)
    start = min(error.context_mark.line, index) if error.context_mark else index
    suspects = lines[index] + "\n" + lines[start]
    if re.search(r"^[ -]*\t", suspects, re.MULTILINE):
        advice = "indent with spaces, not tabs"
    elif remedy := unseen(suspects + lines[index - 1]) or pasted(lines[index]):
        advice = remedy
    elif re.search(r"\\u[dD][89abAB]", lines[index]):
        advice = "write the character itself in place of its pair of \\u escapes"
    elif lines[index].startswith("```"):
        advice = "remove the Markdown fence around the file"
    elif any(line.lstrip().startswith("//") for line in lines[max(index - 2, 0) : index + 1]):
        advice = 'start a comment with "#", not "//"'
    elif start != index:
        advice = f"check the indents, quotes and brackets from line {start + 1} on"
    else:
        advice = "check the indents, quotes and colons up to this line"
    return InputError(f"{place(origin, index + 1)}: not valid YAML ({visible(str(error.problem))})", advice)


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], limits: Limits) -> None:
        self.line = 0
        self._events = events
        self._budget = Budget(limits)
        self._anchors: dict[str | None, tuple[Item, int, int]] = {}

    def document(self) -> Item:
        root = Item(None)
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if not isinstance(event, yaml.NodeEvent):
                continue
            item = self._item(event, 0)
            if item.data is None:
                continue
            if root.data is not None:
                self.line = item.line
                raise InputError("a second document starts here", 'keep one in a file, or remove the "---"')
            root = item
        return root

    def _next(self) -> yaml.Event:
        event = next(self._events)
        if event.start_mark:
            self.line = event.start_mark.line + 1
        return event

    def _item(self, event: yaml.Event, depth: int) -> Item:
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise InputError(
                    f"the alias {quoted(f'*{event.anchor}')} has no complete anchor above it",
                    "define the anchor first, or put the value in quotes",
                )
            item, values, text = self._anchors[event.anchor]
            self._budget.spend(values, text, depth)
            return Item(item.data, self.line)

        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag not in _TAGS:
            tag = str(event.tag).replace(_CORE, "!!")
            raise InputError(
                f"the tag {quoted(tag)} is not supported", "remove it, or put the value in quotes"
            )
        line, values, text = self.line, self._budget.values, self._budget.text
        if isinstance(event, yaml.ScalarEvent):
            self._budget.spend(1, len(event.value), depth)
            if not (event.style or self._budget.limits.curly_quotes) and _CURLY_QUOTED.fullmatch(event.value):
                raise InputError(
                    f"YAML takes the curly quotes of {visible(event.value)} for a part of the text",
                    "replace them with straight ones, or put straight ones around them",
                )
            is_null = event.tag == _CORE + "null" or (event.implicit[0] and event.value in _NULLS)
            item = Item(None if is_null else event.value, line)
        else:
            self._budget.spend(1, 0, depth)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            item = Item(self._list(depth + 1) if is_list else self._map(depth + 1), line)
        if event.anchor:
            self._anchors[event.anchor] = item, self._budget.values - values, self._budget.text - text
        return item

    def _list(self, depth: int) -> list[Item]:
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._item(event, depth))
        return items

    def _map(self, depth: int) -> dict[str, Item]:
        own: dict[str, Item] = {}
        merged: dict[str, Item] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._item(event, depth)
            if not isinstance(key.data, str):
                raise InputError(
                    "a key is empty, a list or a map", "write a word, and fill in any {{ template }}"
                )
            if key.data in own and not self._budget.limits.repeated_keys:
                raise InputError(
                    f"duplicate key {quoted(key.data)}, first on line {own[key.data].line}",
                    "keep one of them",
                )
            value = self._item(self._next(), depth)
            if key.data != "<<":
                own[key.data] = Item(value.data, key.line)
                continue
            for source in value.data if isinstance(value.data, list) else [value]:
                if not isinstance(source.data, dict):
                    raise InputError('"<<" can merge only maps', "give it the alias of a map")
                merged = source.data | merged
        return merged | own
