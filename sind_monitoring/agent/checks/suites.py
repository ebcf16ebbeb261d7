"""Directs one run of a suite, over any kind of line to the nodes."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from sind_monitoring.agent.checks import model, network
from sind_monitoring.agent.checks.model import Check, CheckedNode, Pair, Status, Suite
from sind_monitoring.agent.checks.remote import (
    ANSWER_SECONDS,
    AgentUnreachable,
    Line,
    Remote,
    Unsupported,
    each,
)
from sind_monitoring.agent.checks.work import IN_MAINTENANCE
from sind_monitoring.records.nodes import SlurmNode

HELLO_SECONDS = 60
# What a job on the node cannot make fail.
_BEYOND_JOBS = ("node", "munge", "slurmd", "slurmctld", "cpus", "memory")

log = logging.getLogger("sind")

# What the agent sends: the fields of each SlurmNode.
States = dict[str, dict[str, str]]


@dataclass
class Director:
    """`limits` gives Docker's limits of a node. With `only_free`, a node must stay idle and in service.

    Workers `in_maintenance` are skipped even if they are off. One that runs says so itself.
    """

    suite: Suite
    connect: Callable[[str], Line]
    controllers: Sequence[str]
    limits: Callable[[str], Mapping[str, float]] = lambda _: {}
    only_free: bool = False
    in_maintenance: Collection[str] = ()

    pairs: list[Pair] = field(default_factory=list)
    suspects: list[str] = field(default_factory=list)
    _results: dict[str, list[Check]] = field(default_factory=dict)
    _scripts: dict[str, dict[str, float]] = field(default_factory=dict)
    _lines: ExitStack = field(default_factory=ExitStack)

    def run(self, names: Sequence[str]) -> list[CheckedNode]:
        """A controller is listed only if it fails."""
        with self._lines:
            controller, states = self._controller()
            workers = list(filter(None, each(lambda name: self._worker(name, states), names)))
            if self.suite == "acceptance":
                # It comes first, so that the other checks see what it has done to the node.
                each(self._load, workers)
            if self.suite != "network":
                credential = _optional(controller, "credential") if controller and states else None
                each(lambda worker: self._quick(worker, credential), workers)
                each(self._run_scripts, workers)
            if self.suite != "quick":
                self.pairs, self.suspects = network.measure_pairs(workers, controller)
                network.all_reduce(workers)
            if controller and states and any(map(_failed, workers)):
                states = _optional(controller, "states") or {}
            each(lambda worker: self._conclude(worker, states), workers)
            if controller and controller.name in self.suspects:
                self._results.setdefault(controller.name, []).append(controller.checks["pairs"])
        return [
            CheckedNode.of(name, self._results[name])
            for name in (*self.controllers, *names)
            if name in self._results
        ]

    def _open(self, name: str, gave_way: str = "") -> Remote:
        node = Remote(name, self.connect(name))
        self._lines.callback(node.line.close)
        hello = node.ask("hello", patience=HELLO_SECONDS, gave_way=gave_way)
        if hello["version"] != model.PROTOCOL_VERSION:
            raise Unsupported("was made by another version of sind")
        self._scripts[name] = hello["scripts"]
        return node

    def _controller(self) -> tuple[Remote | None, States]:
        """The first at which slurmctld answers. Workers can be checked without one."""
        node, problems = None, {}
        for name in self.controllers:
            try:
                node = self._open(name)
                return node, node.ask("states")
            except Unsupported:
                continue
            except AgentUnreachable as problem:
                problems[name] = [Check("slurmctld", "failed", str(problem))]
        self._results.update(problems)
        return node, {}

    def _worker(self, name: str, states: States) -> Remote | None:
        state = SlurmNode(states.get(name, {}))
        try:
            if name in self.in_maintenance:
                raise Unsupported(IN_MAINTENANCE)
            if self.only_free and not state.free:
                raise Unsupported("is not idle and in service")
            node = self._open(name, _wanted(state))
            if node.gave_way == IN_MAINTENANCE:
                raise Unsupported(IN_MAINTENANCE)
        except AgentUnreachable as problem:
            status: Status = "skipped" if isinstance(problem, Unsupported) else "failed"
            self._results[name] = [Check("node", status, str(problem))]
            return None
        return node

    def _quick(self, worker: Remote, credential: str | None) -> None:
        checks = worker.attempt("node", "quick", credential=credential, limits=self.limits(worker.name))
        for check in (Check(**fields) for fields in checks or ()):
            if check.name == "space" and check.status == "failed" and worker.gave_way:
                # The files may be the job's.
                check = Check(check.name, "abandoned", f"{worker.gave_way}; {check.detail}")
            worker.note(check)

    def _run_scripts(self, worker: Remote) -> None:
        for name, seconds in self._scripts[worker.name].items():
            patience = seconds + ANSWER_SECONDS
            if done := worker.attempt(
                f"script:{name}", "script", patience=patience, name=name, suite=self.suite
            ):
                worker.note(Check(**done))

    def _load(self, worker: Remote) -> None:
        if done := worker.attempt("load", "load"):
            worker.note(Check(**done))

    def _conclude(self, worker: Remote, states: States) -> None:
        """A failure does not count if the node was wanted meanwhile: a job need not start a process there."""
        state = SlurmNode(states.get(worker.name, {}))
        wanted = _wanted(state)
        if self.only_free and not (wanted or state.free):
            wanted = "was taken out of service"
        for check in list(worker.checks.values()):
            counts = check.name in _BEYOND_JOBS and not self.only_free
            if wanted and check.status == "failed" and not counts:
                worker.note(Check(check.name, "abandoned", wanted))
        checks = self._results[worker.name] = list(worker.checks.values())
        try:
            worker.ask("record", checks=list(map(asdict, checks)))
        except Unsupported:
            pass  # It has been switched off or deleted.
        except AgentUnreachable as problem:
            log.warning("cannot note the checks of %s among its incidents: %s", worker.name, problem)
        if worker.gave_way == IN_MAINTENANCE:
            self._results[worker.name] = [Check("node", "skipped", IN_MAINTENANCE)]


def _optional(node: Remote, step: str) -> Any:
    with suppress(AgentUnreachable):
        return node.ask(step)
    return None


def _wanted(state: SlurmNode) -> str:
    return "gave way to a job" if state.busy else ""


def _failed(worker: Remote) -> bool:
    return any(check.status == "failed" for check in worker.checks.values())
