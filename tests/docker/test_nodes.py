"""Adding, deleting and powering the nodes of one cluster."""

import signal

import pytest

from sind_monitoring.engine.types import ContainerSpec
from sind_monitoring.realm import labels
from sind_monitoring.realm.realm import Realm
from tests.support.sind import eventually

CLUSTER = {
    "name": "dev",
    "monitoring": {"interval": "3s"},
    "slurm": {"main": "PartitionName=pinned Nodes=worker-0"},
    "nodes": ["controller", "db", "worker"],
}


@pytest.fixture(scope="module")
def dev(module_realm):
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "lite", "--data", "volume")
    return sind


def sh(sind, script, node=None):
    return sind.sh(script, cluster="dev", node=node)


def states(sind):
    return dict(line.split() for line in sh(sind, "sinfo -h -N -p all -o '%N %T'").splitlines())


def probed(sind):
    return {one["node"] for one, _ in sind.series('probe_success{service="slurmd"} == 1')}


def messages(sind, node):
    return [line["message"] for line in sind.logs("dev", "--node", node, "--grep", "marker")]


def started(sind, *names):
    return [sind.container(name)["State"]["StartedAt"] for name in names]


def test_workers_come_and_go_while_a_job_runs(dev):
    job = sh(dev, "sbatch --parsable --wrap 'sleep 600'")
    eventually(lambda: states(dev) == {"worker-0": "allocated"})
    stack = started(dev, "prometheus", "blackbox", "exporter")

    dev.run("create", "worker", "dev", "--count", "2", "--cpus", "2", "--memory", "256m")
    assert states(dev) == {"worker-0": "allocated", "worker-1": "idle", "worker-2": "idle"}
    assert sh(dev, "sinfo -h -N -n worker-2 -o '%c %m'; srun -w worker-2 hostname").split() == [
        "2",
        "256",
        "worker-2",
    ]
    assert dev.container("dev-worker-2")["HostConfig"]["Memory"] == 256 * 1024**2
    eventually(lambda: probed(dev) == {"worker-0", "worker-1", "worker-2"})
    eventually(lambda: len(dev.values('sind_node_memory_bytes{role="worker"}')) == 3)
    assert dev.errors() == []
    sh(dev, "echo marker one | systemd-cat; journalctl --sync", "worker-1")
    eventually(lambda: messages(dev, "worker-1"))

    dev.run("delete", "worker", "worker-[1-2].dev")
    assert states(dev) == {"worker-0": "allocated"}
    eventually(lambda: probed(dev) == {"worker-0"})
    assert len(dev.values('max_over_time(sind_node_memory_bytes{role="worker"}[1h])')) == 3
    assert messages(dev, "worker-1") == ["marker one"]

    dev.run("create", "worker", "dev")
    assert "marker one" not in dev.run("logs", "worker-1.dev").stdout
    sh(dev, "echo marker two | systemd-cat", "worker-1")
    eventually(lambda: messages(dev, "worker-1") == ["marker one", "marker two"])
    eventually(lambda: probed(dev) == {"worker-0", "worker-1"})

    assert sh(dev, f"squeue -h -j {job} -O state,restartcnt; scancel {job}").split() == ["RUNNING", "0"]
    assert started(dev, "prometheus", "blackbox", "exporter") == stack
    eventually(lambda: set(states(dev).values()) == {"idle"})


def test_a_worker_that_slurm_main_names_stays(dev):
    job = sh(dev, "sbatch --parsable -p pinned --wrap 'sleep 600'")
    eventually(lambda: states(dev)["worker-0"] == "allocated")
    error = dev.error("delete", "worker", "worker-0.dev")
    assert error.startswith("cannot delete worker-0.dev, which slurm.main line 1 names")
    assert sh(dev, f"squeue -h -j {job} -O state,restartcnt; scancel {job}").split() == ["RUNNING", "0"]
    eventually(lambda: states(dev)["worker-0"] == "idle")


def test_bad_requests_change_nothing(dev):
    before = dev.resources()
    assert dev.error("delete", "worker", "worker-0.dev,db.dev").startswith("db.dev is not a worker")
    assert dev.error("delete", "worker", "worker-[0-7].dev").startswith('no node "worker-')
    assert dev.error("power", "cut", "worker-0").startswith('no cluster "default"')
    assert "is not a size" in dev.error("create", "worker", "dev", "--memory", "lots")
    assert "already exists" in dev.error("create", "cluster", "dev")
    assert dev.resources() == before


