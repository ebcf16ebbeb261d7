"""Text files as people save them: bounded in size, and in any Unicode encoding."""

import io
import json
import re
from pathlib import Path
from typing import Any, BinaryIO

from sind_monitoring.config.model import MIB
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted, visible

MAX_FILE_SIZE = MIB

_INVISIBLE = re.compile("[\xad\u200b\u2060\ufeff]")
_NO_BREAK = re.compile("[\xa0\u2007\u202f]")
CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"


def place(origin: str, line: int) -> str:
    return f"{visible(origin)}:{line}" if line else visible(origin)


def read_stream(stream: BinaryIO) -> bytes:
    """Reads up to one byte over the size limit, which lets `decode` see that there is too much."""
    return stream.read(MAX_FILE_SIZE + 1)


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return read_stream(stream)
    except (OSError, ValueError) as error:
        reason = (getattr(error, "strerror", None) or str(error)).lower()
        raise InputError(f"cannot read {visible(str(path))}: {reason}", "name a readable file") from None


def as_text(stream: Any, errors: str) -> io.TextIOWrapper:
    """For a buffered stream that may be too large for `decode`."""
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors)


def decode(data: bytes | str, origin: str, errors: str = "strict") -> str:
    """The text, without a byte order mark and with Unix line ends."""
    if len(data) > MAX_FILE_SIZE:
        raise InputError(
            f"{visible(origin)}: the file is larger than {MAX_FILE_SIZE // MIB} MiB", "make it smaller"
        )
    if isinstance(data, bytes):
        encoding = json.detect_encoding(data).removesuffix("-sig")
        try:
            data = data.decode(encoding, errors)
        except UnicodeDecodeError as error:
            line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
            raise InputError(
                f"{place(origin, line)}: byte 0x{error.object[error.start]:02x} is not "
                f"{encoding.upper()} text",
                "save the file as UTF-8",
            ) from None
    return data.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def unseen(text: str) -> str:
    """The remedy for what a web page leaves in a pasted text and an editor does not show. Else empty."""
    if _NO_BREAK.search(text):
        return "replace the no-break spaces with plain ones"
    return f"remove the invisible {quoted(found[0])}" if (found := _INVISIBLE.search(text)) else ""


def pasted(text: str) -> str:
    """As `unseen`, and for a word processor's quotes too."""
    curly = any(mark in text for mark in CURLY_QUOTES)
    return unseen(text) or ("replace the curly quotes with straight ones" if curly else "")


def check_json(text: str, origin: str) -> None:
    """Names the line of a mistake, where msgspec names a byte."""
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        advice = pasted(text[error.pos : error.pos + 1]) or "check the commas, quotes and brackets up to here"
        raise InputError(f"{place(origin, error.lineno)}: this is not JSON ({error.msg})", advice) from None
    except (ValueError, RecursionError):
        raise InputError(
            f"{visible(origin)}: the JSON is too deep or has too long a number", "correct it"
        ) from None
