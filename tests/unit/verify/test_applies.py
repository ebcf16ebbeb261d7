"""A verdict expects what an apply causes, and nothing else."""

import pytest

from tests.doubles.recorded_sources import FakeRun

CTLD, SLURMD, DBD = "slurmctld.service", "slurmd.service", "slurmdbd.service"
FATAL = "fatal: failed to initialize job_submit plugin"
INVALID = "error: Setting node worker-1 state to INVAL with reason:gres/gpu count too low (0 < 1)"
DRAINED = "drain_nodes: node worker-1 state set to DRAIN"


def applied(left="", units=(CTLD, SLURMD), finished=320):
    run = FakeRun(["controller", "db", {"worker": 2}])
    run.did("apply", "", 300, finished, left=left, unit=",".join(units))
    return run


def test_a_refusal_is_expected_with_its_reason():
    run = applied("rolled back")
    run.log(305, "controller", CTLD, FATAL, "crit")
    run.log(306, "worker-0", SLURMD, "error: slurmd initialization failed")
    verdict = run.verdict()
    assert verdict.passed
    assert [one.reason for one in verdict.findings] == ["sind apply (rolled back)"] * 3


@pytest.mark.parametrize(
    ("left", "at", "node", "unit", "message"),
    [
        ("", 305, "controller", CTLD, FATAL),
        ("failed", 305, "controller", CTLD, FATAL),
        ("rolled back", 299, "controller", CTLD, FATAL),
        ("rolled back", 321, "controller", CTLD, FATAL),
        ("rolled back", 305, "db", DBD, "error: mysql_query failed: 1064"),
        ("rolled back", 305, "worker-0", SLURMD, "[9.0] error: spank: my.so: task_init() failed with rc=-1"),
        ("", 321, "controller", CTLD, "error: Invalid partition (old) for JobId=3"),
    ],
)
def test_an_error_of_another_time_daemon_or_outcome_fails(left, at, node, unit, message):
    run = applied(left)
    run.log(at, node, unit, message)
    assert run.verdict().outcome == "fail"


@pytest.mark.parametrize(
    ("status", "result", "passes"), [("1/FAILURE", "exit-code", True), ("11/SEGV", "core-dump", False)]
)
def test_a_daemon_may_refuse_to_start_but_not_crash(status, result, passes):
    run = applied("rolled back", [DBD])
    for said in (f"Main process exited, code=exited, status={status}", f"Failed with result '{result}'."):
        run.log(305, "db", DBD, f"{DBD}: {said}", "warning")
    assert run.verdict().passed == passes


@pytest.mark.parametrize("registered", [True, False])
def test_only_a_drain_for_a_registration_is_expected(registered):
    run = applied()
    if registered:
        run.log(305, "controller", CTLD, INVALID)
    run.log(305, "controller", CTLD, DRAINED, "info")
    assert run.verdict().passed == registered


def test_a_change_of_accounts_excuses_no_probe_of_a_worker():
    run = applied(units=[DBD])
    run.set(0, 300, 320, node="worker-0", __name__="probe_success")
    assert run.verdict().outcome == "fail"


@pytest.mark.parametrize("unfinished", [{"finished": None}, {"left": "failed"}])
def test_one_that_did_not_finish_leaves_the_verdict_open_until_the_next(unfinished):
    run = applied(**unfinished)
    assert run.verdict().outcome == "unknown"
    run.did("apply", "", 350, 360, left="rolled back", unit=CTLD)
    assert run.verdict().outcome == "unknown"
    run.did("apply", "", 400, 410, unit=CTLD)
    assert run.verdict().passed


@pytest.mark.parametrize(
    ("node", "unit", "starts", "works"),
    [
        ("controller", CTLD, "Reconfigure signal (SIGHUP) received", "Running as primary controller"),
        (
            "worker-0",
            SLURMD,
            "Caught SIGHUP. Triggering reconfigure.",
            "Resuming operation, reconfigure failed.",
        ),
        ("db", DBD, "Starting slurmdbd.service - Slurm DBD...", "slurmdbd version 26.05.5 started"),
        ("worker-0", SLURMD, "Starting slurmd.service - Slurm node daemon...", "slurmd started on Monday"),
    ],
)
@pytest.mark.parametrize(
    ("at", "message", "passes"),
    [
        (302, "error: Could not open job state file", False),
        (305, "error: Could not open job state file", True),
        (308, "error: Could not open job state file", False),
        (308, "error: Invalid SchedulerParameters bf_window: -180", True),
    ],
)
def test_a_rollback_hides_no_fault_of_a_daemon_at_work(node, unit, starts, works, at, message, passes):
    run = applied("rolled back", [unit])
    for time, said in ((100, works), (304, starts), (306, works)):
        run.log(time, node, unit, said, "info")
    run.log(at, node, unit, message)
    assert run.verdict().passed == passes


@pytest.mark.parametrize(("refused_at", "passes"), [(305.1, True), (304, False), (308, False)])
def test_slurmdbd_at_work_may_say_only_why_it_refuses_a_request(refused_at, passes):
    run = applied("rolled back", [DBD])
    run.log(100, "db", DBD, "slurmdbd version 26.05.5 started", "info")
    run.log(305, "db", DBD, "error: QOS ID 2 has an internal loop")
    run.log(refused_at, "db", DBD, "error: Processing last message from connection 12(10.0.0.2) uid(0)")
    assert run.verdict().passed == passes


@pytest.mark.parametrize(
    ("then", "passes"),
    [
        ("slurmrestd.service: Main process exited, code=exited, status=1/FAILURE", True),
        ("Stopping slurmrestd.service - Slurm REST daemon...", False),
    ],
)
def test_an_error_of_slurmrestd_is_a_refusal_only_if_it_ends_with_it(then, passes):
    run = FakeRun(["controller", "api", "worker"])
    run.did("apply", "", 300, 320, left="rolled back", unit="slurmrestd.service")
    run.log(305, "api", "slurmrestd.service", "error: cannot load the key")
    run.log(306, "api", "slurmrestd.service", then, "notice")
    assert run.verdict().passed == passes
