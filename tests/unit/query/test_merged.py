from dataclasses import replace
from itertools import islice

import pytest

from sind_monitoring.console import log
from sind_monitoring.errors import SindError
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import SECOND, Gap, LogFilter, LogLine

ALL = LogFilter()


class FakeSource:
    """Heeds only a filter's times and text. `follow` gives the lines, and then those that are yet to come."""

    def __init__(self, held=(), *, rotations=(), to_come=(), failure=None):
        self.held = sorted(held, key=lambda one: one.time)
        self.rotations, self.to_come, self.failure = rotations, to_come, failure

    def lines(self, filter, *, newest_first=False):
        if self.failure:
            raise SindError(self.failure)
        found = [one for one in self.held if (filter.start or 0) <= one.time < (filter.end or 2**63)]
        found = [one for one in found if filter.text in one.message]
        return iter(found[::-1] if newest_first else found)

    def count(self, filter):
        return len(list(self.lines(filter)))

    def follow(self, filter):
        return iter([*self.lines(filter), *self.to_come])

    def gaps(self, filter):
        return list(self.rotations)


def line(microsecond, message, node="worker-0", cluster="default"):
    return LogLine(microsecond * 1000, cluster, node, "worker", "a.service", "info", message)


def pushed(*pushes):
    """Loki moves the lines of one time stamp a nanosecond apart, and starts again with each push."""
    return FakeSource(replace(one, time=one.time + n) for push in pushes for n, one in enumerate(push))


def merged(kept, loki, **options):
    return [one.message for one in MergedLogs(FakeSource(kept), loki).lines(ALL, **options)]


def test_a_line_that_either_source_holds_comes_once():
    rotated, both, skipped, later, unshipped = (line(n, message) for n, message in enumerate("abcde"))
    sources = [both, skipped, later, unshipped], pushed([rotated, both, later])
    assert merged(*sources) == list("abcde")
    assert merged(*sources, newest_first=True, limit=4) == list("edcb")


@pytest.mark.parametrize(
    ("kept", "shipped", "shown"),
    [
        ([line(1, "a"), line(1, "a")], [line(1, "a")], ["a", "a"]),
        ([line(1, "a" * 5000)], [line(1, "a" * 4000)], ["a" * 5000]),
        ([line(1, "a\ufffdb")], [line(1, "a\ufffd\ufffdb")], ["a\ufffdb"]),
        ([line(1, "1 23")], [line(1, "12 3"), line(1, "1 23")], ["12 3", "1 23"]),
        ([line(1, "a")], [line(1, "a"), line(1, "a")], ["a"]),
        ([line(1, "b")], [line(1, "a"), line(1, "b")], ["a", "b"]),
        ([line(1000, "a")], [line(1, "a"), line(1000, "a")], ["a", "a"]),
        ([line(1, "a")], [line(1, "a", node="db")], ["a", "a"]),
        ([line(1, "a")], [line(1, "a", cluster="other")], ["a", "a"]),
    ],
    ids=[
        "logged twice",
        "cut otherwise",
        "mended otherwise",
        "spaced otherwise",
        "sent twice",
        "rotated within a burst",
        "rotated before its like",
        "two nodes",
        "two clusters",
    ],
)
def test_lines_that_are_alike(kept, shipped, shown):
    assert merged(kept, pushed(shipped)) == shown
    assert merged(kept, pushed(shipped), newest_first=True) == shown[::-1]


@pytest.mark.parametrize("microsecond", [1, 99])
def test_a_burst_that_loki_has_spread_and_shuffled_comes_once_and_in_order(microsecond):
    burst = [line(microsecond, str(number)) for number in range(9000)]
    loki, wanted = pushed(burst[:3000], burst[3000:]), [one.message for one in burst]
    assert merged(burst, loki) == wanted
    assert merged(burst, loki, newest_first=True) == wanted[::-1]


def test_only_what_neither_source_holds_is_counted():
    namesake, shipped, *burst = line(1, "old"), line(2000, "a"), *(line(5000, text) for text in "bcd")
    rotation = Gap("default", "worker-0", burst[0].time, entries=7, since=1000 * 1000)
    journals = FakeSource(burst[2:], rotations=[rotation])
    assert MergedLogs(journals, pushed([namesake], [shipped], burst)).gaps(ALL) == [
        replace(rotation, entries=4)
    ]


def test_following_begins_with_what_only_loki_holds():
    rotated, both, unshipped, new = (line(n * SECOND // 1000, text) for n, text in enumerate("abcd", 1))
    journals = FakeSource([both, unshipped], to_come=[new])
    following = MergedLogs(journals, pushed([rotated, both])).follow(ALL)
    assert [one.message for one in islice(following, 5)] == list("abcd")


def test_following_shows_a_last_match_that_a_damaged_journal_lacks():
    damaged, later = line(SECOND // 1000, "wanted"), line(5 * SECOND // 1000, "other")
    view = MergedLogs(FakeSource([later]), pushed([damaged], [later]))
    assert list(view.follow(LogFilter(text="wanted"))) == [damaged]


@pytest.mark.parametrize("warn", [True, False])
def test_a_failure_is_logged_once_or_left_to_the_caller(warn, monkeypatch):
    warnings = []
    monkeypatch.setattr(log, "warning", lambda *parts: warnings.append(parts))
    view = MergedLogs(FakeSource(), FakeSource(failure="loki is stopped"), warn=warn)
    assert [*view.lines(ALL), *view.lines(ALL)] == []
    assert (list(view.failures), len(warnings)) == (["loki"], int(warn))


def test_one_source_may_fail_but_not_both():
    assert merged([line(1, "a")], FakeSource(failure="loki is stopped")) == ["a"]
    view = MergedLogs(FakeSource(failure="no reader"), FakeSource([line(1, "a")]))
    assert (list(view.lines(ALL)), list(view.failures)) == ([line(1, "a")], ["the journals"])
    view.loki.failure = "loki is stopped"
    with pytest.raises(SindError, match="loki is stopped"):
        list(view.lines(ALL))
