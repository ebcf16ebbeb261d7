"""The shell code that turns sinfo's and squeue's output into metrics."""

import subprocess

from prometheus_client.parser import text_string_to_metric_families

from sind_monitoring import bundled


def series(*records):
    script = bundled.text("states/series.sh") + "\nexport LC_ALL=C; series"
    data = b"".join(b"\x1e" + b"\x1f".join(record) + b"\n" for record in records)
    text = subprocess.run(["bash", "-c", script], input=data, capture_output=True, check=True).stdout.decode()
    return {
        family.name.removeprefix("sind_slurm_"): [(one.labels, one.value) for one in family.samples]
        for family in text_string_to_metric_families(text)
    }


def reason_of(text):
    ((labels, _),) = series((b"node", b"w", b"drained", text))["node_state"]
    return labels["reason"]


def test_a_node_in_two_partitions_has_one_state_without_sinfos_marks():
    found = series(*[(b"node", b"w0", b"idle", b"none")] * 2, (b"node", b"w1", b"down*", b"Not responding"))
    assert found["node_state"] == [
        ({"node": "w0", "role": "worker", "state": "idle", "reason": ""}, 1),
        ({"node": "w1", "role": "worker", "state": "down", "reason": "Not responding"}, 1),
    ]
    assert [value for _, value in found["node_responding"]] == [1, 0]


def test_a_reason_stays_text():
    assert reason_of('a "b" \\n $(c) %s é} 1\nup 0'.encode()) == 'a "b" \\n $(c) %s é} 1 up 0'
    assert reason_of(b"bad \xff\xf4\x90\x80\x80byte") == "bad byte"


def test_a_long_reason_is_cut_between_letters_and_escapes():
    assert reason_of(("x" + "é" * 300).encode()) == "x" + "é" * 99
    assert reason_of(b"\\" * 999) == "\\" * 200


def test_lists_of_nodes_do_not_make_reasons_of_their_own():
    jobs = [(b"job", b"%d" % n, b"all", b"ReqNodeNotAvail, UnavailableNodes:w%d" % n) for n in range(3)]
    assert series(*jobs)["jobs_pending"] == [({"partition": "all", "reason": "ReqNodeNotAvail"}, 3)]


def test_reasons_are_bounded_and_no_job_is_lost():
    pending = series(*[(b"job", b"1", b"all", b"r%d" % (n % 150)) for n in range(300)])["jobs_pending"]
    assert len(pending) == 100 + 1
    assert ({"partition": "", "reason": "other"}, 100) in pending
    assert sum(value for _, value in pending) == 300
