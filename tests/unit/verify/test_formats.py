import json
from xml.etree import ElementTree

import pytest

from sind_monitoring.cli.main import run as sind
from sind_monitoring.verify import formats
from tests.doubles.recorded_sources import T0, FakeRun
from tests.support.sind import Sind

ODD = "error: <b>a</b> | `b` [c](d) @e \x1b[31m \x00 \uffff ]]> ##[group]\n::notice::f"


@pytest.fixture
def verdict():
    run = FakeRun()
    run.log(100, "worker-0", "slurmd.service", ODD)
    run.log(100, "db", "x.service", "fine")
    run.set(None, 300, 400, node="db")
    return run.verdict(allow=["^fine"])


def test_json_has_every_field(verdict):
    document = json.loads(formats.json(verdict))
    assert list(document) == [
        "schema_version",
        "realm",
        "cluster",
        "start",
        "end",
        "outcome",
        "checks",
        "findings",
        "jobs",
    ]
    first = document["findings"][0]
    assert first.pop("evidence") == [f"2027-01-15T08:01:40.000Z worker-0 slurmd.service err: {ODD}"]
    assert first == {
        "check": "errors",
        "status": "violation",
        "node": "worker-0",
        "time": T0 + 100,
        "until": T0 + 100,
        "summary": ODD,
        "count": 1,
        "reason": "",
        "unit": "slurmd.service",
    }


def test_junit_makes_an_error_of_what_it_cannot_tell(verdict):
    suite = ElementTree.fromstring(formats.junit(verdict))[0]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["7", "1", "4", "0"]
    assert {case.get("name"): [child.tag for child in case] for case in suite} == {
        "errors": ["failure", "system-out"],
        "daemons": [],
        "probes": ["error"],
        "oom": ["error"],
        "nodes": ["error"],
        "logs": [],
        "metrics": ["error"],
    }
    assert suite[0][0].get("message").startswith("worker-0: error: <b>a</b>")


def test_a_logged_line_stays_text(verdict):
    text, markdown = verdict.text(), formats.markdown(verdict)
    assert text.splitlines()[-1].startswith(
        'FAIL: cluster "default", 1 violation, 1 unknown, 1 allowed; jobs: none (from '
    )
    assert [mark for mark in ("\x1b", "\x00", "\n::", "##[") if mark in text] == []
    (row,) = [line for line in markdown.splitlines() if "worker-0" in line]
    assert row.count("|") == 6
    assert [mark for mark in ("<b>", "`", "](", "@") if mark in row] == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--allow", "("], "is not a regular expression"),
        (["--allow", ""], "an empty pattern"),
        (["--rules", "absent.yaml"], "cannot read absent.yaml"),
        (["--since", "soon"], "is not a duration"),
        (["--markdown", "absent/x.md"], "there is no folder absent"),
        (["--markdown", "./junit.xml"], "name the same file"),
    ],
)
def test_bad_input_gives_no_verdict(tmp_path, monkeypatch, capsys, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    assert sind(["verify", "-o", "json", "--junit", "junit.xml", *arguments]) == 1
    out, err = capsys.readouterr()
    assert (out, list(tmp_path.iterdir()), err.count("\n")) == ("", [], 1)
    assert complaint in err


def test_without_docker_it_cannot_tell(tmp_path):
    """In a process of its own, since the SDK does not close a socket that fails to connect."""
    command = Sind(tmp_path, env={"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert command.run("verify", "-o", "json", code=3).stdout == ""
