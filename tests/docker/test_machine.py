"""What a job may expect of a node, as it would of a machine. scripts/test-vm runs this too."""

import ipaddress
import time

import pytest

from sind_monitoring.cluster import addresses
from sind_monitoring.parallel import each
from sind_monitoring.realm.realm import Realm
from tests.support.images import committed
from tests.support.sind import eventually

CLUSTER = {
    "monitoring": True,
    "users": ["alice", "bob"],
    "nodes": ["controller", "db", {"role": "worker", "count": 2, "cpus": 2}],
}
PATIENCE = 300


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "lite", "--wait", "15m")
    return sind


@pytest.fixture(scope="module")
def site(module_realm, images):
    """Someone else's image and settings. Its workers have more CPUs than any host."""
    script = "rm /usr/bin/cc /usr/bin/gcc; useradd --create-home --uid 1500 builder"
    image = committed(
        images, "site", "node", script, user="builder", entrypoint=["/usr/bin/env"], command=["bash"]
    )
    sind = module_realm()
    config = {
        "users": ["alice"],
        "defaults": {"image": image},
        "slurm": {"main": "TaskPlugin=task/affinity\nReturnToService=1"},
        "nodes": ["controller", {"role": "worker", "cpus": 256}],
    }
    sind.create(config, "--wait", "15m")
    return sind


def at_home(sind, script, user="alice"):
    return sind.sh(f"cd; {script}", user=user)


def batch_output(sind, options, script):
    return at_home(sind, f"sbatch --quiet --wait --output=out {options} --wrap '{script}'; cat out")


def started(sind, options, script):
    job = at_home(sind, f"sbatch --parsable {options} --wrap '{script}'")
    eventually(lambda: state(sind, job) == ["RUNNING", "0"], PATIENCE)
    return job


def state(sind, job):
    return sind.sh(f"squeue -h -t all -j {job} -O state,restartcnt").split()


def worker_state(sind, name):
    return sind.sh(f"sinfo -h -n {name} -o '%T: %E'")


@pytest.mark.parametrize(
    ("options", "variables"),
    [("--export=NONE", ":"), ("--export=ALL,A=1", "1:outside"), ("--get-user-env", ":outside")],
)
def test_a_job_gets_its_users_login_environment(cluster, options, variables):
    at_home(cluster, "echo 'export LOGIN=profile' >> .profile")
    script = "echo $LOGIN $A:$B $LD_PRELOAD"
    submit = f"B=outside sbatch --quiet --wait --output=out {options} --wrap '{script}'; cat out"
    assert at_home(cluster, submit) == f"profile {variables}"


def test_slurmd_has_no_capability_for_that(cluster):
    held = cluster.sh("grep CapBnd /proc/$(pgrep -x slurmd)/status", node="worker-0").split()[1]
    sys_admin, sys_nice = 1 << 21, 1 << 23
    assert int(held, 16) & (sys_admin | sys_nice) == 0


def test_a_home_is_the_same_on_every_node_and_is_its_owners_alone(cluster):
    at_home(cluster, "echo shared > note")
    assert at_home(cluster, "srun -N2 cat note").split() == ["shared", "shared"]
    assert cluster.sh("cat /home/alice/note", node="db") == "shared"
    assert at_home(cluster, "pwd; cat ../alice/note || echo refused", "bob").split() == [
        "/home/bob",
        "refused",
    ]


def test_a_node_has_no_swap_and_half_its_memory_as_shared_memory(cluster):
    limits = cluster.container("default-worker-0")["HostConfig"]
    assert limits["MemorySwap"] in (limits["Memory"], -1)  # Docker's word on a host that cannot limit swap
    assert at_home(cluster, "srun df --output=size -m /dev/shm").split()[-1] == "256"


def test_a_closed_pipe_ends_its_writer(cluster):
    assert at_home(cluster, "srun bash -c 'yes | head -1; echo ${PIPESTATUS[0]}' 2>&1").split() == [
        "y",
        "141",
    ]


def test_a_job_may_choose_its_sampling_period_and_a_short_one_has_a_memory_figure(cluster):
    assert at_home(cluster, "srun --acctg-freq=task=10 echo accepted") == "accepted"
    at_home(cluster, "srun -J short python3 -c 'import time; held = b\"x\" * 10**8; time.sleep(3)'")
    ask = "sacct -n -P --noconvert --user alice --name short -o maxrss"
    assert int(eventually(lambda: cluster.sh(ask), PATIENCE)) > 10**8


def test_a_user_can_make_a_virtual_environment_with_pip(cluster):
    assert "/home/alice/venv/" in at_home(cluster, "python3 -m venv venv; srun venv/bin/pip --version")


def test_mariadb_has_its_settings_and_small_pages(cluster):
    assert cluster.sh("mariadb -sNe 'SELECT @@innodb_lock_wait_timeout'", node="db") == "900"
    assert cluster.sh("grep THP_enabled /proc/$(pgrep -x mariadbd)/status", node="db").split()[1] == "0"


