"""The watchdog on one cluster without monitoring."""

import json

import pytest

from sind_monitoring.cluster.probes import MAINTENANCE_FILE
from tests.support.schemas import conforming
from tests.support.sind import eventually

CLUSTER = {
    "watchdog": {"maxRestarts": 2, "backoffInitial": "1s", "backoffMax": "2s", "unhealthyRestartAfter": "8s"},
    "nodes": [{"role": "controller", "backupController": True}, "worker"],
}


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    sind.create(CLUSTER)
    return sind


def signal(sind, name, node="worker-0"):
    sind.sh(f"systemctl kill --kill-whom=main --signal {name} slurmd", node=node)


def reaches(sind, node="worker-0", service="slurmd", **wanted):
    def check():
        found = conforming("status", sind.json("status"))
        (row,) = [row for row in found["daemons"] if (row["node"], row["service"]) == (node, service)]
        assert {key: row[key] for key in wanted} == wanted, row
        return found, row

    return eventually(check, timeout=120)


def test_a_crash_and_a_hang_are_mended_after_growing_delays_until_the_limit(cluster):
    signal(cluster, "SEGV")
    found, row = reaches(cluster, state="running", restarts=1, exit_signal=11, stale=False)
    assert (found["monitored"], bool(row["last_seen"])) == (False, True)
    assert "restarted 1 time, last after it was killed by SIGSEGV" in found["errors"][-1]

    signal(cluster, "STOP")
    found, _ = reaches(cluster, state="running", restarts=2, exit_signal=9)
    assert "hung and was killed by the watchdog" in found["errors"][-1]

    signal(cluster, "ABRT")
    _, row = reaches(cluster, state="failed", gave_up=True, restarts=2, exit_signal=6)
    assert "the watchdog gave up after 2 restarts" in row["fail_reason"]
    shown = "systemctl show --value -p SubState slurmd"
    eventually(lambda: cluster.sh(shown, node="worker-0") == "failed")

    entries = map(
        json.loads, cluster.sh("journalctl UNIT=slurmd.service -o json", node="worker-0").splitlines()
    )
    lines = [(int(entry["__MONOTONIC_TIMESTAMP"]) / 1e6, entry["MESSAGE"]) for entry in entries]
    ends, restarts = (
        [at for at, text in lines if word in text] for word in ("process exited", "Scheduled restart")
    )
    first, second = (restart - end for end, restart in zip(ends, restarts, strict=False))
    assert first > 0.9
    assert second > 1.9


def test_starts_by_hand_begin_a_new_count_and_are_not_limited(cluster):
    cluster.sh("systemctl restart slurmd", node="worker-0")
    signal(cluster, "KILL")
    reaches(cluster, state="running", restarts=1)
    cluster.sh("for n in 1 2 3 4; do systemctl restart slurmd; done", node="worker-0")
    reaches(cluster, state="running", restarts=0, gave_up=False, exit_signal=None)
    cluster.sh("systemctl stop slurmd", node="worker-0")
    reaches(cluster, state="stopped")


def test_a_node_in_maintenance_is_left_alone(cluster):
    cluster.sh(f"install -D /dev/null {MAINTENANCE_FILE}; systemctl start slurmd", node="worker-0")
    looks = "systemctl start sind-watchdog; systemctl show --value -p ConditionResult sind-watchdog"
    eventually(lambda: cluster.sh(looks, node="worker-0") == "no")
    signal(cluster, "SEGV")
    eventually(lambda: cluster.sh("systemctl show --value -p SubState slurmd", node="worker-0") == "failed")
    _, row = reaches(cluster, state="failed", restarts=0, exit_signal=11)
    assert "in maintenance" in row["fail_reason"]


def test_a_restart_that_is_due_when_maintenance_begins_does_not_happen(cluster):
    cluster.sh(
        f"rm -f {MAINTENANCE_FILE}; cd /etc/systemd/system/slurmd.service.d; "
        f"printf '[Service]\\nExecStopPost=+install -D /dev/null {MAINTENANCE_FILE}\\n' > z-last.conf; "
        "systemctl daemon-reload; systemctl start slurmd",
        node="worker-0",
    )
    signal(cluster, "ABRT")
    eventually(lambda: "in maintenance" in reaches(cluster, state="failed")[1]["fail_reason"])
    reaches(cluster, state="failed", restarts=0, exit_signal=6)


def test_a_standby_is_not_hung_and_healthy_nodes_hear_nothing_of_the_watchdog(cluster):
    reaches(cluster, "controller-backup", "slurmctld", state="running", http_ready=False, restarts=0)
    answers = "cut -d ' ' -f 2 /run/sind-watchdog/slurmctld || true"
    eventually(lambda: cluster.sh(answers, node="controller-backup") == "yes")
    assert cluster.sh("journalctl --quiet --unit sind-watchdog.service", node="controller-backup") == ""


def test_a_worker_that_is_added_later_is_watched(cluster):
    cluster.run("create", "worker")
    assert cluster.sh("systemctl is-active sind-watchdog.timer", node="worker-1") == "active"
    signal(cluster, "KILL", "worker-1")
    reaches(cluster, "worker-1", state="running", restarts=1)
