import threading
import time

import pytest

from sind_monitoring.errors import NotReadyError
from sind_monitoring.realm import labels
from sind_monitoring.realm.service_client import NoRouteError, Reply
from sind_monitoring.stack import shipping
from sind_monitoring.stack import status as module
from sind_monitoring.stack.alloy import reader_label
from sind_monitoring.stack.shipping import stalls
from sind_monitoring.stack.status import ClusterStatus, SlurmCounts, status
from sind_monitoring.waiting import Deadline
from tests.doubles.fake_stack import FakeStack
from tests.support.loki import running_loki
from tests.support.plans import EVERY_ROLE, SMALL, plan

REPAIR = "sind upgrade monitoring"


@pytest.fixture
def stack():
    return FakeStack(plan("full", SMALL))


def faults(stack):
    found = status(stack)
    return {each.name: each.status for each in found.services if each.status != "running"}, found.errors


def reader_ended(container_id):
    return (
        'ts=2026-12-25T02:04:06.1Z level=error msg="unable to follow journal" component_path=/ '
        f"component_id=loki.source.journal.{reader_label('dev', 'worker-0', container_id)} "
        'err="failed to iterate journal: bad message"'
    )


def test_a_healthy_stack_lists_addresses_and_only_monitored_clusters():
    stack = FakeStack(plan("full", SMALL, EVERY_ROLE))
    for node in EVERY_ROLE.nodes:
        given = stack.engine.held[node.container_id].labels
        stack.engine.change(node.container_id, labels={**given, labels.MONITORING: "false"})
    found = status(stack)
    assert [(each.container, each.address, each.ip, each.status) for each in found.services] == [
        ("lab-grafana", "http://grafana.lab.sind:3000", "192.0.2.2", "running"),
        ("lab-prometheus", "http://prometheus.lab.sind:9090", "192.0.2.3", "running"),
        ("lab-loki", "http://loki.lab.sind:3100", "192.0.2.4", "running"),
        ("lab-alloy", "http://192.0.2.5:12345", "192.0.2.5", "running"),
        ("lab-exporter", "http://192.0.2.6:9341", "192.0.2.6", "running"),
    ]
    assert (found.clusters, found.errors) == ([ClusterStatus("dev", 2, "26.05.5")], [])


def test_a_service_says_whether_it_was_checked_and_is_ready(stack):
    stack.engine.change("grafana", state="paused")
    stack.faults["loki", "/ready"] = Reply(503, b"replaying")
    del stack.engine.held["exporter"]
    services = status(stack).services
    assert [(each.image, each.interface, each.checked, each.ready) for each in services] == [
        ("image", "web UI", False, False),
        ("image", "web UI + API", True, True),
        ("image", "API", True, False),
        ("image", "web UI", True, True),
        ("", "API", False, False),
    ]
    assert all(each.url == each.address for each in services)


def test_a_slurm_that_does_not_answer_is_no_fault_of_the_stack():
    def count(realm, inventory, cluster):
        if cluster != "dev":
            raise NotReadyError("no answer")
        return SlurmCounts(1, 0, 0, 2, 3)

    found = status(FakeStack(plan("lite", SMALL, EVERY_ROLE)), count)
    counts = {cluster.name: cluster.slurm for cluster in found.clusters}
    assert (counts, found.errors) == ({"dev": SlurmCounts(1, 0, 0, 2, 3), EVERY_ROLE.name: None}, [])


def test_each_fault_spoils_only_its_own_row(stack):
    stack.engine.change("grafana", state="paused")
    stack.engine.change("alloy", state="exited", addresses={})
    stack.faults["loki", "/ready"] = Reply(503, b"replaying")
    del stack.engine.held["exporter"]
    states, errors = faults(stack)
    assert states == {"grafana": "paused", "loki": "not ready", "alloy": "exited", "exporter": "missing"}
    assert [error.split()[0] for error in errors] == list(states)
    assert all(REPAIR in error for error in errors)


def test_a_service_that_cannot_be_asked_is_unchecked(stack):
    def no_route():
        raise NoRouteError("loki", "cannot be asked: no route")

    stack.faults["loki", "/ready"] = no_route
    assert faults(stack) == (
        {"loki": "unchecked"},
        [f"loki cannot be asked: no route; repair it with {REPAIR}"],
    )


