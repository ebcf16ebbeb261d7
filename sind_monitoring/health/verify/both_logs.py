"""The full stack's logs for a verdict. The journals have what was never shipped, Loki what they dropped."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from sind_monitoring.errors import SindError
from sind_monitoring.health.verify.model import LOGS, Finding
from sind_monitoring.health.verify.subject import Subject
from sind_monitoring.query.model import Gap, LogFilter, LogLine, Logs, LogSource
from sind_monitoring.stack.checks import Checks

T = TypeVar("T")

DROPPED = "loki_write_dropped_entries_total"
# The journals' time stamps are whole microseconds, to which the shipper adds some nanoseconds.
_MICROSECOND = 1000


class BothLogs:
    """A failure of Loki hides no line of the journals; `data_gaps` tells of it."""

    def __init__(self, journals: Logs, loki: Logs) -> None:
        self._journals = journals
        self._loki = loki
        self._failure = ""
        self._rotated = False

    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        def stamp(line: LogLine) -> int:
            return line.time // _MICROSECOND

        def each_once() -> Iterator[LogLine]:
            kept = self._journals.lines(filter, newest_first=newest_first)
            shipped = self._of_loki(lambda: self._loki.lines(filter, newest_first=newest_first))
            latest: dict[str, int] = {}
            # Of the lines of one microsecond, the journals' come first.
            for line, is_kept in heapq.merge(
                ((line, True) for line in kept),
                ((line, False) for line in shipped),
                key=lambda pair: stamp(pair[0]),
                reverse=newest_first,
            ):
                if is_kept:
                    latest[line.node] = stamp(line)
                if is_kept or latest.get(line.node) != stamp(line):
                    yield line

        return islice(each_once(), limit)

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        return self._journals.follow(filter)

    def gaps(self, filter: LogFilter) -> list[Gap]:
        """What a journal has dropped, unless Alloy has read it to beyond that."""

        def shipped(gap: Gap) -> bool:
            later = replace(filter, nodes=(gap.node,), start=gap.until, end=None)
            return any(self._of_loki(lambda: self._loki.lines(later, limit=1)))

        gaps = self._journals.gaps(filter)
        self._rotated |= bool(gaps)
        return [gap for gap in gaps if not shipped(gap)]

    def sources(self) -> list[LogSource]:
        return sorted({*self._journals.sources(), *self._of_loki(self._loki.sources)})

    def units(self, filter: LogFilter) -> list[str]:
        return sorted({*self._journals.units(filter), *self._of_loki(lambda: self._loki.units(filter))})

    def data_gaps(self, subject: Subject, dropped: Callable[[], int]) -> list[Finding]:
        """Ask it last. Lines that Alloy has `dropped` matter only where no journal has them any more."""
        found = [("loki cannot be read", self._failure)] if self._failure else []
        try:
            kept = {one.node for one in self._journals.sources() if one.cluster == subject.cluster}
            if (self._rotated or not kept.issuperset(subject.nodes)) and (count := dropped()):
                summary = "alloy has dropped lines that the journals may no longer have; use --since"
                found.append((summary, f"{DROPPED} is {count}"))
        except SindError as error:
            found.append(("it is not known whether alloy has dropped lines", str(error)))
        return [subject.at_end(LOGS, "unknown", "", *one) for one in found]

    def _of_loki(self, ask: Callable[[], Iterable[T]]) -> Iterator[T]:
        try:
            yield from () if self._failure else ask()
        except SindError as error:
            self._failure = str(error)


def dropped_lines(checks: Checks) -> int:
    """Those that Alloy gave up on sending to the realm's own Loki, since its start."""
    return sum(
        int(value)
        for _, labels, value in checks.alloy_metrics(DROPPED)
        if not labels.get("component_id", "").startswith("loki.write.forward_")
    )
