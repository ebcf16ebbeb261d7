"""`sind validate` and periodic checks on one cluster without monitoring."""

import json
import shlex

import docker
import pytest

from sind_monitoring.agent import incidents
from sind_monitoring.agent.checks import model
from sind_monitoring.api import Cluster, InputError
from sind_monitoring.cluster import node_files
from sind_monitoring.engine.images.facts import MPI_IMAGE
from sind_monitoring.records import incident_log, incident_story
from tests.support import node_shells
from tests.support.packet_loss import losing
from tests.support.sind import eventually

SCRIPT = """
echo "$SIND_SUITE" >> /run/checked
while [[ -e /run/stall ]]; do sleep 987 & wait; done
[ ! -e /run/broken ] || { echo "$SIND_NODE is broken" >&2; exit 2; }
"""
CLUSTER = {
    "defaults": {"image": MPI_IMAGE, "tmpSize": "8m"},
    "nodes": ["controller", {"worker": 3}],
    "validation": {
        "checks": [{"name": "own", "run": SCRIPT, "timeout": "10m"}],
        "periodic": {"suite": "quick", "every": "5s"},
    },
}
WORKERS = ["worker-0", "worker-1", "worker-2"]
QUICK = ["munge", "slurmd", "slurmctld", "cpus", "memory", "space", "script:own"]
OUR_PROCESSES = "pgrep -f 'checks[.]a|sleep 98[7]|prte[d]|mpiru[n]'"


@pytest.fixture(scope="module")
def sind(module_realm):
    """The timer is stopped until its own tests."""
    made = module_realm()
    made.create(CLUSTER)
    made.sh(
        "systemctl stop sind-validate.timer; while systemctl -q is-active sind-validate; do sleep 0.1; done"
    )
    return made


@pytest.fixture(scope="module")
def cluster(sind):
    return Cluster.attach(realm=sind.realm)


def on(cluster, node, script):
    return node_shells.output(cluster.realm, script, node=node)


def holds(cluster, node, script):
    return node_shells.run(cluster.realm, script, node=node).code == 0


def statuses(result):
    return {node.node: node.status for node in result.nodes}


def having(result, status):
    return {
        (node.node, check.name) for node in result.nodes for check in node.checks if check.status == status
    }


def story(cluster, node):
    text = on(cluster, "controller", f"cat {incidents.FOLDER}/{node}.*.jsonl 2> /dev/null || true")
    return incident_story.incidents(incident_log.parse([text.encode()]).notes)


def pending(cluster):
    return {(node, cause) for node in WORKERS for one in story(cluster, node) for cause in one.pending}


def occupy(cluster, node):
    job = on(cluster, "controller", f"sbatch --parsable -o /dev/null -w {node} --wrap 'sleep 600'")
    eventually(lambda: holds(cluster, node, "pgrep -fx 'sleep 600'"))
    return job


def await_idle(cluster, node):
    eventually(lambda: holds(cluster, node, """test -z "$(squeue -h)" && ! pgrep -f '^slurmstepd: [[]'"""))


def release(cluster, node, job):
    """The job must still have been running."""
    assert on(cluster, "controller", f"squeue -h -j {job} -o %T; scancel {job}") == "RUNNING"
    await_idle(cluster, node)


def test_a_healthy_cluster_is_accepted_without_a_job_or_a_trace(sind, cluster):
    found = sind.json("validate", "--suite", "acceptance")
    assert (found["schema_version"], found["outcome"], found["suspects"]) == (1, "pass", [])
    passed = [(name, "passed") for name in ("load", *QUICK, "pairs", "allreduce")]
    for name, node in zip(WORKERS, found["nodes"], strict=True):
        assert (node["node"], [(one["name"], one["status"]) for one in node["checks"]]) == (name, passed)
    assert len({frozenset((pair["source"], pair["target"])) for pair in found["pairs"]}) == 3
    assert all(pair["bytes_per_second"] > 0 and pair["round_trip_seconds"] > 0 for pair in found["pairs"])
    for node in WORKERS:
        eventually(lambda node=node: not holds(cluster, node, f"{OUR_PROCESSES} || ls -d /run/sind-check-*"))
        assert story(cluster, node) == []
    assert on(cluster, "controller", "srun -w worker-0 printenv SLURM_JOB_ID") == "1"
    await_idle(cluster, "worker-0")