def test_a_worker_that_cannot_start_is_rolled_back(dev):
    before = dev.resources(), states(dev)
    assert "/dev/no-such-device" in dev.error("create", "worker", "dev", "--device", "/dev/no-such-device")
    assert (dev.resources(), states(dev)) == before


def test_a_signal_undoes_only_what_that_command_made_even_with_nobody_to_tell(dev, engine):
    before, made = (dev.resources(), states(dev)), len(dev.json("get", "nodes"))
    with dev.start("create", "worker", "dev") as create:
        realm = Realm(engine, dev.realm)
        eventually(lambda: sum(node.container.running for node in realm.inventory().nodes) > made, every=0.03)
        create.stderr.close()  # as when Ctrl-C also ends the `tee` that it writes to
        create.send_signal(signal.SIGINT)
    assert create.returncode != 0
    assert (dev.resources(), states(dev)) == before
    assert dev.json("get", "monitoring")["errors"] == []


def test_a_users_container_that_inherits_a_nodes_labels_is_not_taken_for_it(dev, engine, images):
    inherited = dev.container("dev-worker-0")["Config"]["Labels"]
    theirs = engine.create(
        ContainerSpec(f"copy-{dev.realm}", images.own("tools"), inherited, command=("true",))
    )
    try:
        assert theirs not in [one.id for one in Realm(engine, dev.realm).containers()]
        assert all(node["container"].startswith(dev.realm) for node in dev.json("get", "nodes"))
    finally:
        engine.remove(theirs)


def test_slurmctld_outlives_200_drains_while_it_is_scraped(dev):
    process = "systemctl show --property MainPID,NRestarts slurmctld"
    before = sh(dev, process, "controller")
    scrape = (
        "while :; do curl -so /dev/null localhost:6817/metrics/nodes; sleep 0.05; done & trap 'kill $!' EXIT"
    )
    updates = "update nodename=worker-0 state=drain reason=test\\nupdate nodename=worker-0 state=undrain"
    sh(
        dev,
        f"{scrape}; for round in $(seq 200); do printf '{updates}\\n'; done | scontrol > /dev/null",
        "controller",
    )
    assert sh(dev, process, "controller") == before
    assert dev.run("logs", "controller.dev", "slurmctld").stdout.count("state set to DRAINED") >= 200


@pytest.mark.parametrize("action", ["reboot", "cycle"])
def test_the_journal_survives(dev, action):
    def runs():
        return dev.run("logs", "worker-0.dev", "slurmd").stdout.count("slurmd version")

    before = runs()
    dev.run("power", action, "worker-0.dev")
    assert runs() > before > 0
    assert sh(dev, "srun -w worker-0 hostname") == "worker-0"
    eventually(lambda: dev.values(f'sind_node_power_action_timestamp_seconds{{action="{action}"}}'))


def test_freeze_and_unfreeze(dev):
    dev.run("power", "freeze", "worker-0.dev")
    assert dev.json("get", "node", "worker-0.dev")["status"] == "paused"
    assert dev.json("get", "clusters")[0]["status"] == "mixed"
    assert "is frozen" in dev.error("exec", "dev", "--node", "worker-0", "--", "true")
    dev.run("power", "unfreeze", "worker-0.dev")
    assert sh(dev, "srun -w worker-0 hostname") == "worker-0"


def test_a_worker_keeps_its_address_and_its_name_while_it_is_off(dev, engine, images):
    def address():
        return dev.json("get", "node", "worker-0.dev")["ip"]

    before = address()
    dev.run("power", "shutdown", "worker-0.dev")
    assert "Stopped slurmd.service" in dev.run("logs", "worker-0.dev").stdout
    assert "which is off" in dev.error("power", "freeze", "worker-0.dev")
    assert {"hostname": f"worker-0.dev.{dev.realm}.sind", "ip": before} in dev.json("get", "dns")

    guest = engine.create(
        ContainerSpec("", images.own("tools"), command=("sleep", "600"), network=f"{dev.realm}-dev-net")
    )
    try:
        engine.start(guest)
        dev.run("create", "worker", "dev", "--unmanaged")
        added = dev.json("get", "nodes")[-1]
        name = added["fqdn"].partition(".")[0]
        dev.run("power", "on", "worker-0.dev")
    finally:
        engine.remove(guest)
    assert address() == before
    assert sh(dev, "timeout 60 srun -w worker-0 hostname") == "worker-0"
    assert sh(dev, f"getent -s files hosts {name}", "worker-0").split()[0] == added["ip"]

    dev.run("power", "freeze", "worker-0.dev")
    dev.run("delete", "worker", f"{name}.dev")
    dev.run("power", "unfreeze", "worker-0.dev")
    for node in ("controller", "worker-0"):
        assert name not in sh(dev, "cat /etc/hosts", node).split()


