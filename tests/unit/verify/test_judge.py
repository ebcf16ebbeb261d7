import pytest

from sind_monitoring.errors import SindError
from sind_monitoring.query.model import SECOND, Gap
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.verify.findings import MOST_KINDS
from sind_monitoring.verify.subject import NodeState
from tests.doubles.recorded_sources import T0, FakeRun

CTLD, SLURMD, OOM = "slurmctld.service", "slurmd.service", "sind_node_oom_kills_total"


@pytest.fixture
def run():
    return FakeRun()


def found(verdict, status="violation"):
    return [(one.check, one.node) for one in verdict.having(status)]


def test_a_healthy_cluster_passes_every_check(run):
    run.log(20, "controller", CTLD, "warning: only a warning", "warning")
    verdict = run.verdict()
    assert (verdict.exit_code, verdict.findings, bool(verdict)) == (0, (), True)
    assert {check.outcome for check in verdict.checks} == {"pass"}


def test_repeats_of_an_error_are_one_finding_with_node_time_and_evidence(run):
    for job in range(5):
        run.log(100 + job, "worker-1", SLURMD, f"[2027-01-15T08:01:4{job}.000] error: job {job} broke")
    verdict = run.verdict()
    (one,) = verdict.findings
    assert (verdict.exit_code, bool(verdict)) == (1, False)
    assert (one.node, one.time, one.until, one.count) == ("worker-1", T0 + 100, T0 + 104, 5)
    assert one.summary == "error: job 0 broke"
    assert one.evidence[2].startswith("2027-01-15T08:01:42.000Z worker-1 slurmd.service err: [2027")


def test_a_flood_of_allowed_kinds_cannot_hide_a_violation(run):
    for number in range(3 * MOST_KINDS):
        run.log(50, "db", "x.service", f"noise-{number}")
    run.log(60, "db", "x.service", "real")
    verdict = run.verdict(allow=["^noise"])
    assert [one.summary for one in verdict.violations] == ["real"]
    assert len(verdict.having("allowed")) == MOST_KINDS + 1
    assert sum(one.count for one in verdict.having("allowed")) == 3 * MOST_KINDS


def test_only_the_window_counts(run):
    run.log(-5, "controller", CTLD, "error: of a deleted namesake")
    assert run.verdict().passed
    run.log(100, "controller", CTLD, "error: early")
    run.set(0, 100, 130, __name__="probe_success")
    run.set(1, 100, 1000, __name__=OOM)
    run.set(None, 200, 300)
    run.store.lost.append(Gap("default", "db", (T0 + 300) * SECOND, 9))
    assert run.verdict(start=400).findings == ()


@pytest.mark.parametrize(
    ("unit", "said", "summary"),
    [
        (SLURMD, ["Deactivated successfully."], "slurmd.service was stopped or restarted"),
        ("munge.service", ["Succeeded."], "munge.service was stopped or restarted"),
        (
            "mine.service",
            ["Main process exited, code=dumped, status=11/SEGV", "Failed with result 'core-dump'."],
            "mine.service crashed or failed (core-dump, 11/SEGV)",
        ),
        (
            "munge.service",
            ["Main process exited, code=killed, status=9/KILL"],
            "munge.service crashed or failed (9/KILL)",
        ),
        ("mine.service", ["Deactivated successfully."], None),
    ],
)
def test_services_that_end(run, unit, said, summary):
    for words in said:
        run.log(100, "worker-0", unit, f"{unit}: {words}", "info")
    assert [one.summary for one in run.verdict().findings] == ([summary] if summary else [])


def test_one_failed_probe_fails_but_a_standby_need_not_be_ready():
    run = FakeRun([{"role": "controller", "backupController": True}, "worker"])
    run.set(0, 0, 1000, node="controller-backup", check="readyz")
    assert run.verdict().passed
    run.set(0, 300, 300, node="controller-backup", check="livez")
    assert found(run.verdict()) == [("probes", "controller-backup")]


def test_oom_kills_are_counted_across_a_reboot(run):
    run.set(2, 100, 200, __name__=OOM, node="worker-0")
    run.did("cycle", "worker-0", 196, 205)
    run.set(3, 201, 1000, __name__=OOM, node="worker-0")
    (one,) = run.verdict().violations
    assert (one.check, one.count, one.time) == ("oom", 5, T0 + 105)


def test_an_oom_kill_counts_when_the_counter_returns_to_its_old_value(run):
    run.set(1, 100, 1000, __name__=OOM, node="worker-0")
    run.did("cycle", "worker-0", 496, 505)
    assert found(run.verdict(start=400)) == [("oom", "worker-0")]


