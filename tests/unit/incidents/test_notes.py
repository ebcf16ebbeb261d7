"""From faults and recoveries, through the files, to incidents."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sind_monitoring.agent import incidents
from sind_monitoring.records import incident_log, incident_story
from sind_monitoring.records.incident_log import DUE, Review


@pytest.fixture
def folder(tmp_path):
    (tmp_path / DUE).parent.mkdir()
    return tmp_path / "incidents"


def tell(folder, words):
    """`+cause` is a fault, and `-cause` a recovery."""
    for word in words.split():
        if word[0] == "+":
            incidents.fault("worker-1", word[1:], "evidence", folder=str(folder))
        else:
            incidents.recovered("worker-1", word[1:], folder=str(folder))
    found = incident_story.incidents(incident_log.read(str(folder), "worker-1").notes)
    return [one.cause + ("" if one.closed else " open") for one in found]


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("-slurmd", []),
        ("+slurmd +slurmd +slurmd", ["slurmd open"]),
        ("+slurmd -slurmd +slurmd", ["slurmd", "slurmd open"]),
        ("+munge +slurmd +node:unresponsive +check:pairs -munge -slurmd", ["munge open"]),
        ("+munge +slurmd +node:unresponsive +check:pairs -munge -slurmd -node", ["munge"]),
        ("+check:space +check:cpus +check:space -check:space", ["check:space open"]),
        ("+check:script:a +check:script:b -check:script", ["check:script:a"]),
        ("+check:scripts -check:script", ["check:scripts open"]),
        ("+check:space +slurmd -slurmd", ["check:space open", "slurmd"]),
        ("+slurmd +check:space -slurmd +check:space", ["slurmd", "check:space open"]),
        ("+down -slurmd -node", ["down open"]),
    ],
)
def test_one_fault_is_one_incident(folder, words, wanted):
    assert tell(folder, words) == wanted


def test_only_news_is_written_and_asks_for_a_review(folder):
    tell(folder, "+slurmd")
    (folder.parent / DUE).unlink()
    tell(folder, "+slurmd -munge")
    assert not (folder.parent / DUE).exists()
    assert len(incident_log.read(str(folder), "worker-1").notes) == 1


def test_two_nodes_that_see_one_fault_make_one_incident(folder, monkeypatch):
    for writer, words in (("worker-1", "+slurmd"), ("controller", "+node")):
        monkeypatch.setattr("socket.gethostname", lambda writer=writer: writer)
        found = tell(folder, words)
    assert (found, len(os.listdir(folder))) == (["slurmd open"], 2)


def test_no_note_is_lost_among_writers_on_one_node(folder):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: tell(folder, f"+check:{n}"), range(24)))
    assert len(incident_log.read(str(folder), "worker-1").notes) == 24


def test_a_clock_that_is_set_back_keeps_the_order(folder, monkeypatch):
    tell(folder, "+slurmd")
    earlier = time.time() - 3600
    monkeypatch.setattr("time.time", lambda: earlier)
    assert tell(folder, "-slurmd") == ["slurmd"]


@pytest.mark.parametrize(
    "junk",
    [
        b'{"version": 1, "ti',
        b"\xff\x00\n[]\n7\n",
        b'{"version": 1, "time": NaN, "event": "fault", "cause": "x"}\n',
        b'{"version": 1, "time": 5, "event": "fault", "cause": "\\u001b[2J"}\n',
        b'{"version": 2, "time": 5, "event": "fault", "cause": "x"}\n',
    ],
)
def test_a_line_that_is_no_note_spoils_no_other(folder, junk):
    tell(folder, "+slurmd")
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes() + junk)
    assert tell(folder, "-slurmd") == ["slurmd"]


def test_a_full_file_loses_its_older_half(folder, monkeypatch):
    monkeypatch.setattr(incident_log, "LARGEST_FILE", 2000)
    assert tell(folder, "+slurmd -slurmd " * 20 + "+munge")[-2:] == ["slurmd", "munge open"]
    (path,) = folder.iterdir()
    assert path.stat().st_size <= 2000
    assert all(json.loads(line) for line in path.read_text().splitlines())


def test_evidence_becomes_one_short_line(folder):
    incidents.fault("worker-1", "check:x", "a\n\x1b[1m b" + "c" * 999, folder=str(folder))
    (note,) = incident_log.read(str(folder), "worker-1").notes
    assert (note.evidence[:8], len(note.evidence)) == ("a [1m bc", 300)


def test_only_a_worker_has_incidents(folder):
    with pytest.raises(ValueError, match="not a worker's name"):
        incidents.fault("controller", "slurmd", "", folder=str(folder))


@pytest.mark.parametrize("text", [None, b"", b"[]", b'{"version": 2}', b'{"version": 1, "partitions": 3}'])
def test_a_review_that_cannot_be_read_is_none(text):
    assert Review.decode(text) == Review()
