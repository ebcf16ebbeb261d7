from dataclasses import replace
from types import SimpleNamespace

import pytest

from sind_monitoring.errors import SindError
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import SECOND, Gap
from sind_monitoring.verify.judge import judge
from sind_monitoring.verify.rules import load
from sind_monitoring.verify.wait_for_data import DROPPED, dropped_lines, log_gaps
from tests.doubles.recorded_sources import T0, FakeRun


@pytest.fixture
def run():
    """Its store is the journals."""
    return FakeRun()


@pytest.fixture
def loki():
    return FakeRun()


def verdict(run, loki, dropped=0):
    both, subject = MergedLogs(run.store, loki.store), run.subject()
    return judge(subject, run.store, both, load(None), lambda: log_gaps(both, subject, lambda: dropped))


def test_a_deleted_workers_error_that_was_never_shipped_fails(run, loki):
    run.did("delete", "worker-2", 101, 102)
    run.log(100, "worker-2", "mine.service", "error: last words")
    assert [one.node for one in verdict(run, loki).violations] == ["worker-2"]


def test_each_line_counts_once_wherever_it_is(run, loki):
    for time in (200, 200, 300, 400):
        run.log(time, "db", "mine.service", "error: again")
    loki.log(100, "db", "mine.service", "error: again")
    shipped = [*run.store.held[:2], run.store.held[3]]
    loki.store.held += [replace(line, time=line.time + 1) for line in shipped]
    assert [one.count for one in verdict(run, loki).violations] == [5]


def test_loki_fills_a_rotation_only_if_it_has_read_past_it_and_nothing_was_dropped(run, loki):
    assert verdict(run, loki, dropped=7).passed
    run.store.lost.append(Gap("default", "db", (T0 + 300) * SECOND, 9))
    loki.log(200, "db", "", "before", "info")
    loki.log(400, "controller", "", "of another node", "info")
    assert verdict(run, loki).exit_code == 3
    loki.log(400, "db", "", "after", "info")
    assert verdict(run, loki).passed
    assert [one.evidence for one in verdict(run, loki, dropped=7).having("unknown")] == [(f"{DROPPED} is 7",)]


def test_a_dead_loki_neither_passes_nor_hides_an_error(run, loki):
    loki.store.logs_failure = SindError("loki is stopped")
    assert verdict(run, loki).exit_code == 3
    run.log(100, "db", "mine.service", "error: seen")
    assert verdict(run, loki).exit_code == 1


def test_only_the_local_writers_drops_count():
    counts = {"loki.write.local": 2.0, "loki.write.forward_dev": 50.0}
    rows = [(DROPPED, {"component_id": name}, count) for name, count in counts.items()]
    assert dropped_lines(SimpleNamespace(alloy_metrics=lambda _: rows)) == 2
