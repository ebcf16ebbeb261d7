"""Drains, maintenance and rollouts on one cluster with running jobs."""

import shlex
import signal

import pytest

from sind_monitoring.api import Cluster, SindError
from sind_monitoring.cluster import node_files
from tests.support.schemas import conforming
from tests.support.sind import eventually

CLUSTER = {
    "monitoring": {"interval": "5s"},
    "watchdog": True,
    "slurm": {"main": "MaxBatchRequeue=1"},
    "nodes": ["controller", {"role": "worker", "count": 3, "cpus": 3}],
}
ALL = "worker-[0-2]"
# It notes each start, and ends well once the test lets it.
JOB = 'echo "$SLURMD_NODENAME" >> runs-$SLURM_JOB_ID; until [ -e end-$SLURM_JOB_ID ]; do sleep 0.2; done'


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "lite")
    return sind


@pytest.fixture
def api(cluster):
    return Cluster.attach(realm=cluster.realm)


def runs(sind, job):
    path = sind.folder / f"runs-{job}"
    return path.read_text().split() if path.exists() else []


def submit(sind, *options):
    job = sind.sh(shlex.join(["sbatch", "--parsable", *options, "--wrap", JOB]))
    eventually(lambda: runs(sind, job), every=0.2)
    return job


def finish(sind, *jobs):
    for job in jobs:
        (sind.folder / f"end-{job}").touch()
    sind.run("job", "wait", *jobs)


def job_fields(sind, job, fields="State:|,RestartCnt:|,BatchFlag"):
    return sind.sh(f"squeue --noheader --jobs {job} --Format '{fields}'").split("|")


def workers(sind):
    """The reason of each worker that is drained."""
    rows = (row.split("|") for row in sind.sh("sinfo --noheader --Node --format '%N|%T|%E'").splitlines())
    return {name: reason for name, state, reason in rows if state.startswith("drain")}


def timers(sind, node="controller"):
    return sind.sh("systemctl list-timers --no-legend 'sind-deadline*'", node=node).splitlines()


def keep_deadlines(sind):
    """Does now what the timer would."""
    sind.run("exec", "--", *node_files.agent_command("deadlines", "keep"))


def test_nothing_is_stopped_without_a_deadline_or_after_it_was_taken_back(cluster):
    job, reason = submit(cluster, "--nodelist=worker-0"), 'maintenance of "é" $(reboot) 100%"'
    assert f"until the end of job {job}" in cluster.run("drain", "worker-0", "--reason", reason).stderr
    assert (workers(cluster), timers(cluster)) == ({"worker-0": f"drain: {reason}"}, [])

    cluster.run("drain", "worker-0", "--deadline", "1h")
    node = conforming("status", cluster.json("status"))["nodes"][1]
    assert (node["reason"], node["maintenance"]) == (f"drain, deadline {node['deadline']}: {reason}", False)
    assert len(timers(cluster)) == 1
    cluster.run("undrain", "worker-0")
    assert (workers(cluster), timers(cluster)) == ({}, [])

    cluster.run("drain", "worker-0", "--deadline", "1h")
    cluster.sh("for s in resume 'drain reason=mine'; do scontrol update node=worker-0 state=$s; done")
    keep_deadlines(cluster)
    assert (workers(cluster), timers(cluster)) == ({"worker-0": "mine"}, [])
    cluster.run("undrain", "worker-0")
    assert job_fields(cluster, job) == ["RUNNING", "0", "1"]
    finish(cluster, job)


def test_a_deadline_outlives_the_command_and_a_power_cut_and_cancels_nothing(cluster, api):
    cluster.run("drain", "worker-[1-2]")
    movable, fixed = submit(cluster), submit(cluster, "--no-requeue")
    cluster.run("undrain", "worker-1")
    assert api.drain("worker-0", deadline="1h") == [fixed]
    cluster.run("power", "cycle", "controller")
    eventually(lambda: len(timers(cluster)) == 1)

    interactive = cluster.start("exec", "--", "srun", "--nodelist=worker-1", "sh", "-c", JOB)
    by_srun = str(int(fixed) + 1)
    eventually(lambda: runs(cluster, by_srun), every=0.2)
    api.undrain("worker-2")
    said = cluster.run("drain", "worker-[0-1]", "--deadline", "3s").stderr
    assert f"job {fixed} on worker-0 cannot be requeued, as it has Requeue=0" in said
    assert f"job {by_srun} on worker-1 cannot be requeued, as srun or salloc started it" in said
    # Slurm alone would hold it back for two minutes.
    eventually(lambda: runs(cluster, movable) == ["worker-0", "worker-2"], timeout=90, every=0.2)
    # BatchFlag is what counts towards MaxBatchRequeue.
    assert job_fields(cluster, movable) == ["RUNNING", "1", "1"]
    assert timers(cluster) == []
    finish(cluster, movable, fixed, by_srun)
    interactive.communicate(timeout=90)
    assert (interactive.returncode, runs(cluster, fixed)) == (0, ["worker-0"])
    cluster.sh("scontrol update nodename=worker-[0-1] state=resume")


