"""Does in one node what its director asks: a line of JSON in, and one out. It ends with its input."""

from __future__ import annotations

import errno
import fcntl
import json
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sind_monitoring.agent import commands, incidents
from sind_monitoring.agent.checks import allreduce, link, load, model, quick
from sind_monitoring.agent.checks.model import Check, Pair
from sind_monitoring.agent.checks.work import IN_MAINTENANCE, Child, Preempted, Work, program
from sind_monitoring.agent.commands import CommandError, printable
from sind_monitoring.records import incident_log
from sind_monitoring.records.incident_story import MUNGE, SLURMD

LOCK = "/run/sind-checks.lock"
STEP_SECONDS = 120
_MARKS = f"{incident_log.MOUNT}/{incident_log.MARKS}"
_OUTAGES = {"slurmd": SLURMD, "munge": MUNGE}


class Agent:
    """Each public method is a step that a director can ask for."""

    def __init__(self, work: Work, cleanup: ExitStack) -> None:
        self._work = work
        self._cleanup = cleanup
        self._name = socket.gethostname().partition(".")[0]
        self._mpirun: Child | None = None
        self._starts_seen: dict[str, int | None] = {}

    def hello(self, gave_way: str = "") -> dict[str, Any]:
        """`gave_way` is what the director knows from Slurm."""
        self._work.gave_way = gave_way or self._work.gave_way
        return {"version": model.PROTOCOL_VERSION, "scripts": self._settings.get("scripts", {})}

    def states(self) -> dict[str, dict[str, str]]:
        return {name: dict(node.fields) for name, node in commands.nodes().items()}

    def credential(self) -> str:
        return commands.run("munge", "--no-input", "--ttl=-1")

    def quick(self, credential: str | None, limits: dict[str, float]) -> list[Check]:
        self._starts_seen = self._starts()
        return quick.run(self._settings, credential, limits)

    def script(self, name: str, suite: str) -> Check:
        path, seconds = f"{model.SCRIPTS}/{name}", self._settings["scripts"][name]
        with self._alone():
            child = self._work.start(partial(_run_script, path, SIND_NODE=self._name, SIND_SUITE=suite))
            return Check.judged(f"script:{name}", self._work.finish(child, seconds), child.last_line)

    def load(self) -> Check:
        with self._alone():
            return load.run(self._work, self._settings["real_cpus"], self._settings["memory"])

    def listen(self) -> list[int]:
        listener = link.Listener()
        self._work.start(listener.serve)
        listener.close()
        return listener.ports

    def measure(self, target: str, ports: list[int]) -> Pair:
        child = self._work.start(lambda: print(json.dumps(asdict(link.measure(self._name, target, *ports)))))
        if problem := self._work.finish(child, STEP_SECONDS):
            return Pair(self._name, target, f"cannot be measured: the probe {problem}")
        return Pair(**json.loads(child.text))

    def has_mpi(self) -> bool:
        return allreduce.available()

    def lead(self, nodes: list[str]) -> dict[str, str]:
        """Returns what each other node is to run."""
        child = self._mpirun = self._work.start(allreduce.leader(nodes, self._scratch))

        def launches() -> dict[str, str]:
            return dict(allreduce.LAUNCH.findall(child.text))

        self._work.wait(lambda: child.code is not None or len(launches()) == len(nodes) - 1, STEP_SECONDS)
        return launches()

    def follow(self, command: str) -> None:
        self._work.start(allreduce.follower(command, self._scratch))

    def reduced(self, seconds: float) -> Check | None:
        """None if the all-reduce still runs after that long."""
        child = self._mpirun
        if not (child and self._work.wait(lambda: child.code is not None, seconds)):
            return None
        step = allreduce.STEP_SECONDS.search(child.text)
        if step and not child.code:
            return Check("allreduce", "passed", f"right sums, {float(step[1]) * 1000:.1f} ms for 1 MiB")
        said = printable(allreduce.LAUNCH.sub("", child.text).replace("--", ""))
        return Check("allreduce", "failed", f"mpirun exited with {child.code}: {said}")

    def rest(self) -> None:
        self._work.end()

    def record(self, checks: list[dict[str, Any]]) -> None:
        if self._work.look() == IN_MAINTENANCE:
            return
        # A daemon's hooks have noted a start or an end since its check, and theirs is the later news.
        outdated = {
            daemon for daemon, start in self._starts().items() if start != self._starts_seen.get(daemon)
        }
        current = [Check(**one) for one in checks if one["name"] not in outdated]
        causes = {_OUTAGES.get(check.name, f"check:{check.name}"): check for check in current}
        # Faults come first, so that an incident which goes on under another cause stays one.
        for cause, check in causes.items():
            if check.fault:
                incidents.fault(self._name, cause, check.detail)
        incidents.recovered(self._name, *(cause for cause, one in causes.items() if one.status == "passed"))

    def _starts(self) -> dict[str, int | None]:
        """When each daemon started, or None if it has ended."""
        starts: dict[str, int | None] = dict.fromkeys(_OUTAGES)
        for daemon in starts:
            with suppress(OSError):
                starts[daemon] = os.stat(f"{_MARKS}/{self._name}.{daemon}").st_mtime_ns
        return starts

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """A controller has none."""
        return json.loads(Path(model.SETTINGS).read_bytes()) if os.path.exists(model.SETTINGS) else {}

    @cached_property
    def _scratch(self) -> str:
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sind-check-", dir="/run"))
        self._cleanup.callback(self._work.end)
        return folder

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Waits for the script or the load of another validation."""
        with open(os.open(LOCK, os.O_CREAT | os.O_WRONLY, 0o600), "w") as lock:

            def taken() -> bool:
                with suppress(BlockingIOError):
                    fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return True
                return False

            if not (taken() or self._work.wait(taken, STEP_SECONDS)):
                raise Preempted("gave way to another validation")
            yield


def _run_script(path: str, **variables: str) -> None:
    try:
        program([path], **variables)()
    except OSError as problem:
        if problem.errno != errno.ENOEXEC:
            raise ValueError(f"cannot start it: {problem.strerror}; check its #! line") from None
        program(["bash", path], **variables)()


def _answer(agent: Agent, work: Work, request: dict[str, Any]) -> dict[str, Any]:
    try:
        reply = {"answer": getattr(agent, request.pop("step"))(**request)}
    except Preempted as reason:
        reply = {"abandoned": str(reason)}
    except (CommandError, OSError) as problem:
        reply = {"error": str(problem)}
    return {**reply, "gave_way": work.look()}


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    commands.extend_path()
    os.environ.setdefault("HOME", "/root")  # systemd sets none, and Open MPI does not start without
    os.chdir("/")
    work = Work()
    with ExitStack() as cleanup, suppress(ConnectionError):
        cleanup.callback(work.end)
        agent = Agent(work, cleanup)
        while True:
            while not work.pause():
                pass
            if not (line := sys.stdin.readline()):
                return
            reply = json.dumps(_answer(agent, work, json.loads(line)), default=asdict)
            with open(1, "w", closefd=False) as output:
                output.write(f"{reply}\n")


if __name__ == "__main__":
    main()
