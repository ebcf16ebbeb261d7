"""The full stack, with real Alloy, forwards to a second real Prometheus and a second real Loki."""

import json
import time
from itertools import pairwise
from urllib.parse import urlencode

import pytest
from testcontainers.core.container import DockerContainer

from sind_monitoring.stack import loki
from tests.docker import test_forwarding as doubled
from tests.docker.test_forwarding import ENVIRONMENT, REMOTE_WRITE, cluster
from tests.support.sind import eventually

GET = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"

store = doubled.store


@pytest.fixture(scope="module")
def sind(module_realm):
    sind = module_realm()
    sind.create(cluster("quiet"), "--stack", "full")
    return sind


@pytest.fixture(scope="module")
def site_streams(sind, store, engine, images):

    def ask(logql):
        url = f"http://site:3100/loki/api/v1/query_range?{urlencode({'query': logql})}"
        answer = engine.run(store.id, ["python3", "-c", GET, url])
        assert answer.code == 0, answer.stderr
        return [one["stream"] for one in json.loads(answer.stdout)["data"]["result"]]

    container = DockerContainer(images.pinned("full", "loki")).with_command("-config.file=/site.yml")
    with container.with_copy_into_container(loki.config().encode(), "/site.yml"):
        engine.join(container.get_wrapped_container().id, f"{sind.realm}-mesh", ["site"])
        yield ask


def test_lines_are_forwarded_and_an_outage_loses_no_sample(sind, store, site_streams, engine):
    push = {"url": "http://site:3100/loki/api/v1/push", "labels": {"run": "7"}}
    sind.create(cluster("c", remoteWrite=REMOTE_WRITE, lokiPush=push), env=ENVIRONMENT)
    doubled.is_kept_from_everyone(sind, engine, "c", ("exporter", "grafana"))
    for name in ("quiet", "c"):
        sind.sh("logger 'for the site'", cluster=name)
    streams = eventually(lambda: site_streams('{cluster=~".+"} |= "for the site"'))
    assert {(labels["cluster"], labels["run"]) for labels in streams} == {("c", "7")}
    doubled.outage_loses_nothing(sind, store, engine, "c")


def test_stores_that_are_away_are_named_and_hold_up_no_other_cluster(sind, store, engine):
    sind.create(cluster("d", remoteWrite=REMOTE_WRITE, lokiPush="http://store:1/push"), env=ENVIRONMENT)
    behind = 'lokiPush of cluster "d" to store:1 is behind (it refuses the connection); it keeps trying'
    eventually(lambda: behind in sind.json("get", "monitoring")["errors"])
    engine.pause(store.id)
    try:
        began = round(time.time())
        sind.run("delete", "cluster", "d", "--flush-timeout", "1s")
        sind.create(cluster("e"))
        scrapes = 'up{cluster="quiet", job="sind-exporter"}'
        eventually(lambda: sind.values(f"timestamp({scrapes}) > {began + 30}"))
    finally:
        engine.unpause(store.id)
    (series,) = sind.json("query", f"{scrapes}[30s] @ {began + 30}")["result"]
    times = [began, *(moment for moment, _ in series["values"]), began + 30]
    assert max(later - earlier for earlier, later in pairwise(times)) < 10
