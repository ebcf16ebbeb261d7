"""What a director makes of events whose moment a real cluster does not let a test choose."""

import pytest

from sind_monitoring.agent.checks.model import Check, CheckedNode, Pair, Validation
from sind_monitoring.agent.checks.remote import AgentUnreachable
from sind_monitoring.agent.checks.suites import Director
from tests.doubles.fake_agents import FakeAgents

WORKERS = ["a", "b", "c"]


def statuses(agents, suite, workers=WORKERS, **options):
    nodes = Director(suite, agents.connect, ["controller"], **options).run(workers)
    assert agents.open == set()
    return {node.node: node.status for node in nodes}


def lossy(*faulty):
    return lambda node, target, ports: Pair(node, target, "loses" * (node in faulty or target in faulty), 0.1)


@pytest.mark.parametrize(
    ("state", "only_free", "status"),
    [
        ("IDLE", True, "failed"),
        ("ALLOCATED", False, "abandoned"),
        ("IDLE+DRAIN", False, "failed"),
        ("IDLE+DRAIN", True, "abandoned"),
    ],
)
def test_a_failure_does_not_count_if_the_node_was_wanted_meanwhile(state, only_free, status):
    def script(node, **_):
        agents.states[node] = {"State": state}
        return Check.judged("script:own", "exited with 1", "")

    agents = FakeAgents(WORKERS, script=script)
    assert statuses(agents, "quick", ["a"], only_free=only_free) == {"a": status}
    assert bool(agents.faults) is (status == "failed")


def test_a_full_folder_may_be_the_jobs():
    agents = FakeAgents(WORKERS, quick=lambda node, **_: [Check.judged("space", "full", "")])
    agents.gave_way["b"] = "gave way to job 1"
    assert statuses(agents, "quick", ["a", "b"]) == {"a": "failed", "b": "abandoned"}
    assert agents.faults == {("a", "space")}


def test_a_pair_that_is_bad_only_twice_is_good():
    problems = ["loses", "loses", ""] * 2
    agents = FakeAgents(WORKERS, measure=lambda node, target, ports: Pair(node, target, problems.pop(0), 0))
    assert statuses(agents, "network", ["a", "b"]) == {"a": "passed", "b": "passed"}


def test_what_only_the_receiver_of_a_stream_loses_names_it_too():
    agents = FakeAgents(
        WORKERS, measure=lambda node, target, ports: Pair(node, target, "x" * (target == "c"), 0)
    )
    assert statuses(agents, "network") == {"a": "passed", "b": "passed", "c": "failed"}
    assert agents.faults == {("c", "pairs")}


def test_a_peer_that_gets_a_job_is_no_suspect():
    def measure(node, target, ports):
        agents.gave_way["b"] = "gave way to job 1"
        return Pair(node, target, "cannot be reached" * (target == "b"))

    agents = FakeAgents(WORKERS, measure=measure)
    assert statuses(agents, "network") == {"a": "passed", "b": "abandoned", "c": "passed"}
    assert agents.faults == set()


def test_the_controller_settles_what_the_workers_pairs_leave_open():
    agents = FakeAgents(WORKERS, measure=lossy("a", "b"))
    assert statuses(agents, "network") == {"a": "failed", "b": "failed", "c": "passed"}
    assert agents.faults == {("a", "pairs"), ("b", "pairs")}


def test_a_single_bad_pair_is_nobodys_incident():
    agents = FakeAgents(WORKERS, measure=lossy("a"))
    assert statuses(agents, "network", ["a"]) == {"a": "failed"}
    assert agents.faults == set()


@pytest.mark.parametrize(("gave_way", "status"), [("", "failed"), ("gave way to job 1", "abandoned")])
def test_an_all_reduce_that_a_job_breaks_is_abandoned_on_all_its_nodes(gave_way, status):
    def reduced(node, seconds):
        agents.gave_way["c"] = gave_way
        return Check("allreduce", "failed", "mpirun exited with 1")

    agents = FakeAgents(WORKERS, reduced=reduced)
    assert statuses(agents, "network") == dict.fromkeys(WORKERS, status)


def test_a_node_that_falls_silent_fails_alone():
    def quick(node, **_):
        if node == "b":
            raise AgentUnreachable("does not answer")
        return []

    assert statuses(FakeAgents(WORKERS, quick=quick), "quick") == {
        "a": "passed",
        "b": "failed",
        "c": "passed",
    }


def test_a_worker_in_maintenance_is_skipped_unasked():
    agents = FakeAgents(WORKERS, quick=lambda node, **_: [Check.judged("space", "full", "")])
    assert statuses(agents, "quick", ["a", "b"], in_maintenance=["a"]) == {"a": "skipped", "b": "failed"}


def test_a_node_of_another_version_is_skipped():
    agents = FakeAgents(WORKERS, hello=lambda node, **_: {"version": 2})
    assert statuses(agents, "quick", ["a"]) == {"a": "skipped"}


@pytest.mark.parametrize(
    ("found", "outcome"),
    [
        ("passed skipped", "pass"),
        ("skipped", "unknown"),
        ("passed abandoned", "unknown"),
        ("failed abandoned", "fail"),
    ],
)
def test_outcomes(found, outcome):
    result = Validation("r", "c", "quick", 0, 1, tuple(CheckedNode("n", one, ()) for one in found.split()))
    assert (result.outcome, bool(result)) == (outcome, outcome == "pass")
