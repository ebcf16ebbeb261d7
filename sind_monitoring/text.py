"""How names, log lines and other text from outside appear in messages, tables and JSON."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

_SHOWN_LENGTH = 60
_LONGEST = 400
# All control characters but tab and newline, and the marks that reverse the direction of text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spells out control characters, such as `\\x1b`. Line breaks and tabs stay."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable_line(text: str) -> str:
    """Like `printable`, for a table's cell: line breaks and tabs are spelled out too."""
    return text if text.isprintable() else printable(text).replace("\n", "\\n").replace("\t", "\\t")


def one_line(text: str) -> str:
    """Like `printable`, for prose: each run of white space becomes one space."""
    return printable(" ".join(text.split()))


def printable_json(document: str) -> str:
    """The same JSON value, with the control characters escaped that an encoder leaves as they are."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", document)


def json_text(value: object) -> str:
    """Indented JSON of plain values, dataclasses and structs, as every command prints it."""
    import msgspec

    return printable_json(msgspec.json.format(msgspec.json.encode(value)).decode())


def visible(text: str) -> str:
    """For an error message: spells out every character that cannot be seen, and cuts a huge text."""
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}...{text[-_LONGEST // 2 :]}"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(text: str) -> str:
    cut = "..." if len(text) > _SHOWN_LENGTH else ""
    return f'"{visible(text[:_SHOWN_LENGTH])}{cut}"'


def listed(words: Iterable[str], last: str = "or") -> str:
    *others, final = words
    return f"{', '.join(others)} {last} {final}" if others else final


def some(names: Iterable[str], most: int = 4) -> str:
    """A list of names that stays short in a large realm."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a slip for."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:_SHOWN_LENGTH].lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def remedy(word: str, choices: Iterable[str]) -> str:
    """Offers the nearest choice, or all of them if none is near."""
    choices = list(choices)
    match = nearest(word, choices)
    return f'did you mean "{match}"?' if match else f"use {listed(choices)}"


def timestamp(nanoseconds: int, digits: int = 6) -> str:
    """RFC 3339 in UTC, with so many digits of the second."""
    seconds, rest = divmod(nanoseconds, 10**9)
    return f"{_second(seconds)}.{rest:09}"[: 20 + digits].removesuffix(".") + "Z"


@lru_cache(maxsize=16)
def _second(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")
