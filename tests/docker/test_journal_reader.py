"""The lite stack's reader on journals that a real journald writes."""

import itertools
import time
from contextlib import closing
from dataclasses import replace

import pytest

from sind_monitoring.query.levels import at_least
from sind_monitoring.query.model import LogFilter, LogSource
from tests.support.journal_corpus import CORPUS
from tests.support.journald import ROTATE, Journals, as_sent, journal_container

ALL = LogFilter()
MINE = LogFilter(text="mine")
_numbers = itertools.count()


@pytest.fixture(scope="module")
def container(engine, images):
    with journal_container(engine, images) as made:
        yield made


@pytest.fixture
def journals(container):
    # Short, because it becomes a part of a socket's path.
    tree = Journals(*container, f"/j{next(_numbers)}")
    yield tree
    tree.shell(f"kill -9 $(find /run/journald{tree.root} -name pid -printf '%p ' | xargs -r awk 1) || true")


def mine(*words):
    return [f"mine {word}" for word in words]


def messages(lines):
    return [line.message for line in lines]


def flood(count):
    """Lines too short to be compressed."""
    return [f"mine {n} {'x' * 400}" for n in range(count)]


def test_the_corpus_gets_its_units_and_levels(journals):
    journals.write("dev/controller", [as_sent(entry) for entry in CORPUS])
    wanted = {entry.fields["MESSAGE"] for entry in CORPUS}
    lines = [line for line in journals.logs.lines(ALL) if line.message in wanted]
    assert [(line.message, line.unit, line.level) for line in lines] == [
        (entry.fields["MESSAGE"], entry.unit, entry.level) for entry in CORPUS
    ]
    assert {(line.cluster, line.node, line.role) for line in lines} == {("dev", "controller", "controller")}
    chosen = LogFilter(units=("mariadb.service", "munge.service"), levels=at_least("err"))
    expected = [line for line in lines if line.unit in chosen.units and line.level == "err"]
    assert len(expected) == 3
    assert list(journals.logs.lines(chosen)) == expected
    assert list(journals.logs.lines(chosen, newest_first=True)) == expected[::-1]
    of_slurmd = [line for line in lines if line.unit == "slurmd.service"]
    assert list(journals.logs.lines(LogFilter(units=("slurmd.service",)))) == of_slurmd
    assert set(chosen.units) < set(journals.logs.units(ALL))


def test_nodes_and_files_are_merged_in_time_order(journals):
    journals.write("dev/worker-1", mine(0))
    journals.write("dev/worker-0", [*mine(1), ROTATE, *mine(2)])
    journals.write("zeta/worker-1", mine(3))
    journals.write("dev/worker-1", [ROTATE, *mine(4, 5)])
    logs = journals.logs
    lines = list(logs.lines(MINE))
    assert messages(lines) == mine(*range(6))
    assert list(logs.lines(MINE, newest_first=True)) == lines[::-1]
    assert list(logs.lines(MINE, limit=2)) == lines[:2]
    assert messages(logs.lines(LogFilter("dev", ("worker-1",), text="MINE"))) == mine(0, 4, 5)
    between = replace(MINE, start=lines[1].time, end=lines[4].time)
    assert list(logs.lines(between)) == lines[1:4]
    assert list(logs.lines(between, newest_first=True, limit=2)) == [lines[3], lines[2]]
    assert logs.gaps(ALL) == []


def test_binary_huge_and_missing_messages(journals):
    sent = ["mine \udcff\0\x1b[2J", "mine " + "x" * 2_000_000, {"OTHER": "mine"}, "mine .*", "mine РАБОТА"]
    journals.write("dev/worker-0", sent)
    binary, huge, *rest = messages(journals.logs.lines(MINE))
    assert (binary, len(huge), rest) == ("mine \ufffd\0\x1b[2J", 256 * 1024, sent[3:])
    assert messages(journals.logs.lines(LogFilter(text=".*"))) == ["mine .*"]
    assert messages(journals.logs.lines(LogFilter(text="работа"))) == [sent[4]]


def test_a_deleted_node_answers_for_a_week(journals):
    now = int(time.time())
    for name, days in (("expired", 7.01), ("kept", 6.99)):
        journals.write(f"{name}/worker-0", mine(name))
        journals.kill(f"{name}/worker-0")
        archive = f".archive/{now - int(days * 86400)}"
        journals.shell(f"mkdir -p {archive}; mv {name} {archive}")
    journals.write("kept/worker-0", mine("again"))
    lines = list(journals.logs.lines(MINE))
    assert [(line.message, line.role) for line in lines] == [
        ("mine kept", "worker"),
        ("mine again", "worker"),
    ]
    assert journals.logs.sources() == [LogSource("kept", "worker-0")]


