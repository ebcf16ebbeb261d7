"""The full stack's logs as one view: Loki has what the journals dropped, and they what was never shipped."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice, pairwise
from typing import TypeVar

from sind_monitoring.console import log
from sind_monitoring.errors import SindError
from sind_monitoring.exporter.journal_losses import BURST_NANOSECONDS
from sind_monitoring.query.loki import LokiLogs
from sind_monitoring.query.model import SECOND, Gap, LogFilter, LogLine, Logs, LogSource

T = TypeVar("T")

JOURNALS, LOKI = "the journals", "loki"
_MICROSECOND = 1000
# The sources cut a long message at different lengths, all of them beyond this.
_COMPARED_LETTERS = 1000


class MergedLogs:
    """Gives each line once, whichever source holds it, in the order of the journals.

    A source that fails hides no line of the other. Its error is kept in `failures`, and it is asked no more.
    With `warn` that is also logged.
    """

    def __init__(self, journals: Logs, loki: LokiLogs, *, warn: bool = True) -> None:
        self.journals, self.loki, self._warn = journals, loki, warn
        self.failures: dict[str, SindError] = {}

    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        kept = self._ask(JOURNALS, lambda: self.journals.lines(filter, newest_first=newest_first))
        shipped = self._ask(LOKI, lambda: self.loki.lines(filter, newest_first=newest_first))
        # Where a journal has dropped a part of a burst, that was its beginning.
        sources = [((line, False) for line in shipped), ((line, True) for line in kept)]
        both = heapq.merge(
            *sources[:: -1 if newest_first else 1],
            key=lambda entry: entry[0].time // _MICROSECOND,
            reverse=newest_first,
        )
        return islice(_each_once(both), limit)

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        """Takes the past from both sources, and goes on in the journals, which get every line first."""
        # The newest line of all tells the engine's time. One may be written a moment after its time stamp.
        settled = [line.time - SECOND for line in self.lines(LogFilter(), limit=1, newest_first=True)]
        rotated = [gap.until + BURST_NANOSECONDS for gap in self.journals.gaps(filter)]
        handover = max([filter.start or 0, *settled, *rotated])
        yield from self.lines(replace(filter, end=handover))
        yield from self.journals.follow(replace(filter, start=handover))

    def gaps(self, filter: LogFilter) -> list[Gap]:
        """What a journal has dropped and Loki lacks. Entries are numbered, so they can be counted."""

        def lost(gap: Gap) -> Gap:
            dropped = LogFilter(gap.cluster, (gap.node,), start=gap.since, end=gap.until)
            shipped = sum(self._ask(LOKI, lambda: [self.loki.count(dropped)]))
            # The oldest lines of the journal may share their time with the last that it dropped.
            edge = replace(dropped, start=gap.until, end=gap.until + BURST_NANOSECONDS)
            shipped += len(list(self.lines(edge))) - len(list(self.journals.lines(edge)))
            return replace(gap, entries=gap.entries - shipped)

        rotations = list(self._ask(JOURNALS, lambda: self.journals.gaps(filter)))
        return [gap for gap in map(lost, rotations) if gap.entries > 0]

    def sources(self) -> list[LogSource]:
        return sorted({*self._ask(JOURNALS, self.journals.sources), *self._ask(LOKI, self.loki.sources)})

    def units(self, filter: LogFilter) -> list[str]:
        kept = self._ask(JOURNALS, lambda: self.journals.units(filter))
        return sorted({*kept, *self._ask(LOKI, lambda: self.loki.units(filter))})

    def _ask(self, source: str, question: Callable[[], Iterable[T]]) -> Iterator[T]:
        try:
            yield from () if source in self.failures else question()
        except SindError as error:
            if self.failures.keys() - {source}:
                raise
            if self.failures.setdefault(source, error) is error and self._warn:
                log.warning("%s; reading only %s", error.cause, JOURNALS if source == LOKI else LOKI)


def _each_once(both: Iterable[tuple[LogLine, bool]]) -> Iterator[LogLine]:
    """Gives the lines of the journals, which are marked True, and those of Loki that have no twin there.

    A twin is in the same stretch of time as its line, or in the one before, since Loki spreads a burst.
    """

    def stretches() -> Iterator[tuple[int, list[tuple[LogLine, bool]], set[tuple[int, str, str, str]]]]:
        for number, group in groupby(both, lambda entry: entry[0].time // BURST_NANOSECONDS):
            entries = list(group)
            yield number, entries, {(number, *_identity(line)) for line, kept in entries if kept}

    before: set[tuple[int, str, str, str]] = set()
    for (number, entries, here), (*_, after) in pairwise(chain(stretches(), [(0, [], set())])):
        for line, kept in entries:
            if kept:
                yield line
                continue
            identity = _identity(line)
            earlier = (number - 1, *identity)
            if (number, *identity) not in here and earlier not in before and earlier not in after:
                yield replace(line, time=line.time - line.time % _MICROSECOND)
        before = here


def _identity(line: LogLine) -> tuple[str, str, str]:
    """Loki gives a mark for each byte that is not UTF-8, and a journal's reader one mark for several."""
    return line.cluster, line.node, line.message.replace("\ufffd", "")[:_COMPARED_LETTERS]
