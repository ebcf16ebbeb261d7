"""What only a host with unified cgroups and a current Docker does. scripts/test-vm provides one."""

import pytest

from tests.support.sind import eventually
from tests.support.workload import MIB, submitted

SYS_ADMIN = 1 << 21
CLUSTER = {"monitoring": {"interval": "5s"}, "nodes": ["controller", {"role": "worker", "cpus": 2}]}

# /var/tmp is on the host's disk, unlike a node's /tmp.
MIXED = """
held = hold(50)
for path, mib in (("/dev/shm/held", 40), ("/var/tmp/cached", 200)):
    with open(path, "wb") as file:
        for _ in range(mib):
            file.write(hold(1))
        os.fsync(file.fileno())
subprocess.run("dd if=/var/tmp/cached of=/dev/null iflag=direct bs=1M count=20".split(), check=True)
"""
GREEDY = """
subprocess.run([sys.executable, "-c", "b'x' * (200 << 20)"])
reached("survived")
wait_for("end")
sys.exit()
"""


@pytest.fixture(scope="module")
def unified(unified_realm):
    sind = unified_realm()
    sind.create(CLUSTER, "--stack", "lite")
    return sind


def test_nodes_boot_without_sys_admin(engine, unified):
    if not engine.host.writable_cgroups:
        pytest.skip("writable-cgroups needs Docker 28")
    settings = unified.container("default-worker-0")["HostConfig"]
    assert "writable-cgroups=true" in settings["SecurityOpt"]
    assert (settings["CapAdd"] or [], settings["Privileged"]) == ([], False)
    assert not int(unified.sh("sed -n 's/^CapBnd:.//p' /proc/1/status", node="worker-0"), 16) & SYS_ADMIN
    for node in ("controller", "worker-0"):
        assert unified.sh("systemctl --failed --plain --no-legend", node=node) == ""


def test_a_command_that_comes_before_systemd_does_not_keep_the_controllers_off(engine, unified):
    worker = f"{unified.realm}-default-worker-0"
    copy = engine.api.inspect_container(worker)
    settings = {key: copy["HostConfig"][key] for key in ("SecurityOpt", "CapAdd", "CgroupnsMode", "Tmpfs")}
    body = {key: copy["Config"][key] for key in ("Image", "Entrypoint", "Env")}
    # In place of systemd, which would enable them some time later.
    body |= {"Cmd": ["sleep", "infinity"], "HostConfig": settings | {"NetworkMode": "none"}}
    early = engine.api.create_container_from_config(body)["Id"]
    try:
        engine.start(early)
        with engine.spawn(early, ["sleep", "infinity"]):
            eventually(
                lambda: "memory" in engine.run(early, ["cat", "/sys/fs/cgroup/cgroup.subtree_control"]).text
            )
            assert engine.run(early, ["cat", "/sys/fs/cgroup/cgroup.procs"]).text == ""
    finally:
        engine.remove(early)
    units = 'sind_unit_memory_bytes{unit=~"slurm(ctl)?d.service"}'
    eventually(lambda: len(unified.values(units)) == 2)


def test_a_nodes_journal_is_a_subpath_of_the_volume(engine, unified):
    if not engine.host.volume_subpaths:
        pytest.skip("volume subpaths need Docker 26")
    mounts = unified.container("default-worker-0")["HostConfig"]["Mounts"]
    (journal,) = (mount for mount in mounts if mount["Target"] == "/var/log/journal")
    assert (journal["Type"], journal["VolumeOptions"]["Subpath"]) == ("volume", "default/worker-0")
    seen, own = unified.sh("ls /var/log/journal; cat /etc/machine-id", node="worker-0").split()
    assert seen == own


def test_no_journal_holds_an_error(unified):
    """Before the tests below: Slurm logs one for each job that they cancel."""
    unified.sh("srun true; sbatch --wait --wrap 'srun true'")
    assert {line["node"] for line in unified.logs()} == {"controller", "worker-0"}
    assert unified.errors() == []


def test_a_job_has_a_cgroup_with_all_its_figures(unified):
    with submitted(unified, MIXED, "--mem=400") as job:
        job.wait_until("ready")
        assert unified.sh(f"ls -d /sys/fs/cgroup/system.slice/*slurmstepd.scope/job_{job.id}", node=job.node)
        eventually(lambda: job.value("sind_job_io_read_bytes_total") >= 20 * MIB)
        eventually(lambda: job.value("sind_job_processes") == 2)
        assert 200 * MIB <= job.value("sind_job_io_written_bytes_total") < 220 * MIB
        assert 90 * MIB < job.value("sind_job_memory_unreclaimable_bytes") < 110 * MIB
        assert 290 * MIB < job.value("sind_job_memory_charged_bytes") < 340 * MIB
        assert 290 * MIB < job.value("sind_job_memory_peak_bytes") <= 400 * MIB
        assert job.value("sind_job_memory_limit_bytes") == 400 * MIB
        (written,) = unified.values('sind_unit_io_written_bytes_total{unit=~".*slurmstepd.scope"}')
        assert written >= 200 * MIB
        unified.sh("rm /dev/shm/held /var/tmp/cached", node=job.node)


def test_a_job_over_its_limit_is_killed_and_counted(unified):
    with submitted(unified, GREEDY, "--mem=100") as job:
        job.wait_until("survived")
        eventually(lambda: job.value("sind_job_oom_kills_total") == 1)
        job.tell("end")
        eventually(lambda: unified.sh(f"squeue -h -t all -j {job.id} -o %T") == "OUT_OF_MEMORY")
    assert unified.values('sind_node_oom_kills_total{node="worker-0"}') == [1]


def test_a_cgroup_named_by_sluid_has_the_jobs_id(unified):
    unified.sh("sed -i /CgroupJobIdPaths/d /etc/slurm/cgroup.conf")
    unified.sh("systemctl restart slurmd", node="worker-0")
    with submitted(unified, "held = hold(100)", "--mem=200") as job:
        job.wait_until("ready")
        assert "job_" not in unified.sh("ls /sys/fs/cgroup/system.slice/*slurmstepd.scope", node=job.node)
        eventually(lambda: job.value("sind_job_memory_bytes") > 100 * MIB)
        assert job.value("sind_job_memory_bytes") < 130 * MIB


def test_a_frozen_node_says_so(unified):
    unified.run("power", "freeze", "worker-0")
    eventually(lambda: unified.values('sind_node_frozen{node="worker-0"}') == [1])
    unified.run("power", "unfreeze", "worker-0")
    eventually(lambda: unified.values('sind_node_frozen{node="worker-0"}') == [0])


def test_nothing_is_left_after_delete(unified):
    assert unified.resources()
    unified.run("delete", "cluster")
    assert unified.resources() == []
