"""The Python API's own logic, on a FakeDocker."""

import pytest

from sind_monitoring.api import Cluster, CommandError, InputError, Result
from sind_monitoring.engine.client import Engine
from tests.support import fake_realm


@pytest.fixture
def cluster(monkeypatch):
    docker = fake_realm.realm_after(fake_realm.MONITORED).copy()
    monkeypatch.setattr(Engine, "connect", lambda: Engine(docker))
    return Cluster.attach("dev", realm=fake_realm.REALM)


@pytest.fixture
def sbatch(cluster, monkeypatch):
    """Makes sbatch answer so, and gives a list of the scripts that it gets."""

    def answer(*result):
        scripts = []
        monkeypatch.setattr(cluster, "exec", lambda _, input, **__: scripts.append(input) or Result(*result))
        return scripts

    return answer


def test_workers_are_added_and_deleted(cluster):
    added = cluster.add_workers(2, memory="300m", cap_add=["SYS_NICE"])
    assert added == ["worker-1", "worker-2"] == cluster.nodes[2:]
    hardware = cluster._realm.record("dev").spec.nodes[-1].hardware
    assert (hardware.memory, hardware.cap_add) == (300 * 2**20, ("SYS_NICE",))
    cluster.delete_workers(added)
    assert cluster.nodes == ["controller", "worker-0"]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda cluster: cluster.add_workers(0), "cannot add 0 workers"),
        (lambda cluster: cluster.add_workers(memory="much"), "much"),
        (lambda cluster: cluster.delete_workers("controller"), "is not a worker"),
        (lambda cluster: cluster.delete_workers("worker-0.other"), 'not of cluster "dev"'),
        (lambda cluster: cluster.submit(""), "no command is given"),
        (lambda cluster: cluster.wait("soon"), "is no job id"),
        (lambda cluster: cluster.jobs(state="done"), "no job state"),
        (lambda cluster: cluster.cancel(), "no job is given"),
        (lambda cluster: cluster.export("/absent/run.tar.gz"), "there is no folder"),
    ],
)
def test_bad_input_is_refused(cluster, call, said):
    with pytest.raises(InputError, match=said):
        call(cluster)


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("#SBATCH -N2\nsrun true", "#!/bin/sh\n#SBATCH -N2\nsrun true\n"),
        ("\n#!/bin/bash\n[[ a ]]", "#!/bin/bash\n[[ a ]]\n"),
        (["echo", "$a b"], "#!/bin/sh\necho '$a b'\n"),
    ],
)
def test_the_script_that_is_submitted(cluster, sbatch, command, script):
    scripts = sbatch(0, "7;dev\n", "")
    assert (cluster.submit(command), scripts) == ("7", [script])


def test_a_job_that_fails_under_sbatch_s_wait_was_still_submitted(cluster, sbatch):
    sbatch(3, "7\n", "")
    assert cluster.submit("exit 3", "--wait") == "7"


@pytest.mark.parametrize(
    ("code", "stderr", "cause"),
    [
        (
            1,
            "sbatch: error: QOSMaxCpuPerJobLimit\nsbatch: error: Batch job submission failed: policy\n",
            "the job was not submitted: QOSMaxCpuPerJobLimit, Batch job submission failed: policy",
        ),
        (1, "", "the job was not submitted: sbatch exited with 1"),
        (0, "sbatch: Job 4 to start at 08:00\n", "sbatch gave no job id"),
    ],
)
def test_without_an_id_submit_says_why(cluster, sbatch, code, stderr, cause):
    sbatch(code, "", stderr)
    with pytest.raises(CommandError) as caught:
        cluster.submit("true")
    assert (caught.value.cause, caught.value.result.stderr) == (cause, stderr)
