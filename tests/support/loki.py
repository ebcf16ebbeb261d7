"""A real Loki on loopback, run with the product's own configuration. SIND_TEST_LOKI names the program.

Import the fixture `loki` into a test module or conftest, or use `running_loki` directly.
"""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
import yaml

from sind_monitoring.errors import NotReadyError
from sind_monitoring.query.loki import LokiLogs
from sind_monitoring.realm.service_client import Reply, UnreachableError
from sind_monitoring.stack import loki as service
from sind_monitoring.waiting import Deadline

REALM = "sind"


def program():
    path = os.environ.get("SIND_TEST_LOKI")
    if not path:
        pytest.skip("SIND_TEST_LOKI does not name a Loki program")
    return path


class Loki:
    """Has the `get` and `post` of `ServiceClient`, so that the product's clients can be pointed at it."""

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.http = requests.Session()
        self.http.trust_env = False

    def get(self, service, path, params=(), *, timeout=30):
        return self._request("GET", path, params=params, timeout=timeout)

    def post(self, service, path, form=(), *, timeout=30):
        return self._request("POST", path, data=form, timeout=timeout)

    def _request(self, method, path, **options):
        try:
            reply = self.http.request(method, self.url + path, **options)
        except requests.RequestException as error:
            raise UnreachableError("loki", f"does not answer: {error}") from error
        return Reply(reply.status_code, reply.content)

    def logs(self, **options):
        return LokiLogs(self, **options)

    def offer(self, lines, realm=REALM):
        """Sends `LogLine`s with the labels that Alloy gives them, and returns Loki's reply."""
        streams = {}
        for line in lines:
            labels = {name: getattr(line, name) for name in ("cluster", "node", "role", "unit", "level")}
            key = tuple((name, value) for name, value in {"realm": realm, **labels}.items() if value)
            streams.setdefault(key, []).append([str(line.time), line.message])
        body = {"streams": [{"stream": dict(key), "values": values} for key, values in streams.items()]}
        return self._request("POST", "/loki/api/v1/push", json=body, timeout=60)

    def push(self, lines, realm=REALM):
        reply = self.offer(lines, realm)
        assert reply.ok, reply.text


def write_config(folder: Path):
    """The product's configuration with its paths and ports moved. Returns the file and the HTTP port."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        port, grpc_port = first.getsockname()[1], second.getsockname()[1]
    config = yaml.safe_load(service.config(data=str(folder / "data"), port=port, grpc_port=grpc_port))
    config["server"]["http_listen_address"] = "127.0.0.1"
    path = folder / "loki.yml"
    path.write_text(yaml.safe_dump(config))
    return path, port


@contextmanager
def running_loki(folder: Path, edit=None):
    """`edit` may change the parsed configuration. Data in `folder` is kept from one run to the next."""
    path, port = write_config(folder)
    if edit:
        config = yaml.safe_load(path.read_text())
        edit(config)
        path.write_text(yaml.safe_dump(config))
    server, output = Loki(port), folder / "loki.log"
    with output.open("ab") as sink:
        process = subprocess.Popen([program(), f"-config.file={path}"], cwd=folder, stdout=sink, stderr=sink)

    def ready():
        assert process.poll() is None, output.read_text()
        try:
            reply = server.get("loki", "/ready")
        except UnreachableError as error:
            raise NotReadyError(error.cause) from error
        if not reply.ok:
            raise NotReadyError(reply.text)

    try:
        Deadline(60).poll("loki", ready)
        yield server
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def loki(tmp_path_factory):
    """Shared, so give each test's lines a cluster name of their own."""
    with running_loki(tmp_path_factory.mktemp("loki")) as server:
        yield server
