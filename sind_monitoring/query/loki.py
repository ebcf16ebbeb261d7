"""The lines that Loki holds. `merged` joins them with the journals'."""

import math
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from sind_monitoring.errors import SindError
from sind_monitoring.query.logql import logql, streams
from sind_monitoring.query.model import SECOND, LogFilter, LogLine, LogSource
from sind_monitoring.realm.service_client import REPAIR, ServiceClient, UnreachableError
from sind_monitoring.render.environment import quoted
from sind_monitoring.services import RETENTION_SECONDS

# How far a line's time may lie ahead of this machine's clock.
AHEAD = 600 * SECOND

# The most lines that Loki gives at once, and as many as fit into a reply when all have the greatest length.
# A reply that does not fit never comes.
PAGE = 5000
SAFE_PAGE = 200
_PAGE_BYTES = 24 * 1024 * 1024


class LokiLogs:
    def __init__(self, client: ServiceClient, page: int = PAGE) -> None:
        self._client = client
        self._page = page

    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        # One more than the limit, because a page's last moment is read again.
        page = self._page if limit is None else min(self._page, limit + 1)
        yield from islice(self._pages(logql(filter), *_span(filter), page, newest_first), limit)

    def sources(self) -> list[LogSource]:
        return sorted({LogSource(s["cluster"], s.get("node", "")) for s in self._series(LogFilter())})

    def units(self, filter: LogFilter) -> list[str]:
        series = self._series(LogFilter(filter.cluster, filter.nodes))
        return sorted({labels["unit"] for labels in series if "unit" in labels})

    def count(self, filter: LogFilter) -> int:
        """The start is rounded down by up to a millisecond. A line that was sent twice may count twice."""
        start, end = _span(filter)
        if end <= start:
            return 0
        query = f"sum(count_over_time({logql(filter)} [{math.ceil((end - start) / 10**6)}ms]))"
        return sum(
            int(row["value"][1]) for row in self._ask("query", {"query": query, "time": end - 1})["result"]
        )

    def _pages(self, query: str, start: int, end: int, most: int, backward: bool) -> Iterator[LogLine]:
        """Loki pages by time alone. A page's last moment may be cut short, so the next begins with it."""
        page = min(most, SAFE_PAGE)
        while start < end:
            lines, full = self._fetch(query, start, end, page, backward)
            if not full:
                yield from lines
                return
            last = lines[-1].time
            page = min(most, max(SAFE_PAGE, _PAGE_BYTES // max(len(line.message) + 1 for line in lines)))
            if lines[0].time == last:
                moment = self._moment(query, last)
                yield from reversed(moment) if backward else moment
                start, end = (start, last) if backward else (last + 1, end)
            else:
                yield from (line for line in lines if line.time != last)
                start, end = (start, last + 1) if backward else (last, end)

    def _moment(self, query: str, moment: int) -> list[LogLine]:
        """All lines of one time stamp, which can be more than a page."""
        lines, full = self._fetch(query, moment, moment + 1, self._page, False)
        if not full:
            return lines
        test = _halving(lines)
        if any(half in query for half in test):
            raise SindError(f"loki holds too many like lines at {moment} ns", "narrow the search with --node")
        return [line for half in test for line in self._moment(f"{query} {half}", moment)]

    def _fetch(
        self, query: str, start: int, end: int, page: int, backward: bool
    ) -> tuple[list[LogLine], bool]:
        """A page in order, and whether there may be more."""
        direction = "backward" if backward else "forward"
        fields = {"query": query, "start": start, "end": end, "limit": page, "direction": direction}
        try:
            result = self._ask("query_range", fields)["result"]
        except UnreachableError:
            if page <= SAFE_PAGE:
                raise
            return self._fetch(query, start, end, SAFE_PAGE, backward)
        lines = [
            LogLine(int(value[0]), *names, value[1])
            for stream in result
            for names in [_names(stream["stream"])]
            for value in stream["values"]
        ]
        lines.sort(key=lambda line: (line.time, line.cluster, line.node), reverse=backward)
        return lines, len(lines) >= page

    def _series(self, filter: LogFilter) -> list[dict[str, str]]:
        start, end = _span(filter)
        return self._ask("series", {"match[]": streams(filter), "start": start, "end": end}) or []

    def _ask(self, endpoint: str, fields: Mapping[str, object]) -> Any:
        reply = self._client.post("loki", f"/loki/api/v1/{endpoint}", fields)
        if reply.ok:
            return reply.json().get("data")
        cause = " ".join(reply.text.split())[:300]
        if reply.status >= 500:
            raise UnreachableError(
                "loki", f"fails with status {reply.status}: {cause}", f"try again, or {REPAIR}"
            )
        raise SindError(f"loki refuses the query: {cause}", "narrow the search")


def _span(filter: LogFilter) -> tuple[int, int]:
    now = time.time_ns()
    end = now + AHEAD if filter.end is None else min(filter.end, now + AHEAD)
    return max(filter.start or 0, now - RETENTION_SECONDS * SECOND), end


def _names(labels: Mapping[str, str]) -> tuple[str, str, str, str, str]:
    label = labels.get
    return label("cluster", ""), label("node", ""), label("role", ""), label("unit", ""), label("level", "")


def _halving(lines: list[LogLine]) -> tuple[str, str]:
    """Two filters that divide all lines between them, and leave some of these on either side."""
    messages = {line.message for line in lines}
    if len(messages) == 1:
        name = max(("cluster", "node", "unit", "level"), key=lambda n: len({getattr(x, n) for x in lines}))
        value = quoted(getattr(lines[0], name))
        return f"| {name}={value}", f"| {name}!={value}"
    first, last = min(messages), max(messages)
    place = next((n for n, letter in enumerate(first) if letter != last[n]), len(first))
    letters = sorted({message[place] for message in messages if len(message) > place})
    lower = "".join(f"\\x{{{ord(letter):x}}}" for letter in letters[: (len(letters) + 1) // 2])
    # RE2 repeats at most a thousand times.
    pattern = quoted(f"(?s)^{'.{1000}' * (place // 1000)}.{{{place % 1000}}}[{lower}]")
    return f"|~ {pattern}", f"!~ {pattern}"
