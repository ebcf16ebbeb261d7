"""Forwards to a real Prometheus and Alertmanager, with TLS and passwords. Alloy and Loki are doubles."""

import json
import time

import pytest
from testcontainers.core.container import DockerContainer

from sind_monitoring.api import Cluster
from sind_monitoring.realm.realm import Realm
from tests.support import alertmanager, archives
from tests.support.certificates import self_signed
from tests.support.doubles import full_stack_environment
from tests.support.sind import Sind, eventually

PASSWORD = "correct horse: 9$taple"
PASSWORD_HASH = "$2b$04$Lts5il/YucNmeoJEVmC2p.Ryq2A3JfxCP59KCoIXkE23e7JqAMRmK"
ENVIRONMENT = {"STORE_PASSWORD": PASSWORD, "RUN": 'nightly $1 "Größe"'} | alertmanager.ENVIRONMENT
REMOTE_WRITE = {
    "url": "https://store:9090/api/v1/write",
    "username": "ci",
    "password": {"env": "STORE_PASSWORD"},
    "caFile": "store.pem",
    "labels": {"run": {"env": "RUN"}, "service": "none"},
}
ASK = """
import base64, ssl, sys, urllib.parse, urllib.request
login = base64.b64encode(f"ci:{sys.argv[2]}".encode()).decode()
url = "https://localhost:9090/api/v1/query?" + urllib.parse.urlencode({"query": sys.argv[1]})
request = urllib.request.Request(url, headers={"Authorization": f"Basic {login}"})
context = ssl.create_default_context(cafile="/store.pem")
print(urllib.request.urlopen(request, context=context).read().decode())
"""
# A double of a site's Loki, which prints each push.
LOKI = """
import http.server, json
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(json.dumps({"headers": {k.lower(): v for k, v in self.headers.items()}, **body}), flush=True)
        self.send_response(204)
        self.end_headers()
    def log_message(self, *_): pass
http.server.HTTPServer(("", 3100), Handler).serve_forever()
"""


class Store:
    def __init__(self, engine, container):
        self.engine, self.id = engine, container.get_wrapped_container().id

    def ask(self, promql):
        answer = self.engine.run(self.id, ["python3", "-c", ASK, promql, PASSWORD])
        assert answer.code == 0, answer.stderr
        return json.loads(answer.stdout)["data"]["result"]


def cluster(name, **monitoring):
    return {"name": name, "monitoring": {"interval": "1s", **monitoring}, "nodes": ["controller", "worker"]}


@pytest.fixture(scope="module")
def sind(module_realm):
    sind = module_realm(env=full_stack_environment())
    sind.create(cluster("quiet"), "--stack", "lite")
    return sind


@pytest.fixture(scope="module")
def store(sind, engine, images):
    key, certificate = self_signed("store", "localhost")
    (sind.folder / "store.pem").write_text(certificate)
    web = {
        "basic_auth_users": {"ci": PASSWORD_HASH},
        "tls_server_config": {"cert_file": "/store.pem", "key_file": "/key.pem"},
    }
    container = DockerContainer(images.own("prometheus"))
    container.with_command(
        "--config.file=/dev/null --storage.tsdb.path=/prometheus "
        "--web.config.file=/web.yml --web.enable-remote-write-receiver"
    )
    for path, text in {
        "/store.pem": certificate,
        "/key.pem": key,
        "/web.yml": json.dumps(web),
    }.items():
        container.with_copy_into_container(text.encode(), path)
    with container:
        store = Store(engine, container)
        engine.join(store.id, f"{sind.realm}-mesh", ["store"])
        yield store


@pytest.fixture(scope="module")
def pager(sind, engine, images):
    with alertmanager.running(sind, engine, images) as pager:
        yield pager


def samples(result, without=()):
    return {
        (json.dumps({k: v for k, v in series["metric"].items() if k not in without}), *sample)
        for series in result
        for sample in series["values"]
    }


def outage(sind, store, engine, name):
    """Stops the store, and returns a query for all that the cluster gave until some seconds later."""
    eventually(lambda: store.ask(f'slurm_nodes_idle{{cluster="{name}"}}'))
    engine.stop(store.id)
    until, often = round(time.time() + 3), f'cluster="{name}", job!="sind-states"'
    eventually(lambda: sind.values(f"min(timestamp(up{{{often}}})) > {until}"))
    return f"{{{often}}}[1h] @ {until}"


