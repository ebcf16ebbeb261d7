"""One cluster of every role."""

import json
from xml.etree import ElementTree

import pytest

from sind_monitoring.realm.realm import Realm
from tests.support.doubles import full_stack_environment
from tests.support.sind import eventually

MONITORING = {"interval": "5s"}
NODES = [{"role": "controller", "backupController": True}, "db", "api", "submitter", {"worker": 2}]


@pytest.fixture(scope="module")
def roles(module_realm):
    sind = module_realm()
    sind.create({"monitoring": MONITORING, "nodes": NODES}, "--stack", "lite")
    return sind


def verify(sind, *arguments, code=0):
    result = sind.run("verify", *arguments, "-o", "json", code=None)
    assert result.stdout, result.stderr
    verdict = json.loads(result.stdout)
    faults = [line for one in verdict["findings"] if not one["reason"] for line in one["evidence"]]
    assert result.returncode == code, "\n".join(faults)
    return verdict


def having(verdict, status):
    return {(one["check"], one["node"]) for one in verdict["findings"] if one["status"] == status}


def test_a_fresh_cluster_passes_with_nothing_allowed(roles):
    roles.sh("srun -N2 true")
    rules = {
        "metrics": [
            {"query": "slurm_jobs_failed", "expect": 0},
            {"query": 'sum(slurm_nodes{cluster="$cluster"})', "expect": 2, "when": "end"},
        ],
        "logs": [{"message": "^Started slurmd", "unit": "slurmd", "count": 2}],
    }
    (roles.folder / "rules.yaml").write_text(json.dumps(rules))
    verdict = verify(roles, "--rules", "rules.yaml", "--junit", "v.xml", "--markdown", "v.md")
    assert (verdict["outcome"], verdict["findings"], len(verdict["checks"])) == ("pass", [], 10)
    assert ElementTree.parse(roles.folder / "v.xml").getroot().get("tests") == "10"
    assert (roles.folder / "v.md").read_text().startswith("### PASS")


def test_bad_input_is_no_verdict(roles):
    (roles.folder / "bad.yaml").write_text("metrics:\n  - query: sum(\n    expect: 1\n")
    result = roles.run("verify", "--rules", "bad.yaml", "--junit", "bad.xml", "-o", "json", code=1)
    assert "bad.yaml:2: metrics[0].query: prometheus refuses the query" in result.stderr
    assert (result.stdout, (roles.folder / "bad.xml").exists()) == ("", False)
    assert roles.error("verify", "absent").startswith('no cluster "absent"')


def test_power_actions_and_changes_of_workers_are_expected(roles):
    roles.run("power", "reboot", "worker-0")
    roles.run("create", "worker")
    roles.sh("sbatch --no-requeue -w worker-2 --wrap 'touch began; sleep 600'")
    eventually((roles.folder / "began").exists)
    roles.run("delete", "worker", "worker-2")
    roles.run("power", "cut", "api")
    verdict = verify(roles)
    assert having(verdict, "expected") >= {("daemons", "worker-0"), ("nodes", "worker-2"), ("nodes", "api")}


def test_a_silent_node_cannot_pass(roles):
    roles.sh("systemctl kill --signal STOP systemd-journald", node="submitter")
    try:
        verdict = verify(roles, "--wait", "6s", code=3)
    finally:
        roles.sh("kill -CONT $(systemctl show --value -p MainPID systemd-journald)", node="submitter")
    assert ("logs", "submitter") in having(verdict, "unknown")


def test_a_dead_collector_cannot_pass_nor_hide_the_error_of_a_moment_ago(roles, engine):
    engine.stop(f"{roles.realm}-prometheus")
    try:
        assert having(verify(roles, code=3), "unknown") == {("metrics", "")}
        roles.sh("echo 'error: just now' | systemd-cat", node="worker-1")
        assert having(verify(roles, code=1), "violation") == {("errors", "worker-1")}
        assert having(verify(roles, "--allow", "just now", code=3), "allowed") == {("errors", "worker-1")}
    finally:
        engine.start(f"{roles.realm}-prometheus")


def test_each_kind_of_fault_is_found(roles, engine):
    roles.sh("systemctl restart munge", node="db")
    roles.sh("systemctl kill --signal KILL slurmd", node="worker-0")
    roles.sh("scontrol update nodename=worker-1 state=down reason=test")
    roles.sh("python3 -c 'b\"x\" * 2**32' || true", node="worker-1")
    engine.kill(f"{roles.realm}-default-submitter")
    assert having(verify(roles, code=1), "violation") >= {
        ("daemons", "db"),
        ("daemons", "worker-0"),
        ("probes", "worker-0"),
        ("nodes", "worker-1"),
        ("oom", "worker-1"),
        ("nodes", "submitter"),
    }


def test_neither_a_deleted_namesake_nor_a_neighbour_counts(roles, engine):
    twin = {"name": "twin", "monitoring": MONITORING}
    roles.create(twin)
    roles.sh("echo 'error: of the first' | systemd-cat && journalctl --sync", cluster="twin")
    roles.run("delete", "cluster", "twin")
    roles.create(twin)
    assert roles.errors("twin") == ["error: of the first"]
    verdict = verify(roles, "twin", "--since", "1h")
    assert verdict["findings"] == []
    # Prometheus went on probing the first for up to five seconds.
    assert verdict["start"] > Realm(engine, roles.realm).state().dropped["twin"] + 5


def test_the_full_stack_with_doubles_of_alloy_and_loki(new_realm, engine):
    sind = new_realm(env=full_stack_environment())
    sind.create({"monitoring": MONITORING}, "--stack", "full")
    sind.sh("echo 'error: just now' | systemd-cat", node="worker-0")
    verdict = verify(sind, "--allow", "just now")
    assert [(one["status"], one["node"]) for one in verdict["findings"]] == [("allowed", "worker-0")]
    engine.kill(f"{sind.realm}-alloy")
    assert having(verify(sind, "--allow", ".", code=3), "unknown") >= {("logs", ""), ("metrics", "")}
