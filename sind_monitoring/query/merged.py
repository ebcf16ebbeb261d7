"""The full stack's logs as one view: Loki has what the journals dropped, and they what was never shipped."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import TypeVar

from sind_monitoring.errors import SindError
from sind_monitoring.query.model import Gap, LogFilter, LogLine, Logs, LogSource

T = TypeVar("T")

# The journals' time stamps are whole microseconds, to which the shipper adds some nanoseconds.
_MICROSECOND = 1000


class MergedLogs:
    """Gives each line once, whichever source holds it.

    A failure of Loki hides no line of the journals: it is kept in `loki_failure`, and Loki is asked no more.
    """

    def __init__(self, journals: Logs, loki: Logs) -> None:
        self.journals = journals
        self._loki = loki
        self.loki_failure: SindError | None = None

    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        kept = self.journals.lines(filter, newest_first=newest_first)
        shipped = self._of_loki(lambda: self._loki.lines(filter, newest_first=newest_first))
        both = heapq.merge(
            ((line, True) for line in kept),
            ((line, False) for line in shipped),
            key=_microsecond,
            reverse=newest_first,
        )
        return islice((line for _, group in groupby(both, _microsecond) for line in _each_once(group)), limit)

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        return self.journals.follow(filter)

    def gaps(self, filter: LogFilter) -> list[Gap]:
        """What a journal has dropped and Loki lacks. Entries are numbered, so they can be counted."""

        def lost(gap: Gap) -> Gap:
            earlier = LogFilter(gap.cluster, (gap.node,), end=gap.until)
            shipped = self._of_loki(lambda: self._loki.lines(earlier, limit=gap.entries))
            return replace(gap, entries=gap.entries - sum(1 for _ in shipped))

        return [gap for gap in map(lost, self.journals.gaps(filter)) if gap.entries]

    def sources(self) -> list[LogSource]:
        return sorted({*self.journals.sources(), *self._of_loki(self._loki.sources)})

    def units(self, filter: LogFilter) -> list[str]:
        return sorted({*self.journals.units(filter), *self._of_loki(lambda: self._loki.units(filter))})

    def _of_loki(self, ask: Callable[[], Iterable[T]]) -> Iterator[T]:
        try:
            yield from () if self.loki_failure else ask()
        except SindError as error:
            self.loki_failure = error


def _microsecond(entry: tuple[LogLine, bool]) -> int:
    return entry[0].time // _MICROSECOND


def _each_once(group: Iterable[tuple[LogLine, bool]]) -> Iterator[LogLine]:
    """The lines of one microsecond: the journals', which come first, and then those that only Loki has.

    The sources cut a long message and mend bad UTF-8 differently. So Loki adds a node's lines only if it has
    more of them, and then those with another message.
    """
    kept: dict[tuple[str, str], list[str]] = {}
    shipped: dict[tuple[str, str], list[LogLine]] = {}
    for line, in_journal in group:
        if in_journal:
            kept.setdefault((line.cluster, line.node), []).append(line.message)
            yield line
        else:
            shipped.setdefault((line.cluster, line.node), []).append(line)
    for node, lines in shipped.items():
        if len(lines) > len(messages := kept.get(node, [])):
            yield from (line for line in lines if line.message not in messages)