def test_each_fault_fails_its_own_check_and_is_an_incident_until_it_passes(sind, cluster):
    on(cluster, "worker-0", "touch /run/broken; cat /dev/zero > /tmp/full || true")
    on(cluster, "worker-1", "systemctl kill --kill-whom=main --signal STOP slurmd")
    with docker.APIClient(**docker.utils.kwargs_from_env()) as api:
        small = f"{sind.realm}-default-worker-2"
        api.update_container(small, mem_limit="300m")
        shown = sind.run("validate", code=1).stdout
        api.update_container(small, mem_limit="512m")
    assert [line.split(None, 2)[::2] for line in shown.splitlines() if line.split()[1:2] == ["failed"]] == [
        ["worker-0", "space: /tmp has 0 of 8 MiB free"],
        ["worker-0", "script:own: exited with 2: worker-0 is broken"],
        ["worker-1", "slurmd: its process is suspended"],
        ["worker-2", "memory: it is limited to 300 MiB, but was made with 512"],
    ]
    assert pending(cluster) == {
        ("worker-0", "check:space"),
        ("worker-0", "check:script:own"),
        ("worker-1", "slurmd"),
        ("worker-2", "check:memory"),
    }
    on(cluster, "worker-0", "rm /run/broken /tmp/full")
    on(cluster, "worker-1", "systemctl kill --kill-whom=main --signal CONT slurmd")
    assert cluster.validate().failures == []
    assert pending(cluster) == set()
    assert len(story(cluster, "worker-0")) == 1


def test_a_munge_with_another_key_fails_alone(cluster):
    drop_in = "/etc/systemd/system/munge.service.d/other-key.conf"
    reload = "systemctl daemon-reload; systemctl restart munge"
    on(
        cluster,
        "worker-2",
        "head -c 128 /dev/urandom | install -o munge -m 400 /dev/stdin /etc/other.key; "
        f"printf '[Service]\\nExecStart=\\nExecStart=munged --key-file /etc/other.key\\n' > {drop_in}; "
        + reload,
    )
    result = cluster.validate(nodes="worker-2")
    on(cluster, "worker-2", f"rm {drop_in}; {reload}")
    (failure,) = result.failures
    assert failure.startswith("worker-2: munge: refuses the controller's credential")
    assert cluster.validate(nodes=["worker-2.default"])


@pytest.mark.parametrize(("direction", "nodes"), [("inbound", None), ("outbound", "worker-[0-1]")])
def test_loss_on_one_worker_names_that_worker(sind, cluster, direction, nodes):
    with losing(sind, "worker-1", direction, 5):
        result = cluster.validate("network", nodes=nodes)
    assert (result.outcome, result.suspects) == ("fail", ("worker-1",)), result.pairs
    assert having(result, "failed") == {("worker-1", "pairs")}
    assert [bool(pair.problem) for pair in result.pairs] == [
        "worker-1" in (pair.source, pair.target) for pair in result.pairs
    ]
    assert all(0.01 < pair.loss < 0.1 for pair in result.pairs if pair.problem)
    assert pending(cluster) == {("worker-1", "check:pairs")}


def test_a_busy_worker_is_left_to_its_job_or_waited_for(sind, cluster):
    job = occupy(cluster, "worker-0")
    found = sind.json("validate", "--suite", "network", code=3)
    assert [node["status"] for node in found["nodes"]] == ["abandoned", "passed", "passed"]
    assert [(pair["source"], pair["target"]) for pair in found["pairs"]] == [("worker-1", "worker-2")]
    assert pending(cluster) == set()

    waiting = sind.start("validate", "--nodes", "worker-0", "-o", "json", "--wait")
    assert waiting.stderr.readline() == "Waiting for the jobs on worker-0\n"
    release(cluster, "worker-0", job)
    assert json.loads(waiting.communicate()[0])["outcome"] == "pass"


def test_a_check_is_abandoned_when_a_job_arrives_and_ends_with_its_client(sind, cluster):
    def stalled():
        running = sind.start("validate", "--nodes", "worker-2")
        eventually(lambda: holds(cluster, "worker-2", "pgrep -fx 'sleep 987'"))
        return running

    on(cluster, "worker-2", "touch /run/stall /run/broken")
    killed = stalled()
    killed.kill()
    killed.communicate()
    eventually(lambda: not holds(cluster, "worker-2", OUR_PROCESSES))

    running = stalled()
    job = occupy(cluster, "worker-2")
    assert f"abandoned   script:own: gave way to job {job}\n" in running.communicate()[0]
    assert running.returncode == 3
    assert not holds(cluster, "worker-2", "pgrep -fx 'sleep 987'")
    assert pending(cluster) == set()
    on(cluster, "worker-2", "rm /run/stall /run/broken")
    release(cluster, "worker-2", job)