def serve_loki(store, engine):
    """It outlives this call, and ends when the store stops."""
    with engine.spawn(store.id, ["sh", "-c", 'exec python3 -c "$0" > /tmp/pushes', LOKI]):
        pass


def outage_loses_nothing(sind, store, engine, name, *, with_loki=False):
    """Ends with the cluster's deletion, straight after the store is back."""
    wanted = outage(sind, store, engine, name)
    held = sind.json("query", wanted)["result"]
    local = [one for one in held if not one["metric"]["__name__"].startswith(("sind:", "ALERTS"))]
    engine.start(store.id)
    if with_loki:
        serve_loki(store, engine)
    said = sind.run("delete", "cluster", name, "--flush-timeout", "5m").stderr
    assert "Warning" not in said
    remote = store.ask(wanted)
    assert {series["metric"]["run"] for series in remote} == {ENVIRONMENT["RUN"]}
    assert {series["metric"]["service"] for series in remote} == {"none", "slurmctld", "slurmd"}
    assert samples(remote, ("run", "service")) == samples(local, ("service",))
    assert store.ask('{cluster="quiet"}[1h]') == []


def is_kept_from_everyone(sind, engine, name, readers):
    realm = Realm(engine, sind.realm)
    path = f"/sind/state/credentials/{name}/remoteWrite"
    assert engine.get_files(f"{sind.realm}-dns", path) == {"remoteWrite": PASSWORD.encode()}
    for reader in (*readers, f"{name}-controller"):
        assert engine.run(f"{sind.realm}-{reader}", ["cat", path]).stdout == b""
    shown = [
        realm.service_client().get("prometheus", "/api/v1/status/config").text,
        *(
            json.dumps(engine.api.inspect_container(one.id))
            for one in engine.containers({"sind.realm": sind.realm})
        ),
        *(
            text.decode()
            for top in ("records", "live")
            for text in realm.files(top, realm.inventory()).values()
        ),
    ]
    assert any(path in text for text in shown)
    assert not any(PASSWORD in text or alertmanager.PASSWORD in text for text in shown)


def is_listed_and_reported_when_over(sind, listed):
    """By the command and the API, and from an export. The report must tell the texts from the labels."""
    name = listed["cluster"]
    over = alertmanager.daemons_down(sind, name, "--since", "1h")[name]
    assert over == listed | {"state": "resolved", "until": over["until"]}
    assert listed["since"] < over["until"] < time.time()
    api = Cluster.attach(name, realm=sind.realm)
    assert (over["labels"], over["until"]) in [(one.labels, one.until) for one in api.alerts(since="1h")]
    assert over["labels"] not in [one.labels for one in api.alerts()]
    sind.run("export", name, "--wait", "0")
    opened = Sind(sind.folder)
    try:
        opened.run("open", "run.tar.gz", "--realm", opened.realm)
        assert alertmanager.daemons_down(opened, "--since", "1h") == {name: over}
        assert over in opened.json("report", name)["alerts"]
    finally:
        opened.destroy()


def test_what_cannot_work_is_refused_before_anything_is_made(sind, store):
    before = sind.resources()
    config = json.dumps({"kind": "Cluster", **cluster("a", remoteWrite=REMOTE_WRITE)})
    said = sind.error("create", "cluster", "--config", "-", input=config, env={"RUN": "1"})
    assert "the variable STORE_PASSWORD is empty or not set" in said
    config = json.dumps({"kind": "Cluster", **cluster("a", lokiPush="http://store/push")})
    assert "needs Alloy" in sind.error("create", "cluster", "--config", "-", input=config)
    assert sind.resources() == before


