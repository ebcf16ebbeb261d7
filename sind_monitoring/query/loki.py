"""The full stack's logs."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from sind_monitoring.errors import SindError
from sind_monitoring.query.logql import logql, streams
from sind_monitoring.query.model import SECOND, Gap, LogFilter, LogLine, LogSource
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
POLL_SECONDS = 0.5
# Every poll looks this far back, and now and then one looks back to the horizon.
RECENT_SECONDS = 5
HORIZON_SECONDS = 3600
AHEAD_SECONDS = 600

Lines = Callable[[LogFilter], Iterable[LogLine]]
Count = Callable[[LogFilter, int, int], int]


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

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        return follow(filter, self.lines, self.count)

    def gaps(self, filter: LogFilter) -> list[Gap]:
        """Loki keeps what the nodes' journals drop."""
        return []

    def sources(self) -> list[LogSource]:
        return sorted({LogSource(s["cluster"], s.get("node", "")) for s in self._series(LogFilter())})

    def units(self, filter: LogFilter) -> list[str]:
        series = self._series(LogFilter(filter.cluster, filter.nodes))
        return sorted({labels["unit"] for labels in series if "unit" in labels})

    def count(self, filter: LogFilter, after: int, until: int) -> int:
        """The lines in `(after, until]`, in whole seconds. One that was sent twice may count twice."""
        query = f"sum(count_over_time({logql(filter)} [{until - after}s]))"
        result = self._ask("query", {"query": query, "time": until * SECOND})["result"]
        return round(float(result[0]["value"][1])) if result else 0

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


class _Follower:
    """Follows Loki without losing the lines of a slow node, which land behind those already shown.

    Counts tell where Loki holds more than was shown, and that stretch is read again. Stretches are
    `(after, until]` in whole seconds, as in Loki's counts.
    """

    def __init__(self, filter: LogFilter, lines: Lines, count: Count) -> None:
        self._filter = filter
        self._lines = lines
        self._count = count
        self._seen: dict[int, set[int]] = {}
        # By how much Loki's count of each stretch exceeds its lines: it counts some resent lines twice.
        self._surplus: dict[str, int] = {}

    def history(self, horizon: int) -> Iterator[LogLine]:
        for line in self._lines(self._filter):
            if line.time > horizon * SECOND:
                self._is_new(line)
            yield line

    def catch_up(self, stretch: str, after: int, until: int) -> Iterator[LogLine]:
        wanted = self._filter
        after = max(after, (wanted.start or 0) // SECOND - 1)
        if until <= after:
            return
        held = self._count(wanted, after, until)
        if held - self._shown(after, until) == self._surplus.get(stretch, 0):
            return
        for line in self._lines(replace(wanted, start=after * SECOND + 1, end=until * SECOND + 1)):
            inside = line.time >= (wanted.start or 0) and (wanted.end is None or line.time < wanted.end)
            if self._is_new(line) and inside:
                yield line
        self._surplus[stretch] = max(0, held - self._shown(after, until))

    def forget(self, until: int) -> None:
        self._seen = {second: seen for second, seen in self._seen.items() if second > until}

    def _shown(self, after: int, until: int) -> int:
        return sum(len(seen) for second, seen in self._seen.items() if after < second <= until)

    def _is_new(self, line: LogLine) -> bool:
        seen = self._seen.setdefault(-(-line.time // SECOND), set())
        before = len(seen)
        seen.add(hash(line))
        return len(seen) > before


def follow(filter: LogFilter, lines: Lines, count: Count) -> Iterator[LogLine]:
    follower = _Follower(filter, lines, count)
    polled = swept = int(time.time())
    yield from follower.history(swept - HORIZON_SECONDS)
    while True:
        time.sleep(POLL_SECONDS)
        now, recent = int(time.time()), polled - RECENT_SECONDS
        if now - swept >= RECENT_SECONDS:
            yield from follower.catch_up("older", swept - HORIZON_SECONDS, recent)
            swept = now
            follower.forget(min(swept - HORIZON_SECONDS, recent))
        yield from follower.catch_up("recent", recent, now + AHEAD_SECONDS)
        polled = now
