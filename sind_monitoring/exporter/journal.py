"""Answers questions about the journals on a realm's volume.

`main` takes a request in JSON. The answer is one JSON object a line, with one of the keys `lines`,
`gaps`, `sources`, `units` and `warning`.
"""

import json
import os
import resource
import select
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from sind_monitoring.exporter import journal_files
from sind_monitoring.exporter.journal_files import Header, JournalFile, Node
from sind_monitoring.exporter.journal_rules import Classifier
from sind_monitoring.exporter.journal_scan import Row, Scan, Selection, damaged, overtaken, reading

VERSION = 1
OTHER_VERSION = 3  # the exit code for a request of another version
POLL_SECONDS = 0.2

_BATCH_BYTES = 64 * 1024
_JOURNAL_STARTED = b"f77379a8490b408bbe5f6940505a777b"


class Session:
    def __init__(self, request: dict[str, Any]) -> None:
        self.root: str = request["root"]
        self.selection = Selection(**request["filter"])
        self.limit: int | None = request.get("limit")
        self.classify = Classifier(request["rules"])
        self.scan = Scan(self.root, self.selection, self.classify, self.warn, request.get("backward", False))
        self._warned: set[str] = set()

    def lines(self) -> None:
        send_rows(islice(self.scan.merge(self.files(self.nodes())), self.limit))

    def follow(self) -> None:
        """Looks at the files' headers, and reads on in those that have grown, until the input is closed."""
        known: dict[bytes, Header] = {}
        grown: set[bytes] = set()
        reached: dict[tuple[str, bytes], int] = {}
        finished: set[str] = set()
        while True:
            nodes = [node for node in self.nodes() if node.folder not in finished]
            files = self.files(nodes)
            finished.update(node.folder for node in nodes if node.archived)
            headers = {file.header.id: file.header for file in files if file.header}
            self._notice_losses(files, reached)
            # An entry is counted a moment before it is indexed, so a file that grew gets a second look.
            before, grown = grown, {key for key, header in headers.items() if known.get(key) != header}
            due = before | grown
            send_rows(self.scan.merge([file for file in files if file.header and file.header.id in due]))
            known.update(headers)
            if select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
                return

    def gaps(self) -> None:
        starts = []
        for node in self.nodes():
            system = [(file.header, file.path) for file in journal_files.files(node) if _is_system(file)]
            oldest = min(((h.first_time, h.first_number, path) for h, path in system if h), default=None)
            if oldest and _lost_its_start(*oldest[1:]) and (self.selection.start or 0) < oldest[0] * 1000:
                starts.append(
                    (node.cluster, node.name, oldest[0] * 1000, oldest[1] - 1, journal_files.created(node))
                )
        send(gaps=starts)

    def sources(self) -> None:
        send(sources=sorted({(node.cluster, node.name) for node in self.nodes()}))

    def units(self) -> None:
        units: set[str] = set()
        for file in self.files(self.nodes()):
            with suppress(OSError, ValueError), _opened(file.path) as reader:
                for name in ("_SYSTEMD_UNIT", "UNIT"):
                    units.update(unit.decode(errors="replace") for unit in reader.query_unique(name))
        send(units=sorted(units))

    def nodes(self) -> list[Node]:
        return journal_files.nodes(self.root, self.selection.cluster, self.selection.nodes)

    def files(self, nodes: Iterable[Node]) -> list[JournalFile]:
        """Each readable file once, also if its node is archived during the listing."""
        by_id = {}
        for node in nodes:
            for file in journal_files.files(node):
                if file.header:
                    by_id[file.header.id] = file
                else:
                    self.warn(damaged(file, "it cannot be opened as a journal"))
        return list(by_id.values())

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            send(warning=message)

    def _notice_losses(self, files: list[JournalFile], reached: dict[tuple[str, bytes], int]) -> None:
        """Warns if entries came and went between two looks. `reached` has the last look's entry numbers."""
        sequences: dict[tuple[Node, bytes], list[Header]] = {}
        for file in files:
            if file.header:
                sequences.setdefault((file.node, file.header.sequence), []).append(file.header)
        for (node, sequence), headers in sequences.items():
            first, key = min(header.first_number for header in headers), (str(node), sequence)
            if first > reached.get(key, first) + 1:
                self.warn(overtaken(node))
            reached[key] = max(header.last_number for header in headers)


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with open(journal_files.open_file(path), "rb") as file, reading(file.fileno()) as reader:
        yield reader


def _is_system(file: JournalFile) -> bool:
    return os.path.basename(file.path).startswith("system")


def _lost_its_start(first_number: int, path: str) -> bool:
    if not 1 < first_number < journal_files.EARLY_ENTRIES:
        return first_number > 1
    try:
        with _opened(path) as reader:
            return not (reader._next() and reader._get("MESSAGE_ID") == _JOURNAL_STARTED)
    except (OSError, ValueError, KeyError):
        return True


def send(**event: object) -> None:
    sys.stdout.buffer.write(json.dumps(event, separators=(",", ":")).encode() + b"\n")
    sys.stdout.buffer.flush()


def send_rows(rows: Iterator[Row]) -> None:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row[6]) + 100
        if size > _BATCH_BYTES:
            send(lines=batch)
            batch, size = [], 0
    if batch:
        send(lines=batch)


def main(argument: str) -> int:
    request = json.loads(argument)
    if request["version"] != VERSION:
        return OTHER_VERSION
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    session = Session(request)
    questions = (session.lines, session.follow, session.gaps, session.sources, session.units)
    {question.__name__: question for question in questions}[request["ask"]]()
    return 0
