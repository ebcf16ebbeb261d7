import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sind_monitoring.cli.query import choose_step
from sind_monitoring.errors import InputError
from sind_monitoring.query.formats import Columns, as_json, table
from sind_monitoring.query.logql import logql, selector
from sind_monitoring.query.model import LogFilter, LogLine

TIME = 1_798_164_246_925_113_002
PLUMBING = {"realm": "sind", "job": "slurm-nodes", "instance": "controller:6817"}


def line(message, unit="slurmd.service"):
    return LogLine(TIME, "dev", "worker-0", "worker", unit, "err", message)


def test_a_line_for_people():
    shown = Columns(["controller.dev"], (), colour=False)(line("red \x1b[31m\r\nsecond", unit=""))
    assert (
        shown
        == "2026-12-25T02:04:06.925Z worker-0.dev   -                 err     red \\x1b[31m\\r\n    second"
    )


def test_a_line_as_json():
    assert as_json(line("ü")) == (
        '{"time": "2026-12-25T02:04:06.925113Z", "cluster": "dev", "node": "worker-0", '
        '"unit": "slurmd.service", "level": "err", "message": "ü"}'
    )


@settings(derandomize=True)
@given(st.text(st.one_of(st.characters(max_codepoint=0xA0), st.sampled_from("\u2028\u2029\u202e🙂"))))
def test_no_control_character_is_printed_and_json_keeps_them_all(text):
    human, document = Columns([], (), colour=False)(line(text, unit=text)), as_json(line(text))
    assert {letter for letter in human + document if unicodedata.category(letter) == "Cc"} <= {"\n", "\t"}
    assert len(document.splitlines()) == 1
    assert json.loads(document)["message"] == text


def test_a_vector_keeps_its_order_and_drops_labels_that_say_nothing():
    result = [
        {"metric": {"__name__": "m", "zone": "a\nb", "node": "worker-1", **PLUMBING}, "value": [1, "2e+09"]},
        {"metric": {"__name__": "m", "node": "worker-0", **PLUMBING}, "value": [1, "NaN"]},
    ]
    assert table({"resultType": "vector", "result": result}) == (
        ["METRIC", "NODE", "ZONE", "VALUE"],
        [["m", "worker-1", "a\\nb", "2e+09"], ["m", "worker-0", "-", "NaN"]],
    )


def test_a_label_that_tells_series_apart_or_was_asked_for_is_shown():
    def headers(*metrics):
        return table({"resultType": "vector", "result": [{"metric": m, "value": [1, "1"]} for m in metrics]})[
            0
        ]

    assert headers(PLUMBING, {**PLUMBING, "job": "slurm-jobs"}) == ["JOB", "VALUE"]
    assert headers({"realm": "sind"}) == ["REALM", "VALUE"]


def test_a_matrix_and_a_scalar():
    result = [{"metric": {"node": "db"}, "values": [[1798164246.925, "1"], [1798164261, "2"]]}]
    assert table({"resultType": "matrix", "result": result}) == (
        ["NODE", "TIME", "VALUE"],
        [["db", "2026-12-25T02:04:06.925Z", "1"], ["db", "2026-12-25T02:04:21.000Z", "2"]],
    )
    assert table({"resultType": "scalar", "result": [1, "0.5"]}) == (["VALUE"], [["0.5"]])


@pytest.mark.parametrize(("since", "step"), [(10, 15), (3600, 15), (7200, 30), (7 * 86400, 2520)])
def test_the_default_step_grows_with_the_range(since, step):
    assert choose_step(since, None) == step


@pytest.mark.parametrize(
    ("since", "step", "complaint"),
    [
        (None, 5, "needs a range"),
        (0, None, "is zero"),
        (60, 0, "at least 0.006s"),
        (86400, 1, "at least 7.855s"),
    ],
)
def test_bad_steps(since, step, complaint):
    with pytest.raises(InputError, match=complaint):
        choose_step(since, step)


def test_logql():
    assert logql(LogFilter()) == '{cluster=~".+"}'
    wanted = LogFilter("dev", ("a", "b"), ("x.service", "y"), ("err",), 'a("')
    assert (
        logql(wanted) == r'{cluster="dev", node=~"a|b", unit=~"x\\.service|y", level="err"} |~ "(?i)a\\(\""'
    )


def test_a_selector_leaves_out_labels_without_a_value():
    assert selector(cluster='d"ev', node=(), user=["a.b", "c"]) == r'{cluster="d\"ev", user=~"a\\.b|c"}'
