"""One cluster on the full stack, with doubles of Alloy, Loki and Grafana, and then on the lite stack."""

import re

import pytest

from tests.support.doubles import full_stack_environment
from tests.support.full_stack import FullStackContract, shipped
from tests.support.sind import eventually
from tests.support.stack_contract import (
    CLUSTER,
    StackContract,
    arrived,
    errors,
    mark,
    reach,
    serve_app,
    status,
    stopped,
)
from tests.support.verdicts import having, of_the_cluster, verify


@pytest.fixture(scope="module")
def stack(module_realm):
    sind = module_realm(env=full_stack_environment())
    sind.create(CLUSTER)
    return sind


def statuses(sind, **options):
    found = status(sind, **options)
    return {each["name"]: each["status"] for each in found["services"]}, found["errors"]


def series_now(sind):
    """The labels of the series that both stacks must give alike. Those of units come and go."""
    serve_app(sind)
    eventually(lambda: sind.values('count(last_over_time(up{job!="sind-states"}[4s]) == 1)') == [10])
    wanted = (
        '{__name__=~"up|slurm_.*|probe_success|app_answer|sind_node_memory_bytes", job!="sind-states"}[4s]'
    )
    return {frozenset(series["metric"].items()) for series in sind.json("query", wanted)["result"]}


def test_the_verdict_needs_alloy(stack, engine):
    stack.sh("echo 'error: just now' | systemd-cat", node="worker-0")
    verdict = verify(stack, "--allow", "just now")
    assert [(one["status"], one["node"]) for one in of_the_cluster(verdict)] == [("allowed", "worker-0")]
    with stopped(engine, stack, "alloy"):
        assert having(verify(stack, "--allow", ".", code=3), "unknown") >= {("logs", ""), ("metrics", "")}


class TestOnDoubles(FullStackContract):
    def test_a_stalled_reader_is_reported_and_an_upgrade_revives_it(self, stack, engine):
        path = {"path": "/sind/journal/default/controller"}
        assert reach(engine, stack).post("alloy", "/double/kill-reader", path).ok
        during = mark(stack, "controller")
        (error,) = errors(stack)
        assert error.startswith("alloy has stalled reading the journal of controller.default")
        assert error in stack.json("status")["errors"]
        assert len(arrived(stack, during)) == 1
        stack.run("upgrade", "monitoring")
        assert errors(stack) == []
        assert len(shipped(engine, stack, during)) == 1

    def test_killed_paused_and_removed_services_are_reported_and_repaired(self, stack, engine):
        engine.kill(f"{stack.realm}-alloy")
        engine.pause(f"{stack.realm}-exporter")
        engine.remove(f"{stack.realm}-grafana")
        wanted = {"alloy": "exited", "exporter": "paused", "grafana": "missing"}
        for relay in ("0", "1"):
            found, faults = statuses(stack, env={"SIND_RELAY": relay})
            assert found == {"prometheus": "running", "loki": "running", **wanted}
            assert sorted(fault.split()[0] for fault in faults) == sorted(wanted)
        stack.run("upgrade", "monitoring", env={"SIND_RELAY": "1"})
        assert statuses(stack) == (dict.fromkeys(found, "running"), [])

    def test_a_service_that_runs_but_does_not_answer_is_not_ready(self, stack, engine):
        engine.api.kill(f"{stack.realm}-grafana", "STOP")
        try:
            found = stack.json("get", "monitoring")
        finally:
            engine.api.kill(f"{stack.realm}-grafana", "CONT")
        assert found["services"][0]["status"] == "not ready"
        assert found["errors"][0].startswith("grafana does not answer")

    def test_a_service_that_dies_at_its_start_fails_at_once_with_its_own_words(self, stack, tmp_path):
        loki = stack.container("loki")["Id"]
        wrong = {"SIND_IMAGE_LOKI": stack.env["SIND_IMAGE_PROMETHEUS"], "TMPDIR": str(tmp_path)}
        said = stack.run("upgrade", "monitoring", "--wait", "1h", env=wrong, code=1).stderr
        assert re.search(r'loki failed the check "readiness": it exited with code [1-9]', said)
        assert "unknown short flag" in said
        assert stack.container("loki")["Id"] == loki


@pytest.fixture(scope="class")
def on_full(stack):
    """Switches to the lite stack, and gives the series from before."""
    series = series_now(stack)
    stack.run("upgrade", "monitoring", "--stack", "lite")
    return series


@pytest.mark.usefixtures("on_full")
class TestOnLite(StackContract):
    def test_the_series_are_those_of_the_full_stack(self, stack, on_full):
        assert series_now(stack) == on_full
