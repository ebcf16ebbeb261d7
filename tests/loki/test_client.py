"""The Loki client against a real Loki."""

import itertools
from collections import Counter

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from sind_monitoring.query.levels import at_least
from sind_monitoring.query.model import SECOND, LogFilter, LogSource

HOUR = 3600 * SECOND


def messages(lines):
    return [line.message for line in lines]


def push_singly(loki, lines):
    """Only within one push does Loki move lines with one time stamp apart."""
    for line in lines:
        loki.push([line])


@pytest.mark.parametrize("newest_first", [False, True])
def test_pages_past_5000_lines_that_share_time_stamps(loki, cluster, line, newest_first):
    sent = [line(n // 7 * 1000, f"line {n}", node=f"worker-{n % 7}") for n in range(12_000)]
    loki.push(sent)
    got = list(loki.logs().lines(LogFilter(cluster), newest_first=newest_first))
    assert Counter(got) == Counter(sent)
    assert got == sorted(sent, key=lambda one: (one.time, one.node))[:: -1 if newest_first else 1]


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_burst_with_one_time_stamp_keeps_its_order(loki, cluster, line, newest_first):
    sent = [line(0, str(n)) for n in range(6000)]
    loki.push(sent)
    got = loki.logs().lines(LogFilter(cluster), newest_first=newest_first)
    assert messages(got) == messages(sent)[:: -1 if newest_first else 1]


@pytest.mark.parametrize("newest_first", [False, True])
def test_more_than_a_page_at_one_time(loki, cluster, line, newest_first):
    sent = [line(0, "before"), *(line(1, str(n)) for n in range(120)), line(2, "after")]
    push_singly(loki, sent)
    got = list(loki.logs(page=20).lines(LogFilter(cluster), newest_first=newest_first))
    assert Counter(got) == Counter(sent)
    assert [one.time for one in got] == sorted((one.time for one in sent), reverse=newest_first)


def test_crowded_moments_of_like_lines(loki, cluster, line):
    sent = [
        *(line(0, "the same", node=f"worker-{n}", unit=f"u{n % 2}.service") for n in range(12)),
        *(line(1, "x" * 2500 + "\n🙂" + tail) for tail in ["", *"ab]^\\-üЖ🙂\n", "aa", "ab"]),
        *(line(2, "y" * n) for n in range(1, 12)),
    ]
    push_singly(loki, sent)
    assert Counter(loki.logs(page=4).lines(LogFilter(cluster))) == Counter(sent)


def test_a_limit_takes_the_first_lines_of_either_order(loki, cluster, line):
    push_singly(loki, [line(n // 10, f"{n:02}") for n in range(30)])
    logs, wanted = loki.logs(), LogFilter(cluster)
    assert messages(logs.lines(wanted, limit=3)) == ["00", "01", "02"]
    assert messages(logs.lines(wanted, limit=3, newest_first=True)) == ["29", "28", "27"]
    assert messages(logs.lines(wanted, limit=0)) == []


def test_a_page_too_large_for_one_reply(loki, cluster, line):
    sent = [line(n, f"{n} " + "x" * 200_000) for n in range(400)]
    for first in range(0, 400, 50):
        loki.push(sent[first : first + 50])
    assert [(one.time, len(one.message)) for one in loki.logs().lines(LogFilter(cluster))] == [
        (one.time, len(one.message)) for one in sent
    ]


def test_start_is_included_and_end_is_not(loki, cluster, line):
    sent = [line(n, str(n)) for n in range(5)]
    loki.push(sent)
    assert list(loki.logs().lines(LogFilter(cluster, start=sent[1].time, end=sent[3].time))) == sent[1:3]
    assert list(loki.logs().lines(LogFilter(cluster, start=sent[3].time, end=sent[1].time))) == []


def test_a_whole_week_is_read(loki, cluster, line):
    sent = [line(-hours * HOUR, f"{hours}h", node=f"worker-{hours}") for hours in (167, 100, 25, 5, 0)]
    loki.push(sent)
    assert list(loki.logs(page=2).lines(LogFilter(cluster))) == sent


def test_labels_select_exactly(loki, cluster, line):
    odd = 'a\\x2d"b`.service'
    loki.push(
        [
            line(0, "plain"),
            line(1, "tenth", node="worker-10"),
            line(2, "first", node="worker-1", level="crit"),
            line(3, "no unit", unit=""),
            line(4, "odd", unit=odd, level="warning"),
            line(5, "near", unit="slurmdXservice"),
        ]
    )
    logs = loki.logs()

    def found(**fields):
        return messages(logs.lines(LogFilter(cluster, **fields)))

    assert found() == ["plain", "tenth", "first", "no unit", "odd", "near"]
    assert found(nodes=("worker-1", "controller")) == ["first"]
    assert found(units=(odd,)) == ["odd"]
    assert found(units=(odd, "slurmd.service"), nodes=("worker-0",)) == ["plain", "odd"]
    assert found(levels=at_least("err")) == ["first"]
    assert LogSource(cluster, "worker-10") in logs.sources()
    assert logs.units(LogFilter(cluster, ("worker-0",))) == [odd, "slurmd.service", "slurmdXservice"]
    assert logs.units(LogFilter("never")) == []


def test_text_is_found_in_any_case_of_any_script(loki, cluster, line):
    loki.push([line(0, "РАБОТА Größe ΩMEGA JobId")])
    for text in ("работа", "GRÖßE", "ωmega", "jobid"):
        assert len(list(loki.logs().lines(LogFilter(cluster, text=text)))) == 1, text


_moments = itertools.count()
_hostile = st.lists(
    st.sampled_from([*"\\\"'`.*+?()[]{}|^$#%&=~!\n\t\0\x1b ü🙂aE", "\\E", "\\Q", "{{"]), min_size=1
)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.one_of(_hostile.map("".join), st.text(min_size=1)))
@example('"} |= "')
@example(".*")
@example("\ufeff")
@example("\ufffd")
def test_any_text_finds_itself_and_nothing_else(loki, cluster, line, text):
    at = next(_moments) * 2
    found, other = line(at, f"<{text}>"), line(at + 1, "\u2603")
    loki.push([found, other])
    wanted = LogFilter(cluster, text=text, start=found.time, end=other.time + 1)
    assert list(loki.logs().lines(wanted)) == [found]


def test_a_count_ends_to_the_nanosecond(loki, cluster, line):
    sent = [line(-2 * HOUR, "a namesake's"), *(line(n, str(n)) for n in range(5))]
    loki.push(sent[:1])
    loki.push(sent[1:])
    logs = loki.logs()
    assert logs.count(LogFilter(cluster, end=sent[4].time)) == 4
    assert logs.count(LogFilter(cluster, start=sent[1].time - HOUR, end=sent[4].time)) == 3
    assert logs.count(LogFilter(cluster, start=sent[4].time, end=sent[1].time)) == 0
