"""Writes a file that the user named, whole or not at all."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sind_monitoring.errors import FolderGoneError, InputError


def check_destination(path: str, flag: str) -> None:
    """Refuses early what `save` would refuse after the work is done."""
    folder = Path(path).parent
    if path == "-":
        raise InputError(f"{flag} cannot be standard output", "name a file")
    if os.path.isdir(path or ".") or path.endswith(os.sep):
        raise InputError(f'{flag} "{path}" is a folder', "name a file")
    try:
        os.path.abspath(path)
    except FileNotFoundError as error:
        raise FolderGoneError from error
    if not os.path.isdir(folder):
        raise InputError(f"cannot write {path}: there is no folder {folder}", "make it first")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied", "choose another place")


def save(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")


def is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A pipe or a device is written to; a file is replaced if the block ends well."""
    try:
        with path.open("wb") if is_stream(path) else _replacing(Path(os.path.realpath(path))) as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "choose another place") from error


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".sind-{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