def test_power_on_gives_a_node_back_the_address_that_docker_took(dev, engine):
    container, network = f"{dev.realm}-dev-worker-0", f"{dev.realm}-dev-net"
    before = dev.json("get", "node", "worker-0.dev")["ip"]
    engine.leave(container, network)
    engine.join(container, network)
    dev.run("power", "on", "worker-0.dev")
    assert dev.json("get", "node", "worker-0.dev")["ip"] == before
    assert sh(dev, "timeout 60 srun -w worker-0 hostname") == "worker-0"


def test_a_worker_whose_container_was_removed_is_named_and_can_be_deleted(dev, engine):
    before = dev.resources(), states(dev)
    dev.run("create", "worker", "dev")
    gone = dev.json("get", "nodes")[-1]
    title = gone["fqdn"].rsplit(".", 2)[0]
    engine.remove(gone["container"])

    assert dev.json("get", "clusters")[0]["status"] == "mixed"
    assert dev.json("get", "nodes")[-1] == gone | {"status": "missing", "ip": ""}
    assert dev.json("get", "node", title)["status"] == "missing"
    problem = dev.error("power", "on", title)
    assert problem in dev.run("status", "dev", code=None).stdout
    dev.run(*problem.partition(" with sind ")[2].split())
    assert (dev.resources(), states(dev)) == before
    assert dev.json("get", "clusters")[0]["status"] == "running"


def test_logs_follow(dev):
    with dev.start("logs", "controller.dev", "--follow") as follower:
        try:
            sh(dev, "echo a followed line | systemd-cat", "controller")
            assert any("a followed line" in line for line in follower.stdout)
        finally:
            follower.terminate()


def test_power_on_brings_back_a_realm_that_a_reboot_of_the_host_stopped(dev, engine):
    dev.run("create", "worker", "dev")
    running = sh(dev, "sbatch --parsable --no-requeue -w worker-0 --wrap 'sleep 900'")
    eventually(lambda: "RUNNING" in sh(dev, f"squeue -h -j {running} -o %T"))
    # slurmctld saves its state at a reconfigure, and otherwise up to 5 s late. A kill loses the rest.
    sh(dev, "scontrol reconfigure; srun -J before-the-reboot true")
    # It also tells slurmdbd of a job in the background.
    eventually(lambda: "before-the-reboot|COMPLETED" in sh(dev, "sacct -X -P -o jobname,state"))
    (samples,) = dev.values('count_over_time(up{job="slurm-jobs"}[1h])')
    for container in engine.containers(labels.of_realm(dev.realm)):
        engine.kill(container.id)
    assert dev.json("get", "clusters")[0]["status"] == "stopped"
    assert {one["status"] for one in dev.json("get", "monitoring")["services"]} == {"exited"}

    dev.run("power", "on", "*.dev")
    assert {one["status"] for one in dev.json("get", "cluster", "dev")["mesh_services"]} == {"running"}
    assert sh(dev, f"squeue -h -t all -j {running} -o %T") == "NODE_FAIL"
    assert sh(dev, "srun -w worker-0 hostname") == "worker-0"
    # That job may have got the forgotten one's id, and by default sacct shows only an id's last job.
    assert "before-the-reboot" in sh(dev, "sacct --duplicates -X -P -o jobname")
    eventually(lambda: dev.values('count_over_time(up{job="slurm-jobs"}[1h])')[0] > samples)


def test_a_cluster_without_its_controller_is_not_running(dev, engine):
    engine.remove(f"{dev.realm}-dev-controller")
    listed = dev.run("get", "clusters")
    assert listed.stdout.split()[-1] == "mixed"
    problem = dev.error("create", "worker", "dev")
    assert problem.startswith(
        "the container of controller.dev is gone; remove the rest with sind delete cluster"
    )
    assert problem in listed.stderr
