"""What a controller does when its timer goes off, with a double for Slurm's commands."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sind_monitoring.agent import commands, deadlines
from sind_monitoring.records.jobs import MARK, parse_jobs
from sind_monitoring.records.nodes import LIST_NODES, DrainReason, parse_nodes

NOW = 1_800_000_000
PAIR = "Slurmctld(primary) at controller is {}\nSlurmctld(backup) at controller-backup is UP\n"


def node(name, state, reason=""):
    tail = f" Reason={reason} [root@2027-01-15T08:00:00] Comment=State=IDLE" if reason else ""
    return f"NodeName={name} Arch=x86_64 OS=Linux 6.1 #1 SMP  State={state} Weight=1 NextState=RESUME{tail}\n"


def due(name, seconds=0, state="MIXED+DRAIN"):
    return node(name, state, str(DrainReason("drain", NOW + seconds)))


class FakeSlurm:
    """Holds squeue's rows. A requeued job is COMPLETING for two seconds of a clock that only sleep moves."""

    def __init__(self, monkeypatch, nodes, *jobs, host="controller", primary="UP"):
        self.nodes, self.jobs, self.primary = nodes, [job.split("|") for job in jobs], primary
        self.clock, self.requeued, self.released, self.refused = NOW, {}, {}, set()
        monkeypatch.setattr(commands, "run", self.run)
        monkeypatch.setattr(deadlines, "time", self)
        monkeypatch.setattr(deadlines.socket, "gethostname", lambda: host)

    def time(self):
        return self.clock

    monotonic = time

    def sleep(self, seconds):
        self.clock += seconds

    def run(self, *command):
        if self.refused & set(command):
            raise deadlines.CommandError("refused")
        if command == LIST_NODES:
            return self.nodes
        if command[0] == "squeue":
            only = command[-1].partition("--nodelist=")[2]
            return "".join(self._row(*job) for job in self.jobs if not only or job[-1] in only.split(","))
        if command[:3] == ("scontrol", "requeue", "incomplete"):
            self.requeued[command[3]] = self.clock
        elif command[-1] == "starttime=now":
            self.released[command[2].removeprefix("jobid=")] = self.clock
        else:
            assert "ping" in command[-1]
        return PAIR.format(self.primary)

    def _row(self, number, name, leader, state, *rest):
        if began := self.requeued.get(name) or self.requeued.get(leader):
            state = "COMPLETING" if self.clock < began + 2 else "PENDING"
        return MARK.join([number, name, leader, state, *rest, "all", "None", "\n"])


@given(
    st.sampled_from(["drain", "maintenance", "rollout"]),
    st.none() | st.integers(0, 2**32),
    st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" ")).map(str.strip)
    | st.just("maintenance, deadline 2027-01-15T08:00:00Z: x"),
)
def test_a_reason_is_read_back_whatever_its_text(kind, deadline, text):
    reason = DrainReason(kind, deadline, text)
    assert parse_nodes(node("worker-0", "IDLE+DRAIN", str(reason)))["worker-0"].drain_reason == reason


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        (
            "drain, deadline 2027-01-15T08:00:00Z : Not responding",
            DrainReason("drain", NOW, "Not responding"),
        ),
        ("maintenance : Not responding", DrainReason("maintenance", None, "Not responding")),
        ("maintenance window", DrainReason(text="maintenance window")),
        ("draining the pool", DrainReason(text="draining the pool")),
        ("drain, deadline 2027-13-45T08:00:00Z", DrainReason(text="drain, deadline 2027-13-45T08:00:00Z")),
        (
            "was: drain, deadline 2027-01-15T08:00:00Z",
            DrainReason(text="was: drain, deadline 2027-01-15T08:00:00Z"),
        ),
    ],
)
def test_reasons_that_others_wrote_or_added_to(reason, expected):
    assert DrainReason.parse(reason) == expected


def test_only_what_can_be_requeued_from_a_due_worker_is(monkeypatch):
    nodes = due("w0") + due("w1", 600) + due("w2", state="MIXED") + node("w3", "MIXED+DRAIN", "mine")
    slurm = FakeSlurm(
        monkeypatch,
        nodes,
        *(f"{n}|{n}|N/A|RUNNING|1|1|w{n}" for n in range(4)),
        "4|4|N/A|SUSPENDED|1|1|w0",
        "5|5|N/A|RUNNING|0|1|w0",
        "6|6|N/A|RUNNING|1|0|w0",
        "7|7|N/A|COMPLETING|1|1|w0",
    )
    assert deadlines.step(act=True)[0] == NOW + 600
    assert list(slurm.requeued) == ["0", "4"]


def test_an_array_loses_one_task_and_a_heterogeneous_job_moves_whole(monkeypatch, capsys):
    # An array's last task has the number that names the whole array.
    jobs = ["3|3_2|N/A|RUNNING|1|1|w0", "4|3_1|N/A|RUNNING|1|1|w1"]
    slurm = FakeSlurm(monkeypatch, due("w0"), *jobs, "5|5+0|5|RUNNING|1|1|w1", "6|5+1|5|RUNNING|1|1|w0")
    when, moved = deadlines.step(act=True)
    assert (when, list(slurm.requeued)) == (None, ["3_2", "5"])
    assert "job 5+0 from w1" in capsys.readouterr().out
    deadlines.release(moved)
    # Slurm sets the delay when the clean-up ends, and slurmd refuses a launch in that second.
    assert slurm.released == dict.fromkeys(["3_2", "5+0", "5+1"], NOW + 3)


@pytest.mark.parametrize(
    ("host", "primary", "acts"),
    [
        ("controller", "UP", True),
        ("controller-backup", "UP", False),
        ("controller-backup", "DOWN", True),
        ("controller", "DOWN", False),
    ],
)
def test_one_controller_acts_and_the_other_keeps_looking(monkeypatch, host, primary, acts):
    slurm = FakeSlurm(monkeypatch, due("w0"), "1|1|N/A|RUNNING|1|1|w0", host=host, primary=primary)
    assert deadlines.step(act=True)[0] == (None if acts else NOW + deadlines.RETRY_SECONDS)
    assert bool(slurm.requeued) == acts


@pytest.mark.parametrize("failing", ["nodes", "squeue", "requeue"])
def test_a_failed_command_is_tried_again(monkeypatch, failing):
    slurm = FakeSlurm(monkeypatch, due("w0"), "1|1|N/A|RUNNING|1|1|w0")
    slurm.refused = {failing}
    assert deadlines.step(act=True) == (NOW + deadlines.RETRY_SECONDS, [])


def test_arming_leaves_the_requeue_to_the_timer(monkeypatch):
    slurm = FakeSlurm(monkeypatch, due("w0", -5), "1|1|N/A|RUNNING|1|1|w0")
    assert (deadlines.step(act=False), slurm.requeued) == ((NOW, []), {})


def test_a_job_that_slurm_has_retried_is_still_a_batch_job():
    assert parse_jobs("1|1|N/A|RUNNING|2|1|w0|all|None|\n".replace("|", MARK))[0].movable
