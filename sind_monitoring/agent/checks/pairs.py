"""Chooses the pairs to measure, and tells from the bad ones which node is at fault."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import combinations

from sind_monitoring.agent.checks.model import Check, Pair

# Up to this many nodes, each is paired with every other.
ALL_PAIRS = 6


def plan(nodes: Sequence[str]) -> list[tuple[str, str]]:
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
        for node in ends(unexplained(pairs, found)):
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


def ends(pairs: Sequence[Pair]) -> list[str]:
    return list(dict.fromkeys(node for pair in pairs for node in (pair.source, pair.target)))


def judge(node: str, pairs: Sequence[Pair], blamed: Collection[str]) -> Check:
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
