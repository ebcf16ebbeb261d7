"""`sind compare` of exports, for which there is no Docker here."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from sind_monitoring import api
from sind_monitoring.cli.main import run
from tests.support.archives import FORMAT_1, listed, pack, unpack
from tests.support.report_jobs import history
from tests.support.schedules import BACKFILL, BUILTIN, jobs_of, record_of
from tests.support.schemas import conforming


@pytest.fixture(autouse=True)
def exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    monkeypatch.setattr("sind_monitoring.cli.output.show_progress", lambda **_: None)
    files = unpack(FORMAT_1)
    for name, rows in (("builtin", BUILTIN), ("backfill", BACKFILL)):
        jobs = replace(history(*jobs_of(rows)), workloads=(record_of([1, 2, 3]),))
        own = {"jobs.json": msgspec.json.encode(jobs), "slurm/more.conf": f"Type={name}".encode()}
        pack(tmp_path / f"{name}.tar.gz", listed(files | own))
    pack(tmp_path / "damaged.tar.gz", listed(files | {"jobs.json": b"{}"}))


def test_the_command_prints_json_and_is_a_gate(capsys, tmp_path):
    gate = ["--fail-if", "wait_seconds.p95 > +10%", "-o", "json"]
    assert run(["compare", "builtin.tar.gz", "backfill.tar.gz", *gate]) == 0
    found = conforming("compare", json.loads(capsys.readouterr().out))
    assert [(one["name"], one["makespan_seconds"]) for one in found["runs"]] == [
        ("builtin", 110),
        ("backfill", 80),
    ]
    assert found["config"] == [{"key": "more.conf: Type", "values": ["builtin", "backfill"]}]
    assert not (tmp_path / "compare.html").exists()
    assert run(["compare", "backfill.tar.gz", "builtin.tar.gz", *gate[:2], "--markdown", "c.md"]) == 1
    assert "FAIL: builtin, 'wait_seconds.p95 > +10%'" in capsys.readouterr().out
    assert "FAIL: builtin" in (tmp_path / "c.md").read_text()
    assert "FAIL: builtin" in (tmp_path / "compare.html").read_text()


def test_the_api_compares_the_first_releases_export_too(tmp_path):
    found = api.compare(FORMAT_1, FORMAT_1, fail_if="makespan_seconds > +1%", out=tmp_path / "page.html")
    first, second = found.runs
    assert (found.passed, found.winner, found.config, first.workload) == (True, None, (), None)
    assert first.jobs == len(json.loads(unpack(FORMAT_1)["jobs.json"])["jobs"])
    assert 0 < first.utilization == second.utilization <= 1
    assert "sind compare" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("builtin.tar.gz", "cannot compare 1"),
        ("builtin.tar.gz none.tar.gz", "cannot read none.tar.gz"),
        ("builtin.tar.gz damaged.tar.gz", "damaged.tar.gz is damaged: jobs.json"),
        ("a.yaml b.yaml", "add --workload"),
        ("builtin.tar.gz backfill.tar.gz --speed 2", "--speed goes only with --workload"),
        ("builtin.tar.gz backfill.tar.gz --repeat 2", "builtin has 1 run of a workload, not 2"),
        ("builtin.tar.gz backfill.tar.gz --out builtin.tar.gz", "would be read and then overwritten"),
        ("a b --out x --markdown ./x", "name the same file"),
        ("a b --out no/x", "there is no folder no"),
        ("a b --fail-if slow", "is not a condition"),
        ("a.yaml b.yaml --workload w.yaml", "cannot read a.yaml"),
    ],
)
def test_bad_arguments_get_one_line_before_docker_is_asked(arguments, message, capsys, tmp_path):
    assert run(["compare", *arguments.split()]) == 1
    (line,) = (line for line in capsys.readouterr().err.splitlines() if line.startswith("Error: "))
    assert message in line
    assert not (tmp_path / "compare.html").exists()
