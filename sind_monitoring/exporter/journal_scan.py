"""Reads journal files with systemd's library and merges them in time order.

Each file is read on its own, so that a damaged one spoils only itself. Nothing here uses inotify, whose
instances the nodes already compete for.
"""

import heapq
import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from sind_monitoring.exporter import journal_files
from sind_monitoring.exporter.journal_files import Header, JournalFile, Node
from sind_monitoring.exporter.journal_rules import Classifier

# Where Loki cuts a line.
MAX_MESSAGE = 256 * 1024
LONGEST_TAG = 64

# The time in nanoseconds, cluster, node, role, unit, level, message and tag.
Row = tuple[int, str, str, str, str, str, str, str]


@dataclass(frozen=True)
class Selection:
    """The fields of `query.model.LogFilter`."""

    cluster: str = ""
    nodes: Sequence[str] = ()
    units: Sequence[str] = ()
    levels: Sequence[str] = ()
    text: str = ""
    start: int | None = None
    end: int | None = None

    def overlaps(self, header: Header) -> bool:
        return (self.start is None or header.last_time * 1000 >= self.start) and (
            self.end is None or header.first_time * 1000 < self.end
        )


@dataclass
class Scan:
    """`cursors` remembers how far each file has been read, so that a later merge goes on from there."""

    root: str
    selection: Selection
    classify: Classifier
    warn: Callable[[str], None]
    backward: bool = False
    cursors: dict[bytes, str] = field(default_factory=dict)

    def merge(self, files: Sequence[JournalFile]) -> Iterator[Row]:
        """A file is opened only when its time comes, so a week of deleted nodes costs few descriptors."""
        sign = -1 if self.backward else 1
        # Lines of one microsecond keep the order in which they were written.
        ordered = sorted(
            ((file, file.header) for file in files if file.header and self.selection.overlaps(file.header)),
            key=lambda pair: (pair[0].node.cluster, pair[0].node.name, pair[1].first_number),
        )
        starts = {(header.sequence, header.first_number, header.first_time): file for file, header in ordered}
        heap: list[tuple[int, int, Row | None, Iterator[Row]]] = []
        for rank, (file, header) in enumerate(ordered):
            begins = header.last_time if self.backward else header.first_time
            sequel = starts.get((header.sequence, header.last_number + 1, header.last_time))
            heap.append((sign * begins * 1000, sign * rank, None, self._rows(file, header, sequel)))
        heapq.heapify(heap)
        while heap:
            _, rank, row, rows = heap[0]
            if row:
                yield row
            if row := next(rows, None):
                heapq.heapreplace(heap, (sign * row[0], rank, row, rows))
            else:
                heapq.heappop(heap)

    def _rows(self, file: JournalFile, header: Header, sequel: JournalFile | None) -> Iterator[Row]:
        """`sequel` is the next file, if that begins at the moment at which this one ends."""
        descriptor = self._open(file, header)
        if descriptor is None:
            self.warn(overtaken(file.node))
            return
        try:
            problem = ""
            try:
                with reading(descriptor) as reader:
                    sound = _has_both_ends(reader, header)
                    doubled = self._doubled(reader, sequel) if sound and sequel else ""
                    skipped = yield from self._read(reader, file.node, header, doubled)
                # The library passes over what it cannot read without a word.
                problem = "" if sound and not skipped else "unreadable entries"
            except (OSError, ValueError) as error:
                problem = getattr(error, "strerror", None) or str(error)
            # journald frees a file's blocks when it drops it, so holding it open does not keep its lines.
            if not os.fstat(descriptor).st_nlink:
                self.warn(overtaken(file.node))
            elif problem:
                self.warn(damaged(file, problem))
        finally:
            os.close(descriptor)

    def _open(self, file: JournalFile, header: Header) -> int | None:
        """Finds the file again if it has been rotated or archived since it was listed."""

        def paths() -> Iterator[str]:
            yield file.path
            for node in journal_files.nodes(self.root, file.node.cluster, [file.node.name]):
                yield from (other.path for other in journal_files.files(node))

        for path in paths():
            try:
                descriptor = journal_files.open_file(path)
            except OSError:
                continue
            current = journal_files.read_header(descriptor)
            if current and current.id == header.id:
                return descriptor
            os.close(descriptor)
        return None

    def _doubled(self, reader: Any, sequel: JournalFile) -> str:
        """The cursor of the file's last entry, if journald could not index it and wrote it again in `sequel`.

        After a line just like it, it may have been logged again, so it stays.
        """
        descriptor = self._open(sequel, sequel.header) if sequel.header else None
        if descriptor is None:
            return ""
        with suppress(OSError, ValueError), open(descriptor, "rb"), reading(descriptor) as following:
            reader.seek_tail()
            if following._next() and reader._previous() and _content(reader) == _content(following):
                last: str = reader._get_cursor()
                if reader._previous() and _content(reader) != _content(following):
                    return last
        return ""

    def _read(self, reader: Any, node: Node, header: Header, doubled: str) -> Generator[Row, None, bool]:
        """Returns whether the file gave fewer entries than it should have, where that can be told."""
        selection = self.selection
        start, end = selection.start or 0, 2**64 if selection.end is None else selection.end
        if self.backward:
            end = min(end, header.last_time * 1000 + 1)  # a newer line would come out of order
        search = re.compile(re.escape(selection.text), re.IGNORECASE).search if selection.text else None
        step = reader._previous if self.backward else reader._next
        get, realtime, names = reader._get, reader._get_realtime, self.classify.fields

        def text(name: str) -> str:
            try:
                return get(name).decode(errors="replace")  # type: ignore[no-any-return]
            except KeyError:
                return ""

        whole = not (self._indexed or header.id in self.cursors)
        whole = whole and start <= header.first_time * 1000 and header.last_time * 1000 < end
        more, visited = self._seek(reader, header, start, end), 0
        while more:
            time = realtime() * 1000
            visited += 1
            if time < start if self.backward else time >= end:
                break
            due = start <= time < end and not (doubled and reader.test_cursor(doubled))
            message = _message(get) if due else None
            if message is not None and (not search or search(message)):
                unit, level = self.classify(tuple(map(text, names)), message)
                if (not selection.units or unit in selection.units) and (
                    not selection.levels or level in selection.levels
                ):
                    tag = text("SYSLOG_IDENTIFIER")[:LONGEST_TAG]
                    yield time, node.cluster, node.name, node.role, unit, level, message, tag
            more = step()
        if visited:
            self.cursors[header.id] = reader._get_cursor()
        return whole and visited < header.entries

    @property
    def _indexed(self) -> bool:
        """Whether the journal's index can narrow the entries down. The rules still have the last word."""
        units = self.selection.units
        return bool(units) and all(units) and self.classify.inferred_units.isdisjoint(units)

    def _seek(self, reader: Any, header: Header, start: int, end: int) -> bool:
        """Moves to the first entry to look at, if there is one."""
        if self._indexed:
            for name in ("_SYSTEMD_UNIT", "UNIT"):
                for unit in self.selection.units:
                    reader.add_match(f"{name}={unit}")
                reader.add_disjunction()
        if self.backward:
            reader.seek_realtime(end // 1000 + 1)
            return bool(reader._previous())
        if cursor := self.cursors.get(header.id):
            reader.seek_cursor(cursor)
            return bool(reader._next() and (not reader.test_cursor(cursor) or reader._next()))
        reader.seek_realtime(max(start // 1000 - 1, 1))
        return bool(reader._next())


@contextmanager
def reading(descriptor: int) -> Iterator[Any]:
    # The binding's own layer: the one above it converts every field of every entry.
    from systemd._reader import _Reader  # type: ignore[import-not-found]

    # By path, because the library would close a descriptor that it is given.
    with _Reader(flags=0, files=[f"/proc/self/fd/{descriptor}"]) as reader:
        reader.data_threshold = MAX_MESSAGE + len("MESSAGE=")
        yield reader


def _has_both_ends(reader: Any, header: Header) -> bool:
    reader.seek_head()
    if not reader._next() or reader._get_realtime() > header.first_time:
        return False
    reader.seek_tail()
    return bool(reader._previous() and reader._get_realtime() >= header.last_time)


def _content(reader: Any) -> str:
    """The end of the entry's cursor: its boot, its times and the hash of its fields."""
    return str(reader._get_cursor()).partition(";b=")[2]


def _message(get: Callable[[str], bytes]) -> str | None:
    try:
        return get("MESSAGE")[:MAX_MESSAGE].decode(errors="replace")
    except KeyError:
        return None


def damaged(file: JournalFile, cause: str) -> str:
    name = os.path.basename(file.path)
    return f"the journal file {name} of {file.node} is damaged ({cause}); some of its lines are missing"


def overtaken(node: Node) -> str:
    return f"the journal of {node} rotated faster than it was read; some of its lines are missing"
