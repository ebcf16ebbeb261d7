"""The director's end of an agent."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from sind_monitoring.agent.checks.model import Check
from sind_monitoring.agent.checks.work import Preempted

T = TypeVar("T")
R = TypeVar("R")

# An agent bounds its own steps. This is for one that is stuck.
ANSWER_SECONDS = 400
AT_ONCE = 4


class AgentUnreachable(Exception):
    """The agent cannot be reached, or could not do a step."""


class Unsupported(AgentUnreachable):
    """The node cannot run an agent, through no fault of its own."""


class Line(Protocol):
    def exchange(self, request: bytes, seconds: float) -> bytes:
        """Sends one line and returns one, or raises AgentUnreachable."""

    def close(self) -> None:
        """Also ends an exchange that another thread waits in."""


class Remote:
    """`gave_way` is why the node is wanted for something else, as of its last answer."""

    def __init__(self, name: str, line: Line) -> None:
        self.name = name
        self.line = line
        self.gave_way = ""
        self.checks: dict[str, Check] = {}
        self._turn = threading.Lock()
        self._lost: AgentUnreachable | None = None

    def ask(self, step: str, *, patience: float = ANSWER_SECONDS, **arguments: object) -> Any:
        with self._turn:
            if self._lost:
                raise self._lost
            try:
                request = json.dumps({"step": step, **arguments}).encode() + b"\n"
                reply = json.loads(self.line.exchange(request, patience))
            except AgentUnreachable as problem:
                self._lost = problem
                raise
        self.gave_way = reply["gave_way"]
        if "abandoned" in reply:
            raise Preempted(reply["abandoned"])
        if "error" in reply:
            raise AgentUnreachable(reply["error"])
        return reply["answer"]

    def attempt(self, check: str, step: str, **arguments: Any) -> Any:
        """Returns None for a step that was not done, and gives `check` the reason."""
        try:
            return self.ask(step, **arguments)
        except (Preempted, Unsupported) as reason:
            self.note(Check(check, "abandoned", str(reason)))
        except AgentUnreachable as problem:
            self.note(Check(check, "failed", f"could not be run: {problem}"))
        return None

    def undisturbed(self, check: str) -> bool:
        """Whether the node has been free and in reach until now. If not, `check` gets the reason."""
        if self.attempt(check, "hello") and self.gave_way:
            self.note(Check(check, "abandoned", self.gave_way))
        return not (self.gave_way or self._lost)

    def note(self, check: Check) -> None:
        self.checks[check.name] = check


def each(step: Callable[[T], R], items: Iterable[T], at_once: int = AT_ONCE) -> list[R]:
    """An interrupt does not wait for the steps. They end when their lines are closed."""
    pool = ThreadPoolExecutor(at_once)
    try:
        return list(pool.map(step, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
