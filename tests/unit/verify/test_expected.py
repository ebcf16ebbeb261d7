"""What power actions and changes of workers excuse, and what they do not."""

import json
from pathlib import Path

import pytest

from sind_monitoring.cluster.events import MIGRATE
from sind_monitoring.verify.subject import NodeState
from tests.doubles.recorded_sources import FakeRun

CTLD, SLURMD = "slurmctld.service", "slurmd.service"
DATA = Path(__file__).parents[2] / "data" / "power-actions"


@pytest.fixture
def run():
    """worker-0 is off from 100 to 300."""
    run = FakeRun()
    run.did("cut", "worker-0", 100, 101)
    run.did("on", "worker-0", 295, 300)
    run.set(0, 100, 299, node="worker-0")
    run.set(None, 100, 299, node="worker-0", __name__="sind_node_oom_kills_total")
    return run


def test_an_outage_is_reported_and_passes(run):
    verdict = run.verdict()
    assert verdict.passed
    assert {one.summary for one in verdict.having("expected")} == {
        "sind power cut worker-0",
        "sind power on worker-0",
        "slurmd failed its readyz probe",
        "the node was off",
    }


@pytest.mark.parametrize(
    ("time", "message", "passes"),
    [
        (200, "Nodes worker-0 not responding, setting DOWN", True),
        (90, "Nodes worker-0 not responding, setting DOWN", False),
        (400, "Nodes worker-0 not responding, setting DOWN", False),
        (590, "Nodes worker-0 not responding", True),
        (700, "Nodes worker-0 not responding", False),
        (200, "Nodes worker-1 not responding", False),
        (200, "Nodes worker-01 not responding", False),
        (200, "Nodes worker-[0-1] not responding", False),
        (200, 'slurm_set_addr: Unable to resolve "worker-0"', False),
        (200, "slurm_receive_msgs: [ci-default-worker-0.ci-default-net:6818] failed: Broken pipe", True),
        (200, "slurm_receive_msgs: [ci-default-worker-1.ci-default-net:6818] failed: Broken pipe", False),
        (200, "Sending PersistInit msg: Connection refused", False),
        (200, "my plugin cannot reach worker-0", False),
    ],
)
def test_what_slurmctld_may_say_meanwhile(run, time, message, passes):
    run.log(time, "controller", CTLD, f"[2027-01-15T08:03:20.000] error: {message}")
    assert run.verdict().passed == passes


def test_a_broken_connection_is_expected_only_while_a_controller_is_away(run):
    said = "con_close_on_poll_error: [fd:9] socket error encountered while polling: Broken pipe"
    run.log(500, "worker-0", SLURMD, f"error: {said}")
    assert not run.verdict().passed
    run.did("reboot", "controller", 495, 505)
    assert run.verdict().passed


def test_the_node_itself_may_not_say_just_anything(run):
    run.log(100.5, "worker-0", "data.mount", "Failed unmounting data.mount - /data.")
    run.log(298, "worker-0", SLURMD, "error: spank: cannot load my.so")
    run.log(299, "worker-0", SLURMD, f"{SLURMD}: Main process exited, code=dumped, status=6/ABRT", "notice")
    run.log(299, "worker-0", SLURMD, f"{SLURMD}: Failed with result 'core-dump'.", "warning")
    assert [one.check for one in run.verdict().violations] == ["errors", "daemons"]


@pytest.mark.parametrize(("time", "passes"), [(51, True), (60, False), (200, False)])
def test_a_lookup_may_fail_only_while_the_nodes_network_is_made_again(run, time, passes):
    run.did(MIGRATE, "controller", 50, 55)
    run.log(time, "controller", CTLD, "error: _xgetaddrinfo: getaddrinfo() failed: Name or service not known")
    assert run.verdict().passed == passes


def test_a_daemon_that_stays_away_fails(run):
    run.set(0, 300, 400, node="worker-0", __name__="probe_success")
    (one,) = run.verdict().violations
    assert one.until - one.time == 85


def test_slurmctld_may_not_fail_a_probe_while_a_worker_is_off(run):
    run.set(0, 150, 150, node="controller", __name__="probe_success")
    assert not run.verdict().passed


@pytest.mark.parametrize(
    ("controller_off", "time", "passes"),
    [(False, 298, True), (False, 498, False), (True, 498, True), (True, 600, False)],
)
def test_a_worker_sets_itself_down_as_it_boots_or_when_a_controller_is_back(
    run, controller_off, time, passes
):
    if controller_off:
        run.did("cut", "controller", 200, 201)
        run.did("on", "controller", 495, 500)
    run.log(time, "controller", CTLD, "update_node: node worker-0 state set to DOWN", "info")
    assert run.verdict().passed == passes


def test_a_node_may_stay_off(run):
    run.did("shutdown", "worker-1", 500, 502)
    run.set(0, 500, 1000, node="worker-1", __name__="sind_node_up")
    run.states = {"worker-1": NodeState("exited")}
    run.log(990, "controller", CTLD, "error: Nodes worker-1 not responding")
    assert run.verdict().passed


def test_a_deleted_worker_explains_for_ever_only_what_names_it():
    run = FakeRun()
    run.did("create", "worker-2", 100, 110)
    run.did("delete", "worker-2", 120, 125)
    run.log(900, "controller", CTLD, 'error: _find_node_record: lookup failure for node "worker-2"')
    run.log(900, "controller", CTLD, "error: Could not find record for node 'worker-2'")
    run.log(130, "controller", CTLD, "error: connect io: Connection refused")
    assert run.verdict().passed
    run.log(900, "controller", CTLD, "error: connect io: Connection refused")
    assert not run.verdict().passed


def test_a_worker_that_is_added_again_is_judged_again():
    run = FakeRun()
    run.did("delete", "worker-1", 100, 105)
    run.did("create", "worker-1", 200, 210)
    run.set(None, 100, 230, node="worker-1")
    assert run.verdict().passed
    run.set(0, 405, 405, node="worker-1", __name__="probe_success")
    assert run.verdict().outcome == "fail"


@pytest.mark.parametrize("path", sorted(DATA.glob("*.json")), ids=lambda path: path.stem)
def test_what_slurm_really_logged(path):
    """Captures of Slurm 26.05.5. They lack the records that would confirm a cancel."""
    capture = json.loads(path.read_text())
    run = FakeRun(capture["nodes"], end=round(capture["lines"][-1][0]) + 1)
    run.ready, run.jobs_lack = capture["ready"], "the capture has no records of jobs"
    for node, action, time, finished in capture["events"]:
        run.did(action, node, time, finished)
    for time, node, unit, level, message in capture["lines"]:
        run.log(time, node, unit, message, level)
    verdict = run.verdict()
    assert verdict.violations == []
    assert all(
        "DUE to SIGNAL" in one.evidence[0] for one in verdict.having("unknown") if one.check == "errors"
    )
