from dataclasses import replace

import pytest

from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import LogFilter, LogLine


class FakeSource(list):
    """Gives all its lines, whatever the filter."""

    def lines(self, filter, *, newest_first):
        return reversed(self) if newest_first else iter(self)


def line(microsecond, message, node="worker-0", cluster="default"):
    return LogLine(microsecond * 1000, cluster, node, "worker", "a.service", "info", message)


def merged(kept, shipped, **options):
    journals = FakeSource(kept)
    loki = FakeSource([replace(one, time=one.time + number) for number, one in enumerate(shipped)])
    return [one.message for one in MergedLogs(journals, loki).lines(LogFilter(), **options)]


def test_a_line_that_either_source_holds_comes_once():
    rotated, both, skipped, later, unshipped = (line(n, message) for n, message in enumerate("abcde"))
    sources = [both, skipped, later, unshipped], [rotated, both, later]
    assert merged(*sources) == list("abcde")
    assert merged(*sources, newest_first=True, limit=4) == list("edcb")


@pytest.mark.parametrize(
    ("kept", "shipped", "shown"),
    [
        ([line(1, "a"), line(1, "a")], [line(1, "a"), line(1, "a")], ["a", "a"]),
        ([line(1, "long mess")], [line(1, "long message")], ["long mess"]),
        ([line(1, "a")], [line(1, "a"), line(1, "a")], ["a"]),
        ([line(1, "b")], [line(1, "a"), line(1, "b")], ["b", "a"]),
        ([line(1, "a")], [line(1, "a", node="db")], ["a", "a"]),
        ([line(1, "a")], [line(1, "a", cluster="other")], ["a", "a"]),
    ],
    ids=["logged twice", "cut otherwise", "sent twice", "rotated between", "two nodes", "two clusters"],
)
def test_lines_of_one_microsecond(kept, shipped, shown):
    assert merged(kept, shipped) == shown
