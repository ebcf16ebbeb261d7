"""The history of a cluster without a db node outlasts Slurm's memory, its controllers and its workers."""

import pytest

from tests.support.jobs import MIB, by_id, record, sized, submit, submit_all, truth, waited
from tests.support.sind import eventually

CLUSTER = {
    "monitoring": True,
    "slurm": {"main": "MinJobAge=2\nEpilog=/bin/true\nTaskEpilog=/bin/true"},
    "nodes": [
        {"role": "controller", "backupController": True},
        {"role": "worker", "count": 2, "cpus": 2, "memory": "256m"},
    ],
}


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "lite")
    return sind


@pytest.fixture(scope="module")
def ids(cluster):
    jobs = {
        "sized": (sized(100, 2), "--mem=120", "--nodelist=worker-1"),
        "late": ("sleep 600", "--time=1", "--mem=10", "--nodelist=worker-0"),
        "held": ("true", "--hold", "--array=1-5"),
    }
    return submit_all(cluster, jobs)


def test_a_job_is_measured_without_a_database_and_logs_no_error(cluster, ids):
    job = waited(cluster, ids["sized"])
    seconds, memory = truth(cluster, job)
    assert job["cpu_time"]["value"] == pytest.approx(seconds, rel=0.1)
    assert job["peak_memory"]["value"] == pytest.approx(memory, rel=0.15)
    assert [line["message"] for line in cluster.logs("--level", "warning") if "job" in line["message"]] == []
    cluster.sh(f"scontrol update job {ids['late']} EndTime=now+1")


def test_the_node_is_blamed_when_it_runs_out_of_memory(engine, cluster):
    if engine.host.cgroup_version == 2:
        pytest.skip("the job's own limit comes first here; test_jobs_unified.py lifts it")
    job = waited(cluster, submit(cluster, sized(1000, 0), "--mem=50", "--nodelist=worker-1"), code=137)
    assert (job["killed_by"], job["memory_limit_enforced"]) == ("node_memory", False)
    assert job["peak_memory"]["value"] > 150 * MIB


def test_the_time_limit_is_blamed(cluster, ids):
    job = waited(cluster, ids["late"], code=143)
    assert (job["state"], job["killed_by"]) == ("TIMEOUT", "time_limit")
    assert "--time=" in job["advice"]


def test_history_outlasts_a_restart_a_worker_a_takeover_and_the_whole_cluster(cluster, ids):
    before = waited(cluster, ids["sized"])
    assert record(cluster, ids["held"], verb="cancel")["tasks"] == 5
    cluster.run("delete", "worker", "worker-1")
    cluster.sh("systemctl restart slurmctld", node="controller")
    restarted = waited(cluster, submit(cluster, "exit 4"), code=4)
    cluster.sh("scontrol takeover", node="controller-backup")
    taken_over = waited(cluster, submit(cluster, "exit 5"), code=5)
    assert taken_over["source"] == "hook"
    recorded = cluster.sh("cat /var/lib/sind/jobs/runs.jsonl", node="controller-backup")
    assert f'"job_id":{taken_over["id"]},' in recorded
    eventually(lambda: ids["sized"] not in cluster.sh("squeue -h -t all -o %i").split(), timeout=200)

    cluster.run("power", "cut", "controller,controller-backup,worker-0")
    history = cluster.json("job", "list")
    assert history["recorded"]
    assert 'no controller of "default" is running' in history["notes"][0]
    jobs = by_id(history)
    assert (jobs[restarted["id"]]["exit_code"], jobs[taken_over["id"]]["exit_code"]) == (4, 5)
    held = [job for job in jobs.values() if job["array_job_id"] == int(ids["held"])]
    assert [(job["state"], job["tasks"]) for job in held] == [("CANCELLED", 5)]
    for field in ("nodes", "cpu_time", "start_time", "end_time", "output_file"):
        assert jobs[ids["sized"]][field] == before[field]
    assert cluster.run("job", "wait", restarted["id"], code=4)


def test_an_unmonitored_cluster_answers_from_slurm_and_says_so(cluster):
    cluster.create({"name": "plain", "users": ["alice"]}, "--data", "volume")
    script = "seq 3000; echo oops; exit 7"
    job_id = submit(cluster, script, "--output=/tmp/out", cluster="plain", user="alice")
    answer = cluster.json("job", "wait", job_id, "--cluster", "plain", code=7)
    assert not answer["recorded"]
    assert "is not monitored" in answer["notes"][0]
    (job,) = answer["jobs"]
    assert (job["source"], job["nodes"], job["cpu_time"]) == ("squeue", ["worker-0"], None)
    assert job["output_tail"].split() == [*map(str, range(2183, 3001)), "oops"]
    logged = cluster.run("job", "logs", job_id, "--cluster", "plain")
    assert f"Launching batch JobId={job_id} " in logged.stdout
    assert "is not monitored" in logged.stderr
    cluster.sh("sleep 1; echo a later job > /tmp/out", cluster="plain", node="worker-0", user="alice")
    assert record(cluster, job_id, "--cluster", "plain")["output_tail"] is None
    cluster.sh("ln -sf /etc/shadow /tmp/out", cluster="plain", node="worker-0", user="alice")
    assert record(cluster, job_id, "--cluster", "plain")["output_tail"] is None


def test_a_site_with_its_own_completion_plugin_has_a_history_in_which_ids_may_repeat(cluster):
    main = "JobCompType=jobcomp/filetxt\nJobCompLoc=/tmp/completed"
    cluster.create({"name": "own", "monitoring": {"interval": "5s"}, "slurm": {"main": main}})
    name = 'a\nb\\n"|'
    first = submit(cluster, "echo one; exit 7", f"--job-name={name}", cluster="own")
    eventually(lambda: cluster.sh("cat /var/lib/sind/jobs/squeue.txt", cluster="own"))
    forget = "systemctl stop slurmctld; rm /var/spool/slurmctld/job_state*; systemctl start slurmctld"
    cluster.sh(forget, cluster="own")
    assert submit(cluster, "true", "--hold", cluster="own") == first
    assert record(cluster, first, "--cluster", "own")["state"] == "PENDING"
    history = cluster.json("job", "list", "--cluster", "own")
    assert (history["recorded"], history["notes"]) == (True, [])
    old, new = history["jobs"]
    assert record(cluster, old["sluid"], "--cluster", "own") == old
    assert (old["name"], old["exit_code"], old["output_tail"], new["state"]) == (name, 7, "one\n", "PENDING")