def test_a_question_that_hangs_does_not_hold_up_the_answer(stack, monkeypatch):
    monkeypatch.setattr(module, "_ALL_SECONDS", 0.5)
    release = threading.Event()
    stack.faults["grafana", "/api/health"] = lambda: release.wait() and None
    stack.faults["alloy", "/metrics"] = lambda: release.wait() and None
    try:
        states, errors = faults(stack)
        assert states["grafana"] == "unchecked"
        assert errors[-1].startswith("the shipping of logs could not be checked")
    finally:
        release.set()


def test_a_collector_off_a_clusters_network_is_an_error(stack):
    stack.engine.change("alloy", addresses={"lab-mesh": "192.0.2.5"})
    assert faults(stack)[1] == [
        f'alloy is not connected to the network of cluster "dev"; repair it with {REPAIR}'
    ]


def test_a_dead_reader_is_found_although_alloy_is_healthy(stack):
    stack.engine.output["alloy"] = reader_ended("w1")
    assert list(stalls(stack, stack.inventory())) == ["worker-0.dev"]
    assert faults(stack)[1] == [
        "alloy has stalled reading the journal of worker-0.dev "
        f"(unable to follow journal: failed to iterate journal: bad message); repair it with {REPAIR}"
    ]


@pytest.mark.parametrize(
    "line",
    [
        reader_ended("a deleted namesake"),
        f'ts=0 level=error msg="dropping data" error="{reader_ended("w1")}"',
    ],
    ids=["of a deleted node", "quoted in another line"],
)
def test_other_lines_are_no_stall(stack, line):
    stack.engine.output["alloy"] = line
    assert list(stalls(stack, stack.inventory())) == []


def test_a_reader_without_inotify_names_the_sysctl(stack):
    stack.engine.output["alloy"] = "2026/12/25 02:04:06 received error event: -24"
    assert stalls(stack, stack.inventory())
    assert "fs.inotify.max_user_instances" in faults(stack)[1][0]


@pytest.mark.parametrize(
    ("batches", "attempts", "retries", "refusing"),
    [(5, 5, 0, False), (5, 4, 0, False), (5, 12, 7, False), (5, 11, 7, True)],
    ids=["all sent", "one under way", "recovered", "retrying"],
)
def test_loki_refuses_logs_only_while_alloy_retries(stack, batches, attempts, retries, refusing):
    stack.counters = (
        f'loki_write_request_size_bytes_count{{host="loki"}} {batches}\n'
        f'loki_write_request_duration_seconds_count{{status_code="204"}} {attempts - retries}\n'
        f'loki_write_request_duration_seconds_count{{status_code="500"}} {retries}\n'
        f'loki_write_batch_retries_total{{host="loki"}} {retries}\n'
    )
    assert ["loki is refusing logs" in error for error in faults(stack)[1]] == [True] * refusing


def test_the_cause_of_a_refusal_is_read_from_a_real_lokis_output(tmp_path):
    def lower_threshold(config):
        config["ingester"]["wal"]["disk_full_threshold"] = 0.0001

    def refused():
        streams = [{"stream": {"cluster": "dev"}, "values": [[str(time.time_ns()), "a line"]]}]
        loki.http.post(f"{loki.url}/loki/api/v1/push", json={"streams": streams}, timeout=30)
        output = (tmp_path / "loki.log").read_text()
        if "(500)" not in output:
            raise NotReadyError("loki still takes lines")
        return output

    with running_loki(tmp_path, lower_threshold) as loki:
        output = Deadline(60).poll("the refusal", refused)
        assert loki.get("loki", "/ready").ok
    assert shipping.loki_cause(output).endswith("% full, and it stops at 0.01%")
    assert shipping.loki_cause(output.replace("disk usage", "")) == (
        "it answers 500: rpc error: code = Unknown desc = Ingester is shutting down"
    )


def test_alloy_is_given_time_to_send_what_it_holds():
    def counters():
        attempts = next(answers)
        text = f"loki_write_request_size_bytes_count 2\nloki_write_request_duration_seconds_count {attempts}"
        return Reply(200, text.encode())

    stack, answers = FakeStack(plan("full", SMALL)), iter([1, 1, 2, "not asked again"])
    stack.faults["alloy", "/metrics"] = counters
    shipping.wait_until_sent(stack, 3600)
    assert next(answers) == "not asked again"
