"""`sind import`, with no Docker to be found."""

import re
import shutil
from pathlib import Path

import pytest

from sind_monitoring.api import import_site
from sind_monitoring.cli.main import run
from sind_monitoring.config import slurmconf
from sind_monitoring.config.load import load

SITE = Path(__file__).parents[2] / "data/site"
OF_THE_SITE = r"\.invalid|192\.0\.2|Tr0ub4dor|gpfs|/run/tiger|tigg?\d|tigg?\[|login1|ibleaf|ibcore|ldapsearch"


@pytest.fixture(autouse=True)
def _without_docker(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "unix:///no/such/docker.sock")
    monkeypatch.chdir(tmp_path)


def written(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def pairs(line):
    return {(setting.key, setting.value) for setting in line.settings}


def test_nothing_of_the_site_is_in_what_it_writes_or_says(tmp_path, capsys):
    assert run(["import", str(SITE), "--out", "tiger.yaml"]) == 0
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("8 workers for the site's 2040 nodes, in 2 partitions.")
    assert re.findall(OF_THE_SITE, err + "".join(written(tmp_path).values())) == []
    assert set(load("tiger.yaml").slurm.files) == {"job_submit.lua", "sandbox.lua", "site-job_submit.lua"}


def test_every_line_is_kept_as_it_is_or_listed():
    site = import_site(SITE)
    kept = [pairs(line) for line in slurmconf.lines(site.document["slurm"]["main"])]
    listed = {(change.file, line) for change in site.changes for line in change.lines}
    for name in ("slurm.conf", "nodes.conf", "gres.conf", "topology.conf"):
        for line in slurmconf.lines((SITE / name).read_text()):
            is_listed = (name, int(line.where.split()[-1])) in listed
            assert is_listed or any(pairs(line) <= other for other in kept), line.text
    assert all(f"# {line}".rstrip() in site.text().splitlines() for line in site.summary().splitlines())


def test_the_printed_file_is_the_saved_one_and_needs_no_other(tmp_path, capsys):
    assert run(["import", str(SITE / "slurm.conf")]) == 0
    out, err = capsys.readouterr()
    assert "slurm.conf:15 AccountingStoragePass" in err
    assert run(["import", str(SITE), "--out", "tiger.yaml"]) == 0
    assert written(tmp_path) == {"tiger.yaml": out}
    assert "slurm_job_submit" in load("tiger.yaml").slurm.files["site-job_submit.lua"].text


def test_only_force_replaces_a_file(tmp_path, capsys):
    (tmp_path / "tiger.yaml").write_text("mine")
    assert run(["import", str(SITE), "--out", "tiger.yaml"]) == 1
    assert capsys.readouterr().err == "Error: tiger.yaml exists; choose another --out, or add --force\n"
    assert written(tmp_path) == {"tiger.yaml": "mine"}
    assert run(["import", str(SITE), "--out", "tiger.yaml", "--force"]) == 0
    assert written(tmp_path)["tiger.yaml"] != "mine"


def test_files_from_windows_give_the_same_cluster(tmp_path):
    for path in shutil.copytree(SITE, tmp_path / "site").iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert import_site(tmp_path / "site") == import_site(SITE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "cannot read absent: no such file or directory"),
        (["."], ". has no slurm.conf"),
        ([str(SITE), "--workers", "0"], "a cluster cannot have 0 workers"),
        ([str(SITE), "--dump", "absent"], "cannot read absent"),
        ([str(SITE), "--dump", str(SITE / "gres.conf")], "gres.conf:1: this is not a line of sacctmgr dump"),
        ([str(SITE), "--out", "no/cluster.yaml"], "there is no folder no"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, capsys):
    assert run(["import", *arguments]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
