"""The export and the report of a deleted cluster give none of its secrets away."""

import base64
import time

import pytest

from sind_monitoring.boards import page
from sind_monitoring.text import json_text
from tests.doubles import fake_readers
from tests.support import archives
from tests.support.fake_realm import MONITORED, OTHER, REALM, make_repeatable, realm_after, sind

PASSWORD = "Tr0ub4dor-horse"


@pytest.fixture
def docker(monkeypatch, tmp_path):
    """Its cluster `dev` has logged its munge key and a password of its own."""
    make_repeatable(monkeypatch)
    docker = realm_after(MONITORED, OTHER).copy()
    key = docker.all_volumes[f"{REALM}-dev-munge"]["files"]["/munge.key"]
    docker.all_volumes[f"{REALM}-dev-config"]["files"]["/slurmdbd.conf"] = f"StoragePass={PASSWORD}".encode()
    fake_readers.install(monkeypatch, lambda: f"with {base64.b64encode(key).decode()} and {PASSWORD}")
    monkeypatch.setattr(page, "html", json_text)
    monkeypatch.chdir(tmp_path)
    return docker


def kept(docker):
    return [path for path in docker.all_volumes[f"{REALM}-state"]["files"] if path.startswith("/deleted/")]


@pytest.mark.parametrize(
    ("known", "shown"), [(True, "with [redacted] and [redacted]"), (False, "[withheld]")]
)
def test_they_are_redacted_or_else_the_lines_are_withheld(docker, known, shown):
    sind(docker, "delete cluster dev")
    for path in () if known else kept(docker):
        del docker.all_volumes[f"{REALM}-state"]["files"][path]
    exported, reported = sind(docker, "export dev --out run.tar.gz"), sind(docker, "report dev -o json")
    assert [line["message"] for line in archives.rows(archives.unpack("run.tar.gz")["logs.jsonl"])] == [shown]
    assert shown in reported.stdout
    assert PASSWORD not in reported.stdout
    assert ["are withheld" in one.stderr for one in (exported, reported)] == [not known] * 2


def test_they_go_once_the_logs_and_metrics_have(docker):
    sind(docker, "delete cluster dev")
    (first,) = kept(docker)
    time.sleep(9 * 86400)
    sind(docker, MONITORED)
    sind(docker, "delete cluster dev")
    (second,) = kept(docker)
    assert second != first
