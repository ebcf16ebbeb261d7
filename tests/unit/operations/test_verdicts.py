"""What deadlines and maintenance excuse in `sind verify`, and what they do not."""

import pytest

from tests.doubles.recorded_sources import FakeRun

SLURMD, TIMER = "slurmd.service", "sind-deadline-1.service"
KILLED = "[{0}.0] error: *** STEP {0}.0 ON worker-1 CANCELLED AT 2027-01-15T08:03:20 DUE TO {1} ***"


@pytest.mark.parametrize(
    ("time", "job", "cause", "unit", "passes"),
    [
        (200, 4, "JOB REQUEUE", TIMER, True),
        (200, 3, "JOB REQUEUE", TIMER, False),
        (200, 4, "TIME LIMIT", TIMER, False),
        (190, 4, "JOB REQUEUE", TIMER, False),
        (300, 4, "JOB REQUEUE", TIMER, False),
        (200, 4, "JOB REQUEUE", "other.service", False),
    ],
)
def test_a_deadline_excuses_only_the_requeue_that_it_made(time, job, cause, unit, passes):
    run = FakeRun()
    run.log(199, "controller", unit, "a drain's deadline requeues job 3_1 (JobId=4) from worker-1", "notice")
    run.log(time, "worker-1", SLURMD, KILLED.format(job, cause))
    assert run.verdict().passed == passes
    assert run.verdict(start=time - 0.5).passed == passes


@pytest.mark.parametrize("action", ["maintenance", "rollout"])
@pytest.mark.parametrize(
    ("until", "node", "passes"), [(300, "worker-0", True), (None, "worker-0", True), (150, "worker-0", False)]
)
def test_a_daemon_may_be_down_while_its_worker_is_in_maintenance(action, until, node, passes):
    run = FakeRun()
    run.did(action, node, 100, until)
    run.log(200, node, SLURMD, f"{SLURMD}: Deactivated successfully.", "info")
    run.set(0, 200, 290, node=node, __name__="probe_success")
    assert run.verdict().passed == passes


@pytest.mark.parametrize(
    ("node", "message", "level"),
    [
        ("worker-1", f"{SLURMD}: Deactivated successfully.", "info"),
        ("worker-0", f"{SLURMD}: Failed with result 'core-dump'.", "warning"),
        ("worker-0", "error: cannot load my plugin", "err"),
    ],
)
def test_maintenance_hides_no_crash_no_error_and_no_other_worker(node, message, level):
    run = FakeRun()
    run.did("maintenance", "worker-0", 100, None)
    run.log(200, node, SLURMD, message, level)
    assert run.verdict().outcome == "fail"


def test_maintenance_ends_with_its_worker():
    run = FakeRun()
    run.did("maintenance", "worker-1", 100, None)
    run.did("delete", "worker-1", 200, 201)
    run.did("create", "worker-1", 300, 305)
    run.log(600, "worker-1", SLURMD, f"{SLURMD}: Deactivated successfully.", "info")
    assert run.verdict().outcome == "fail"


def test_maintenance_does_not_hide_a_power_action_that_never_finished():
    run = FakeRun()
    run.did("reboot", "worker-0", 100, None)
    run.did("maintenance", "worker-0", 200, 300)
    assert run.verdict().outcome == "unknown"
