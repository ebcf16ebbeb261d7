"""One cluster of every role."""

import json
from xml.etree import ElementTree

import pytest

from sind_monitoring.realm.realm import Realm
from sind_monitoring.verify import job_errors, refusals
from tests.support.sind import eventually
from tests.support.verdicts import having, of_the_cluster, verify

MONITORING = {"interval": "5s"}
PASSWORD = "Tr0ub4dor-horse"
USERS_ERRORS = """
running() { until [ "$(squeue -h -j "$1" -o %t)" = R ] && [ -e "began-$1" ]; do sleep 0.1; done; }
long() { sbatch --parsable --job-name long --wrap 'touch began-$SLURM_JOB_ID; sleep 600'; }
job=$(long); running "$job"; scancel "$job"
job=$(long); running "$job"; scontrol requeue "$job"; scancel "$job"
! srun /no/such/program
! sbatch --wait -o /no/such/folder/out --wrap true
! sbatch -w nope --wrap true
! scontrol update nodename=worker-0 state=drain reason=mine
! sacctmgr -i add account mine
! curl --silent --fail http://api:6820/openapi/v3
"""
NODES = [{"role": "controller", "backupController": True}, "db", "api", "submitter", {"worker": 2}]


@pytest.fixture(scope="module")
def roles(module_realm):
    sind = module_realm()
    slurm = {"main": "LogTimeFormat=thread_id", "slurmdbd": f"StoragePass={PASSWORD}"}
    sind.create(
        {"monitoring": MONITORING, "nodes": NODES, "users": ["alice"], "slurm": slurm}, "--stack", "lite"
    )
    return sind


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
    assert (verdict["outcome"], of_the_cluster(verdict), len(verdict["checks"])) == ("pass", [], 10)
    assert ElementTree.parse(roles.folder / "v.xml").getroot().get("tests") == "10"
    assert (roles.folder / "v.md").read_text().startswith("### PASS")


def test_bad_input_is_no_verdict(roles):
    (roles.folder / "bad.yaml").write_text("metrics:\n  - query: sum(\n    expect: 1\n")
    result = roles.run("verify", "--rules", "bad.yaml", "--junit", "bad.xml", "-o", "json", code=1)
    assert "bad.yaml:2: metrics[0].query: prometheus refuses the query" in result.stderr
    assert (result.stdout, (roles.folder / "bad.xml").exists()) == ("", False)
    assert roles.error("verify", "absent").startswith('no cluster "absent"')


def test_what_users_do_is_reported_and_fails_only_a_strict_verdict(roles):
    roles.sh(USERS_ERRORS, user="alice")
    rules = {"jobs": [{"select": {"user": "alice", "name": "long"}, "count": 2, "state": "cancelled"}]}
    (roles.folder / "jobs.yaml").write_text(json.dumps(rules))
    verdict = verify(roles, "--rules", "jobs.yaml")
    assert {one["reason"] for one in verdict["findings"]} >= {
        *(job_errors.CANCELLED, job_errors.NOT_STARTED, "the job was requeued"),
        *(refusals.NO_RIGHT, refusals.INVALID),
    }
    assert (verdict["jobs"]["CANCELLED"], verdict["jobs"]["FAILED"]) == (2, 2)
    assert having(verify(roles, "--strict", code=1), "violation") >= {
        ("errors", "controller"),
        ("errors", "db"),
    }


def test_power_actions_and_changes_of_workers_are_expected(roles):
    roles.run("power", "reboot", "worker-0")
    roles.run("create", "worker")
    roles.sh("sbatch --no-requeue -w worker-2 --wrap 'touch began; sleep 600'")
    eventually((roles.folder / "began").exists)
    roles.run("delete", "worker", "worker-2")
    roles.error("create", "worker", "--device", "/dev/nope")
    roles.run("restart", "db", "slurmdbd")
    assert "has no service" in roles.error("restart", "worker-0", "slurmctld")
    roles.run("power", "cut", "api")
    verdict = verify(roles)
    assert having(verdict, "expected") >= {
        ("daemons", "worker-0"),
        ("daemons", "db"),
        ("nodes", "worker-2"),
        ("nodes", "api"),
    }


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


def test_each_kind_of_fault_is_found_even_if_a_power_action_follows(roles, engine):
    roles.sh("systemctl restart munge", node="db")
    roles.sh("kill -STOP $(pidof munged); sleep 4; kill -CONT $(pidof munged)", node="controller-backup")
    roles.sh("python3 -c 'b\"x\" * 2**32' || true", node="worker-1")
    engine.kill(f"{roles.realm}-default-submitter")
    roles.run("power", "cycle", "submitter,worker-1")
    roles.sh("systemctl kill --signal KILL slurmd", node="worker-0")
    roles.sh("scontrol update nodename=worker-1 state=down reason=test")
    assert having(verify(roles, code=1), "violation") >= {
        ("daemons", "db"),
        ("daemons", "controller-backup"),
        ("daemons", "worker-0"),
        ("probes", "worker-0"),
        ("nodes", "worker-1"),
        ("oom", "worker-1"),
        ("nodes", "submitter"),
    }


def test_neither_a_verdict_nor_a_report_has_a_secret(roles):
    roles.sh("umask 077; echo API_KEY=K3y-of-the-site > /etc/slurm/site.env", node="controller")
    roles.sh(f"logger -p err saw {PASSWORD} K3y-of-the-site")
    verdict = roles.run("verify", "--junit", "v.xml", "--markdown", "v.md", "-o", "json", code=1).stdout
    files = [(roles.folder / name).read_text() for name in ("v.xml", "v.md")]
    for text in (verdict, *files, roles.run("report", "-o", "json").stdout):
        assert ("redacted" in text, PASSWORD in text, "K3y" in text) == (True, False, False)


def test_neither_a_deleted_namesake_nor_a_neighbour_counts(roles, engine):
    twin = {"name": "twin", "monitoring": MONITORING}
    roles.create(twin)
    roles.sh("echo 'error: of the first' | systemd-cat && journalctl --sync", cluster="twin")
    roles.run("delete", "cluster", "twin")
    roles.create(twin)
    assert roles.errors("twin") == ["error: of the first"]
    verdict = verify(roles, "twin", "--since", "1h")
    assert of_the_cluster(verdict) == []
    # Prometheus went on probing the first for up to five seconds.
    assert verdict["start"] > Realm(engine, roles.realm).state().dropped["twin"] + 5
