"""Runs a check's processes so that they give way: at the lowest priority, and only until a job arrives."""

from __future__ import annotations

import os
import re
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sind_monitoring.agent.checks import model
from sind_monitoring.agent.commands import printable

LOOK_EVERY = 0.05
# How long a process has between SIGTERM and SIGKILL.
GRACE = 1.0
KEPT_OUTPUT = 16 * 1024
IN_MAINTENANCE = "is in maintenance"


class Preempted(Exception):
    """The node is wanted for something else."""


class Child:
    """A function in a session of its own. `code` is None while it runs, and negative for a signal."""

    def __init__(self, function: Callable[[], object]) -> None:
        self.pipe, writing = os.pipe()
        self._kept = b""
        self.code: int | None = None
        self.pid = os.fork()
        if not self.pid:
            _become(function, writing)
        os.close(writing)
        os.set_blocking(self.pipe, False)

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")

    @property
    def complaint(self) -> str:
        """How it ended, and the last thing that it said."""
        code = self.code or 0
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        return f"{ending}: {self.last_line}" if self.last_line else ending

    @property
    def last_line(self) -> str:
        return printable(self.text.strip().rpartition("\n")[2])

    def poll(self) -> bool:
        """Says whether it wrote anything."""
        if self.code is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            self.code = os.waitstatus_to_exitcode(status) if pid else None
        with suppress(BlockingIOError):
            data = os.read(self.pipe, 1 << 20)
            self._kept = (self._kept + data)[-KEPT_OUTPUT:]
            return bool(data)
        return False

    def end(self) -> None:
        """With all that it started."""
        patience = time.monotonic() + GRACE
        told: set[int] = set()
        while (left := self._family()) and time.monotonic() < patience + GRACE:
            late = time.monotonic() > patience
            for pid in left if late else left - told:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL if late else signal.SIGTERM)
            told |= left
            time.sleep(0.01)
        self.poll()
        os.close(self.pipe)

    def _family(self) -> set[int]:
        family = set()
        for pid, stat in _processes("stat"):
            state, _, _, session = stat.rpartition(b")")[2].split()[:4]
            if state != b"Z" and (int(session) == self.pid or (pid == self.pid and self.code is None)):
                family.add(pid)
        return family


class Work:
    """An agent's children. Once the node is wanted, `gave_way` says why, and none runs any more."""

    def __init__(self) -> None:
        self.gave_way = ""
        self._children: list[Child] = []

    def look(self) -> str:
        if os.path.exists(model.MAINTENANCE):
            self.gave_way = IN_MAINTENANCE
        elif not self.gave_way and (job := running_job()):
            self.gave_way = f"gave way to job {job}"
        if self.gave_way:
            self.end()
        return self.gave_way

    def start(self, function: Callable[[], object]) -> Child:
        if self.look():
            raise Preempted(self.gave_way)
        self._children.append(Child(function))
        return self._children[-1]

    def pause(self) -> bool:
        """Lets a moment pass, and says whether the director has spoken or gone."""
        eager = [child.pipe for child in self._children if child.poll()]
        readable = select.select([0, *eager], [], [], LOOK_EVERY)[0]
        self.look()
        return 0 in readable

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """False if the time ran out."""
        end = time.monotonic() + seconds
        while True:
            late = time.monotonic() > end
            # A director says nothing while it waits for an answer, so this is its end.
            if self.pause():
                raise SystemExit
            if self.gave_way:
                raise Preempted(self.gave_way)
            if done() or late:
                return bool(done())

    def finish(self, child: Child, seconds: float) -> str:
        """Returns what went wrong."""
        ended = self.wait(lambda: child.code is not None, seconds)
        self._children.remove(child)
        child.end()
        if not ended:
            return f"did not end within {seconds:g}s"
        return child.complaint if child.code else ""

    def end(self) -> None:
        while self._children:
            self._children.pop().end()


def program(command: Sequence[str], **variables: str) -> Callable[[], None]:
    return lambda: os.execvpe(command[0], list(command), {**os.environ, **variables})


def running_job() -> str:
    for _, title in _processes("cmdline"):
        if step := re.match(rb"slurmstepd: \[(\w+)\.", title):
            return step[1].decode()
    return ""


def _processes(file: str) -> Iterator[tuple[int, bytes]]:
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            if content := Path(f"/proc/{name}/{file}").read_bytes():
                yield int(name), content


def _become(function: Callable[[], object], output: int) -> None:
    code = 1
    try:
        os.setsid()
        for number in (signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.nice(19)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        function()
        code = 0
    except Exception as problem:
        print(str(problem) or type(problem).__name__)
    finally:
        sys.stdout.flush()
        os._exit(code)
