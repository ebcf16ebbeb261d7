"""Collects an archive's files on disk, and packs them."""

import gzip
import hashlib
import io
import os
import tarfile
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from sind_monitoring.archive.format import MANIFEST, Manifest, Member


class Spool:
    """The files' contents, end to end: tar needs each one's size before its first byte."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._adding = threading.Lock()
        self._starts: dict[str, int] = {}
        self.members: dict[str, Member] = {}

    def add(self, path: str, parts: Iterable[bytes]) -> None:
        """Adds or replaces a member. If `parts` fails, what it gave until then is kept."""
        with self._adding:
            start, digest = self._file.seek(0, os.SEEK_END), hashlib.sha256()
            size = 0
            try:
                for part in parts:
                    self._file.write(part)
                    digest.update(part)
                    size += len(part)
            finally:
                self._starts[path], self.members[path] = start, Member(size, digest.hexdigest())
            self._file.flush()

    def read(self, path: str, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, self._starts[path] + offset)

    def pack(self, manifest: Manifest, out: IO[bytes]) -> None:
        def entry(path: str, size: int) -> tarfile.TarInfo:
            info = tarfile.TarInfo(path)
            info.size, info.mtime = size, int(manifest.end)
            return info

        head = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
        with (
            gzip.GzipFile("", "wb", 6, out, mtime=0) as packed,
            tarfile.open(fileobj=packed, mode="w|") as archive,
        ):
            archive.addfile(entry(MANIFEST, len(head)), io.BytesIO(head))
            for path, member in manifest.files.items():
                self._file.seek(self._starts[path])
                archive.addfile(entry(path, member.size), self._file)


@contextmanager
def open_spool(folder: Path | None) -> Iterator[Spool]:
    """Opens a scratch file for the members. It has no name, so even a killed export leaves nothing."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spool(file)
