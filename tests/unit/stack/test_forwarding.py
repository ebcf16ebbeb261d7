import os
import re
import subprocess
from dataclasses import replace

import pytest
import yaml

from sind_monitoring.config.model import LOKI_PUSH, REMOTE_WRITE, Destination, Monitoring
from sind_monitoring.realm.service_client import Reply, TimedOutError
from sind_monitoring.stack import alerts, forwarding, prometheus, queues
from sind_monitoring.stack.containers import services
from sind_monitoring.stack.queues import Queue
from sind_monitoring.stack.status import status
from tests.doubles.fake_stack import FakeStack
from tests.support import alloy_config
from tests.support.alloy_config import Reference
from tests.support.fake_realm import make_repeatable
from tests.support.plans import AWKWARD, EVERY_ROLE, SMALL, alloy_components, alloy_files, plan

SERIES = Destination(
    "https://mimir.example.org/api/v1/push", {"run": AWKWARD}, "team", "ci", "MIMIR_PASSWORD", "PEM\nTEXT\n"
)
LINES = Destination("https://loki.example.org/loki/api/v1/push", {"run": AWKWARD}, variable="LOKI_TOKEN")
SENDER = replace(SMALL, monitoring=Monitoring(remote_write=SERIES, loki_push=LINES))
FULL = plan("full", SENDER, EVERY_ROLE)
(WRITE,), (PUSH,) = forwarding.routes(FULL, REMOTE_WRITE), forwarding.routes(FULL, LOKI_PUSH)


@pytest.mark.parametrize("kind", ["full", "lite"])
def test_forwarding_replaces_no_container(kind):
    assert services(plan(kind, SENDER)) == services(plan(kind))


@pytest.mark.parametrize("kind", ["full", "lite"])
def test_prometheus_writes_to_the_store_on_both_stacks(kind):
    config = prometheus.forwarding_files(plan(kind, SENDER, EVERY_ROLE))[prometheus.CONFIG]
    (entry,) = yaml.safe_load(config)["remote_write"]
    not_from_rules, *_ = entry["write_relabel_configs"]
    groups = yaml.safe_load(alerts.rule_file())["groups"]
    recorded = {rule.get("record", "ALERTS") for group in groups for rule in group["rules"]}
    names = {*recorded, "ALERTS_FOR_STATE", "up", "sind_node_up", "app:requests"}
    kept = {name for name in names if not re.fullmatch(not_from_rules["regex"], name)}
    assert kept == {"up", "sind_node_up", "app:requests"}
    assert entry["tls_config"] == {"ca": "PEM\nTEXT\n"}
    assert entry["basic_auth"] == {
        "username": "ci",
        "password_file": "/sind/state/credentials/dev/remoteWrite",
    }
    assert (entry["headers"], entry["follow_redirects"]) == ({"X-Scope-OrgID": "team"}, False)


def test_no_cluster_changes_alloys_writer_of_series_which_would_stop_every_scrape():
    def writers(stack_plan):
        blocks = alloy_components(stack_plan).values()
        return [block for block in blocks if block.name == "prometheus.remote_write"]

    assert writers(FULL) == writers(plan("full")) != []


def test_prometheus_is_given_the_public_authorities_that_its_image_lacks():
    sender = replace(SMALL, monitoring=Monitoring(remote_write=LINES))
    files = prometheus.forwarding_files(plan("lite", sender))
    (entry,) = yaml.safe_load(files[prometheus.CONFIG])["remote_write"]
    assert files[entry["tls_config"]["ca_file"]].count("BEGIN CERTIFICATE") > 50
    assert entry["authorization"]["type"] == "Bearer"


def test_only_the_clusters_own_readers_feed_its_writer():
    components = alloy_components(FULL)
    writer = components[f"loki.write.{PUSH.name}"]
    assert writer.attributes["external_labels"] == {"run": AWKWARD}
    feeding = {
        (
            block.attributes["labels"]["cluster"],
            Reference(writer.id, "receiver") in block.attributes["forward_to"],
        )
        for block in components.values()
        if block.name == "loki.source.journal"
    }
    assert feeding == {("dev", True), ("1-big", False)}


def test_alloys_own_parser_reads_the_routes(tmp_path):
    program = os.environ.get("SIND_TEST_ALLOY_PARSER") or pytest.skip("SIND_TEST_ALLOY_PARSER is not set")
    path, text = tmp_path / "clusters.alloy", alloy_files(FULL)["clusters.alloy"]
    path.write_text(text)
    printed = subprocess.run([program, "fmt", path], capture_output=True, text=True, check=True)
    assert alloy_config.parse(printed.stdout) == alloy_config.parse(text)


