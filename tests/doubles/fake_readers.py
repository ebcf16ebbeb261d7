"""Lets FakeDocker answer the commands that read a cluster: it has no samples or jobs, and one line."""

import json
import time
from base64 import b64decode, b64encode
from types import SimpleNamespace

from sind_monitoring.query.journals import JournalLogs
from sind_monitoring.verify.wait_for_data import MARKER
from tests.doubles import fake_programs
from tests.doubles.fake_programs import RELAY_PROGRAM


def install(monkeypatch, message=lambda: "a line"):
    """`message` gives that line's text."""
    programs, logged = fake_programs.run, time.time_ns()

    def run(docker, container, command, stdin):
        if any("tar -c --ignore-failed-read" in word for word in command):
            return 0, fake_programs.tar({})
        code, output = programs(docker, container, command, stdin)
        if RELAY_PROGRAM in command and json.loads(output)[0] == 200:
            _, _, target, *_, body = json.loads(stdin)
            if target == "/api/v1/read":
                return 0, _reply(503, {})
            if target == "/api/v1/rules":
                return 0, _reply(200, {"data": {"groups": []}})
            if target in ("/api/v1/query", "/api/v1/query_range"):
                return 0, _reply(200, {"status": "success", "data": _answer(b64decode(body).decode())})
        return code, output

    def ask(journals, question, filter, **_):
        journals._engine.run(journals._reader(), ["true"])
        line = [logged, filter.cluster, "controller", "controller", "", "info", message()]
        lines = [line] if message() and not (filter.text or filter.units or filter.levels) else []
        if filter.text.startswith(MARKER):
            lines = [[*line[:2], node, "", "", "debug", filter.text] for node in ("controller", "worker-0")]
        yield SimpleNamespace(lines=lines, gaps=[], sources=[("dev", "controller")], units=[])

    monkeypatch.setattr(fake_programs, "run", run)
    monkeypatch.setattr(JournalLogs, "_ask", ask)


def _reply(status, document):
    return f"{json.dumps([status, b64encode(json.dumps(document).encode()).decode()])}\n".encode()


def _answer(form):
    now = time.time()
    if form.startswith("query=time%28%29"):
        return {"resultType": "scalar", "result": [now, str(now)]}
    if "timestamp%28sind_node_up" in form:
        return {"resultType": "vector", "result": [{"metric": {}, "value": [now, str(now)]}]}
    return {"resultType": "matrix" if "step=" in form else "vector", "result": []}
