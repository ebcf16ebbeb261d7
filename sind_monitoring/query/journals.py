"""The nodes' journals, read in place by a program in the exporter's image."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import msgspec

from sind_monitoring import bundled
from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.process import STDOUT, Process
from sind_monitoring.engine.types import EngineError, Outcome
from sind_monitoring.errors import SindError
from sind_monitoring.exporter import journal
from sind_monitoring.query.levels import RELABEL_RULES
from sind_monitoring.query.model import Gap, LogFilter, LogLine, LogSource
from sind_monitoring.realm.names import JOURNAL_MOUNT
from sind_monitoring.realm.service_client import REPAIR

_KILLED = 137


class _Event(msgspec.Struct):
    lines: list[list[Any]] = []
    gaps: list[list[Any]] = []
    sources: list[tuple[str, str]] = []
    units: list[str] = []
    warning: str = ""
    end: bool = False


class JournalLogs:
    """`start_reader` returns a running container that has the journals at `root`.

    Later questions use that container and the programs of earlier ones, until `cleanup` ends them.
    """

    def __init__(
        self, engine: Engine, start_reader: Callable[[], str], cleanup: ExitStack, root: str = JOURNAL_MOUNT
    ) -> None:
        self._engine, self._cleanup = engine, cleanup
        self._reader, self._starting = cache(start_reader), threading.Lock()
        self._idle: SimpleQueue[Process] = SimpleQueue()
        self._root = root
        self.warnings: list[str] = []  # each tells of lines that are missing from an answer

    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        events = self._ask("lines", filter, limit=limit, backward=newest_first)
        return (LogLine(*row) for event in events for row in event.lines)

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        return (LogLine(*row) for event in self._ask("follow", filter) for row in event.lines)

    def gaps(self, filter: LogFilter) -> list[Gap]:
        return [Gap(*gap) for event in self._ask("gaps", filter) for gap in event.gaps]

    def sources(self) -> list[LogSource]:
        return [LogSource(*names) for event in self._ask("sources", LogFilter()) for names in event.sources]

    def units(self, filter: LogFilter) -> list[str]:
        return [unit for event in self._ask("units", filter) for unit in event.units]

    def _ask(self, question: str, filter: LogFilter, **options: object) -> Iterator[_Event]:
        request = {
            "version": journal.VERSION,
            "ask": question,
            "root": self._root,
            "filter": asdict(filter),
            "rules": [asdict(rule) for rule in RELABEL_RULES],
            **options,
        }
        try:
            process = self._idle.get_nowait()
        except Empty:
            with self._starting:
                container = self._reader()
            program = ["python3", "-c", bundled.text("logs/ask.py")]
            process = self._cleanup.enter_context(self._engine.spawn(container, program, stdin=True))
        # A program whose answer was not read to its end cannot take another question.
        with ExitStack() as ending:
            ending.push(process)
            process.stream.send(json.dumps(request).encode() + b"\n")
            yield from self._answer(process)
            ending.pop_all()
        self._idle.put(process)

    def _answer(self, process: Process) -> Iterator[_Event]:
        decoder = msgspec.json.Decoder(_Event)
        pending, complaints = b"", b""
        for channel, data in process.stream.frames():
            if channel != STDOUT:
                complaints += data
                continue
            *complete, pending = (pending + data).split(b"\n")
            for event in map(decoder.decode, complete):
                if event.end:
                    return
                if event.warning:
                    log.warning("%s", event.warning)
                    self.warnings.append(event.warning)
                yield event
        try:
            code = process.exit_code()
        except EngineError as error:
            if error.status != 404:
                raise
            code = _KILLED
        raise _failure(Outcome(code, b"", complaints))


def _failure(outcome: Outcome) -> SindError:
    if outcome.code == _KILLED:
        return SindError(
            "the journals' reader was removed, as it is when the realm's last cluster is deleted"
        )
    if outcome.code == journal.OTHER_VERSION or "No module named" in outcome.complaint:
        return SindError("the realm's exporter image is not the one of this sind", REPAIR)
    return SindError(
        f"cannot read the journals: {outcome.complaint}",
        f"try again, or {REPAIR}",
        details=outcome.stderr.decode(errors="replace"),
    )