def counters(*, pending=0, retried=0, failed=0, sent=1000, batches=3, attempts=3, retries=0, dropped=0):
    samples = {
        "samples_pending": pending,
        "samples_retried_total": retried,
        "samples_failed_total": failed,
        "queue_highest_sent_timestamp_seconds": sent,
    }
    lines = {
        "request_size_bytes_count": batches,
        "request_duration_seconds_count": attempts,
        "batch_retries_total": retries,
        "dropped_entries_total": dropped,
    }
    return (
        "prometheus_remote_storage_highest_timestamp_in_seconds 1000\n"
        + "".join(
            f'prometheus_remote_storage_{n}{{remote_name="{WRITE.name}"}} {v}\n' for n, v in samples.items()
        )
        + "".join(f'loki_write_{n}{{component_id="loki.write.{PUSH.name}"}} {v}\n' for n, v in lines.items())
    )


@pytest.mark.parametrize(
    ("figures", "said"),
    [
        ({}, None),
        ({"pending": 40, "retried": 9, "sent": 990}, None),
        ({"attempts": 8, "retries": 5}, None),
        (
            {"pending": 40, "retried": 9, "sent": 0},
            'remoteWrite of cluster "dev" to mimir.example.org is behind',
        ),
        ({"failed": 7}, "has lost 7 samples that the store refused (it answers with status 401)"),
        (
            {"batches": 4, "attempts": 8, "retries": 5},
            'lokiPush of cluster "dev" to loki.example.org is behind',
        ),
        ({"dropped": 2}, "has lost 2 lines"),
    ],
)
def test_the_status_tells_of_a_queue_that_is_stuck_or_loses_data(figures, said):
    stack = FakeStack(FULL)
    stack.counters = counters(**figures)
    stack.engine.output["prometheus"] = (
        f'remote_name={WRITE.name} err="server returned HTTP status 401: s3cret"'
    )
    errors = status(stack).errors
    assert [said in error and "s3cret" not in error for error in errors] == [True] * bool(said), errors


@pytest.mark.parametrize(
    ("status_code", "probe", "cause"),
    [
        (-1, "dial tcp 192.0.2.9:443: connect: connection refused", "it refuses the connection"),
        (-1, "lookup loki.example.org on 127.0.0.11:53: no such host", "its name is unknown"),
        (-1, "tls: failed to verify certificate: x509: unknown authority", "its certificate is not trusted"),
        (-1, TimedOutError("alloy", "does not answer"), "it does not answer"),
        (503, None, "it answers with status 503"),
        (429, "x509: certificate signed by unknown authority", "it answers with status 429"),
        (503, "connect: connection refused", "it refuses the connection"),
    ],
)
def test_lines_that_are_behind_have_a_cause_although_alloy_logs_none(status_code, probe, cause):
    def log():
        if isinstance(probe, Exception):
            raise probe
        failure = f'level=error msg="Error for HTTP request" err="{probe}"\n' if probe else ""
        return Reply(200, f'level=info msg="Beginning probe" timeout_seconds=5\n{failure}'.encode())

    stack = FakeStack(FULL)
    stack.faults["alloy", "/api/v0/component/prometheus.exporter.blackbox.probes/metrics"] = log
    attempts = f'{{component_id="loki.write.{PUSH.name}",status_code="{status_code}"}} 5\n'
    stack.counters = counters(batches=4, retries=5) + f"loki_write_request_duration_seconds_count{attempts}"
    assert status(stack).errors == [f"{PUSH.title} is behind ({cause}); it keeps trying"]


def test_a_flush_ends_when_all_is_sent_and_else_says_what_is_lost(monkeypatch):
    make_repeatable(monkeypatch)
    stack = FakeStack(FULL)
    stack.counters = counters()
    assert queues.flush(stack, stack.state(), [WRITE, PUSH], 3600) == []
    stack.counters = counters(pending=5, sent=900)
    stack.engine.output["prometheus"] = (
        f'remote_name={WRITE.name} err="dial tcp: connect: connection refused"'
    )
    assert queues.flush(stack, stack.state(), [WRITE, PUSH], 0) == [
        'remoteWrite of cluster "dev" to mimir.example.org is still behind after 0s '
        "(it refuses the connection); what it has not sent is lost"
    ]
    stack.engine.change("prometheus", state="exited")
    (loss,) = queues.flush(stack, stack.state(), [WRITE], 3600)
    assert "may be incomplete: prometheus is stopped" in loss


def test_a_queue_that_is_never_empty_is_through_once_a_later_sample_has_left():
    first = Queue(50, 0, 0, collected=1000, sent=998)
    assert not queues.drained(first, first, Queue(50, 0, 0, collected=1003, sent=1000))
    assert not queues.drained(first, first, Queue(0, 0, 0, collected=1000, sent=999))
    assert queues.drained(first, first, Queue(50, 0, 0, collected=1003, sent=1001))
