"""Each kind of fault, on one cluster."""

import pytest

from tests.support.schemas import conforming
from tests.support.sind import eventually

CLUSTER = {
    "monitoring": {"interval": "2s"},
    "nodes": [
        {"role": "controller", "backupController": True},
        "db",
        {"role": "worker", "capAdd": ["NET_ADMIN"]},
    ],
}
REASON = 'fan "B" \\ $(né)'
KILL = "kill -{} $(systemctl show --value -p MainPID {})"


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "lite")
    return sind


@pytest.fixture(scope="module")
def held_jobs(cluster):
    cluster.sh("sbatch --hold --array=1-3 --wrap true")


def status(sind):
    found = conforming("status", sind.json("status"))
    return found, {(row["node"], row["service"]): row for row in found["daemons"]}


def reaches(sind, node, service, state, words=""):
    def check():
        found, rows = status(sind)
        row = rows[node, service]
        assert row["state"] == state, row
        assert words in (row["fail_reason"] or ""), row
        return found, row

    return eventually(check)


def healthy(sind):
    def check():
        found, rows = status(sind)
        assert (found["phase"], found["errors"]) == ("running", [])
        assert all(row["last_seen"] for row in rows.values())
        return found, rows

    return eventually(check)


def test_a_healthy_cluster(cluster):
    found, rows = healthy(cluster)
    assert found["endpoint"]["node"] == "controller"
    assert found["summary"] == {
        "total": 9,
        "running": 9,
        "unhealthy": 0,
        "failed": 0,
        "stopped": 0,
        "stale": 0,
    }
    assert {key: (row["port"], row["http_ready"]) for key, row in rows.items() if key[1] != "munge"} == {
        ("controller", "slurmctld"): (6817, True),
        ("controller-backup", "slurmctld"): (6817, False),
        ("db", "mariadb"): (None, None),
        ("db", "slurmdbd"): (6819, None),
        ("worker-0", "slurmd"): (6818, True),
    }
    conforming("monitoring", cluster.json("get", "monitoring"))
    assert 'Cluster "default": running' in cluster.run("status", "-o", "table").stdout
    assert "'yaml' is not one of" in cluster.error("status", "-o", "yaml")
    assert cluster.error("status", "nope").startswith('no cluster "nope"')


def test_drains_and_pending_reasons_are_shown_and_exported_once(cluster, held_jobs):
    cluster.sh(f"scontrol update node=worker-0 state=drain reason='{REASON}'")
    found, _ = healthy(cluster)
    assert (found["nodes"][-1]["slurm_state"], found["nodes"][-1]["reason"]) == ("drained", REASON)
    assert [(group["reason"], group["jobs"]) for group in found["pending"]] == [("JobHeldUser", 3)]
    eventually(lambda: cluster.values('sind_slurm_jobs_pending{partition="all",reason="JobHeldUser"}') == [3])
    ((labels, _),) = eventually(lambda: cluster.series('sind_slurm_node_state{state="drained"}'))
    assert (labels["node"], labels["role"], labels["reason"]) == ("worker-0", "worker", REASON)


def test_looking_leaves_no_trace(cluster):
    eventually(lambda: cluster.values('count(up{job="sind-states"} == 1)') == [2])
    assert cluster.errors() == []
    assert "sind-states@" not in cluster.sh("journalctl --output with-unit")


def test_a_suspended_slurmd(cluster):
    cluster.sh(KILL.format("STOP", "slurmd"), node="worker-0")
    found, row = reaches(cluster, "worker-0", "slurmd", "unhealthy", "SIGSTOP")
    assert (found["phase"], row["http_ready"], row["exit_signal"]) == ("degraded", False, None)
    cluster.run(*row["fail_reason"].partition("resume it with sind ")[2].split())
    reaches(cluster, "worker-0", "slurmd", "running")


def test_a_frozen_node(cluster):
    cluster.run("power", "freeze", "worker-0")
    found, row = reaches(cluster, "worker-0", "slurmd", "unhealthy", "frozen")
    assert found["nodes"][-1]["container"] == "paused"
    cluster.run(*row["fail_reason"].partition("thaw it with sind ")[2].split())
    reaches(cluster, "worker-0", "slurmd", "running")


