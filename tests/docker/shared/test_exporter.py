"""The exporter's figures for real nodes and jobs, as Prometheus has them. They hold on any cgroup layout."""

from contextlib import closing
from datetime import datetime

import docker

from tests.support.sind import eventually
from tests.support.workload import MIB, submitted

FORKING = """
held = hold(100)
for _ in range(3):
    if os.fork() == 0:
        signal.pause()
"""
# One CPU second in a child that is reaped, then one in a step that ends.
BURNING = """
subprocess.run([sys.executable, "-c", BURN, "1"], check=True)
step = subprocess.Popen(["srun", sys.executable, "-c", BURN + "; input()", "1"], stdin=subprocess.PIPE)
reached("burning")
wait_for("end-step")
step.communicate(b"\\n")
"""
FORGING = """
os.symlink("/bin/sleep", name := f"{tempfile.mkdtemp()}/slurmstepd")
subprocess.Popen(["slurmstepd: [987654.batch]", "infinity"], executable=name)
"""


def test_every_node_has_its_figures_and_its_labels(shared):
    roles = {"controller": "controller", "db": "db", "submitter": "submitter"}
    roles |= {"worker-0": "worker", "worker-1": "worker"}
    expected = {(shared.realm, "default", node, role) for node, role in roles.items()}

    def places(series):
        return {
            tuple(labels.get(key) for key in ("realm", "cluster", "node", "role")) for labels, _ in series
        }

    eventually(lambda: places(shared.series('sind_node_up{cluster="default"} == 1')) == expected)
    found = shared.series('{__name__=~"sind_(node|unit)_.+", cluster="default", unit=~"|munge.service"}')
    assert places(found) == expected
    for level in ("node", "unit"):
        for figure in ("cpu_seconds_total", "memory_bytes", "processes"):
            name = f"sind_{level}_{figure}"
            assert places(one for one in found if one[0]["__name__"] == name and one[1] > 0) == expected
    assert shared.values('sind_cluster_scrape_interval_seconds{cluster="default"}') == [2]


def test_a_nodes_limits_and_start_are_dockers(shared):
    container = shared.container("default-worker-0")
    found = eventually(
        lambda: shared.series('{__name__=~"sind_node_.+", cluster="default", node="worker-0"}')
    )
    figures = {labels["__name__"].removeprefix("sind_node_"): value for labels, value in found}
    assert figures["memory_limit_bytes"] == container["HostConfig"]["Memory"]
    assert figures["cpu_limit_cores"] == container["HostConfig"]["NanoCpus"] / 1e9
    assert figures["memory_unreclaimable_bytes"] < figures["memory_charged_bytes"]
    assert figures["frozen"] == 0
    created = datetime.fromisoformat(container["Created"]).timestamp()
    (slurmd,) = shared.values('sind_unit_start_time_seconds{node="worker-0", unit="slurmd.service"}')
    assert created - 0.1 < figures["start_time_seconds"] < slurmd


def test_a_nodes_units_do_not_add_up_to_more_than_the_node(shared):
    place = '{cluster="default", node="submitter"}'
    ratio = f"sum(sind_unit_memory_bytes{place}) / sum(sind_node_memory_charged_bytes{place})"
    (highest,) = eventually(lambda: shared.values(f"max_over_time(({ratio})[10m:1s])"))
    assert highest <= 1


def test_a_jobs_memory_is_counted_once_however_often_it_forks(shared):
    with submitted(shared, FORKING, "--mem=200", user="alice") as job:
        job.wait_until("ready")
        # slurmstepd, the script and its three children.
        eventually(lambda: job.value("sind_job_processes") == 5)
        assert 100 * MIB < job.value("sind_job_memory_bytes") < 130 * MIB


def test_a_jobs_cpu_time_outlasts_its_children_and_its_steps(shared):
    with submitted(shared, BURNING, user="alice") as job:
        job.wait_until("burning")
        eventually(lambda: job.value("sind_job_cpu_seconds_total") >= 2)
        job.tell("end-step")
        job.wait_until("ready")
        eventually(lambda: job.value("sind_job_processes") == 2)
        (node,) = shared.values(f'sind_node_cpu_seconds_total{{cluster="default", node="{job.node}"}}')
        assert 2 <= job.value("sind_job_cpu_seconds_total") < node
        assert shared.values(f"resets(sind_job_cpu_seconds_total{job.selector}[10m])") == [0]


def test_a_job_of_root_cannot_name_another_job_into_being(shared):
    with submitted(shared, FORGING, user="root") as job:
        job.wait_until("ready")
        eventually(lambda: job.value("sind_job_processes") == 3)
        assert shared.values('count_over_time(sind_job_processes{job_id="987654"}[10m])') == []


def test_the_exporter_can_change_nothing(shared):
    with closing(docker.from_env()) as client:
        exporter = client.containers.get(f"{shared.realm}-exporter")
        status = exporter.exec_run(["cat", "/proc/self/status"]).output.decode()
        mounts = [
            line.split() for line in exporter.exec_run(["cat", "/proc/mounts"]).output.decode().splitlines()
        ]
    assert "Uid:\t65534\t" in status
    assert "CapBnd:\t0000000000000000" in status
    watched = [row for row in mounts if row[2].startswith("cgroup") or row[1] in ("/", "/sind/state")]
    assert len(watched) >= 3
    assert [row[1] for row in watched if not row[3].startswith("ro")] == []
