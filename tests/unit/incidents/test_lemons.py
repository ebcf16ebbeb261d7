from fractions import Fraction

import pytest

from sind_monitoring.operations.health import survey
from sind_monitoring.records.incident_log import Note
from sind_monitoring.records.incident_story import Incident
from sind_monitoring.records.lemons import DAY, Figures, Life, judge

NOW = 1_800_000_000


def life(count=0, *, age=100 * DAY, ago=()):
    times = [*(NOW - seconds for seconds in ago), *[NOW - 1] * count]
    return Life([Incident([Note(at, "fault", "slurmd")], closed=at) for at in times], NOW - age)


def judged(*lives, partitions=None):
    named = {f"w{n}": life(one) if isinstance(one, int) else one for n, one in enumerate(lives)}
    return judge(named, partitions and {name: text.split() for name, text in partitions.items()}, NOW)


def lemons(*lives, partitions=None):
    return " ".join(name for name, own in judged(*lives, partitions=partitions).items() if own.lemon)


@pytest.mark.parametrize(
    ("figures", "missed"),
    [
        (Figures(3, 30, median=Fraction(1, 30)), []),
        (Figures(2, 1, median=Fraction(0)), ["incidents"]),
        (Figures(3, 31, median=Fraction(0)), ["rate"]),
        (Figures(3, 30, median=Fraction(1001, 30000)), ["median"]),
        (Figures(9, 30, median=Fraction(1, 10)), []),  # in floats, 3 * 0.1 is above 0.3
        (Figures(9, 30), ["median"]),
        (Figures(0, 1, median=Fraction(0)), ["incidents", "median", "rate"]),
    ],
)
def test_each_threshold_holds_at_its_boundary_and_decides_alone(figures, missed):
    assert [name for name, holds in figures.thresholds.items() if not holds] == missed
    assert figures.lemon == (not missed)


@pytest.mark.parametrize(
    ("counts", "wanted"),
    [
        ((3, 0, 0), "w0"),
        ((2, 0, 0), ""),
        ((3, 1, 1), "w0"),
        ((5, 2, 2), ""),
        ((6, 2, 2), "w0"),
        ((4, 2, 1, 0), ""),
        ((5, 2, 1, 0), "w0"),
        ((9, 9, 9), ""),
        ((3, 4, 0, 0, 0), "w0 w1"),
        ((3, 1), "w0"),
        ((5, 2), ""),
        ((50,), ""),
        ((), ""),
    ],
)
def test_a_lemon_stands_out_from_the_median(counts, wanted):
    assert lemons(*counts) == wanted


def test_an_incident_counts_for_thirty_days():
    assert lemons(life(2, ago=[30 * DAY - 1]), 0, 0) == "w0"
    assert lemons(life(2, ago=[30 * DAY]), 0, 0) == ""


@pytest.mark.parametrize(
    ("age", "days"), [(-60, 1), (120, 1), (DAY, 1), (DAY + 1, 2), (30 * DAY, 30), (400 * DAY, 30)]
)
def test_a_rate_is_over_the_days_that_the_worker_has_begun(age, days):
    assert judged(life(3, age=age))["w0"].rate == Fraction(3, days)


def test_a_worker_is_as_old_as_its_first_incident_and_old_if_nothing_tells():
    assert life(age=60, ago=[9.5 * DAY]).days(NOW) == 10
    assert Life([]).days(NOW) == 30


def test_a_new_worker_is_compared_by_rate_and_not_by_count():
    assert lemons(life(3, age=2 * DAY), 3, 3) == "w0"
    assert lemons(life(1, age=60), 0, 0) == ""


def test_peers_are_those_of_the_smallest_partition():
    partitions = {"all": "w0 w1 w2 w3 w4 w5 w6", "flaky": "w0 w1 w2", "solo": "w6"}
    found = judged(4, 4, 4, 0, 0, 0, 0, partitions=partitions)
    assert [(found[name].partition, found[name].lemon) for name in ("w0", "w6")] == [
        ("flaky", False),
        ("all", False),
    ]
    assert lemons(12, 4, 4, 0, 0, 0, 0, partitions=partitions) == "w0"
    assert lemons(0, 0, 0, 0, 0, 0, 3, partitions=partitions) == "w6"


def test_a_tie_between_partitions_favours_the_worker():
    assert lemons(3, 0, 3, partitions={"a": "w0 w1", "b": "w0 w2"}) == ""


def test_a_worker_in_no_partition_and_one_that_is_gone_are_no_peers():
    assert lemons(9, 0, 0, partitions={"a": "w1 w2"}) == ""
    assert lemons(9, 0, partitions={"a": "w0 gone"}) == ""


@pytest.mark.parametrize(
    ("figures", "text"),
    [
        (Figures(0, 1), "no incidents in 1 day"),
        (Figures(1, 1), "1 incident in 1 day: 1 a day, and it has no peer in a partition to compare it with"),
        (
            Figures(5, 12, 0, "p", Fraction(1, 10)),
            '5 incidents in 12 days: 0.41 a day, 4.16 times the median of 0.1 in partition "p"',
        ),
        (
            Figures(3, 1, 0, "p", Fraction(0)),
            '3 incidents in 1 day: 3 a day, against a median of 0 in partition "p"',
        ),
    ],
)
def test_figures_as_a_sentence(figures, text):
    assert survey.summary(figures) == text
