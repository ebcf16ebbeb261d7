"""Runs a suite of checks on a cluster's workers. It takes no lock, as it changes nothing of the realm."""

import time
from collections.abc import Sequence
from fnmatch import fnmatchcase

from sind_monitoring.agent.checks.model import CheckedNode, Suite, Validation
from sind_monitoring.agent.checks.remote import AgentUnreachable, Unsupported
from sind_monitoring.agent.checks.suites import Director
from sind_monitoring.cluster import events
from sind_monitoring.cluster.validation import AGENT
from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.process import STDOUT
from sind_monitoring.engine.types import EngineError, Outcome
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.slurm import nodesets
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.waiting import Deadline

POLL_SECONDS = 2


def run_suite(
    realm: Realm, cluster: str, suite: Suite = "quick", nodes: Sequence[str] | None = None, *, wait: float = 0
) -> Validation:
    """`nodes` are names or sets of them, and None is all. Busy ones are awaited for `wait` seconds."""
    began, deadline = time.time(), Deadline(wait)
    inventory = realm.inventory()
    members = {node.name: node for node in inventory.cluster(cluster)}
    todo = chosen = _workers(list(members.values()), nodes)
    controllers = [node.name for node in members.values() if node.role == "controller"]
    results: dict[str, CheckedNode] = {}
    waiting: list[str] = []
    while True:
        director = Director(
            suite,
            lambda name: _ExecLine(realm.engine, members[name]),
            controllers,
            lambda name: realm.engine.limits(members[name].container.id),
            in_maintenance=events.serviced(realm.record(cluster).events),
        )
        results = {name: result for name, result in results.items() if name not in controllers}
        results |= {result.node: result for result in director.run(todo)}
        abandoned = [name for name in chosen if results[name].status == "abandoned"]
        if not (abandoned and deadline.left):
            break
        if abandoned != waiting:
            log.info("Waiting for the jobs on %s", ", ".join(waiting := abandoned))
        # Pairs and the all-reduce need the others again.
        together = suite != "quick"
        _await_idle(Slurm(realm, cluster), abandoned, deadline, together=together)
        todo = chosen if together else abandoned
    ordered = tuple(results[name] for name in members if name in results)
    pairs, suspects = tuple(director.pairs), tuple(director.suspects)
    return Validation(realm.name, cluster, suite, began, time.time(), ordered, pairs, suspects)


def _await_idle(slurm: Slurm, names: Sequence[str], deadline: Deadline, *, together: bool) -> None:
    """Returns when one of them has no job, or all at once.

    It pauses first, as a check may have seen a job that Slurm no longer counts, and would then run in a loop.
    """
    time.sleep(min(POLL_SECONDS, deadline.left))
    for _ in deadline.tries(POLL_SECONDS):
        try:
            busy = [name for name, node in slurm.nodes().items() if name in names and node.busy]
        except SindError:
            return
        if len(busy) < (1 if together else len(names)):
            return


def _workers(members: Sequence[Node], expressions: Sequence[str] | None) -> list[str]:
    cluster = members[0].cluster
    workers = [node.name for node in members if node.managed_worker]
    if not workers:
        raise InputError(
            f'cluster "{cluster}" has no managed worker to check',
            f"add one with sind create worker {cluster}",
        )
    if expressions is None:
        return workers
    chosen = set()
    for word in nodesets.expand(",".join(expressions)):
        matches = [name for name in workers if fnmatchcase(name, word.removesuffix(f".{cluster}"))]
        if not matches:
            raise InputError(
                f'"{word}" is no managed worker of cluster "{cluster}"', f"see sind get nodes {cluster}"
            )
        chosen.update(matches)
    return [name for name in workers if name in chosen]


class _ExecLine:
    """To an agent that Docker starts. It ends when this is closed, also by the client's death."""

    def __init__(self, engine: Engine, node: Node) -> None:
        if not node.container.running:
            raise AgentUnreachable("is frozen" if node.container.state == "paused" else "is off")
        try:
            self._process = engine.spawn(
                node.container.id, ["sh", "-c", 'exec "$@"', "sh", *AGENT], stdin=True
            )
        except EngineError as error:
            raise AgentUnreachable(str(error)) from error
        self._frames = self._process.stream.frames()

    def exchange(self, request: bytes, seconds: float) -> bytes:
        answer = errors = b""
        try:
            self._process.stream.set_timeout(seconds)
            self._process.stream.send(request)
            for channel, data in self._frames:
                answer, errors = (answer + data, errors) if channel == STDOUT else (answer, errors + data)
                if answer.startswith(b"{") and answer.endswith(b"\n"):
                    return answer
        except (EngineError, OSError, ValueError) as error:
            raise AgentUnreachable("does not answer") from error
        said = Outcome(0, answer, errors).complaint if answer or errors else "it was stopped"
        if "python3" in said and "not found" in said:
            raise Unsupported("its image has no python3")
        if "No module named" in said or "can't open file" in said:
            raise Unsupported("was made by another version of sind, or its Python lacks a standard module")
        raise AgentUnreachable(f"the check's process ended: {said}")

    def close(self) -> None:
        self._process.stream.close()
