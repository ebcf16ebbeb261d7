"""Reads an archive that anybody may have made. Nothing is unpacked to a disk, and no read is unbounded."""

import gzip
import hashlib
import os
import stat
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, cast

import msgspec

from sind_monitoring.archive import format, older
from sind_monitoring.archive.format import Line, Manifest, Member, Series
from sind_monitoring.config.keys.monitoring import MAX_DASHBOARDS
from sind_monitoring.config.model import MIB, ClusterSpec, UserDashboard
from sind_monitoring.errors import InputError
from sind_monitoring.query import stored
from sind_monitoring.query.model import LogLine
from sind_monitoring.verify.snapshot import Snapshot

# Unless told otherwise, an archive may unpack to MOST_RATIO times its size, within these bounds.
ALWAYS_ALLOWED = 256 * MIB
NEVER_ALLOWED = 16 * 1024 * MIB
MOST_RATIO = 200

LARGEST_MANIFEST = 16 * MIB
LONGEST_LINE = 16 * MIB
MOST_ENTRIES = 5000
# For an entry's headers, and for what follows the last entry.
_OVERHEAD = 128 * 1024
BATCH_BYTES = 2 * MIB
LARGEST_JOBS = 256 * MIB
LARGEST_DASHBOARDS = 16 * MIB
LARGEST_SETTINGS = 64 * MIB
MOST_STREAMS = 1_000_000


class DamagedError(Exception):
    """Says what is wrong. `Archive` makes a user's error of it."""


class _Metered:
    """tarfile believes any size that a header states, so it gets only the bytes that it has been allowed."""

    def __init__(self, file: gzip.GzipFile) -> None:
        self._file = file
        self.allowed = _OVERHEAD

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.allowed -= len(data)
        if self.allowed < 0:
            raise DamagedError("it holds data that belongs to no file")
        return data


class Content:
    """One file of the archive. It can be read once, until the next is asked for."""

    def __init__(self, path: str, size: int, file: IO[bytes]) -> None:
        self.path = path
        self.size = size
        self._file = file
        self._digest = hashlib.sha256()

    def lines(self) -> Iterator[bytes]:
        while line := self._file.readline(LONGEST_LINE + 1):
            if len(line) > LONGEST_LINE:
                raise DamagedError(f"{self.path} has a line of more than {LONGEST_LINE // MIB} MiB")
            self._digest.update(line)
            yield line

    def whole(self, most: int) -> bytes:
        if self.size > most:
            raise DamagedError(f"{self.path} is larger than {most // MIB} MiB")
        content = self._file.read()
        self._digest.update(content)
        return content

    def finish(self) -> Member:
        while part := self._file.read(MIB):
            self._digest.update(part)
        return Member(self.size, self._digest.hexdigest())


