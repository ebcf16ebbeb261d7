"""Jobs write to `$SIND_METRICS_DIR`, on the cluster of examples/allreduce."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from sind_monitoring.engine.images.facts import DEFAULT_IMAGE, MPI_IMAGE
from tests.support.jobs import submit
from tests.support.sind import eventually

ROOT = Path(__file__).parents[2]
MANUAL = re.search(r"```sh\n(.*?)```", (ROOT / "docs/reference/job-metrics.md").read_text(), re.S)[1]
CREATE, SUBMIT, QUERY = (shlex.split(line)[1:] for line in MANUAL.splitlines())
WORKERS = ["worker-0", "worker-1", "worker-2"]
METRICS = "/var/lib/sind/metrics"
NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    shutil.copytree(ROOT / "examples/allreduce", sind.folder, dirs_exist_ok=True)
    sind.folder.chmod(0o777)
    sind.run(*CREATE, "--stack", "lite")
    return sind


def last(sind, selector, *labels):
    """The last value of each series, by those labels."""
    found = sind.series(f"last_over_time({selector}[1h])")
    return {tuple(metric.get(label) for label in labels): value for metric, value in found}


def test_only_the_mpi_image_has_mpi(cluster, images):
    assert [images.node(name).has_mpi for name in (DEFAULT_IMAGE, MPI_IMAGE)] == [False, True]


def test_the_all_reduce_reports_each_ranks_step_time(cluster):
    job = cluster.run(*SUBMIT).stdout.split()[-1]
    said = (cluster.folder / f"slurm-{job}.out").read_text()
    rows = re.findall(r"rank (\d) of 3: (\d+) steps in (\S+) s, (\S+) s of it", said)
    assert len(rows) == len(said.splitlines()) == 3
    means = {(job, f"worker-{rank}", rank): float(total) / int(steps) for rank, steps, total, _ in rows}

    def stored():
        found = cluster.series(QUERY[1])
        return {(one["job_id"], one["node"], one["rank"]): value for one, value in found}

    eventually(lambda: stored() == pytest.approx(means))
    assert min(means.values()) > 0.1
    talking = {(rank,): float(seconds) for rank, *_, seconds in rows}
    assert last(cluster, "step_communication_seconds_total", "rank") == talking


def test_a_short_job_of_a_user_is_scraped_on_every_node(cluster):
    script = 'umask 077; echo "brief $SLURM_PROCID" > $SIND_METRICS_DIR/a.prom; echo $SLURM_JOB_ID'
    command = f"SIND_METRICS_DIR=/tmp {NOBODY} srun -N3 sh -c {shlex.quote(script)}"
    (job,) = set(cluster.sh(command).split())
    wanted = {(job, node): rank for rank, node in enumerate(WORKERS)}
    eventually(lambda: last(cluster, "brief", "job_id", "node") == wanted)
    assert cluster.sh(f"stat -c '%U %a' {METRICS} {METRICS}/{job}", node="worker-1").splitlines() == [
        "root 755",
        "nobody 755",
    ]


def test_bad_files_are_counted_and_the_scrape_goes_on(cluster):
    script = r"""
        cd "$SIND_METRICS_DIR"
        printf '%s\n' 'kept{job_id="999",note="a \"b\" \\ \n é"} 7' > good.prom
        echo 'no number' > bad.prom
        echo 'sind_node_up 0' > forged.prom
        truncate -s 1G large.prom
        ln -s good.prom link.prom
        echo 'private 1' > private.prom && chmod 600 private.prom
    """
    job = submit(cluster, script, "--export=NIL")
    reasons = {"bad": "malformed", "forged": "reserved_name", "large": "too_large", "link": "not_a_file"}
    wanted = {(f"{file}.prom", reason) for file, reason in (reasons | {"private": "unreadable"}).items()}
    skipped = f'sind_job_metrics_skipped_files{{job_id="{job}"}}'
    eventually(lambda: wanted <= last(cluster, skipped, "file", "reason").keys())
    assert last(cluster, "kept", "job_id", "exported_job_id", "note") == {(job, "999", 'a "b" \\ \n é'): 7}
    assert cluster.values("min(min_over_time(sind_node_up[1h]))") == [1]


def test_a_requeued_job_starts_with_an_empty_folder_that_its_steps_share(cluster):
    script = """
        run=${SLURM_RESTART_COUNT:-0}
        srun touch "$SIND_METRICS_DIR/run-$run"
        srun ls "$SIND_METRICS_DIR" > seen.tmp && mv seen.tmp "seen-$run"
        [ "$run" = 1 ] || sleep 600
    """
    job = submit(cluster, script, "--nodelist=worker-[1-2]")
    eventually((cluster.folder / "seen-0").exists)
    cluster.sh(f"scontrol requeue {job}")
    eventually(lambda: cluster.sh(f"squeue -h -j {job} -o %T") == "PENDING")
    cluster.sh(f"scontrol update job {job} StartTime=now")
    eventually((cluster.folder / "seen-1").exists)
    for run in (0, 1):
        assert (cluster.folder / f"seen-{run}").read_text().split() == [f"run-{run}"] * 2


def test_old_folders_are_removed_but_not_what_they_link_to_nor_one_in_use(cluster):
    script = """
        cd "$SIND_METRICS_DIR"
        mkdir -p /tmp/precious $(seq -s / 200) && touch /tmp/precious/file
        ln -s /tmp/precious link && ln -s /tmp/precious 1/2/link
        echo "waiting 1" > a.prom && touch /data/filled && sleep 600
    """
    job = submit(cluster, script, "--nodelist=worker-0")
    eventually((cluster.folder / "filled").exists)

    def left_after_a_step(*options):
        """Makes every folder old first."""
        cluster.sh(f"touch -c -d '1 hour ago' {METRICS}/*; srun {' '.join(options)} true", node="worker-0")
        return cluster.sh(f"cd {METRICS}; ls; ls .bin", node="worker-0").split()

    eventually(lambda: left_after_a_step(f"--jobid={job}", "--overlap") == [job])
    assert cluster.sh(f"cat {METRICS}/{job}/a.prom", node="worker-0") == "waiting 1"
    eventually(lambda: cluster.values("waiting") == [1])
    cluster.sh(f"scancel {job}")
    eventually(lambda: left_after_a_step("--nodelist=worker-0") == [])
    assert cluster.sh("ls /tmp/precious", node="worker-0") == "file"


def test_ended_jobs_are_served_no_longer_and_the_plugin_logged_nothing(cluster):
    cluster.sh("srun sh -c 'echo ended 1 > $SIND_METRICS_DIR/a.prom'")
    eventually(lambda: last(cluster, "ended"))
    eventually(lambda: cluster.values("ended or brief or steps_total") == [])
    assert [line for line in cluster.logs("--level", "warning") if "spank" in line["message"].lower()] == []
