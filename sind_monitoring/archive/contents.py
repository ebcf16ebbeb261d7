"""Makes sense of an archive's files, and refuses what Prometheus or a terminal could not take."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import msgspec

from sind_monitoring.archive import format
from sind_monitoring.archive.format import Line, Manifest, Series
from sind_monitoring.archive.reader import Archive, Content, DamagedError
from sind_monitoring.config.keys.monitoring import MAX_DASHBOARDS
from sind_monitoring.config.model import MIB, UserDashboard
from sind_monitoring.query import stored
from sind_monitoring.query.model import LogLine

BATCH_BYTES = 2 * MIB
LARGEST_JOBS = 256 * MIB
LARGEST_DASHBOARDS = 16 * MIB
MOST_STREAMS = 1_000_000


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


class _History(msgspec.Struct):
    schema_version: int
    jobs: list[msgspec.Raw]


def parts(archive: Archive) -> Iterator[Samples | Lines | Jobs | UserDashboard]:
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
                elif content.path.startswith(format.DASHBOARDS):
                    name = content.path.removeprefix(format.DASHBOARDS)
                    if not name.isprintable():
                        raise DamagedError("a dashboard's name has a control character")
                    yield UserDashboard(name, content.whole(room).decode())
                    room -= content.size
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise DamagedError(f"{content.path}: {error}") from error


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
        yield LogLine(line.time, line.cluster, line.node, line.role, line.unit, line.level, line.message)
