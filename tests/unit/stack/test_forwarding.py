import os
import re
import subprocess
from dataclasses import replace

import pytest
import yaml

from sind_monitoring.config.model import LOKI_PUSH, REMOTE_WRITE, Destination, Monitoring
from sind_monitoring.stack import alerts, forwarding, prometheus, queues
from sind_monitoring.stack.containers import services
from sind_monitoring.stack.queues import Queue
from sind_monitoring.stack.status import status
from tests.doubles.fake_stack import FakeStack
from tests.support import alloy_config
from tests.support.alloy_config import Reference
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


def test_both_stacks_write_with_the_same_settings():
    config = prometheus.forwarding_files(plan("lite", SENDER, EVERY_ROLE))[prometheus.CONFIG]
    (lite,) = yaml.safe_load(config)["remote_write"]
    local, full = alloy_components(FULL)["prometheus.remote_write.prometheus"].all("endpoint")
    blocks = {block.name: block.attributes for block in full.blocks}
    rules = [rule.attributes for rule in full.all("write_relabel_config")]
    own_rules = [rule.attributes for rule in local.all("write_relabel_config")]
    not_from_rules, *lite_rules = lite.pop("write_relabel_configs")
    assert rules == [*own_rules, *lite_rules]
    groups = yaml.safe_load(alerts.rule_file())["groups"]
    recorded = {rule.get("record", "ALERTS") for group in groups for rule in group["rules"]}
    names = {*recorded, "ALERTS_FOR_STATE", "up", "sind_node_up", "app:requests"}
    kept = {name for name in names if not re.fullmatch(not_from_rules["regex"], name)}
    assert kept == {"up", "sind_node_up", "app:requests"}
    assert blocks.pop("tls_config") == {"ca_pem": lite.pop("tls_config")["ca"]} == {"ca_pem": "PEM\nTEXT\n"}
    del blocks["write_relabel_config"]
    assert full.attributes | blocks == lite
    assert lite["basic_auth"] == {
        "username": "ci",
        "password_file": "/sind/state/credentials/dev/remoteWrite",
    }
    assert (lite["headers"], lite["follow_redirects"]) == ({"X-Scope-OrgID": "team"}, False)


def test_the_lite_stack_is_given_the_public_authorities_that_its_image_lacks():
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
    stack.engine.output["alloy"] = f'remote_name={WRITE.name} err="server returned HTTP status 401: s3cret"'
    errors = status(stack).errors
    assert [said in error and "s3cret" not in error for error in errors] == [True] * bool(said), errors


def test_a_flush_ends_when_all_is_sent_and_else_says_what_is_lost():
    stack = FakeStack(FULL)
    stack.counters = counters()
    assert queues.flush(stack, stack.state(), [WRITE, PUSH], 3600) == []
    stack.counters = counters(pending=5, sent=900)
    stack.engine.output["alloy"] = f'remote_name={WRITE.name} err="dial tcp: connect: connection refused"'
    assert queues.flush(stack, stack.state(), [WRITE, PUSH], 0) == [
        'remoteWrite of cluster "dev" to mimir.example.org is still behind after 0s '
        "(it refuses the connection); what it has not sent is lost"
    ]
    stack.engine.change("alloy", state="exited")
    (loss,) = queues.flush(stack, stack.state(), [WRITE], 3600)
    assert "may be incomplete: alloy is stopped" in loss


def test_a_queue_that_is_never_empty_is_through_once_a_later_sample_has_left():
    first = Queue(50, 0, 0, collected=1000, sent=998)
    assert not queues.drained(first, first, Queue(50, 0, 0, collected=1003, sent=1000))
    assert not queues.drained(first, first, Queue(0, 0, 0, collected=1000, sent=999))
    assert queues.drained(first, first, Queue(50, 0, 0, collected=1003, sent=1001))