def test_a_worker_that_fails_the_check_stays_drained(cluster, api):
    api.drain("worker-[0-1]")
    # A lack of space is no failure while anything of a job is left.
    remains = "squeue --noheader; pgrep -f '^slurmstepd: [[]' || true"
    eventually(lambda: not cluster.sh(remains, node="worker-0"), every=0.2)
    cluster.sh("fallocate --length $(df -B1 --output=avail /tmp | tail -1) /tmp/full", node="worker-0")
    with pytest.raises(SindError, match=r"^worker-0\.default: not back in service") as failure:
        api.undrain("worker-*")
    assert "the quick check failed: space" in failure.value.details
    assert workers(cluster) == {"worker-0": "drain"}
    cluster.sh("rm /tmp/full", node="worker-0")
    api.undrain("worker-0")
    assert workers(cluster) == {}


def test_maintenance_keeps_work_and_the_watchdog_away_and_is_no_fault(cluster, api):
    cluster.run("maintenance", "worker-2", "on", "--reason", "new fan")
    assert workers(cluster) == {"worker-2": "maintenance: new fan"}
    cluster.sh("systemctl kill --kill-whom=main --signal KILL slurmd", node="worker-2")
    eventually(lambda: cluster.sh("systemctl show --value -p SubState slurmd", node="worker-2") == "failed")
    found = cluster.json("status")
    assert (found["phase"], found["errors"], found["nodes"][3]["maintenance"]) == ("running", [], True)
    api.query('sind_node_maintenance{node="worker-2"} == 1', wait=90)
    for command in (["undrain", ALL], ["rollout", ALL, "--", "true"]):
        assert "sind maintenance worker-2.default off" in cluster.error(*command)

    cluster.sh("systemctl start slurmd", node="worker-2")
    api.maintenance("worker-2", "off")
    assert (workers(cluster), cluster.json("status")["nodes"][3]["maintenance"]) == ({}, False)


def test_a_rollout_moves_jobs_out_of_its_way_and_loses_none(cluster):
    jobs = [submit(cluster, "--nodes=2"), submit(cluster)]
    script = (
        "squeue --noheader --nodelist $(hostname) | wc -l; sinfo -h -o %D -t drain; systemctl restart slurmd"
    )
    shown = cluster.run("rollout", ALL, "--batch", "2", "--deadline", "0", "--", "sh", "-c", script).stdout
    assert sorted(shown.splitlines()) == [
        *("worker-0: 0", "worker-0: 2"),
        *("worker-1: 0", "worker-1: 2"),
        *("worker-2: 0", "worker-2: 1"),
    ]
    assert (workers(cluster), timers(cluster)) == ({}, [])
    finish(cluster, *jobs)
    assert min(len(runs(cluster, job)) for job in jobs) > 1


def test_a_rollout_stops_at_the_first_failure_and_can_go_on_from_there(cluster, api):
    failed = cluster.run("rollout", ALL, "--", "sh", "-c", "[ $(hostname) != worker-1 ] || exit 7", code=1)
    assert failed.stderr.splitlines()[-6:] == [
        "Error: the rollout stopped at worker-1.default",
        "  worker-1.default: the command exited with 7",
        "  done and in service: worker-0.default",
        "  left drained: worker-1.default; sind undrain ends that",
        "  not begun: worker-2.default",
        "  to go on, run the rollout again on worker-[1-2].default",
    ]
    assert workers(cluster) == {"worker-1": "rollout: the command exited with 7"}
    done = api.rollout("worker-[1-2]", "hostname; printf no >&2", batch=2)
    assert {name: (one.stdout, one.stderr) for name, one in done.items()} == {
        name: (f"{name}\n", "no\n") for name in ("worker-1", "worker-2")
    }
    assert workers(cluster) == {}


def test_a_second_rollout_waits_for_the_first(cluster):
    log, go = cluster.folder / "turns", cluster.folder / "go"
    script = "echo first >> turns; until [ -e go ]; do sleep 0.2; done; echo first >> turns"
    first = cluster.start("rollout", "worker-0", "--", "sh", "-c", script)
    eventually(log.exists)
    second = cluster.start(
        "rollout", "worker-[0-1]", "--batch", "2", "--", "sh", "-c", "echo second >> turns"
    )
    assert 'who is rolling out to cluster "default"' in second.stderr.readline()
    go.touch()
    for rolling in (first, second):
        said = rolling.communicate(timeout=120)[1]
        assert rolling.returncode == 0, said
    assert (log.read_text().split(), workers(cluster)) == (["first", "first", "second", "second"], {})


