"""The logs of a run that is over: lines of JSON, in pieces that are small enough to read whole."""

import gzip
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice

import msgspec

from sind_monitoring.errors import SindError
from sind_monitoring.query.model import Gap, LogFilter, LogLine, LogSource
from sind_monitoring.realm import state
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm

PIECE_BYTES = 4 * 1024 * 1024


class Piece(msgspec.Struct, frozen=True):
    """What tells whether a piece is worth reading. `streams` holds each node, unit and level that occurs."""

    first: int
    last: int
    streams: frozenset[tuple[str, str, str]]


class Index(msgspec.Struct, frozen=True):
    cluster: str
    pieces: Sequence[Piece]
    gaps: Sequence[Gap]


def pieces(lines: Iterable[LogLine], size: int = PIECE_BYTES) -> Iterator[tuple[Piece, bytes]]:
    encode, remaining = msgspec.json.Encoder().encode_into, iter(lines)
    while True:
        content, times, streams = bytearray(), [], set()
        for line in remaining:
            encode(line, content, -1)
            content += b"\n"
            times.append(line.time)
            streams.add((line.node, line.unit, line.level))
            if len(content) >= size:
                break
        if not times:
            return
        yield Piece(min(times), max(times), frozenset(streams)), bytes(content)


class StoredLogs:
    """`read` gives the content of the piece with that number."""

    def __init__(self, index: Callable[[], Index], read: Callable[[int], bytes]) -> None:
        self._read_index = index
        decode = msgspec.json.Decoder(LogLine).decode_lines
        self._piece = lru_cache(maxsize=2)(lambda number: decode(read(number)))

    @cached_property
    def _index(self) -> Index:
        return self._read_index()

    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        yield from islice(self._matching(filter, -1 if newest_first else 1), limit)

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        """Gives the stored lines and ends, since no more can come."""
        return self.lines(filter)

    def gaps(self, filter: LogFilter) -> list[Gap]:
        return [
            gap
            for gap in self._index.gaps
            if self._of_node(filter, gap.node) and (filter.start or 0) < gap.until
        ]

    def sources(self) -> list[LogSource]:
        return sorted({LogSource(self._index.cluster, node) for node, _, _ in self._streams()})

    def units(self, filter: LogFilter) -> list[str]:
        return sorted({unit for node, unit, _ in self._streams() if unit and self._of_node(filter, node)})

    def _streams(self) -> Iterator[tuple[str, str, str]]:
        return (stream for piece in self._index.pieces for stream in piece.streams)

    def _of_node(self, filter: LogFilter, node: str) -> bool:
        return filter.cluster in ("", self._index.cluster) and (not filter.nodes or node in filter.nodes)

    def _matching(self, filter: LogFilter, direction: int) -> Iterator[LogLine]:
        start, end = filter.start or 0, 2**64 if filter.end is None else filter.end
        search = re.compile(re.escape(filter.text), re.IGNORECASE).search
        wanted = {
            (node, unit, level)
            for node, unit, level in self._streams()
            if self._of_node(filter, node)
            and unit in (filter.units or (unit,))
            and level in (filter.levels or (level,))
        }
        for number, piece in list(enumerate(self._index.pieces))[::direction]:
            if piece.first < end and piece.last >= start and not wanted.isdisjoint(piece.streams):
                yield from (
                    line
                    for line in self._piece(number)[::direction]
                    if start <= line.time < end
                    and (line.node, line.unit, line.level) in wanted
                    and search(line.message)
                )


def of_realm(realm: Realm, inventory: Inventory) -> StoredLogs:
    """Returns the logs that `sind open` has stored. If there are none, it is the first query that fails."""

    def read(path: str) -> bytes:
        content = realm.read(path, inventory)
        if content is None:
            raise SindError("the archive has no logs", "sind get monitoring says why")
        return content

    return StoredLogs(
        lambda: msgspec.json.decode(read(state.LOG_INDEX), type=Index),
        lambda number: gzip.decompress(read(state.log_piece(number))),
    )
