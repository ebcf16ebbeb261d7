import socket
import subprocess
import sys
from collections import Counter

import pytest

from sind_monitoring.agent.checks import link, network
from sind_monitoring.agent.checks.model import Pair


def measured(count, bad):
    """`bad` holds faulty nodes, and the ends of single faulty links."""
    plan = network.plan_pairs([str(number) for number in range(count)])
    return [Pair(a, b, "is bad" * bool({a, b, a + b, b + a} & set(bad))) for a, b in plan]


@pytest.mark.parametrize("count", [2, 3, 6, 7, 50])
def test_each_node_has_enough_partners_and_no_pair_comes_twice(count):
    plan = network.plan_pairs([str(number) for number in range(count)])
    assert len(set(map(frozenset, plan))) == len(plan)
    partners = Counter(node for pair in plan for node in pair)
    assert list(partners.values()) == [count - 1 if count <= 6 else 4] * count


@pytest.mark.parametrize(
    ("count", "bad", "suspects"),
    [
        (3, [], []),
        (3, ["1"], ["1"]),
        (4, ["0", "3"], ["0", "3"]),
        (9, ["4", "5"], ["4", "5"]),
        (9, ["2", "3", "5"], ["2", "3", "5"]),
        (5, ["01", "02", "03"], ["0"]),
        (2, ["0"], []),
        (3, ["0", "1"], []),
        (5, ["01"], []),
        (4, ["01", "12", "02"], []),
    ],
)
def test_suspects(count, bad, suspects):
    assert sorted(network.suspects(measured(count, bad))) == suspects


def test_only_a_suspect_is_at_fault_and_its_partners_pass():
    found = measured(5, ["0", "34"])
    checks = [network.judge_node(node, found, network.suspects(found)) for node in "0134"]
    assert [(check.status, check.fault) for check in checks] == [
        ("failed", True),
        ("passed", False),
        ("failed", False),
        ("failed", False),
    ]


@pytest.mark.parametrize(
    ("figures", "problem"),
    [
        ((0.009, 0.029, 0.004), ""),
        ((0.01, 0, 0), "loses 1.0% of its packets"),
        ((0, 0.03, 0), "retransmits 3.0% of its segments"),
        ((0, 0, 0.005), "takes 5 ms for a round trip"),
    ],
)
def test_thresholds(figures, problem):
    assert link.problem_of(*figures) == problem


LOSSY_LISTENER = """
from sind_monitoring.agent.checks import link
import socket, sys, time

def sendto(self, data, address, real=socket.socket.sendto):
    mark, number = link._PROBE.unpack(data)
    if not mark and number == 500:
        time.sleep(0.3)
    if mark or number % 100 >= int(sys.argv[1]):
        real(self, data, address)

socket.socket.sendto = sendto
listener = link.Listener("127.0.0.1")
print(*listener.ports, flush=True)
listener.serve()
"""


@pytest.mark.parametrize("percent", [0, 3])
def test_lost_probes_are_counted_and_late_ones_are_not(percent):
    with subprocess.Popen(
        [sys.executable, "-c", LOSSY_LISTENER, str(percent)], stdout=subprocess.PIPE
    ) as peer:
        try:
            pair = link.measure("here", "127.0.0.1", *map(int, peer.stdout.readline().split()))
        finally:
            peer.kill()
    assert pair.loss == percent / 100
    assert pair.bytes_per_second > 0


def test_a_peer_that_refuses_has_no_figures():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        pair = link.measure("here", "127.0.0.1", port, port)
    assert pair == Pair("here", "127.0.0.1", "cannot be reached: Connection refused")