def test_nothing_so_far_has_logged_an_error(cluster):
    assert cluster.errors() == []


def test_a_controller_outlives_a_power_cut_before_it_has_saved_all_its_state(cluster):
    cluster.run("power", "cycle", "controller")
    assert at_home(cluster, "srun -N2 id -un").split() == ["alice", "alice"]


def test_slurm_finds_a_worker_that_is_off(cluster):
    cluster.run("power", "shutdown", "worker-[0-1]")
    cluster.run("power", "on", "worker-1")
    cluster.sh("scontrol reconfigure")
    assert at_home(cluster, "srun -w worker-1 getent hosts worker-0").split()[1] == "worker-0"
    cluster.run("power", "on", "worker-0")
    assert cluster.errors("--grep", "resolve") == []


def test_a_power_cycle_requeues_or_fails_the_workers_jobs_and_keeps_its_drain(cluster):
    requeued = started(cluster, "-w worker-1", "sleep 900")
    wide = started(cluster, "-N2 --no-requeue", "sleep 900")
    elsewhere = started(cluster, "-w worker-0", "sleep 900")
    cluster.sh("scontrol update nodename=worker-1 state=drain reason='bad fan'")
    began = int(time.time())
    cluster.run("power", "cycle", "worker-1")

    eventually(lambda: state(cluster, wide) == ["NODE_FAIL", "0"], PATIENCE)
    assert [state(cluster, job) for job in (requeued, elsewhere)] == [["PENDING", "1"], ["RUNNING", "0"]]
    assert worker_state(cluster, "worker-1") == "drained: bad fan"
    shown = cluster.sh("SLURM_TIME_FORMAT=%s scontrol show node worker-1")
    assert began - 1 <= int(shown.partition("BootTime=")[2].split()[0]) <= time.time()
    cluster.sh("scancel --user alice; scontrol update nodename=worker-1 state=resume")


def test_a_job_does_not_hold_up_a_shutdown(cluster):
    job = started(cluster, "-w worker-1", 'trap "" TERM; srun touch up; sleep 900')
    eventually(lambda: at_home(cluster, "ls up || true"), PATIENCE)
    cluster.run("power", "shutdown", "worker-1")
    assert cluster.container("default-worker-1")["State"]["ExitCode"] != 137  # Docker did not have to kill it
    cluster.run("power", "on", "worker-1")
    eventually(lambda: state(cluster, job) == ["PENDING", "1"], PATIENCE)
    cluster.sh(f"scancel {job}")


def test_a_worker_that_boots_without_a_controller_tells_it_later(cluster):
    job = started(cluster, "-w worker-1", "sleep 900")
    cluster.run("power", "shutdown", "controller")
    cluster.run("power", "cycle", "worker-1")
    cluster.run("power", "on", "controller")
    eventually(lambda: state(cluster, job) == ["PENDING", "1"], PATIENCE)
    assert at_home(cluster, f"scancel {job}; srun -w worker-1 hostname") == "worker-1"


def test_a_restart_of_slurmd_leaves_jobs_running(cluster):
    job = started(cluster, "-w worker-1", "until [ -e go ]; do sleep 0.2; done")
    cluster.sh("systemctl restart slurmd", node="worker-1")
    at_home(cluster, "touch go")
    eventually(lambda: state(cluster, job) == ["COMPLETED", "0"], PATIENCE)


def test_another_image_boots_and_keeps_its_homes_and_needs_no_compiler(site):
    assert site.sh("ls /home", node="worker-0").split() == ["alice", "builder"]
    assert batch_output(site, "--export=NONE", "id -un") == "alice"


def test_a_users_tasks_are_bound_under_task_affinity(site):
    assert at_home(site, "srun nproc") in ("1", "2")  # a core, which may have two threads
    assert at_home(site, "srun -n 20 id -un").split() == ["alice"] * 20


def test_a_sites_return_to_service_decides_what_follows_a_reboot(site):
    said = site.run("power", "cycle", "worker-0").stderr
    assert worker_state(site, "worker-0") == "down: Node unexpectedly rebooted"
    site.sh(said.partition("bring it back with ")[2])
    assert at_home(site, "srun hostname") == "worker-0"


def test_networks_that_are_made_at_once_get_subnets_of_their_own(engine, sind):
    realm, clusters = Realm(engine, sind.realm), [f"c{number}" for number in range(5)]
    each(lambda name: addresses.make_network(realm, name), clusters)
    made = [addresses.network(realm, name) for name in clusters]
    assert all(network.dynamic_range for network in made)
    for network in made:
        subnet = ipaddress.ip_network(network.subnet)
        sharing = [
            n for n in engine.networks() if n.subnet and subnet.overlaps(ipaddress.ip_network(n.subnet))
        ]
        assert sharing == [network]
