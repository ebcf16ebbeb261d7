"""A cluster with every role. The last test disturbs it."""

import json

import pytest

from tests.support.sind import eventually

EVERY_ROLE = {
    "monitoring": {"interval": "3s"},
    "users": ["operator", {"name": "bob", "accounts": ["biology", "chemistry"]}],
    "slurm": {
        "main": {"ports": "SlurmctldPort=7000\nSlurmdPort=7001", "timing": "SlurmctldTimeout=12"},
        "slurmdbd": "StorageLoc=other_db\nStorageUser=keeper\nStoragePass=it's-secret",
    },
    "nodes": [
        {"role": "controller", "backupController": True},
        "db",
        "api",
        {"role": "worker", "cpus": 2},
        {"role": "worker", "managed": False},
    ],
}


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    sind.create(EVERY_ROLE, "--stack", "lite")
    return sind


def in_control(sind):
    return {labels["node"]: value for labels, value in sind.series('up{job="slurm-jobs"}')}


def test_accounting_works_at_once_with_each_users_accounts(cluster):
    assert cluster.sh("srun --account=chemistry id -un", user="bob") == "bob"
    assert cluster.sh("srun id -un", user="operator") == "operator"
    query = "sacct --allusers --allocations --noheader --parsable2 --format=user,account,state"
    eventually(lambda: cluster.sh(query).split() == ["bob|chemistry|COMPLETED", "operator|users|COMPLETED"])


def test_users_are_the_same_on_every_node(cluster):
    nodes = ("controller", "controller-backup", "db", "api", "worker-0", "worker-1")
    assert len({cluster.sh("id bob; id operator", node=node) for node in nodes}) == 1


def test_two_one_cpu_jobs_share_a_two_cpu_worker(cluster):
    cluster.sh("sbatch --wrap 'sleep 600'; sbatch --wrap 'sleep 600'")
    eventually(lambda: cluster.sh("squeue -h -o %T:%N").split() == ["RUNNING:worker-0"] * 2)
    cluster.sh("scancel --user root")
    eventually(lambda: not cluster.sh("squeue -h"))


def test_the_rest_api_takes_a_token_for_jobs_and_for_accounting(cluster):
    def ask(path):
        script = f'eval "$(scontrol token)"; curl -sf -H "X-SLURM-USER-TOKEN: $SLURM_JWT" api:6820/{path}'
        return json.loads(cluster.sh(script, user="bob"))

    assert [node["name"] for node in ask("slurm/v0.0.44/nodes")["nodes"]] == ["worker-0"]
    assert "default" in [one["name"] for one in ask("slurmdb/v0.0.44/clusters")["clusters"]]


def test_an_unmanaged_worker_is_collected_but_not_probed(cluster):
    assert cluster.sh("sinfo -h -N -o %N") == "worker-0"
    assert cluster.json("get", "node", "worker-1")["services"]["slurmd"] is False
    eventually(lambda: cluster.values('sind_node_memory_bytes{node="worker-1", role="worker"} > 0'))
    probed = {"controller", "controller-backup", "db", "api", "worker-0"}
    eventually(lambda: {labels["node"] for labels, _ in cluster.series("probe_success == 1")} == probed)
    assert cluster.series('up{node="worker-1"}') == []
    assert cluster.logs("--node", "worker-1")


def test_mariadbs_log_is_in_the_journal(cluster):
    assert any(
        "ready for connections" in line["message"] for line in cluster.logs("--unit", "mariadb.service")
    )


def test_only_the_controller_in_control_is_up(cluster):
    eventually(lambda: in_control(cluster) == {"controller": 1, "controller-backup": 0})


def test_no_node_has_logged_an_error(cluster):
    cancelled = "CANCELLED AT"  # what slurmstepd says of a job that a user cancels
    assert [message for message in cluster.errors() if cancelled not in message] == []


def test_the_backup_takes_over_with_the_queue_and_the_present_workers_and_gives_it_back(cluster):
    cluster.run("create", "worker")
    cluster.run("delete", "worker", "worker-0")
    cluster.sh(
        "sed -i '/^PartitionName=all/s/$/ MaxTime=7/' /etc/slurm/sind-nodes.conf && scontrol reconfigure"
    )
    job = cluster.sh("sbatch --parsable --hold --wrap true")
    cluster.run("drain", "worker-2", "--reason", "kept")  # slurmctld saves the queue with it
    cluster.run("power", "cut", "controller")
    eventually(lambda: in_control(cluster) == {"controller": 0, "controller-backup": 1}, timeout=180)
    assert cluster.sh("hostname; squeue -h -o %A").split() == ["controller-backup", job]
    assert cluster.sh("sinfo -h -o '%l %E'; scontrol update node=worker-2 state=resume") == "7:00 drain: kept"
    ran = cluster.run("exec", "--", "srun", "--quiet", "--job-name=by-backup", "hostname")
    assert (ran.stdout, ran.stderr) == ("worker-2\n", "")
    eventually(lambda: cluster.sh("sacct -nXP --name=by-backup -o State") == "COMPLETED")

    cluster.run("power", "on", "controller")
    eventually(lambda: in_control(cluster) == {"controller": 1, "controller-backup": 0}, timeout=180)
    assert cluster.sh(f"hostname; squeue -h -o %A; scancel {job}").split() == ["controller", job]
