"""Directs the network suite: it measures pairs, finds the node at fault, and all-reduces among the rest."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from itertools import combinations

from sind_monitoring.agent.checks.model import Check, Pair
from sind_monitoring.agent.checks.remote import AgentUnreachable, Remote, each
from sind_monitoring.agent.checks.work import Preempted

# Up to this many nodes, each is paired with every other.
ALL_PAIRS = 6
# A pair is bad only if it is so this many times in a row.
TRIES = 3
LARGEST_GROUP = 16
ALLREDUCE_SECONDS = 180


def plan_pairs(nodes: Sequence[str]) -> list[tuple[str, str]]:
    """Beyond that, each has four partners, so the work grows only as the cluster does."""
    if len(nodes) <= ALL_PAIRS:
        return [
            (nodes[a], nodes[b]) if (b - a) % 2 else (nodes[b], nodes[a])
            for a, b in combinations(range(len(nodes)), 2)
        ]
    return [(node, nodes[(at + step) % len(nodes)]) for step in (1, 2) for at, node in enumerate(nodes)]


def suspects(pairs: Sequence[Pair]) -> list[str]:
    """The nodes of which at least two pairs, and most, are bad. With no good pair, nothing can be told."""
    found: list[str] = []
    while any(not pair.problem for pair in pairs):
        shares = {}
        for node in _ends(unexplained(pairs, found)):
            own = _of(node, pairs)
            bad = len(unexplained(own, found))
            if bad >= 2 and bad > len(own) / 2:
                shares[node] = bad / len(own)
        worst = [node for node, share in shares.items() if share == max(shares.values())]
        if not worst or (len(worst) > 1 and shares[worst[0]] < 1):
            break
        found += worst
    return found


def unexplained(pairs: Sequence[Pair], blamed: Collection[str]) -> list[Pair]:
    return [pair for pair in pairs if pair.problem and {pair.source, pair.target}.isdisjoint(blamed)]


def _ends(pairs: Sequence[Pair]) -> list[str]:
    return list(dict.fromkeys(node for pair in pairs for node in (pair.source, pair.target)))


def judge_node(node: str, pairs: Sequence[Pair], blamed: Collection[str]) -> Check:
    own = _of(node, pairs)
    bad = unexplained(own, () if node in blamed else blamed)
    good = sum(not pair.problem for pair in own)
    if bad:
        peer = bad[0].target if bad[0].source == node else bad[0].source
        example = f"the link with {peer} {bad[0].problem}"
        if node in blamed:
            return Check("pairs", "failed", f"{len(bad)} of its {len(own)} pairs are bad; {example}", True)
        return Check("pairs", "failed", f"{example}, and either end may be at fault")
    if not good:
        return Check("pairs", "abandoned", "no sound node was free to pair it with")
    rest = ", and the rest have a faulty peer" * (good < len(own))
    return Check("pairs", "passed", f"{good} of {len(own)} good{rest}")


def _of(node: str, pairs: Sequence[Pair]) -> list[Pair]:
    return [pair for pair in pairs if node in (pair.source, pair.target)]


def measure_pairs(workers: Sequence[Remote], witness: Remote | None) -> tuple[list[Pair], list[str]]:
    """Returns the pairs and the suspects. The witness is the partner of workers that leave a doubt."""
    nodes = {node.name: node for node in (*workers, *([witness] if witness else []))}
    ports = dict(zip(nodes, each(lambda node: node.attempt("pairs", "listen"), nodes.values())))

    def measure(ends: tuple[str, str]) -> Pair | None:
        """A stream shows only what is lost on its way out, so a good pair is measured the other way too."""
        there = one_way(*ends)
        back = one_way(*reversed(ends)) if there and not there.problem else None
        return back if back and back.problem else there

    def one_way(source: str, target: str) -> Pair | None:
        for _ in range(TRIES):
            answer = nodes[source].attempt("pairs", "measure", target=target, ports=ports[target])
            pair = Pair(**answer) if answer else None
            if not (pair and pair.problem):
                return pair
            if not nodes[target].undisturbed("pairs"):
                return None
            if pair.loss is None:  # That took long enough to be sure.
                break
        return pair

    free = [worker.name for worker in workers if ports[worker.name]]
    found = list(filter(None, each(measure, plan_pairs(free))))
    if witness and ports[witness.name]:
        blamed = suspects(found)
        doubtful = [
            name
            for name in free
            if "pairs" not in nodes[name].checks
            and name not in blamed
            and judge_node(name, found, blamed).status != "passed"
        ]
        found += filter(None, each(measure, [(name, witness.name) for name in doubtful]))
    blamed = suspects(found)
    for node in nodes.values():
        if (node is not witness and "pairs" not in node.checks) or node.name in blamed:
            node.note(judge_node(node.name, found, blamed))
    return found, blamed


def all_reduce(workers: Sequence[Remote]) -> None:
    sound = []
    for worker, has_mpi in zip(workers, each(lambda one: one.attempt("allreduce", "has_mpi"), workers)):
        if has_mpi is False:
            worker.note(Check("allreduce", "skipped", "the image has no Open MPI"))
        elif has_mpi and worker.checks["pairs"].status == "failed":
            worker.note(Check("allreduce", "skipped", "its pairs have failed"))
        elif has_mpi and worker.undisturbed("allreduce"):
            sound.append(worker)
    if len(sound) == 1:
        wanted = any(worker.gave_way for worker in workers)
        sound[0].note(Check("allreduce", "abandoned" if wanted else "skipped", "it takes a second free node"))
        return
    groups = -(-len(sound) // LARGEST_GROUP)
    for group in (sound[first::groups] for first in range(groups)):
        check = _reduce(group)
        for worker in group:
            worker.note(check)


def _reduce(group: Sequence[Remote]) -> Check:
    """A failure is the group's, as nothing tells which node caused it."""
    leader, end = group[0], time.monotonic() + ALLREDUCE_SECONDS
    try:
        commands = leader.ask("lead", nodes=[node.name for node in group])
        each(lambda node: node.ask("follow", command=commands[node.name]), _named(group, commands))
        while time.monotonic() < end:
            answer = leader.ask("reduced", seconds=1)
            if answer and answer["status"] == "passed":
                return Check(**answer)
            for node in group:
                node.ask("hello")
                if node.gave_way:
                    raise Preempted
            if answer:
                return Check(**answer)
    except Preempted:
        wanted = next(node for node in group if node.gave_way)
        return Check("allreduce", "abandoned", f"{wanted.name} {wanted.gave_way}")
    except AgentUnreachable as problem:
        return Check("allreduce", "failed", f"could not be run: {problem}")
    finally:
        each(lambda node: node.attempt("allreduce", "rest"), group)
    return Check("allreduce", "failed", f"did not end within {ALLREDUCE_SECONDS}s")


def _named(group: Sequence[Remote], commands: dict[str, str]) -> list[Remote]:
    return [node for node in group if node.name in commands]
