import time

import pytest

from sind_monitoring.realm.service_client import Reply
from sind_monitoring.stack import readiness
from sind_monitoring.stack.alloy import reader_label
from sind_monitoring.stack.checks import ServiceError
from sind_monitoring.stack.readiness import wait
from sind_monitoring.stack.reconcile import reload
from sind_monitoring.waiting import Deadline
from tests.doubles.fake_stack import FakeStack
from tests.support.plans import SMALL, plan

WORKER = ("dev", "worker-0")
LOKI_SOURCE = ("grafana", "/api/datasources/uid/sind-loki/health")


@pytest.fixture
def stack():
    return FakeStack(plan("full", SMALL))


def failure(stack, seconds=0, step=wait):
    with pytest.raises(ServiceError) as caught:
        step(stack, stack.plan, Deadline(seconds))
    return caught.value


@pytest.mark.parametrize(
    ("kind", "service", "path", "reply", "check", "cause"),
    [
        ("lite", "blackbox", "/-/healthy", Reply(503, b""), "readiness", "with 503"),
        ("lite", "exporter", "/nodes", Reply(200, b'{"nodes": []}'), "sees each node", "worker-0.dev"),
        ("lite", "exporter", "/nodes", Reply(200, b"<html>"), "sees each node", "not JSON"),
        (
            "lite",
            "prometheus",
            "/api/v1/targets",
            Reply(200, b'{"data": {"activeTargets": []}}'),
            "lists the targets",
            "worker-0.dev.lab.sind:6818",
        ),
        ("full", "loki", "/ready", Reply(503, b"Ingester not ready\n"), "readiness", "Ingester not ready"),
        ("full", "alloy", "/-/healthy", Reply(500, b"unhealthy: x"), "healthy components", "unhealthy: x"),
        ("full", "alloy", "/metrics", Reply(200, b""), "lists the targets", "has 0 targets, not 7"),
        ("full", "grafana", "/api/dashboards/uid/sind-cluster", Reply(404, b""), "the home dashboard", "404"),
        ("full", *LOKI_SOURCE, Reply(400, b"no such host"), "datasource sind-loki", "no such host"),
        (
            "full",
            "prometheus",
            "/api/v1/query",
            Reply(200, b'{"data": {"result": []}}'),
            "a first sample",
            "no sample",
        ),
    ],
)
def test_a_timeout_names_service_check_and_cause_and_shows_the_log(kind, service, path, reply, check, cause):
    stack = FakeStack(plan(kind, SMALL))
    wait(stack, stack.plan, Deadline(0))
    stack.faults[service, path] = reply
    stack.engine.output[service] = "its last words"
    error = failure(stack)
    assert error.service == service
    assert str(error).startswith(f'{service} still fails the check "{check}" after 0s: ')
    assert cause in str(error)
    assert error.details == f"last lines of lab-{service}:\nits last words"


def test_a_service_that_dies_after_its_own_checks_ends_the_wait(stack):
    def dying():
        stack.engine.change("exporter", state="exited")
        return Reply(503, b"")

    stack.faults["grafana", "/api/health"] = dying
    error = failure(stack, 3600)
    assert (error.service, "exited with code 137" in str(error)) == ("exporter", True)


def test_lines_of_a_deleted_namesake_do_not_count(stack):
    stack.last_lines[WORKER] = stack.engine.started("w1") - 0.001
    stack.engine.output["alloy"] = "what alloy said"
    error = failure(stack)
    assert 'loki still fails the check "a line from each node"' in str(error)
    assert "worker-0.dev" in str(error)
    assert "what alloy said" in error.details


@pytest.mark.parametrize("excuse", ["stops meanwhile", "has run for long"])
def test_a_silent_node_is_not_waited_for_if_it(stack, excuse):
    del stack.last_lines[WORKER]
    assert failure(stack).service == "loki"
    if excuse == "stops meanwhile":
        stack.faults["loki", "/ready"] = lambda: stack.engine.change("w1", state="exited")
    else:
        stack.engine.start_times["w1"] = time.time() - 8 * 24 * 3600
    wait(stack, stack.plan, Deadline(30))


def test_a_reader_that_dies_during_the_wait_gets_one_restart_of_alloy(stack):
    del stack.last_lines[WORKER]
    stack.engine.stop = lambda *_, **__: None
    stack.engine.output["alloy"] = (
        'ts=2026-12-25T02:04:06Z level=error msg="unable to follow journal" component_path=/ '
        f"component_id=loki.source.journal.{reader_label(*WORKER, 'w1')} err=EOF"
    )
    assert failure(stack, 0.3).service == "loki"
    assert stack.engine.restarts == ["alloy"]


def test_a_datasource_that_a_visitor_deleted_is_put_back(stack, monkeypatch):
    monkeypatch.setattr(readiness, "_DATASOURCE_PATIENCE_SECONDS", 0)
    stack.faults[LOKI_SOURCE] = lambda: None if stack.engine.restarts else Reply(404, b"")
    wait(stack, stack.plan, Deadline(30))
    assert stack.engine.restarts == ["grafana"]


def test_a_refused_reload_carries_alloys_message(stack):
    stack.faults["alloy", "/-/reload"] = Reply(400, b"clusters.alloy:3:1: unrecognized attribute\n")
    assert "refused its new config: clusters.alloy:3:1: unrecognized" in str(failure(stack, 3600, reload))


def test_a_reload_needs_no_other_service_and_skips_an_alloy_that_is_down(stack):
    asked = []
    stack.faults["alloy", "/-/reload"] = lambda: asked.append(stack.engine.held["alloy"].state)
    del stack.engine.held["loki"]
    reload(stack, stack.plan, Deadline(0))
    stack.engine.change("alloy", state="paused")
    reload(stack, stack.plan, Deadline(0))
    assert asked == ["running"]
