"""Today's sind on a realm and an export of the last release, whose `sind` SIND_TEST_RELEASED names."""

import os
import time
from types import SimpleNamespace

import pytest

from sind_monitoring.cluster import addresses
from sind_monitoring.realm.realm import Realm
from tests.support import jobs
from tests.support.sind import Sind, eventually

RELEASED = os.environ.get("SIND_TEST_RELEASED")
pytestmark = pytest.mark.skipif(not RELEASED, reason="SIND_TEST_RELEASED names no sind of the last release")

CLUSTER = {
    "monitoring": True,
    "users": ["alice"],
    "nodes": [{"role": "controller", "backupController": True}, "db", {"role": "worker", "count": 2}],
}
RUNNING_NODES = {"controller", "controller-backup", "db", "worker-0"}
NODES_UP = "last_over_time(sind_node_up[1m]) == 1"
STATES = 'sind_slurm_node_state{node="worker-0", state="allocated"}'
PATIENCE = 300


def released_realm(sind):
    """Has the last release fill this realm. worker-1 is off, and worker-0's job runs until `go` exists."""
    old = Sind(sind.folder, realm=sind.realm, env={"PYTHONPATH": ""}, command=[RELEASED])
    old.create(CLUSTER, "--stack", "lite", "--wait", "15m")
    ended = jobs.submit(old, "true", "--wait", user="alice")
    running = jobs.submit(old, "until [ -e go ]; do sleep 0.2; done", "-w", "worker-0", user="alice")
    eventually(lambda: job_states(old)[running] == "RUNNING", PATIENCE)
    old.sh("logger written by the last release", node="worker-0")
    ips = node_addresses(old)
    old.run("power", "shutdown", "worker-1")
    eventually(lambda: old.logs("--grep", "the last release"), PATIENCE)
    eventually(lambda: nodes_up(old) == RUNNING_NODES, PATIENCE)
    return SimpleNamespace(
        old=old, sind=sind, states={ended: "COMPLETED", running: "RUNNING"}, job=running, ips=ips
    )


@pytest.fixture(scope="module")
def realm(module_realm):
    """No test changes this one."""
    return released_realm(module_realm())


def node_addresses(sind):
    return {node["fqdn"].partition(".")[0]: node["ip"] for node in sind.json("get", "nodes")}


def nodes_up(sind):
    return {labels["node"] for labels, _ in sind.series(NODES_UP)}


def job_states(sind):
    return {job["id"]: job["state"] for job in sind.json("job", "list")["jobs"]}


def assert_history(sind, realm):
    assert nodes_up(sind) == RUNNING_NODES
    assert [line["node"] for line in sind.logs("--grep", "the last release")] == ["worker-0"]
    assert job_states(sind) == realm.states


def test_its_realm_answers(realm):
    sind = realm.sind
    assert [cluster["name"] for cluster in sind.json("get", "clusters")] == ["default"]
    assert node_addresses(sind) == realm.ips | {"worker-1": ""}
    assert_history(sind, realm)
    daemons = sind.json("status")["daemons"]
    assert {daemon["node"] for daemon in daemons if daemon["state"] == "running"} == RUNNING_NODES
    assert sind.run("verify").stdout.splitlines()[-1].startswith("PASS")


def test_its_export_opens_and_answers(realm, new_realm):
    realm.old.run("export")
    name = realm.sind.run("open", "run.tar.gz").stdout.strip()
    opened = new_realm(realm=name)
    assert_history(opened, realm)
    assert opened.json("report")["dashboards"]
    assert opened.json("get", "clusters") == realm.sind.json("get", "clusters")
    assert "violation" not in {one["status"] for one in opened.json("verify", code=3)["findings"]}


def test_its_cluster_takes_a_new_worker_and_keeps_its_job_and_addresses(sind, engine):
    realm = released_realm(sind)
    assert not addresses.network(Realm(engine, sind.realm), "default").dynamic_range
    states = eventually(lambda: sind.series(STATES), PATIENCE)
    sind.run("create", "worker")
    fresh = f"{STATES} and timestamp(sind_slurm_node_state) > {time.time()}"
    assert eventually(lambda: sind.series(fresh), PATIENCE) == states
    assert "standby" in sind.sh("cat /usr/local/lib/sind/states", node="controller")
    assert addresses.network(Realm(engine, sind.realm), "default").dynamic_range
    assert sind.sh("srun -w worker-2 sh -c 'id -un; hostname'", user="alice").split() == ["alice", "worker-2"]

    sind.run("power", "on", "worker-1")
    assert node_addresses(sind).items() > realm.ips.items()
    assert sind.sh(f"squeue -h -j {realm.job} -O state,restartcnt").split() == ["RUNNING", "0"]
    (sind.folder / "go").touch()
    assert jobs.waited(sind, realm.job)["state"] == "COMPLETED"
    clean = "sbatch --quiet --wait --export=NONE -o out --wrap 'echo $USER ${LEAK-clean}'"
    for worker in ("worker-0", "worker-1"):
        assert sind.sh(f"LEAK=leaked {clean} -w {worker}; cat out", user="alice") == "alice clean"
    assert sind.run("verify").stdout.splitlines()[-1].startswith("PASS")
