"""The series that the exporter makes of a controller's answer."""

import pytest
from prometheus_client.exposition import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from sind_monitoring.exporter import gauges, states


def node(name, state, reason=b""):
    return b"NodeName=%s State=%s Partitions=a,b" % (name, state) + (
        reason and b" Reason=%s [root@2026-01-01T00:00:00] Comment=x" % reason
    )


def series(nodes=(), jobs=(), answer=None):
    pending = b"\n".join(b"%s|~|%s|~|normal|~|" % job for job in jobs)
    answer = answer or b"\n".join(nodes) + b"\0" + pending + b"\0" * 5
    text = generate_latest(states.States(answer)).decode()
    return {
        family.name.removeprefix("sind_slurm_"): [(sample.labels, sample.value) for sample in family.samples]
        for family in text_string_to_metric_families(text)
    }


def reason_of(text):
    ((labels, _),) = series([node(b"w", b"IDLE+DRAIN", text)])["node_state"]
    return labels["reason"]


def test_a_node_has_one_state_in_sinfos_words():
    found = series([node(b"w0", b"IDLE"), node(b"w1", b"DOWN+NOT_RESPONDING", b"Not responding")])
    assert found["in_control"] == [({}, 1)]
    assert found["node_state"] == [
        ({"node": "w0", "role": "worker", "state": "idle", "reason": ""}, 1),
        ({"node": "w1", "role": "worker", "state": "down", "reason": "Not responding"}, 1),
    ]
    assert found["node_responding"] == [
        ({"node": "w0", "role": "worker"}, 1),
        ({"node": "w1", "role": "worker"}, 0),
    ]


def test_a_standby_only_says_that_it_is_one():
    assert series(answer=b"standby") == {"in_control": [({}, 0)]}


@pytest.mark.parametrize("answer", [b"", b"NodeName=w State=IDLE\0all|~|No", b"\0" * 7, b"HTTP/1.1 404"])
def test_an_answer_that_is_not_whole_gives_no_series(answer):
    with pytest.raises(states.NoStatesError):
        states.States(answer)


def test_a_reason_stays_text():
    assert reason_of('a "b" \\n $(c) %s é} 1\rup 0'.encode()) == 'a "b" \\n $(c) %s é} 1 up 0'
    assert reason_of(b"bad \xff\xf4\x90\x80\x80byte") == "bad byte"
    assert series(jobs=[(b"all", b"a\nup 0")])["jobs_pending"][0][0]["reason"] == "a up 0"


def test_a_long_reason_is_cut_between_letters_and_escapes():
    assert reason_of(("x" + "é" * 300).encode()) == "x" + "é" * 99
    assert reason_of(b"\\" * 999) == "\\" * gauges.LONGEST_LABEL


def test_lists_of_nodes_do_not_make_reasons_of_their_own():
    jobs = [(b"all", b"ReqNodeNotAvail, UnavailableNodes:w%d" % n) for n in range(3)]
    assert series(jobs=jobs)["jobs_pending"] == [({"partition": "all", "reason": "ReqNodeNotAvail"}, 3)]


def test_reasons_are_bounded_and_no_job_is_lost():
    pending = series(jobs=[(b"all", b"r%d" % (n % 150)) for n in range(300)])["jobs_pending"]
    assert len(pending) == states.MOST_REASONS + 1
    assert ({"partition": "", "reason": "other"}, 100) in pending
    assert sum(value for _, value in pending) == 300
