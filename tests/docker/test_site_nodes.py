"""A site's large GPU node, its own hooks and users that the workers lack."""

import pytest

from tests.support.sind import eventually

MAIN = """
NodeName=DEFAULT TmpDisk=100
PartitionName=DEFAULT MaxTime=30
NodeSet=quick Feature=fast
PartitionName=short Nodes=quick Default=YES
Licenses=solver:2
ReconfigFlags=KeepPartInfo
SlurmdParameters=allow_ecores
SlurmctldParameters=enable_configless
TopologyPlugin=topology/tree
Prolog=hooks/prolog
CliFilterPlugins=lua
PlugStackConfig=/etc/slurm/site-plugstack.conf
JobCompType=jobcomp/filetxt
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmctldPidFile=/var/run/slurmctld.pid
StateSaveLocation=/var/lib/site/state
SlurmdSpoolDir=/var/lib/site/slurmd
"""
FILES = {
    "hooks/prolog": "#!/bin/sh\r\necho $SLURM_JOB_USER > /tmp/prolog\r\n",
    "cli_filter.lua": """
        function slurm_cli_setup_defaults() return slurm.SUCCESS end
        function slurm_cli_pre_submit(options) options["job-name"] = "filtered" return slurm.SUCCESS end
        function slurm_cli_post_submit() return slurm.SUCCESS end
    """,
    "site-plugstack.conf": "# The site has no plugin yet.\n",
    "topology.conf": "SwitchName=leaf Nodes=worker-0\n",
}
LARGE = {"sockets": 2, "coresPerSocket": 32, "threadsPerCore": 2, "memory": "512g"}


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    for name, text in FILES.items():
        (sind.folder / name).parent.mkdir(exist_ok=True)
        (sind.folder / name).write_text(text)
    (sind.folder / "hooks/prolog").chmod(0o755)
    config = {
        "nodes": ["controller", {"role": "worker", **LARGE, "gres": "gpu:a100:2", "features": "fast"}],
        "identity": "nssSlurm",
        "groups": [{"name": "hpc", "gid": 3000}, "staff"],
        "users": [{"name": "alice", "group": "hpc", "groups": ["staff"]}],
        "mounts": ["hooks:/opt/hooks:ro"],
        "slurm": {"main": MAIN, "files": {name: name for name in FILES}},
    }
    sind.create(config, "--monitoring", "--stack", "lite")
    return sind


def test_slurm_has_the_node_that_the_site_has(cluster):
    shown = cluster.sh("sinfo --noheader --partition=all --format='%c %z %m %d %G %f %l %T'")
    assert shown == "128 2:32:2 524288 100 gpu:a100:2 fast 30:00 idle"


def test_a_job_knows_its_user_on_a_worker_that_does_not(cluster):
    script = "id; echo $SLURM_JOB_NAME $SLURM_JOB_PARTITION $(cat /tmp/prolog) $(ls /opt/hooks)"
    assert cluster.sh(f"srun --licenses=solver sh -c '{script}'", user="alice").splitlines() == [
        "uid=2000(alice) gid=3000(hpc) groups=3000(hpc),2001(staff)",
        "filtered short alice prolog",
    ]
    assert cluster.sh("getent passwd alice || echo unknown", node="worker-0") == "unknown"


def test_a_job_on_gpus_outlasts_a_new_worker_with_another_gres(cluster):
    job = cluster.sh("sbatch --parsable --gres=gpu:2 --wrap 'until [ -e done ]; do sleep 0.1; done'")
    eventually(lambda: cluster.sh(f"squeue --noheader --job={job} --format=%T") == "RUNNING")
    cluster.sh("scontrol update partitionname=all maxtime=45")
    cluster.run(
        "create", "worker", "--gres", "gpu:1,shard:4", "--weight", "5", "--parameter", "Topology=default:leaf"
    )
    assert cluster.sh("srun --partition=all --gres=shard:1 printenv CUDA_VISIBLE_DEVICES") == "0"
    assert cluster.sh("sinfo --noheader --partition=all --nodes=worker-1 --format=%w,%l") == "5,45:00"
    (cluster.folder / "done").touch()
    eventually(lambda: "JobState=COMPLETED" in cluster.sh(f"scontrol show job {job}"))


def test_gpus_outlast_a_reboot_and_nothing_logs_an_error(cluster):
    cluster.run("power", "reboot", "worker-0")
    script = "test -c /dev/nvidia1 && echo $CUDA_VISIBLE_DEVICES"
    assert cluster.sh(f"srun --gres=gpu:a100:2 sh -c '{script}'") == "0,1"
    cluster.run("verify")
