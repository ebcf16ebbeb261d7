"""Checks and hooks must tell the same story of a worker."""

import os
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from types import SimpleNamespace

import pytest

from sind_monitoring.agent import incidents
from sind_monitoring.agent.checks import agent, quick
from sind_monitoring.agent.checks.model import Check
from sind_monitoring.records import incident_log, incident_story

NODE = "worker-0"


class FakeWorker:
    """A real agent and real notes, around a slurmd that does only what its hooks would."""

    def __init__(self, folder, monkeypatch):
        self._notes, self._mark, self._starts = f"{folder}/incidents", folder / f"{NODE}.slurmd", 0
        for name in ("fault", "recovered"):
            monkeypatch.setattr(incidents, name, partial(getattr(incidents, name), folder=self._notes))
        monkeypatch.setattr(agent, "_MARKS", str(folder))
        monkeypatch.setattr(agent.socket, "gethostname", lambda: NODE)
        monkeypatch.setattr(quick, "run", lambda *_: [Check.judged("slurmd", self._problem, "answers")])
        self._agent = agent.Agent(SimpleNamespace(look=lambda: ""), ExitStack())
        self.start()

    def start(self):
        self._problem, self._starts = "", self._starts + 1
        self._mark.touch()
        os.utime(self._mark, (self._starts, self._starts))
        incidents.recovered(NODE, incident_story.SLURMD)

    def crash(self):
        self._problem = "its unit is failed"
        self._mark.unlink()
        incidents.fault(NODE, incident_story.SLURMD, "slurmd was killed by SIGKILL")

    def suspend(self):
        self._problem = "its process is suspended"

    def resume(self):
        self._problem = ""

    def check(self):
        self._checks = self._agent.quick(None, {})

    def record(self):
        self._agent.record(list(map(asdict, self._checks)))

    def story(self):
        notes = incident_log.read(self._notes, NODE).notes
        return ["closed" if one.closed else "open" for one in incident_story.incidents(notes)]


@pytest.mark.parametrize(
    ("steps", "story"),
    [
        ("crash check start record", ["closed"]),
        ("suspend check crash start record", ["closed"]),
        ("check crash record", ["open"]),
        ("crash check record", ["open"]),
        ("suspend check record", ["open"]),
        ("suspend check record resume check record", ["closed"]),
    ],
)
def test_a_check_does_not_overrule_what_a_daemon_did_after_it(tmp_path, monkeypatch, steps, story):
    worker = FakeWorker(tmp_path, monkeypatch)
    for step in steps.split():
        getattr(worker, step)()
    assert worker.story() == story