@pytest.mark.parametrize(
    "state",
    [
        NodeState("exited"),
        NodeState("paused"),
        NodeState("missing"),
        NodeState("running", SlurmNode({"State": "DOWN", "Reason": "by hand"})),
        NodeState("running", SlurmNode({"State": "IDLE+NOT_RESPONDING"})),
        NodeState("running", SlurmNode({"State": "IDLE+DRAIN+INVALID_REG"})),
    ],
)
def test_a_node_that_is_down_now(run, state):
    run.states = {
        "worker-0": state,
        "worker-1": NodeState("running", SlurmNode({"State": "IDLE+POWERED_DOWN"})),
    }
    assert found(run.verdict()) == [("nodes", "worker-0")]


def test_a_node_that_was_down_and_is_back(run):
    run.set(0, 100, 130, __name__="sind_node_up", node="db")
    run.log(5, "worker-0", "systemd-journald.service", "Journal started", "info")
    run.log(200, "worker-0", "systemd-journald.service", "Journal started", "info")
    run.log(300, "controller", CTLD, "update_node: node worker-1 state set to DOWN", "info")
    assert found(run.verdict()) == [("nodes", "db"), ("nodes", "worker-0"), ("nodes", "worker-1")]


@pytest.mark.parametrize(("unit", "status"), [(CTLD, "expected"), ("my.service", "violation")])
def test_slurmctlds_complaint_about_a_busy_host_is_expected(run, unit, status):
    message = "error: High latency for 1000 calls to gettimeofday(): 912 microseconds"
    run.log(1, "controller", unit, message)
    (finding,) = run.verdict().findings
    assert (finding.status, "host was busy" in finding.reason) == (status, status == "expected")


@pytest.mark.parametrize(("time", "passes"), [(105, True), (400, False)])
def test_a_standby_that_reads_its_settings_again_may_fail_to_set_keepalive(run, time, passes):
    run.did("create", "worker-1", 100, 110)
    run.log(time, "controller-backup", CTLD, "error: Unable to set keepalive interval: Invalid argument")
    assert run.verdict().passed == passes


LOSSES = {
    "a dead collector": lambda run: run.set(None, 300, 340),
    "one that died in the first minute": lambda run: run.set(None, 20, 65),
    "one that never began": lambda run: run.set(None, 0, 1000),
    "one that has stopped": lambda run: run.set(None, 950, 1000),
    "one probe": lambda run: run.set(None, 300, 400, node="controller", check="livez"),
    "no OOM counter": lambda run: run.set(None, 0, 1000, __name__=OOM),
    "rotation": lambda run: run.store.lost.append(Gap("default", "db", (T0 + 300) * SECOND, 9)),
    "no journal": lambda run: run.store.nodes.remove("db"),
    "no prometheus": lambda run: setattr(run.store, "metrics_failure", SindError("it is stopped")),
    "a cluster that never became ready": lambda run: setattr(run, "ready", None),
    "a power action that failed": lambda run: run.did("reboot", "db", 300, None),
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_missing_data_never_passes_and_never_hides_a_violation(run, loss):
    loss(run)
    verdict = run.verdict(allow=["."])
    assert (verdict.exit_code, bool(verdict)) == (3, False)
    assert all(one.evidence for one in verdict.findings)
    run.log(500, "worker-0", SLURMD, "error: seen")
    assert run.verdict().exit_code == 1


def test_dead_logs_leave_the_checks_on_metrics_standing(run):
    run.store.logs_failure = SindError("loki is stopped")
    assert {check.name for check in run.verdict().checks if check.outcome == "pass"} == {
        "probes",
        "oom",
        "metrics",
    }
    run.set(0, 300, 300, __name__="probe_success", node="db")
    assert run.verdict().exit_code == 1


def test_a_gap_names_its_node_unless_all_have_it(run):
    run.set(None, 300, 400, node="db")
    assert found(run.verdict(), "unknown") == [("metrics", "db")]
    run.set(None, 300, 400)
    (one,) = run.verdict().findings
    assert (one.node, one.time, one.until) == ("", T0 + 285, T0 + 405)


def test_one_lost_scrape_is_no_gap(run):
    run.set(None, 300, 300)
    assert run.verdict().passed


def test_a_long_run_is_read_in_parts_without_a_seam():
    run = FakeRun(["controller", "worker"], end=8000)
    assert run.verdict().passed
    run.set(0, 3585, 3615, node="worker-0", check="readyz")
    (one,) = run.verdict().findings
    assert "in 3 samples" in one.evidence[0]


@pytest.mark.parametrize(("time", "passes"), [(125, True), (400, False)])
def test_a_backup_that_takes_over_may_cut_its_own_call_to_slurmdbd_short(time, passes):
    run = FakeRun([{"role": "controller", "backupController": True}, "db", {"worker": 2}])
    run.did("cycle", "controller", 100, 130)
    run.log(time, "controller-backup", CTLD, "error: slurm_persist_conn_open: No response to persist_init")
    assert run.verdict().passed == passes