def test_an_all_reduce_is_abandoned_on_all_its_nodes_when_one_gets_a_job(sind, cluster):
    stall = "/usr/local/bin/python3"
    script = '#!/bin/sh\ncase "$*" in *allreduce) exec sleep 987;; esac\nexec /usr/bin/python3 "$@"\n'
    cluster.write(stall, script, node="worker-1", mode=0o755)
    running = sind.start("validate", "--suite", "network", "-o", "json")
    eventually(lambda: holds(cluster, "worker-1", "pgrep -fx 'sleep 987'"))
    job = occupy(cluster, "worker-1")
    checks = [node["checks"][-1] for node in json.loads(running.communicate()[0])["nodes"]]
    assert [(one["status"], one["detail"]) for one in checks] == [
        ("abandoned", f"worker-1 gave way to job {job}")
    ] * 3
    for node in WORKERS:
        eventually(lambda node=node: not holds(cluster, node, OUR_PROCESSES))
    on(cluster, "worker-1", f"rm {stall}")
    release(cluster, "worker-1", job)


def test_only_workers_can_be_named(cluster):
    with pytest.raises(InputError, match='"controller" is no managed worker'):
        cluster.validate(nodes="controller")


def test_a_periodic_network_check_names_the_worker_too(sind, cluster):
    round_ = shlex.join(node_files.agent_command("checks.periodic", "network", "0"))
    with losing(sind, "worker-2", "inbound", 5):
        said = on(cluster, "controller", f"systemd-run --quiet --wait --pipe {round_}").splitlines()
    assert said[0].startswith("warning: worker-2: pairs: 2 of its 2 pairs are bad")
    assert said[1:] == ["passed pairs, allreduce on worker-0, worker-1"]
    assert pending(cluster) == {("worker-2", "check:pairs")}


def test_the_timer_checks_only_idle_workers_in_service_and_follows_new_ones(sind, cluster):
    def checked(node):
        return holds(cluster, node, "test -e /run/checked")

    job = occupy(cluster, "worker-0")
    on(cluster, "controller", "scontrol update nodename=worker-1 state=drain reason=test")
    on(cluster, "worker-2", f"install -D /dev/null {model.MAINTENANCE}")
    by_hand = cluster.validate(nodes="worker-[1-2]")
    assert (by_hand.outcome, statuses(by_hand)) == ("pass", {"worker-1": "passed", "worker-2": "skipped"})
    for node in WORKERS:
        on(cluster, node, "rm -f /run/checked; touch /run/broken")
    on(cluster, "controller", "systemctl start sind-validate.timer")

    sind.run("create", "worker")
    journal = "journalctl --output cat --unit sind-validate"
    eventually(lambda: on(cluster, "controller", journal).endswith("space, script:own on worker-3"))
    assert [node for node in WORKERS if checked(node)] == []

    sind.run("delete", "worker", "worker-3")
    release(cluster, "worker-0", job)
    eventually(lambda: ("worker-0", "check:script:own") in pending(cluster))
    on(cluster, "worker-0", "rm /run/broken")
    eventually(lambda: on(cluster, "controller", journal).endswith("space, script:own on worker-0"))
    assert ("worker-0", "check:script:own") not in pending(cluster)
    assert set(on(cluster, "controller", f"{journal} | grep -vE '^(passed|abandoned) '").splitlines()) == {
        "warning: worker-0: script:own: exited with 2: worker-0 is broken"
    }
    assert [node for node in WORKERS if checked(node)] == ["worker-0"]
    for node in ("controller", "worker-0"):
        assert (
            on(
                cluster,
                node,
                "journalctl --quiet --priority warning --unit 'sind-check*' --unit 'sind-validate*'",
            )
            == ""
        )


def test_nodes_that_are_off_fail_and_the_rest_are_still_checked(cluster):
    cluster.power("freeze", "worker-1")
    on(cluster, "controller", "systemctl stop sind-validate.timer munge")
    result = cluster.validate(nodes="worker-[0-1]")
    assert statuses(result) == {"controller": "failed", "worker-0": "passed", "worker-1": "failed"}
    assert result.failures[1] == "worker-1: node: is frozen"