def test_the_lite_stack_forwards_one_cluster_through_an_outage(sind, store, pager, engine):
    collector = sind.container("prometheus")["State"]["StartedAt"]
    sind.create(
        cluster("a", remoteWrite=REMOTE_WRITE, alertmanager=alertmanager.DESTINATION), env=ENVIRONMENT
    )
    alertmanager.slurmd(sind, "stop", "quiet", "a")
    sind.run("upgrade", "monitoring")
    is_kept_from_everyone(sind, engine, "a", ("exporter", "dns"))
    is_listed_and_reported_when_over(
        sind, alertmanager.is_told_of_one_clusters_fault(sind, pager, "a", "quiet")
    )
    outage_loses_nothing(sind, store, engine, "a")
    assert sind.container("prometheus")["State"]["StartedAt"] == collector
    reach = Realm(engine, sind.realm).service_client()
    assert "store:9090" not in reach.get("prometheus", "/metrics").text
    assert "pager:9093" not in reach.get("prometheus", "/api/v1/status/config").text
    assert engine.get_files(f"{sind.realm}-dns", "/sind/state/credentials") == {}


def test_samples_that_are_refused_or_left_behind_are_reported(sind, store, engine):
    wrong = ENVIRONMENT | {"STORE_PASSWORD": "wrong"}
    sind.create(cluster("b", remoteWrite=REMOTE_WRITE), env=wrong)
    said = "samples that the store refused (it answers with status 401)"
    eventually(lambda: any(said in error for error in sind.json("get", "monitoring")["errors"]))
    engine.pause(store.id)
    paused = time.time()
    eventually(lambda: sind.values(f'max(timestamp(up{{cluster="b"}})) > {paused + 1}'))
    warnings = sind.run("delete", "cluster", "b", "--flush-timeout", "1s").stderr
    engine.unpause(store.id)
    assert said in warnings
    assert 'remoteWrite of cluster "b" to store:9090 is still behind after 1s' in warnings


def test_the_full_stack_forwards_lines_too_and_exports_them_without_loki(sind, store, pager, engine):
    sind.run("upgrade", "monitoring", "--stack", "full")
    push = {
        "url": "http://store:3100/push",
        "token": {"env": "TOKEN"},
        "tenant": "team",
        "labels": {"run": "7"},
    }
    serve_loki(store, engine)
    config = cluster("c", remoteWrite=REMOTE_WRITE, lokiPush=push, alertmanager=alertmanager.DESTINATION)
    sind.create(config, env=ENVIRONMENT | {"TOKEN": "token-of-the-site"})
    alertmanager.slurmd(sind, "stop", "quiet", "c")
    is_kept_from_everyone(sind, engine, "c", ("exporter", "grafana"))
    assert "needs Alloy" in sind.error("upgrade", "monitoring", "--stack", "lite")
    sind.sh(f"logger 'marker token-of-the-site {PASSWORD} {alertmanager.PASSWORD}'", cluster="c")

    def pushed():
        pushes = archives.rows(engine.get_files(store.id, "/tmp/pushes")["pushes"].rpartition(b"\n")[0])
        return pushes if "marker token" in json.dumps(pushes) else None

    pushes = eventually(pushed)
    assert {(one["headers"]["authorization"], one["headers"]["x-scope-orgid"]) for one in pushes} == {
        ("Bearer token-of-the-site", "team")
    }
    streams = [stream["stream"] for one in pushes for stream in one["streams"]]
    assert {(labels["cluster"], labels["run"]) for labels in streams} == {("c", "7")}

    def exported():
        said = sind.run("export", "c", "--wait", "0").stderr
        files = archives.unpack(sind.folder / "run.tar.gz")
        assert not any(b"token-of-the-site" in text or PASSWORD.encode() in text for text in files.values())
        lines = archives.rows(files["logs.jsonl"])
        assert {line["cluster"] for line in lines} == {"c"}
        assert {series["metric"]["cluster"] for series in archives.rows(files["metrics.jsonl"])} == {"c"}
        return said, [(line["time"] // 1000, line["node"], line["unit"], line["message"]) for line in lines]

    eventually(lambda: sind.values('up{cluster="c"}'))  # `--wait 0` waits for no scrape
    _, from_loki = exported()
    assert [line[-1] for line in from_loki if line[-1].startswith("marker")] == [
        "marker [redacted] [redacted] [redacted]"
    ]
    engine.kill(f"{sind.realm}-loki")
    said, from_journals = exported()
    engine.start(f"{sind.realm}-loki")
    assert "loki is stopped" in said
    assert set(from_loki) <= set(from_journals)

    alertmanager.is_told_of_one_clusters_fault(sind, pager, "c", "quiet")
    outage_loses_nothing(sind, store, engine, "c", with_loki=True)
