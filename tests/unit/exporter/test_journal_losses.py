import os

import pytest

from sind_monitoring.exporter import journal_losses
from sind_monitoring.exporter.journal_losses import STALLED_SECONDS, Losses
from sind_monitoring.exporter.listing import Cluster, Node

MADE = 1_700_000_000


class FakeLoki:
    """Has `count` lines from before the rotation. Later ones exist while it is `reading`."""

    def __init__(self):
        self.count, self.reading, self.asked = 0, True, []

    def __call__(self, address, endpoint, **fields):
        if self.count is None:
            raise ConnectionRefusedError
        self.asked.append(fields["query"])
        return [{"value": [0, str(self.count)]}] if endpoint == "query" else ["a stream"] * self.reading


class Journal:
    def __init__(self, root, loki):
        self.cluster = Cluster("lab", "dev", 15, (Node("worker-0", "worker", "id", {}),), loki=loki)
        self.folder = root / "dev/worker-0/machine"
        self.folder.mkdir(parents=True)
        (root / "dev/worker-0.json").touch()
        os.utime(root / "dev/worker-0.json", (MADE, MADE))
        self.losses = Losses(self, str(root))

    def clusters(self):
        return [self.cluster]

    def rotated(self, number, seconds, size=0):
        path = self.folder / f"system@{'a' * 32}-{number:016x}-{(MADE + seconds) * 10**6:016x}.journal"
        path.touch()
        os.truncate(path, size)

    def figures(self, now=0):
        self.losses.look(now)
        return [value for _, _, value in self.losses.samples(self.cluster)]


@pytest.fixture
def loki(monkeypatch):
    monkeypatch.setattr(journal_losses, "_ask", fake := FakeLoki())
    return fake


@pytest.mark.parametrize(
    ("number", "size", "lost"),
    [(1, 0, 0), (1, 60 * 2**20, 0), (5001, 0, 5000), (301, 60 * 2**20, 300), (301, 0, 0)],
    ids=["rotated", "full", "short lines", "long lines", "early boot counted twice"],
)
def test_without_loki_all_that_was_dropped_is_lost(tmp_path, number, size, lost):
    journal = Journal(tmp_path, "")
    assert journal.figures() == [0]
    journal.rotated(number, 10, size)
    journal.rotated(number + 9000, 20)
    assert journal.figures() == [lost]


def test_a_file_that_a_power_cut_left_holds_the_earlier_lines(tmp_path):
    journal = Journal(tmp_path, "")
    journal.rotated(5001, 10)
    (journal.folder / f"system@{(MADE + 5) * 10**6:016x}-{'b' * 16}.journal~").touch()
    assert journal.figures() == [0]


def test_what_loki_got_of_this_node_is_not_lost(tmp_path, loki):
    journal = Journal(tmp_path, "loki:3100")
    journal.rotated(5001, 10)
    loki.count = 3000
    assert journal.figures() == [2000]
    assert loki.asked[-1] == 'sum(count_over_time({cluster="dev", node="worker-0"}[10001ms]))'
    assert (journal.figures(3600), len(loki.asked)) == ([2000], 2)
    loki.count = 6020
    next(journal.folder.iterdir()).unlink()
    journal.rotated(6001, 20)
    assert journal.figures(3601) == [0]


def test_a_reader_that_has_ended_shows_until_it_reads_again(tmp_path, loki):
    journal = Journal(tmp_path, "loki:3100")
    journal.rotated(5001, 10)
    loki.reading = False
    assert [journal.figures(now) for now in range(1, 6)] == [[0, 1]] * 5
    assert len(loki.asked) == 2
    assert journal.figures(STALLED_SECONDS + 1) == [5000, 1]
    loki.reading = True
    assert journal.figures(2 * STALLED_SECONDS + 1) == [5000]


def test_lines_that_alloy_still_holds_are_never_called_lost(tmp_path, loki):
    journal = Journal(tmp_path, "loki:3100")
    journal.rotated(5001, 10)
    for look, (loki.count, loki.reading) in enumerate([(0, False), (3000, False), (5000, True)]):
        assert journal.figures(look * STALLED_SECONDS) == ([0] if loki.reading else [0, 1])


def test_a_loki_that_is_away_makes_up_no_loss(tmp_path, loki):
    journal = Journal(tmp_path, "loki:3100")
    journal.rotated(5001, 10)
    loki.count = None
    assert journal.figures() == [0]
    loki.count = 4000
    assert journal.figures(1) == [1000]
