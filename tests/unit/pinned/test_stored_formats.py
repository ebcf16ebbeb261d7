"""What release 0.1.0 stored, as today's commands read it. The samples are never written anew.

That release made cluster.yaml and ran three jobs. worker-0 failed a check, passed it, and was drained with a
deadline; worker-1 was put in maintenance; worker-2 was cut and switched on. answers.json is what it said.
"""

import json
from pathlib import Path

import msgspec
import pytest

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import ContainerSpec, Mount
from sind_monitoring.exporter import journal_files
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.nodes import parse_nodes
from tests.doubles.fake_docker import FakeDocker
from tests.support.fake_realm import sind
from tests.support.schemas import conforming

SAMPLES = Path(__file__).parents[2] / "data/release-0.1.0"
REALM, ANSWERS = (json.loads((SAMPLES / name).read_text()) for name in ("realm.json", "answers.json"))
LISTING = (SAMPLES / "scontrol-show-nodes.txt").read_text()
CAPTURED = 1798577100


@pytest.fixture
def docker(monkeypatch):
    """The nodes run, and the services are stopped."""
    monkeypatch.setattr("time.time", lambda: CAPTURED)
    docker = FakeDocker()
    docker.cgroup_version = 1
    engine = Engine(docker)
    for name, labels in REALM["networks"].items():
        engine.create_network(name, labels)
    for name, labels in REALM["volumes"].items():
        engine.create_volume(name, labels)
        files = REALM["files"].get(name, {})
        docker.all_volumes[name]["files"].update({path: text.encode() for path, text in files.items()})
    for name, row in REALM["containers"].items():
        mounts = tuple(Mount(volume, target) for target, volume in row["volumes"].items())
        engine.create(
            ContainerSpec(name, row["image"], row["labels"], network=row["networks"][0], mounts=mounts)
        )
        if "sind.node" in row["labels"]:
            engine.start(name)

    def intercept(method, arguments, perform):
        asks_for_nodes = method == "execute" and {"scontrol", "nodes"} <= set(arguments[1])
        return (0, LISTING.encode()) if asks_for_nodes else perform()

    docker.intercept = intercept
    return docker


def ask(docker, line):
    return json.loads(sind(docker, f"{line} --realm rde -o json").stdout)


def test_labels(docker):
    (cluster,) = ask(docker, "get clusters")
    wanted = {
        "name": "dev",
        "slurm_version": "26.05.5",
        "monitoring": True,
        "nodes": 5,
        "workers": 3,
    }
    assert {key: cluster[key] for key in wanted} == wanted
    nodes = {node["container"]: node["role"] for node in ask(docker, "get nodes")}
    assert nodes == {
        f"rde-dev-{name}": name.partition("-")[0]
        for name in ("controller", "db", "worker-0", "worker-1", "worker-2")
    }
    inventory = Realm(Engine(docker), "rde").inventory()
    assert (inventory.stack, sorted(inventory.services)) == (
        "lite",
        ["blackbox", "dns", "exporter", "prometheus"],
    )


def covers(now, then):
    """Whether all that was stored is still there. A new field may have been added."""
    if isinstance(then, dict):
        return all(key in now and covers(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(covers, now, then))
    return now == then


def test_no_field_of_a_record_is_lost(docker):
    state = Realm(Engine(docker), "rde").state()
    stored = json.loads(REALM["files"]["rde-state"]["/records/clusters/dev.json"])
    assert state.stack == "lite"
    assert covers(msgspec.to_builtins(state.clusters["dev"]), stored)


def test_job_history(docker):
    history = conforming("job", ask(docker, "job list --cluster dev"))
    assert [(job["id"], job["exit_code"]) for job in history["jobs"]] == [
        ("1", 0),
        ("2", 3),
        ("3_0", 0),
        ("3_1", 0),
    ]
    for job, answer in zip(history["jobs"], ANSWERS["jobs"], strict=True):
        if answer["peak_memory"]["source"] == "sacct":  # which is not among the samples
            job |= {key: answer[key] for key in ("peak_memory", "memory_efficiency", "advice")}
        assert {key: job[key] for key in answer} == answer


def test_incidents_and_maintenance(docker):
    health = ask(docker, "health --cluster dev")
    assert [(node["state"], node["incidents"]) for node in health["nodes"]] == [
        ("drained", 1),
        ("maintenance", 0),
        ("ready", 0),
    ]
    assert ask(docker, "health worker-0.dev")["nodes"] == [ANSWERS["worker-0"]]
    assert health["notes"] == []


def test_drain_reasons():
    reasons = [tuple(node.drain_reason) for node in parse_nodes(LISTING).values()]
    assert reasons == [("drain", 1798584287, "new firmware"), ("maintenance", None, "fan: 3"), ("", None, "")]


def test_the_roles_beside_the_journals(tmp_path):
    for path, text in REALM["files"]["rde-journal"].items():
        (tmp_path / path[1:].removesuffix(".json")).mkdir(parents=True)
        (tmp_path / path[1:]).write_text(text)
    roles = {node.name: node.role for node in journal_files.nodes(str(tmp_path))}
    assert roles == {"controller": "controller", "db": "db"} | {
        f"worker-{number}": "worker" for number in range(3)
    }


def test_a_worker_s_checks_are_still_written_so():
    """Today's agent reads what today's sind writes, and so it reads the release's file too."""
    docker = FakeDocker()
    sind(docker, f"create cluster --config {SAMPLES / 'cluster.yaml'} --stack lite")
    written = Engine(docker).get_files("lab-dev-worker-0", "/usr/local/lib/sind/checks.json")["checks.json"]
    assert json.loads(written) == json.loads((SAMPLES / "checks.json").read_text())


def test_its_realm_can_be_deleted(docker):
    sind(docker, "delete cluster dev --realm rde")
    assert (docker.all_containers, docker.all_networks, docker.all_volumes) == ({}, {}, {})
