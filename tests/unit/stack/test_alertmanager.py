"""The part of Prometheus's config that is about alerts."""

from dataclasses import replace

import pytest
import yaml

from sind_monitoring.config.model import Destination, Monitoring
from sind_monitoring.realm import credentials
from sind_monitoring.stack import alerts, prometheus
from sind_monitoring.stack.containers import services
from sind_monitoring.stack.status import status
from tests.doubles.fake_stack import FakeStack
from tests.support.plans import AWKWARD, EVERY_ROLE, SMALL, plan, service

PAGER = Destination("https://pager.example.org/a%2Bb", {"run": AWKWARD}, "team", variable="TOKEN")
SENDER = replace(SMALL, monitoring=Monitoring(alertmanager=PAGER))

both = pytest.mark.parametrize("kind", ["full", "lite"])


def reloaded(kind, *clusters):
    return yaml.safe_load(prometheus.forwarding_files(plan(kind, *clusters))[prometheus.CONFIG])


@pytest.mark.parametrize(("kind", "offset"), [("full", "3s"), ("lite", None)])
def test_both_stacks_load_the_rules(kind, offset):
    files = service(plan(kind), "prometheus").files
    for config in (yaml.safe_load(files[prometheus.CONFIG]), reloaded(kind, SENDER)):
        assert [files[path] for path in config["rule_files"]] == [alerts.rule_file()]
        assert config.get("global", {}).get("rule_query_offset") == offset


def test_an_archive_evaluates_nothing():
    files = service(plan("archive"), "prometheus").files
    assert list(files) == [prometheus.CONFIG]
    assert "rule_files" not in files[prometheus.CONFIG]


@both
def test_an_alertmanager_gets_one_clusters_alerts_and_replaces_no_container(kind):
    assert services(plan(kind, SENDER)) == services(plan(kind))
    files = prometheus.forwarding_files(plan(kind, SENDER, EVERY_ROLE))
    assert prometheus.loaded_route_names(files[prometheus.CONFIG]) == prometheus.route_names(
        plan(kind, SENDER)
    )
    (entry,) = reloaded(kind, SENDER, EVERY_ROLE)["alerting"]["alertmanagers"]
    assert entry["alert_relabel_configs"][0] == {
        "action": "keep",
        "source_labels": ["cluster"],
        "regex": "dev",
    }
    assert (entry["scheme"], entry["static_configs"], entry["path_prefix"]) == (
        "https",
        [{"targets": ["pager.example.org"]}],
        "/a+b",
    )
    assert entry["http_headers"] == {"X-Scope-OrgID": {"values": ["team"]}}
    assert entry["authorization"]["credentials_file"] == "/sind/state/credentials/dev/alertmanager"
    assert entry["follow_redirects"] is False
    assert "BEGIN CERTIFICATE" in files[entry["tls_config"]["ca_file"]]
    container = service(plan(kind), "prometheus").container
    assert container.user == f"65534:{credentials.GROUP}"
    assert "/sind/state" in [mount.target for mount in container.mounts]


@pytest.mark.parametrize(
    ("url", "complaint", "said"),
    [
        (PAGER.url, "bad response status 401 s3cret", "(it answers with status 401)"),
        (PAGER.url, "dial tcp: connect: connection refused", "(it refuses the connection)"),
        ("https://pager.example.org", "bad response status 500", None),
    ],
)
def test_the_status_tells_of_alerts_that_were_not_taken(url, complaint, said):
    stack = FakeStack(plan("lite", SENDER))
    line = f'level=ERROR msg="Error sending alerts" alertmanager={url}/api/v2/alerts err="{complaint}"'
    stack.engine.output["prometheus"] = line
    wanted = f'alertmanager of cluster "dev" to pager.example.org has failed in the last minute {said}'
    assert [error.partition(";")[0] for error in status(stack).errors] == [wanted] * bool(said)
