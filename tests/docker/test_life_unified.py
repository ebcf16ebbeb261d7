"""One cluster's life on unified cgroups, through the commands that other files test in depth on any host.

It is short enough for an emulated guest of scripts/test-vm.
"""

import pytest

from tests.support.jobs import submit, waited
from tests.support.reports import Figures
from tests.support.sind import eventually

CLUSTER = {"monitoring": True, "nodes": ["controller", "db", "worker"]}
PATIENCE = 300


@pytest.fixture(scope="module")
def cluster(unified_realm):
    sind = unified_realm()
    sind.create(CLUSTER, "--stack", "lite", "--wait", "15m")
    sind.run("create", "worker")
    return sind


def runs_on(sind, node):
    return eventually(lambda: sind.sh(f"squeue -h -t running -w {node} -o %A"), PATIENCE)


def test_a_new_worker_runs_a_job_that_is_recorded_with_its_own_metrics(cluster):
    job = submit(cluster, 'echo "answer 42" > $SIND_METRICS_DIR/a.prom', "--nodelist=worker-1")
    assert waited(cluster, job)["cpu_time"]["source"] == "cgroup"
    served = f'last_over_time(answer{{job_id="{job}", node="worker-1"}}[1h])'
    eventually(lambda: cluster.values(served) == [42], PATIENCE)
    assert len(cluster.values("sind_node_network_receive_bytes_total > 0")) == 4


@pytest.mark.parametrize("action", ["reboot", "cycle"])
def test_a_worker_keeps_its_journal_and_runs_jobs_after(cluster, action):
    cluster.sh(f"echo before the {action} | systemd-cat; journalctl --sync", node="worker-1")
    cluster.run("power", action, "worker-1")
    assert cluster.sh("srun -w worker-1 hostname") == "worker-1"
    assert len(cluster.logs("--node", "worker-1", "--grep", f"before the {action}")) == 1


def test_status_and_checks_find_all_well(cluster):
    eventually(lambda: cluster.json("status")["phase"] == "running", PATIENCE)
    assert cluster.json("validate", "--suite", "acceptance", "--wait")["outcome"] == "pass"
    assert [node["incidents"] for node in cluster.json("health")["nodes"]] == [0, 0]


def test_a_deadline_moves_a_job(cluster):
    job = submit(cluster, '[ "$SLURM_RESTART_COUNT" ] || exec sleep infinity')
    assert runs_on(cluster, "worker-0") == str(job)
    cluster.run("drain", "worker-0", "--deadline", "5s")
    assert waited(cluster, job)["nodes"] == ["worker-1"]
    cluster.run("undrain", "worker-0")


def test_a_deleted_worker_spoils_no_panel_and_keeps_its_lines(cluster):
    cluster.sh("echo before the end | systemd-cat; journalctl --sync", node="worker-1")
    cluster.run("delete", "worker", "worker-1")
    figures = Figures(cluster.json("report"))
    assert [title for title, panel in figures.panels.items() if panel["error"]] == []
    assert cluster.logs("--node", "worker-1", "--grep", "before the end")


def test_the_verdict_is_a_pass_until_a_daemon_crashes(cluster):
    assert cluster.json("verify", "--wait", "5m")["outcome"] == "pass"
    cluster.sh("systemctl kill --signal KILL slurmd", node="worker-0")
    assert cluster.json("verify", "--wait", "5m", code=1)["outcome"] == "fail"
    assert cluster.json("health")["nodes"][0]["open_incidents"] == 1