def test_a_node_that_is_cut_off(cluster):
    cluster.sh("ip link set eth0 down", node="worker-0")
    reaches(cluster, "worker-0", "slurmd", "unhealthy", "not over the cluster's network")
    cluster.sh("ip link set eth0 up", node="worker-0")
    reaches(cluster, "worker-0", "slurmd", "running")


def test_a_crashed_slurmd_while_its_hooks_run_and_after(cluster):
    slow_hook = "[Service]\nTimeoutStopSec=infinity\nExecStopPost=/usr/bin/flock /run/hook true"
    cluster.sh(
        f"echo '{slow_hook}' > /etc/systemd/system/slurmd.service.d/slow.conf; systemctl daemon-reload; "
        "systemd-run --quiet --unit=holder -p Type=notify -p NotifyAccess=all "
        "flock /run/hook sh -c 'systemd-notify --ready; sleep infinity'",
        node="worker-0",
    )
    steps = {"stop-post": KILL.format("SEGV", "slurmd"), "failed": "systemctl stop holder"}
    for state, step in steps.items():
        cluster.sh(step, node="worker-0")
        shown = "systemctl show --value -p SubState slurmd"
        eventually(lambda: cluster.sh(shown, node="worker-0") == state)  # noqa: B023
        row = status(cluster)[1]["worker-0", "slurmd"]
        assert (row["state"], "was killed by SIGSEGV" in row["fail_reason"]) == ("failed", True), row
        assert (row["exit_signal"], row["exit_code"], row["restarts"], row["gave_up"]) == (11, None, 0, False)


def test_a_slurmd_with_a_bad_config(cluster):
    cluster.sh(
        "(cat /etc/slurm/slurm.conf; echo Bogus=1) > /tmp/bad.conf; "
        "echo 'SLURMD_OPTIONS=-f /tmp/bad.conf' > /etc/default/slurmd; ! systemctl restart slurmd",
        node="worker-0",
    )
    _, row = reaches(cluster, "worker-0", "slurmd", "failed", "unrecognized key: Bogus")
    assert (row["exit_code"], row["exit_signal"]) == (1, None)


def test_mariadb_down_behind_a_listening_slurmdbd(cluster):
    assert cluster.sh("systemctl show --value -p Restart mariadb munge", node="db").split() == ["no", "no"]
    cluster.sh(KILL.format("KILL", "mariadb"), node="db")
    reaches(cluster, "db", "mariadb", "failed", "was killed by SIGKILL")
    reaches(cluster, "db", "slurmdbd", "unhealthy", "listens but has no database, as mariadb is down")
    cluster.sh("systemctl start mariadb", node="db")
    reaches(cluster, "db", "slurmdbd", "running")


def test_a_takeover_and_then_a_frozen_primary(cluster, held_jobs):
    cluster.sh("scontrol takeover", node="controller-backup")
    reaches(cluster, "controller", "slurmctld", "stopped")
    cluster.run("power", "freeze", "controller")

    def backup_rules():
        found, rows = status(cluster)
        assert rows["controller-backup", "slurmctld"]["http_ready"]
        assert (found["phase"], found["endpoint"]["node"]) == ("degraded", "controller-backup")
        return found["pending"]

    assert eventually(backup_rules)[0]["jobs"] == 3
    pending = "sind_slurm_jobs_pending"
    eventually(lambda: [labels["node"] for labels, _ in cluster.series(pending)] == ["controller-backup"])


def test_a_dead_collector_makes_rows_stale_and_not_failed(cluster, engine):
    eventually(lambda: status(cluster)[1]["db", "slurmdbd"]["last_seen"])
    engine.kill(f"{cluster.realm}-blackbox")
    _, row = reaches(cluster, "db", "slurmdbd", "running")
    assert row["stale"]
    assert row["last_seen"]

    engine.kill(f"{cluster.realm}-prometheus")
    found, row = reaches(cluster, "db", "slurmdbd", "running")
    assert (row["stale"], row["last_seen"], found["summary"]["stale"]) == (True, None, 9)
    assert found["errors"][-1].startswith("rows are stale: prometheus is stopped")
    conforming("monitoring", cluster.json("get", "monitoring"))