class Archive:
    """`identity` is the same for each copy of it. `most` replaces the limit on its unpacked size."""

    def __init__(self, name: str, file: IO[bytes], most: int | None = None) -> None:
        self.name = name
        self._file = file
        with self.checking():
            first = next(self._entries(), None)
            if first is None or first.path != format.MANIFEST:
                raise self._foreign()
            head = first.whole(LARGEST_MANIFEST)
            self.manifest = self._manifest(head)
        self.identity = hashlib.sha256(head).hexdigest()
        size = sum(member.size for member in self.manifest.files.values())
        if most is None:
            most = min(NEVER_ALLOWED, max(ALWAYS_ALLOWED, MOST_RATIO * file.seek(0, os.SEEK_END)))
        if size > most:
            raise InputError(
                f"{name} unpacks to {size / MIB:.0f} MiB, more than the limit of {most / MIB:.0f} MiB",
                "raise --max-size if you trust it",
            )

    def files(self) -> Iterator[Content]:
        """Each file that the manifest lists. Use it inside `checking`, and trust nothing before its end."""
        expected, entries = dict(self.manifest.files), self._entries()
        if (first := next(entries, None)) is None or first.size > LARGEST_MANIFEST:
            raise DamagedError("it changed while it was read")
        for content in entries:
            member = expected.pop(content.path, None)
            if member is None:
                raise DamagedError(f"{content.path[:100]!a} is not in its manifest, or is there twice")
            if content.size == member.size:
                yield content
            if content.size != member.size or content.finish() != member:
                raise DamagedError(f"{content.path[:100]!a} does not match its size and checksum")
        if expected:
            raise DamagedError(f"{min(expected)[:100]!a} is missing from it")

    @contextmanager
    def checking(self) -> Iterator[None]:
        try:
            yield
        except EOFError as error:
            raise InputError(f"{self.name} is cut short", "download or export it again") from error
        except (DamagedError, tarfile.TarError, zlib.error, gzip.BadGzipFile, RecursionError) as error:
            said = ascii(str(error)[:300])[1:-1].replace("\\'", "'")
            raise InputError(f"{self.name} is damaged: {said}", "download or export it again") from error
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}", "check the file") from error

    def _entries(self) -> Iterator[Content]:
        self._file.seek(0)
        if self._file.read(2) != b"\x1f\x8b":
            raise self._foreign()
        self._file.seek(0)
        source = _Metered(gzip.GzipFile(fileobj=self._file, mode="rb"))
        with _tar_errors():
            archive = tarfile.open(fileobj=cast(IO[bytes], source), mode="r|")  # noqa: SIM115
        for _ in range(MOST_ENTRIES):
            with _tar_errors():
                entry = archive.next()
            if entry is None:
                while source.read(_OVERHEAD):  # gzip's own checksum comes last
                    pass
                return
            path = self._path(entry)
            source.allowed = _OVERHEAD + (entry.size if entry.isfile() else 0)
            if content := archive.extractfile(entry):
                yield Content(path, entry.size, content)
        raise DamagedError(f"it has more than {MOST_ENTRIES} entries")

    def _path(self, entry: tarfile.TarInfo) -> str:
        if entry.name.startswith("/") or "\\" in entry.name or ".." in entry.name.split("/"):
            flaw = "leaves its folder"
        elif entry.issym() or entry.islnk():
            flaw = "is a link"
        elif entry.issparse() or entry.size < 0 or not (entry.isfile() or entry.isdir()):
            flaw = "is not a plain file"
        else:
            return entry.name.removeprefix("./")
        raise InputError(
            f"{self.name} is not safe: its entry {entry.name[:100]!a} {flaw}",
            "open only what sind export has written",
        )

    def _manifest(self, head: bytes) -> Manifest:
        try:
            start = msgspec.json.decode(head, type=_Start)
            if start.kind != format.KIND:
                raise self._foreign()
            if start.version > format.VERSION:
                raise InputError(
                    f"{self.name} is in format {start.version}, and this sind reads up to {format.VERSION}",
                    "upgrade sind-monitoring",
                )
            manifest = msgspec.json.decode(head, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise DamagedError(f"{format.MANIFEST}: {error}") from error
        if manifest.version < 1 or manifest.start >= manifest.end:
            raise DamagedError(f"{format.MANIFEST} has an impossible version or time range")
        return manifest

    def _foreign(self) -> InputError:
        self._file.seek(0)
        zipped = self._file.read(2) == b"PK"
        remedy = "unzip it, and open the .tar.gz inside" if zipped else "make one with sind export"
        return InputError(f"{self.name} is not an archive of sind", remedy)


class _Start(msgspec.Struct):
    """The fields that every version has."""

    kind: str = ""
    version: int = 0


@contextmanager
def _tar_errors() -> Iterator[None]:
    """tarfile lets these out for some malformed extended headers."""
    try:
        yield
    except (ValueError, IndexError, OverflowError) as error:
        raise DamagedError("it has a malformed header") from error


@contextmanager
def opened(path: Path, most: int | None = None) -> Iterator[Archive]:
    try:
        # Not blocking, or a named pipe would wait for its writer.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "check the name") from error
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise InputError(f"{path} is not a file", "name the .tar.gz that sind export wrote")
    with open(descriptor, "rb") as file:
        yield Archive(str(path), file, most)


@dataclass(frozen=True)
class Samples:
    batch: list[Series]


@dataclass(frozen=True)
class Lines:
    piece: stored.Piece
    content: bytes


@dataclass(frozen=True)
class Jobs:
    content: bytes


@dataclass(frozen=True)
class Health:
    content: bytes


class _History(msgspec.Struct):
    schema_version: int
    jobs: list[msgspec.Raw]


def parts(
    archive: Archive,
) -> Iterator[Samples | Lines | Jobs | Health | UserDashboard | Snapshot | ClusterSpec]:
    """All that a realm is filled with, in portions that fit into memory. Other files are only checked."""
    room = LARGEST_DASHBOARDS
    with archive.checking():
        if sum(path.startswith(format.DASHBOARDS) for path in archive.manifest.files) > MAX_DASHBOARDS:
            raise DamagedError(f"it has more than {MAX_DASHBOARDS} dashboards")
        for content in archive.files():
            try:
                if content.path == format.METRICS:
                    yield from _samples(content)
                elif content.path == format.LOGS:
                    yield from _pieces(content, archive.manifest)
                elif content.path == format.JOBS:
                    jobs = content.whole(LARGEST_JOBS)
                    msgspec.json.decode(jobs, type=_History)
                    yield Jobs(jobs)
                elif content.path == format.HEALTH:
                    yield Health(content.whole(LARGEST_SETTINGS))
                elif content.path == format.LAST_LOOK:
                    yield _snapshot(content, archive.manifest)
                elif content.path == format.CLUSTER and format.LAST_LOOK not in archive.manifest.files:
                    yield from older.settings(content.whole(LARGEST_SETTINGS), archive.manifest)
                elif content.path.startswith(format.DASHBOARDS):
                    name = content.path.removeprefix(format.DASHBOARDS)
                    if not name.isprintable():
                        raise DamagedError("a dashboard's name has a control character")
                    yield UserDashboard(name, content.whole(room).decode())
                    room -= content.size
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise DamagedError(f"{content.path}: {error}") from error


def _snapshot(content: Content, manifest: Manifest) -> Snapshot:
    snapshot = msgspec.json.decode(content.whole(LARGEST_SETTINGS), type=Snapshot)
    if snapshot.record.spec.name != manifest.cluster:
        raise DamagedError(f"{content.path} is of another cluster")
    return snapshot


def _samples(content: Content) -> Iterator[Samples]:
    decode = msgspec.json.Decoder(Series).decode
    batch, size, newest = [], 0, 0
    for line in content.lines():
        series = decode(line)
        times = series.timestamps
        if not series.metric.get("__name__") or len(times) != len(series.values):
            raise DamagedError(f"{content.path} has a series without a name, or with a value too few or many")
        newest = max(newest, times[-1])
        if times[0] <= newest - format.WINDOW_MS or any(a >= b for a, b in pairwise(times)):
            raise DamagedError(f"{content.path} has samples that are out of order")
        batch.append(series)
        size += len(line)
        if size >= BATCH_BYTES:
            yield Samples(batch)
            batch, size = [], 0
    if batch:
        yield Samples(batch)


def _pieces(content: Content, manifest: Manifest) -> Iterator[Lines]:
    streams = 0
    for piece, text in stored.pieces(_lines(content, manifest)):
        streams += len(piece.streams)
        if streams > MOST_STREAMS:
            raise DamagedError(f"{content.path} names too many nodes and units")
        yield Lines(piece, text)


def _lines(content: Content, manifest: Manifest) -> Iterator[LogLine]:
    for line in map(msgspec.json.Decoder(Line).decode, content.lines()):
        if line.cluster != manifest.cluster:
            raise DamagedError(f"{content.path} has a line of another cluster")
        yield LogLine(*msgspec.structs.astuple(line))
