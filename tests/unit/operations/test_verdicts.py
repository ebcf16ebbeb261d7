"""What maintenance excuses in `sind verify`, and what it does not."""

import pytest

from tests.doubles.recorded_sources import FakeRun

SLURMD = "slurmd.service"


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
