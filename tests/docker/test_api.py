"""The Python API, and the pytest plugin in runs of its own."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sind_monitoring.api import Cluster, CommandError, InputError, SindError
from tests.support import archives
from tests.support.sind import Sind, eventually

ROOT = Path(__file__).parents[2]
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--sind-stack", "lite"]


def leftovers(realm):
    return Sind(None, realm=realm).resources()


def jobs_are_submitted_awaited_and_cancelled(cluster):
    failing = cluster.submit("#SBATCH --job-name=mine\nid -un; exit 3", "--chdir=/tmp", user="alice")
    held = cluster.submit(["echo", "a  b"], "--hold")
    with pytest.raises(CommandError, match="not submitted: invalid partition specified: absent"):
        cluster.submit("true", "--partition=absent")
    (job,) = cluster.wait(failing)
    assert (job.name, job.state, job.exit_code) == ("mine", "FAILED", 3)
    assert cluster.read(job.output_file, node="worker-0") == "alice\n"
    with pytest.raises(SindError, match=rf"{held} is PENDING \(JobHeldUser\); raise the timeout"):
        cluster.wait(job, held, timeout=0)
    assert [one.state for one in cluster.cancel(held)] == ["CANCELLED"]
    assert [one.id for one in cluster.wait()] == ["1", failing, held]
    assert [one.output_tail for one in cluster.jobs(state="failed", name="m*")] == ["alice\n"]


def test_a_cluster_in_a_with_block(engine, tmp_path):
    config = {"monitoring": {"interval": "5s"}, "users": [{"name": "alice"}]}
    with Cluster(config, name="dev", stack="lite", data=tmp_path) as cluster:
        assert cluster.nodes == ["controller", "worker-0"]
        assert cluster.exec(["srun", "hostname"]).stdout == "worker-0\n"
        assert cluster.exec("id -un; cat", node="worker-0", user="alice", input="é").stdout == "alice\né"
        assert cluster.exec("exit 7", check=False).code == 7
        with pytest.raises(CommandError, match="exited with 3") as caught:
            cluster.exec("echo why >&2; exit 3")
        assert caught.value.result.stderr == "why\n"
        with pytest.raises(CommandError, match=r"did not end within 0\.2s"):
            cluster.exec("sleep 600", timeout=0.2, check=False)
        cluster.write("a b/$c", b"\xff", mode=0o604)
        assert (tmp_path / "a b/$c").read_bytes() == b"\xff"
        assert (cluster.read_bytes("a b/$c"), cluster.read("/data/a b/$c", node="worker-0")) == (
            b"\xff",
            "\ufffd",
        )
        with pytest.raises(InputError, match="cannot read absent on controller: No such file"):
            cluster.read("absent")
        assert cluster.status().phase == "running"
        jobs_are_submitted_awaited_and_cancelled(cluster)

        cluster.exec("echo 'warning: just now' | systemd-cat", node="worker-0")
        assert [line.message for line in cluster.logs(node="worker-0")][-1:] == ["warning: just now"]
        assert [line.node for line in cluster.logs(level="warning", grep="JUST", since="1h")] == ["worker-0"]
        with pytest.raises(InputError, match="no monitored node"):
            cluster.logs(node="worker-9")

        (sample,) = cluster.query("slurm_nodes_idle == 1", wait="2m")
        assert (sample.value, sample.labels["cluster"]) == (1, "dev")
        with pytest.raises(SindError, match="still empty"):
            cluster.query("absent_name", wait=0.1)

        with Cluster.attach("dev", realm=cluster.realm) as same:
            same.power("cut", "worker-*")
        verdict = cluster.verify()
        assert verdict, str(verdict)
        assert "sind power cut worker-0" in str(verdict)
    assert leftovers(cluster.realm) == []


def test_the_spank_example(engine):
    ended = subprocess.run([*PYTEST, "examples/spank"], cwd=ROOT, capture_output=True, text=True)
    assert "1 passed" in ended.stdout, ended.stdout + ended.stderr


def test_xdist_workers_get_their_own_realms_and_a_failure_gets_a_report_and_an_export(engine, tmp_path):
    (tmp_path / "cluster.yaml").write_text("kind: Cluster\nrealm: same\nmonitoring: {interval: 5s}\n")
    (tmp_path / "test_two.py").write_text("""
import os, pytest

@pytest.mark.sind_cluster("cluster.yaml")
@pytest.mark.parametrize("good", [True, False])
def test_it(sind_cluster, good):
    os.mkdir("realm-" + sind_cluster.realm)
    sind_cluster.exec("echo 'error: the cause' | systemd-cat")
    assert good
""")
    ended = subprocess.run([*PYTEST, "-n", "2"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 passed" in ended.stdout, ended.stdout + ended.stderr
    assert "controller errors: error: the cause" in ended.stdout
    report, export = sorted((tmp_path / "sind-reports").iterdir())
    assert f"Export: {report.with_suffix('.tar.gz')}" in ended.stdout
    assert b"error: the cause" in archives.unpack(export)["verdict.json"]
    assert re.fullmatch(r"test_it-False-\w+\.html", report.name)
    assert "error: the cause" in report.read_text()
    assert [leftovers(path.name.removeprefix("realm-")) for path in tmp_path.glob("realm-*")] == [[], []]


def test_a_run_that_is_terminated_cleans_up(engine, tmp_path):
    (tmp_path / "test_hang.py").write_text("""
import os, pytest

@pytest.mark.sind_cluster(monitoring=False)
def test_it(sind_cluster):
    os.mkdir("realm-" + sind_cluster.realm)
    sind_cluster.exec("sleep 600")
""")
    with subprocess.Popen(PYTEST, cwd=tmp_path, stdout=subprocess.DEVNULL) as run:
        try:
            (path,) = eventually(lambda: list(tmp_path.glob("realm-*")), timeout=300)
        finally:
            run.send_signal(signal.SIGTERM)
    assert run.returncode == pytest.ExitCode.INTERRUPTED
    assert leftovers(path.name.removeprefix("realm-")) == []
