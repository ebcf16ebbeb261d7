from dataclasses import replace

import pytest

from sind_monitoring.errors import SindError
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import SECOND, Gap
from sind_monitoring.verify.judge import judge
from sind_monitoring.verify.rules import load
from tests.doubles.recorded_sources import T0, FakeRun


@pytest.fixture
def run():
    """Its store is the journals."""
    return FakeRun()


@pytest.fixture
def loki():
    return FakeRun()


def verdict(run, loki):
    return judge(run.subject(), run.store, MergedLogs(run.store, loki.store), load(None))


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


def test_loki_fills_a_rotation_only_if_it_has_every_line(run, loki):
    run.store.lost.append(Gap("default", "db", (T0 + 300) * SECOND, 2))
    loki.log(200, "db", "", "before", "info")
    loki.log(250, "controller", "", "of another node", "info")
    loki.log(400, "db", "", "after", "info")
    (gap,) = verdict(run, loki).findings
    assert (gap.status, gap.evidence[0][:10]) == ("unknown", "1 entries ")
    loki.log(100, "db", "", "the first", "info")
    assert verdict(run, loki).passed


def test_a_dead_loki_hides_no_error_and_fills_no_rotation(run, loki):
    loki.store.logs_failure = SindError("loki is stopped")
    run.store.lost.append(Gap("default", "db", (T0 + 300) * SECOND, 2))
    assert verdict(run, loki).exit_code == 3
    run.log(100, "db", "mine.service", "error: seen")
    assert verdict(run, loki).exit_code == 1