def test_a_rollout_leaves_a_worker_that_was_put_in_maintenance_meanwhile(cluster):
    script = "touch running; until [ -e taken ]; do sleep 0.2; done"
    rolling = cluster.start("rollout", "worker-1", "--", "sh", "-c", script)
    eventually((cluster.folder / "running").exists)
    cluster.run("maintenance", "worker-1", "on")
    (cluster.folder / "taken").touch()
    assert "left in maintenance: worker-1.default" in rolling.communicate(timeout=120)[1]

    cluster.sh("scontrol update nodename=worker-1 state=resume")
    assert cluster.json("health")["nodes"][1]["state"] == "maintenance"
    eventually(lambda: "was resumed" in " ".join(cluster.json("status")["errors"]))
    cluster.run("maintenance", "worker-1", "off")
    assert (cluster.json("health")["nodes"][1]["state"], workers(cluster)) == ("ready", {})


def test_ctrl_c_gives_back_a_worker_that_was_only_drained_and_ends_a_running_command(cluster):
    def interrupt(once):
        rolling = cluster.start("rollout", "worker-0", "--", "sh", "-c", "touch began; sleep 1000")
        eventually(once)
        rolling.send_signal(signal.SIGINT)
        said = rolling.communicate(timeout=120)[1]
        assert rolling.returncode == 130, said
        return said

    job, began = submit(cluster, "--nodelist=worker-0"), cluster.folder / "began"
    assert "not begun: worker-0.default" in interrupt(lambda: workers(cluster))
    assert (workers(cluster), began.exists(), runs(cluster, job)) == ({}, False, ["worker-0"])
    finish(cluster, job)

    assert "left drained: worker-0.default" in interrupt(began.exists)
    assert workers(cluster) == {"worker-0": "rollout: the command was interrupted"}
    eventually(lambda: "sleep" not in cluster.sh("cat /proc/[0-9]*/comm || true", node="worker-0"))
    cluster.run("undrain", "worker-0")


def test_neither_a_deadline_nor_maintenance_nor_a_rollout_fails_the_verdict(cluster, api):
    job = submit(cluster, "--nodes=1")
    api.drain(runs(cluster, job)[0], deadline="0")
    eventually(lambda: len(runs(cluster, job)) == 2, every=0.2)
    finish(cluster, job)
    api.undrain(ALL)
    api.maintenance("worker-2", "on")
    cluster.sh("systemctl restart slurmd", node="worker-2")
    api.maintenance("worker-2", "off")
    api.rollout("worker-0", "systemctl restart slurmd")
    verdict = api.verify()
    assert verdict.passed, str(verdict)
    reasons = {finding.reason for finding in verdict.findings}
    assert {
        "the job was requeued",
        "sind drain",
        "sind maintenance worker-2",
        "sind rollout worker-0",
    } <= reasons


def test_a_new_worker_does_not_inherit_a_deleted_ones_maintenance_or_deadline(cluster, api):
    api.drain("worker-2", deadline="1h")
    api.maintenance("worker-2", "on")
    assert workers(cluster)["worker-2"].startswith("maintenance, deadline ")
    cluster.run("delete", "worker", "worker-2")
    cluster.run("create", "worker")
    keep_deadlines(cluster)
    node = cluster.json("status")["nodes"][3]
    assert (node["name"], node["maintenance"], node["reason"], timers(cluster)) == (
        "worker-2",
        False,
        None,
        [],
    )


def test_with_a_frozen_primary_all_goes_through_the_backup(sind):
    nodes = [{"role": "controller", "backupController": True}, {"role": "worker", "count": 2}]
    sind.create({"nodes": nodes})
    job = submit(sind)
    (worker,) = runs(sind, job)
    sind.run("power", "freeze", "controller-backup")
    sind.run("drain", worker, "--deadline", "1h")
    sind.run("power", "unfreeze", "controller-backup")
    eventually(lambda: len(timers(sind, "controller-backup")) == 1)
    sind.sh("scontrol takeover", node="controller-backup")
    sind.run("power", "freeze", "controller")

    sind.run("drain", worker, "--deadline", "0")
    assert sind.json("job", "status", job)["jobs"][0]["restarts"] == 1
    states = {row["name"]: row["state"] for row in sind.json("health")["nodes"]}
    assert states[worker] == "drained"
