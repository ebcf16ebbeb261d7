"""A real Alertmanager, which asks for TLS and a password and passes all alerts on to a webhook beside it."""

import json
from contextlib import closing, contextmanager

from testcontainers.core.container import DockerContainer

from sind_monitoring.engine.shell import Shell
from tests.support.certificates import self_signed
from tests.support.images import with_other_programs
from tests.support.sind import eventually

PASSWORD = "wake me: 4$ure"
PASSWORD_HASH = "$2b$04$ygpot7lPdpixRxebJDT2Eu5aKUVOuD8HUenF4KbKeh1u0p54RDMk."
ENVIRONMENT = {"PAGER_PASSWORD": PASSWORD}
DESTINATION = {
    "url": "https://pager:9093/site/",
    "username": "ci",
    "password": {"env": "PAGER_PASSWORD"},
    "caFile": "pager.pem",
    "tenant": "team",
    "labels": {"run": 'nightly $1 "Größe"'},
}
DOWN = "SindDaemonDown"

_CONFIG = {
    "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
    "receivers": [{"name": "hook", "webhook_configs": [{"url": "http://127.0.0.1:8000/"}]}],
}
_WEBHOOK = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).decode().strip(), flush=True)
        self.send_response(204)
        self.end_headers()
    def log_message(self, *_): pass
http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""
_START = """
python3 /webhook.py > /tmp/calls &
exec prometheus-alertmanager --config.file=/config.yml --web.config.file=/web.yml --storage.path=/tmp/data \\
    --web.route-prefix=/site --cluster.listen-address=
"""


class Pager:
    def __init__(self, engine, container):
        self.id, self.shell = container, Shell(engine, container)

    def heard(self, **labels):
        """The alerts with these labels that the webhook has been told of, oldest first."""
        calls = self.shell.run(["cat", "/tmp/calls"])
        assert calls.code == 0, calls.complaint
        whole = calls.stdout.rpartition(b"\n")[0].splitlines()
        alerts = (alert for call in whole for alert in json.loads(call)["alerts"])
        return [alert for alert in alerts if labels.items() <= alert["labels"].items()]


@contextmanager
def running(sind, engine, images):
    """On the realm's mesh, where DESTINATION finds it."""
    key, certificate = self_signed("pager")
    (sind.folder / "pager.pem").write_text(certificate)
    web = {
        "basic_auth_users": {"ci": PASSWORD_HASH},
        "tls_server_config": {"cert_file": "/both.pem", "key_file": "/both.pem"},
    }
    files = {"/both.pem": key + certificate, "/web.yml": json.dumps(web), "/config.yml": json.dumps(_CONFIG)}
    container = DockerContainer(with_other_programs(images)).with_command("sh /start")
    for path, text in (files | {"/webhook.py": _WEBHOOK, "/start": _START}).items():
        container.with_copy_into_container(text.encode(), path)
    with container:
        pager = Pager(engine, container.get_wrapped_container().id)
        engine.join(pager.id, f"{sind.realm}-mesh", ["pager"])
        with closing(pager.shell):
            yield pager


def daemons_down(sind, *args):
    """By cluster, the alert about the slurmd of worker-0."""
    found = sind.json("get", "alerts", *args)["alerts"]
    return {
        one["cluster"]: one for one in reversed(found) if (one["name"], one["node"]) == (DOWN, "worker-0")
    }


def slurmd(sind, action, *clusters):
    for cluster in clusters:
        sind.sh(f"systemctl {action} slurmd", cluster=cluster, node="worker-0")


def is_told_of_one_clusters_fault(sind, pager, name, other):
    """Starts the slurmd that was stopped in both clusters. Returns the alert of `name` as it was listed."""

    def states():
        return [alert["status"] for alert in pager.heard(cluster=name, alertname=DOWN, node="worker-0")]

    def both_fire():
        found = daemons_down(sind)
        assert {cluster: one["state"] for cluster, one in found.items()} == {name: "firing", other: "firing"}
        return found[name]

    eventually(lambda: "firing" in states(), every=0.5)
    listed = eventually(both_fire)
    slurmd(sind, "start", other, name)
    eventually(lambda: states()[-1] == "resolved", every=0.5)
    sent = pager.heard(cluster=name, alertname=DOWN, node="worker-0")[0]
    assert sent["labels"] == listed["labels"] | DESTINATION["labels"]
    assert sent["generatorURL"].startswith(f"http://prometheus.{sind.realm}.sind:9090/")
    assert sent["annotations"] == {"summary": listed["summary"], "advice": listed["advice"]}
    assert pager.heard(cluster=other) == []
    return listed
