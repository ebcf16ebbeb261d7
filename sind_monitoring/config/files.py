"""Text files as people save them: bounded in size, and in any Unicode encoding."""

import json
from pathlib import Path
from typing import BinaryIO

from sind_monitoring.config.model import MIB
from sind_monitoring.errors import InputError
from sind_monitoring.text import visible

MAX_FILE_SIZE = MIB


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


def decode(data: bytes | str, origin: str) -> str:
    """The text, without a byte order mark and with Unix line ends."""
    if len(data) > MAX_FILE_SIZE:
        raise InputError(
            f"{visible(origin)}: the file is larger than {MAX_FILE_SIZE // MIB} MiB", "make it smaller"
        )
    if isinstance(data, bytes):
        encoding = json.detect_encoding(data).removesuffix("-sig")
        try:
            data = data.decode(encoding)
        except UnicodeDecodeError as error:
            line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
            raise InputError(
                f"{place(origin, line)}: byte 0x{error.object[error.start]:02x} is not "
                f"{encoding.upper()} text",
                "save the file as UTF-8",
            ) from None
    return data.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
