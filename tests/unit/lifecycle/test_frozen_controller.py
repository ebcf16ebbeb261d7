"""Workers that come and go while a controller is frozen, on the fake engine."""

import pytest

from tests.doubles.fake_docker import FakeDocker
from tests.support.fake_realm import PLAIN, contents, sind


@pytest.fixture
def pair(tmp_path):
    docker, file = FakeDocker(), tmp_path / "pair.yaml"
    file.write_text("kind: Cluster\nnodes: [{role: controller, backupController: true}, worker: 2]")
    sind(docker, f"{PLAIN} --config {file}")
    return docker


def workers(docker, controller):
    return list(contents(docker)[f"Slurm's nodes in lab-dev-{controller}"])


@pytest.mark.parametrize(
    ("frozen", "other"), [("controller", "controller-backup"), ("controller-backup", "controller")]
)
def test_a_thawed_controller_learns_of_the_worker_that_went_meanwhile(pair, frozen, other):
    sind(pair, f"power freeze {frozen}.dev")
    sind(pair, "delete worker worker-0.dev")
    assert (workers(pair, other), workers(pair, frozen)) == (["worker-1"], ["worker-0", "worker-1"])
    assert sind(pair, f"power unfreeze {frozen}.dev").stderr == ""
    assert workers(pair, frozen) == ["worker-1"]


def test_so_does_one_without_a_backup():
    docker = FakeDocker()
    for line in (PLAIN, "create worker dev", "power freeze controller.dev", "delete worker worker-0.dev"):
        sind(docker, line)
    sind(docker, "power on controller.dev")
    assert workers(docker, "controller") == ["worker-1"]


def test_a_thaw_reconfigures_nothing_if_the_workers_are_the_same(pair):
    sind(pair, "delete worker worker-0.dev")
    sind(pair, "power freeze controller.dev")
    (primary,) = (one for one in pair.all_containers.values() if one.name == "lab-dev-controller")
    primary.memory["made-with-scontrol"] = "IDLE"
    sind(pair, "power unfreeze controller.dev")
    assert workers(pair, "controller") == ["worker-1", "made-with-scontrol"]


def test_no_worker_is_added_while_the_primary_is_frozen_but_one_is_while_it_is_off(pair):
    sind(pair, "power freeze controller.dev")
    before = contents(pair)
    assert "sind power unfreeze controller.dev" in sind(pair, "create worker dev", code=1).stderr
    assert contents(pair) == before
    sind(pair, "power cut controller.dev")
    sind(pair, "create worker dev")
    assert workers(pair, "controller-backup") == ["worker-0", "worker-1", "worker-2"]


@pytest.mark.parametrize("action", ["unfreeze", "on"])
@pytest.mark.parametrize("taken_over", [True, False])
def test_a_thawed_primary_gets_the_drains_of_a_backup_that_has_taken_over(pair, action, taken_over):
    containers = {one.name: one for one in pair.all_containers.values()}
    primary, backup = containers["lab-dev-controller"], containers["lab-dev-controller-backup"]
    sind(pair, "drain worker-0.dev --reason before")
    before = dict(primary.memory)
    sind(pair, "power freeze controller.dev")
    backup.files["/heartbeat"] = bytes([taken_over])
    backup.memory = {"worker-0": "IDLE", "worker-1": "IDLE+DRAIN|drain: meanwhile"}
    assert sind(pair, f"power {action} controller.dev").stderr == ""
    assert primary.memory == (backup.memory if taken_over else before)