def test_a_power_cut_loses_and_doubles_nothing(journals, caplog):
    journals.write("dev/worker-0", mine(0, 1))
    journals.kill("dev/worker-0")
    journals.write("dev/worker-0", mine(2))
    assert messages(journals.logs.lines(MINE)) == mine(0, 1, 2)
    assert (journals.logs.gaps(ALL), caplog.messages) == ([], [])


@pytest.mark.parametrize(
    "damage",
    [
        "truncate -s 5000 $f",
        "shred -n1 -s 300 $f",
        "dd if=/dev/zero of=$f bs=4k seek=1 count=200 conv=notrunc",
    ],
    ids=["cut", "header", "zeros"],
)
def test_a_damaged_file_spoils_only_itself(journals, caplog, damage):
    journals.write("dev/worker-0", [*mine("lost"), ROTATE, *mine("kept")], cap="8M")
    journals.kill("dev/worker-0")
    journals.shell(f"f=$(echo dev/worker-0/*/system@*); {damage}; touch -d '1 minute ago' $f")
    assert messages(journals.logs.lines(MINE)) == mine("kept")
    [warning] = caplog.messages
    assert "of dev/worker-0 is damaged" in warning


def test_links_and_pipes_in_a_node_s_folder_are_left_alone(journals, caplog):
    journals.write("dev/worker-0", mine(0))
    journals.write("dev/worker-1", mine(1))
    journals.shell(
        "ln -s $PWD/dev/worker-0/* dev/worker-1/linked; cd dev/worker-1/$(cat /etc/machine-id); "
        "ln -s ../linked/system.journal link.journal; mkfifo pipe.journal"
    )
    assert messages(journals.logs.lines(replace(MINE, nodes=("worker-1",)))) == mine(1)
    assert caplog.messages == []


def test_rotation_is_a_gap(journals):
    journals.write("dev/worker-0", flood(4000), cap="2M")
    journals.write("dev/worker-1", mine("calm"))
    lines = list(journals.logs.lines(LogFilter(nodes=("worker-0",))))
    numbers = [int(line.message.split()[1]) for line in lines if line.message.startswith("mine")]
    assert numbers == list(range(numbers[0], 4000))
    [gap] = journals.logs.gaps(ALL)
    assert (gap.cluster, gap.node, gap.until) == ("dev", "worker-0", lines[0].time)
    # The rest is journald's own lines.
    assert 0 < numbers[0] <= gap.entries < numbers[0] + 50
    assert journals.logs.gaps(LogFilter(start=gap.until)) == []


def test_rotation_under_a_slow_reader_is_told(journals, caplog):
    journals.write("dev/worker-0", flood(8000), cap="8M")
    lines = journals.logs.lines(MINE)
    first = next(lines)
    journals.write("dev/worker-0", [f"other {n} {'y' * 400}" for n in range(11_000)])
    numbers = [int(line.message.split()[1]) for line in (first, *lines)]
    assert numbers == sorted(set(numbers))
    assert numbers[-1] < 7999
    assert any("rotated faster than it was read" in warning for warning in caplog.messages)


def test_follow_through_rotation_new_nodes_and_archiving(journals, caplog):
    journals.write("dev/worker-0", mine("history"))
    with closing(journals.logs.follow(MINE)) as following:

        def expect(*words):
            assert [next(following).message for _ in words] == mine(*words)

        expect("history")
        journals.write("dev/worker-0", [*mine(1), ROTATE, *mine(2, 2)])
        expect(1, 2, 2)
        journals.write("dev/worker-1", mine("new node"))
        expect("new node")
        journals.kill("dev/worker-0")
        journals.shell("a=.archive/$(date +%s)/dev; mkdir -p $a; mv dev/worker-0 dev/worker-0.json $a")
        journals.write("dev/worker-0", mine("made again"))
        expect("made again")
        journals.write("dev/worker-1", mine("last"))
        expect("last")
    assert caplog.messages == []


def test_follow_a_unit_that_has_not_logged_yet(journals):
    journals.write("dev/worker-0", [{"MESSAGE": "first", "UNIT": "a.service"}])
    journals.write("dev/worker-1", ["other"])
    with closing(journals.logs.follow(LogFilter(units=("a.service",)))) as following:
        assert next(following).message == "first"
        for node in ("worker-1", "worker-0", "worker-1"):
            journals.write(f"dev/{node}", ["other", {"MESSAGE": node, "UNIT": "a.service"}])
            assert next(following).message == node
