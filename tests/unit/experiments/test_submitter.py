"""The program that submits a workload inside a node, against a double of Slurm's commands."""

import getpass
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sind_monitoring.agent import submitter
from sind_monitoring.agent.submitter import Queued, Settings, stuck
from sind_monitoring.experiments.submitting import Progress
from tests.support.sind import eventually

DOUBLE = Path(__file__).parents[2] / "doubles/queue_double.sh"


class Running:
    """The double numbers the jobs from 101 on."""

    def __init__(self, folder, names, gap, settings):
        self.folder, self.progress = folder, Progress()
        environment = {"PATH": f"{folder}:{os.environ['PATH']}", "QUEUE": str(folder)}
        command = [sys.executable, "-I", "-S", "-c", Path(submitter.__file__).read_text()]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        jobs = (
            [at * gap, getpass.getuser(), [f"--job-name={name}"], "true", {}] for at, name in enumerate(names)
        )
        for line in ({"jobs": len(names), "mark": "ours #", **settings}, *jobs):
            self.process.stdin.write(json.dumps(line).encode() + b"\n")
        self.process.stdin.flush()

    def until(self, reached=lambda _: False):
        """Takes its events until one makes this true, or it ends."""
        for line in self.process.stdout:
            self.progress.take(json.loads(line))
            if reached(self.progress):
                return self.progress
        assert self.process.wait() == 0
        return self.progress

    def numbers(self, file):
        return (
            list(map(int, (self.folder / file).read_text().split())) if (self.folder / file).exists() else []
        )


@pytest.fixture
def start(tmp_path):
    for name in ("sbatch", "squeue", "scancel"):
        (tmp_path / name).symlink_to(DOUBLE)
    started = []

    def start_one(*names, gap=0, **settings):
        started.append(Running(tmp_path, names, gap, settings))
        return started[-1]

    yield start_one
    (tmp_path / "answer").touch()
    for one in started:
        with one.process:
            one.process.kill()


def test_jobs_arrive_in_their_order_and_none_before_its_time(start):
    run = start("a", "refused", "b", "c", gap=0.2, overlap=1)
    progress = run.until()
    assert (progress.done, progress.ids) == (True, {0: 101, 2: 103, 3: 104})
    assert progress.refused == {1: "QOSMaxWall; Job violates policy"}
    assert run.numbers("arrivals") == [101, 102, 103, 104]
    assert min(progress.late) > 0


def test_a_job_that_slurm_took_without_an_answer_is_found_after_its_end(start):
    progress = start("ended-unanswered", "refused").until()
    assert (progress.ids, list(progress.refused), len(progress.late)) == ({0: 101}, [1], 1)


def test_a_slow_sbatch_does_not_hold_up_the_later_jobs(start):
    run = start("slow", "slow", "slow", "a", gap=0.1)
    assert run.until(lambda progress: progress.ids).ids == {3: 104}
    (run.folder / "answer").touch()
    assert (run.until().done, len(run.progress.ids)) == (True, 4)


@pytest.mark.parametrize("end", ["input", "signal"])
def test_its_end_cancels_its_jobs_the_waiting_first_and_no_others(end, start, tmp_path):
    (tmp_path / "7.job").write_text("7\x1f7\x1fRUNNING\x1fNone\x1fanother #1\n")
    run = start("running", "waits:Resources", "unanswered")
    run.until(lambda progress: len(progress.ids) == 3)
    run.process.stdin.close() if end == "input" else run.process.terminate()
    progress = run.until()
    assert (progress.done, progress.cancelled, progress.refused) == (False, 3, {})
    assert run.numbers("cancelled") == [102, 101, 103]


def test_a_client_that_dies_leaves_no_job_and_submits_no_more(start):
    run = start("running", "running", gap=3600)
    eventually(lambda: run.numbers("arrivals"))
    run.process.stdout.close()
    run.process.stdin.close()
    assert run.process.wait() == 0
    assert run.numbers("cancelled") == run.numbers("arrivals") == [101]


def test_jobs_that_cannot_start_are_given_up_with_their_reasons(start):
    run = start(
        "waits:PartitionTimeLimit", "waits:Resources", "waits:Priority", patience=1, short_patience=0.1
    )
    assert run.until().done
    assert run.progress.stuck == {"PartitionTimeLimit": 1, "Resources": 1, "Priority": 1}
    assert run.numbers("cancelled") == [101, 102, 103]


def test_a_controller_that_stays_silent_ends_the_run(start, tmp_path):
    (tmp_path / "silent").touch()
    progress = start("running", silence=0).until()
    assert (progress.done, progress.cancelled) == (False, None)
    assert "Unable to contact" in progress.failure


@pytest.mark.parametrize(
    ("reasons", "idle", "state", "given_up"),
    [
        (["JobHeldUser", "Resources"], 5, {}, ["JobHeldUser"]),
        (["JobHeldUser"], 5, {"all_sent": False}, []),
        (["QOSMaxCpuPerJobLimit", "QOSMaxCpuPerUserLimit"], 5, {}, ["QOSMaxCpuPerJobLimit"]),
        (["Resources", "Priority"], 69, {}, []),
        (["Resources", "Priority"], 70, {}, ["Resources"]),
        (["Resources", "Priority"], 999, {"others_run": True}, []),
        (
            ["ReqNodeNotAvail, UnavailableNodes:a"],
            70,
            {"others_run": True, "workers_out": lambda: True},
            ["ReqNodeNotAvail, UnavailableNodes:a"],
        ),
        (["ReqNodeNotAvail, May be reserved for other job"], 999, {"others_run": True}, []),
        (["BeginTime", "Dependency"], 999, {}, []),
    ],
)
def test_only_a_job_that_nothing_can_help_is_given_up(reasons, idle, state, given_up):
    own = [Queued("1", "1", "PENDING", reason, "") for reason in reasons]
    found = stuck(
        own,
        idle,
        Settings(0, ""),
        **{"all_sent": True, "others_run": False, "workers_out": lambda: False} | state,
    )
    assert [job.reason for job in found] == given_up


@pytest.mark.parametrize(("now", "start"), [(100.0, 100.6), (100.3, 100.6), (100.5, 101.6), (100.9, 101.6)])
def test_a_run_starts_shortly_before_the_scheduler_looks(now, start):
    assert submitter.start_time(now) == pytest.approx(start)
