"""The program as it is started, fed by the files that the stack writes for it."""

import dataclasses
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from sind_monitoring.config.model import Monitoring
from sind_monitoring.engine.types import Host
from sind_monitoring.exporter.series import FAMILIES, USAGE
from sind_monitoring.realm.names import Names
from sind_monitoring.stack import exporter
from sind_monitoring.stack.plan import PlanCluster, PlanNode, StackPlan
from tests.unit.exporter.synthetic_host import OTHER, WORKER, SyntheticHost

OFF = "c3" * 32
DEV = PlanCluster(
    "dev",
    (
        PlanNode("worker-0", "worker", True, WORKER),
        PlanNode("db", "db", True, OFF, running=False, power_actions={"cut": 1700000000.5}),
    ),
    Monitoring(interval=2),
)
PLAN = StackPlan(
    Names("lab"), "lite", Host(), (DEV, PlanCluster("zeta", (PlanNode("worker-0", "worker", True, OTHER),)))
)


class Running:
    def __init__(self, process, nodes):
        self.process, self.nodes = process, nodes
        self.session = requests.Session()
        self.session.trust_env = False
        self.url = f"http://127.0.0.1:{process.stderr.readline().split()[-1]}"

    def plan(self, plan):
        self.nodes.write_text(exporter.live_files(plan)[exporter.NODES_FILE])

    def get(self, path):
        return self.session.get(self.url + path, timeout=30)

    def samples(self, path):
        response = self.get(path)
        assert response.status_code == 200
        return [
            sample for family in text_string_to_metric_families(response.text) for sample in family.samples
        ]


@pytest.fixture
def running(tmp_path):
    host = SyntheticHost(tmp_path)
    host.unpack_capture()
    nodes = tmp_path / "nodes.json"
    options = ["--address=127.0.0.1", "--port=0", f"--nodes={nodes}", f"--cgroups={host.cgroups}"]
    command = [sys.executable, "-m", "sind_monitoring.exporter", *options, f"--proc={host.proc}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Running(process, nodes)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_scrape_holds_one_clusters_series_each_with_its_place(running):
    running.plan(PLAN)
    samples = running.samples("/metrics?cluster=dev")
    assert {tuple(s.labels[key] for key in ("realm", "cluster", "node", "role")) for s in samples} == {
        ("lab", "dev", "controller", "controller"),
        ("lab", "dev", "worker-0", "worker"),
        ("lab", "dev", "db", "db"),
    }
    values = {
        (s.name, s.labels["node"], s.labels.get("job_id") or s.labels.get("unit")): s.value for s in samples
    }
    assert len(values) == len(samples)
    assert values["sind_cluster_scrape_interval_seconds", "controller", None] == 2
    assert values["sind_node_up", "worker-0", None] == 1
    assert values["sind_job_cpu_seconds_total", "worker-0", "1"] == 2.371357
    assert values["sind_unit_processes", "worker-0", "munge.service"] == 1
    assert [(s.name, s.labels.get("action"), s.value) for s in samples if s.labels["node"] == "db"] == [
        ("sind_node_up", None, 0),
        ("sind_node_power_action_timestamp_seconds", "cut", 1700000000.5),
        ("sind_node_log_lines_lost", None, 0),
    ]
    assert "# TYPE sind_job_cpu_seconds_total counter\n" in running.get("/metrics").text
    intervals = [s.value for s in running.samples("/metrics") if s.name.startswith("sind_cluster_")]
    assert intervals == [2, 15]


def test_it_follows_the_list_of_nodes(running):
    assert running.get("/-/ready").status_code == 200
    assert running.get("/nodes").json() == {"nodes": []}
    running.plan(dataclasses.replace(PLAN, clusters=(DEV,)))
    assert running.get("/nodes").json()["nodes"] == [
        {"cluster": "dev", "node": "worker-0", "container_id": WORKER, "seen": True},
        {"cluster": "dev", "node": "db", "container_id": OFF, "seen": False},
    ]
    running.plan(dataclasses.replace(PLAN, clusters=()))
    assert running.samples("/metrics?cluster=dev") == []
    assert running.get("/etc/passwd").status_code == 404


def test_a_list_that_it_cannot_read_is_an_error_until_it_is_replaced(running):
    for text in ("", "{", "[]", json.dumps({"schema_version": 2})):
        running.nodes.write_text(text)
        for path in ("/-/ready", "/metrics", "/nodes"):
            response = running.get(path)
            assert response.status_code == 503
            assert response.text.startswith("cannot use nodes.json: ")
    assert "version 2" in response.text
    running.plan(PLAN)
    assert running.get("/-/ready").status_code == 200


def test_the_manual_lists_every_series():
    manual = (Path(__file__).parents[3] / "docs/reference/metrics.md").read_text()
    endings = [name for name in FAMILIES if name.split("_", 2)[2] not in USAGE] + [f"_{key}" for key in USAGE]
    assert [ending for ending in endings if f"`{ending}`" not in manual] == []


def test_a_cluster_tells_when_it_was_created(running):
    running.plan(StackPlan(PLAN.names, "lite", Host(), (PlanCluster("dev", (), created=1700000000.5),)))
    (sample,) = [s for s in running.samples("/metrics") if s.name == "sind_cluster_created_timestamp_seconds"]
    assert (sample.value, sample.labels["cluster_created"]) == (1700000000.5, "2023-11-14T22:13:20Z")


def test_it_reads_states_only_from_a_listed_controller(running):
    with socket.create_server(("127.0.0.1", 0)) as controller, ThreadPoolExecutor() as pool:
        controller.settimeout(30)
        address = f"127.0.0.1:{controller.getsockname()[1]}"
        running.plan(PLAN)
        assert running.get(f"/states?target={address}").text == "the target is no monitored controller\n"
        listing = json.loads(running.nodes.read_text())
        listing["clusters"][0]["state_sockets"] = [address]
        running.nodes.write_text(json.dumps(listing))
        scrape = pool.submit(running.get, f"/states?target={address}")
        with controller.accept()[0] as connection:
            assert running.get("/metrics").ok, "a slow controller holds up no other scrape"
            connection.sendall(b"standby")
        assert scrape.result().text.endswith("\nsind_slurm_in_control 0.0\n")
    assert running.get(f"/states?target={address}").status_code == 503
