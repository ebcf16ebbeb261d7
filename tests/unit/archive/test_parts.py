import hashlib
import struct
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sind_monitoring import saving
from sind_monitoring.archive import remote, samples, subject
from sind_monitoring.archive.format import WINDOW_MS, Member, Series
from sind_monitoring.archive.spool import open_spool
from sind_monitoring.errors import SindError
from sind_monitoring.query import stored
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.stored import StoredJobs
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import LogFilter, LogLine, LogSource
from sind_monitoring.realm.state import State
from tests.doubles.fake_stack import FakeStack
from tests.support import archives
from tests.support.plans import SMALL, plan

LINES = [
    LogLine(
        1000 * n,
        "dev",
        f"worker-{n % 3}",
        "worker",
        ("a.service", "")[n % 2],
        ("info", "err")[n % 5 == 0],
        f"Ä.{n}",
    )
    for n in range(1, 60)
]


def logs_of(given_lines):
    pieces = list(stored.pieces(given_lines, size=900))
    index = stored.Index("dev", [piece for piece, _ in pieces], [])
    return stored.StoredLogs(lambda: index, lambda number: pieces[number][1])


def test_the_end_of_a_series_is_told_from_every_other_value():
    values = [None, "NaN", "Infinity", "-Infinity", 0.0, -0.0, 5e-324, 0.1]
    patterns = remote.bits(values)
    assert patterns[0] == 0x7FF0000000000002
    assert struct.pack("7Q", *patterns[1:])[8:] == struct.pack("6d", *map(float, values[2:]))
    assert list(map(repr, remote.values(patterns))) == list(map(repr, values))
    assert remote.values([0xFFF8000000000000]) == ["NaN"]


@pytest.mark.parametrize("per_second", [0, 3, 20_000])
def test_windows_cover_the_run_once_and_shrink_to_fit_into_memory(per_second):
    asked = []

    def read(start, end):
        asked.append((start, end))
        return [Series({}, [], range((end - start + 1) * per_second // 1000))]

    sizes = [len(window[0].values) for window in samples.windows(read, 5, 3 * WINDOW_MS)]
    assert [start for start, _ in asked] == [5, *(end + 1 for _, end in asked[:-1])]
    assert asked[-1][1] == 3 * WINDOW_MS
    assert max(end - start for start, end in asked) < WINDOW_MS
    assert max(sizes[1:]) <= samples.WINDOW_SAMPLES


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.builds(
        LogFilter,
        cluster=st.sampled_from(["", "dev", "dev", "other"]),
        nodes=st.sampled_from([(), ("worker-1",), ("worker-0", "worker-2")]),
        units=st.sampled_from([(), ("a.service",)]),
        levels=st.sampled_from([(), ("err",)]),
        text=st.sampled_from(["", "ä.1", ".."]),
        start=st.none() | st.integers(0, 60).map((1000).__mul__),
        end=st.none() | st.integers(0, 60).map((1000).__mul__),
    )
)
def test_stored_lines_are_filtered_across_pieces(wanted):
    expected = [
        line
        for line in LINES
        if wanted.cluster != "other"
        and all(
            not some or one in some for one, some in ((line.node, wanted.nodes), (line.unit, wanted.units))
        )
        and line.level in (wanted.levels or ("info", "err"))
        and wanted.text in line.message.lower()
        and (wanted.start or 0) <= line.time
        and (wanted.end is None or line.time < wanted.end)
    ]
    logs = logs_of(LINES)
    assert list(logs.lines(wanted)) == list(logs.follow(wanted)) == expected
    assert list(logs.lines(wanted, limit=9, newest_first=True)) == expected[::-1][:9]


def test_stored_lines_know_their_nodes_and_units():
    assert logs_of(LINES).sources() == [LogSource("dev", f"worker-{n}") for n in range(3)]
    assert logs_of(LINES).units(LogFilter(nodes=("worker-1",))) == ["a.service"]


def test_the_journals_add_what_loki_has_yet_to_get():
    late = {"worker-0": 40_000, "worker-1": 20_000, "worker-2": 0}
    shipped = [replace(line, time=line.time + 7) for line in LINES if line.time < late[line.node]]
    kept = [line for line in LINES if line.node != "worker-0" or line.time > 30_000]
    found = MergedLogs(logs_of(kept), logs_of(shipped)).lines(LogFilter("dev"))
    assert [line.message for line in found] == [line.message for line in LINES]


def test_a_part_that_fails_keeps_what_it_gave(tmp_path):
    def parts():
        yield b"first\n"
        raise SindError("gone")

    with open_spool(tmp_path) as spool:
        spool.add("a", [b"other"])
        with pytest.raises(SindError):
            spool.add("b", parts())
        spool.add("c", [])
        assert spool.members["b"] == Member(6, hashlib.sha256(b"first\n").hexdigest())
        assert spool.read("b", 0, 6) == b"first\n"
        assert list(tmp_path.iterdir()) == []


def test_an_export_that_is_interrupted_leaves_the_earlier_one(tmp_path):
    path = tmp_path / "run.tar.gz"
    path.write_text("earlier")

    def interrupted():
        with saving.writing(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(one, one.read_text()) for one in tmp_path.iterdir()] == [(path, "earlier")]


def test_a_cluster_whose_record_is_damaged_can_still_be_exported():
    realm = FakeStack(plan("lite", SMALL))
    realm.state = lambda inventory: State.decode("lab", {"records/realm.json": b"{"})
    found = subject.find(realm, realm.inventory(), "dev")
    assert (found.record, found.stack, found.scope.seconds) == (None, "lite", 8 * 86400)


def test_the_jobs_of_format_1_can_still_be_read():
    """A new field of a job needs a default."""
    jobs = StoredJobs(archives.unpack(archives.FORMAT_1)["jobs.json"])
    assert [(job.id, job.exit_code) for job in jobs.history().jobs] == [("1", 0), ("2", 1)]
    assert [job.state for job in jobs.history([JobId(2)]).jobs] == ["FAILED"]
    with pytest.raises(SindError, match="no job 2_1"):
        jobs.history([JobId.parse("2_1")])
