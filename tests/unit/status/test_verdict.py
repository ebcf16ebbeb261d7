import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sind_monitoring.cli.status import show
from sind_monitoring.config.model import ClusterSpec, Monitoring, NodeSpec, SlurmPorts, Watchdog
from sind_monitoring.engine.types import Container
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.state import ClusterRecord, Event
from sind_monitoring.records.jobs import QueuedJob
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.status import verdict
from sind_monitoring.status.collector import Reports
from sind_monitoring.status.probe_output import ProbeOutput, parse
from tests.support.schemas import conforming

NODES = (
    NodeSpec("controller", "controller"),
    NodeSpec("controller-backup", "controller"),
    NodeSpec("db", "db"),
    NodeSpec("worker-0", "worker"),
    NodeSpec("worker-1", "worker", managed=False),
)


def record(*fields):
    return "\x1e" + "\x1f".join(fields)


def unit(service, answer="up", lines="", ending=None, **properties):
    usual = {"LoadState": "loaded", "ActiveState": "active", "Result": "success", "InvocationID": "a1"}
    note = {"format": 1, "invocation": "a1", "result": "signal", "code": 2, "status": 11, "hung": False}
    return "".join(record("property", service, *pair) for pair in (usual | properties).items()) + record(
        "daemon", service, answer, "", lines, json.dumps(note | ending) if ending else ""
    )


def dead(service, code, status, result="exit-code", **more):
    ended = {
        "ActiveState": "failed",
        "Result": result,
        "ExecMainCode": str(code),
        "ExecMainStatus": str(status),
    }
    return unit(service, "inactive", **ended | more)


def pending(number, reason):
    return QueuedJob("", number, number, "PENDING", "", "", "all", reason)


HEALTHY = {
    "controller": unit("slurmctld", "ready"),
    "controller-backup": unit("slurmctld", "live"),
    "db": unit("mariadb") + unit("slurmdbd"),
    "worker-0": unit("slurmd", "ready"),
}


def conclude(outputs=None, containers=None, reports=None, ready=1.0, events=(), slurm=("IDLE", ""), jobs=()):
    """`slurm` is the state and the reason of worker-0."""
    spec = ClusterSpec("dev", nodes=NODES, monitoring=Monitoring() if reports else None, watchdog=Watchdog())
    states = {node.name: "running" for node in NODES} | (containers or {})
    nodes = {
        name: Node(
            Names("sind"),
            "dev",
            name,
            "worker",
            True,
            False,
            "",
            "10.0.0.2",
            Container("", "", "", "", state, {}, {}),
        )
        for name, state in states.items()
        if state != "missing"
    }
    probe_outputs = {
        name: output if isinstance(output, ProbeOutput) else parse(unit("munge") + output)
        for name, output in (HEALTHY | (outputs or {})).items()
        if states[name] == "running"
    }
    kept = ClusterRecord(spec, SlurmPorts(), 0, ready, events)
    evidence = verdict.Evidence(Names("lab"), kept, nodes, probe_outputs, 86400, reports)
    if evidence.in_control:
        evidence.slurm_nodes = {"worker-0": SlurmNode({"State": slurm[0], "Reason": slurm[1]})}
        evidence.pending = jobs
    found = verdict.conclude(evidence)
    conforming("status", msgspec.to_builtins(found))
    return found


def row(found, node, service):
    (one,) = [each for each in found.daemons if (each.node, each.service) == (node, service)]
    return one


def test_a_standby_and_an_unmanaged_node_are_no_faults():
    found = conclude()
    assert (found.phase, found.errors, found.endpoint.host) == ("running", [], "controller.dev.lab.sind")
    standby = row(found, "controller-backup", "slurmctld")
    assert (standby.state, standby.http_ready, standby.last_seen) == (
        "running",
        False,
        "1970-01-02T00:00:00.000Z",
    )
    assert (found.summary.total, found.summary.running, len(found.nodes)) == (9, 9, 5)


@pytest.mark.parametrize(
    ("output", "state", "words"),
    [
        (
            dead("slurmd", 3, 11, "core-dump"),
            "failed",
            "was killed by SIGSEGV; see sind logs worker-0.dev slurmd",
        ),
        (dead("slurmd", 2, 9, "oom-kill"), "failed", "for want of memory"),
        (dead("slurmd", 2, 9, "timeout"), "failed", "did not start or stop in time"),
        (
            dead("slurmd", 1, 1, lines="[t] error: a\nerror: b\n[t] fatal: c"),
            "failed",
            "code 1: error: a / fatal: c;",
        ),
        (dead("slurmd", 1, 127, lines="a\nno libfoo.so"), "failed", "code 127: no libfoo.so;"),
        (dead("slurmd", 0, 0, "resources"), "failed", "could not be started (resources)"),
        (
            dead("slurmd", 1, 0, "success"),
            "stopped",
            "sind exec dev --node worker-0 -- systemctl start slurmd",
        ),
        (dead("slurmd", 0, 0, "success", LoadState="masked"), "stopped", "its unit is masked"),
        (
            dead("slurmd", 0, 0, "success", ConditionResult="no", ConditionTimestamp="x"),
            "stopped",
            "condition",
        ),
        (
            dead("slurmd", 2, 6, ActiveState="activating", SubState="auto-restart"),
            "failed",
            "restart 1 of 3 is due",
        ),
        (
            dead("slurmd", 2, 11, ending={"outcome": "gave-up", "restarts": 3}),
            "failed",
            "gave up after 3 restarts",
        ),
        (
            dead(
                "slurmd",
                0,
                0,
                "exec-condition",
                InvocationID="b2",
                ending={"outcome": "maintenance", "restarts": 0},
            ),
            "failed",
            "SIGSEGV; the watchdog leaves a node in maintenance alone",
        ),
        (unit("slurmd", "inactive", ActiveState="activating"), "unhealthy", "is still starting"),
        (dead("slurmd", 1, 0, "success", ActiveState="deactivating"), "unhealthy", "is still stopping"),
        (
            dead("slurmd", 0, 0, "timeout", ActiveState="deactivating", MainPID="7"),
            "unhealthy",
            "is still stopping",
        ),
        (
            dead("slurmd", 2, 9, "signal", ActiveState="deactivating", SubState="stop-post", MainPID="0"),
            "failed",
            "was killed by SIGKILL; the watchdog may yet",
        ),
        (unit("slurmd", "suspended"), "unhealthy", "SIGSTOP"),
        (unit("slurmd", "silent"), "unhealthy", "does not answer within 5s"),
        (unit("slurmd", "deaf"), "unhealthy", "does not listen on port 6818"),
        (unit("slurmd", "ready") + dead("munge", 1, 0, "success"), "unhealthy", "as munge is down"),
        (ProbeOutput(trouble="no answer within 21s"), "unhealthy", "cannot be asked: no answer within 21s"),
    ],
)
def test_each_fault_has_its_cause(output, state, words):
    found = conclude({"worker-0": output})
    slurmd = row(found, "worker-0", "slurmd")
    assert (slurmd.state, found.phase) == (state, "degraded")
    assert words in slurmd.fail_reason
    assert slurmd.fail_reason in found.errors


def test_the_watchdogs_note_on_an_earlier_run_is_ignored():
    output = dead("slurmd", 1, 2, InvocationID="b2", ending={"outcome": "restart", "restarts": 1})
    slurmd = row(conclude({"worker-0": output}), "worker-0", "slurmd")
    assert (slurmd.gave_up, slurmd.exit_code, slurmd.exit_signal) == (False, 2, None)


def test_giving_up_after_a_clean_exit_is_told_though_systemd_has_forgotten_the_unit():
    note = {"outcome": "gave-up", "restarts": 3, "result": "success", "code": 1, "status": 0}
    output = dead("slurmd", 0, 0, "success", InvocationID="", ending=note)
    slurmd = row(conclude({"worker-0": output}), "worker-0", "slurmd")
    assert (slurmd.state, slurmd.gave_up, slurmd.restarts, slurmd.exit_code) == ("failed", True, 3, 0)


def test_a_mended_crash_stays_in_sight():
    found = conclude(
        {"worker-0": unit("slurmd", "ready", NRestarts="2", ending={"outcome": "restart", "restarts": 1})}
    )
    assert (found.phase, row(found, "worker-0", "slurmd").exit_signal) == ("running", 11)
    assert "restarted 2 times, last after it was killed by SIGSEGV" in found.errors[0]


@pytest.mark.parametrize(
    ("container", "state", "words"),
    [
        ("paused", "unhealthy", "unfreeze worker-0.dev"),
        ("exited", "stopped", "is off"),
        ("missing", "stopped", "gone"),
    ],
)
def test_a_node_that_does_not_run_is_one_fault(container, state, words):
    found = conclude(containers={"worker-0": container})
    assert {one.state for one in found.daemons if one.node == "worker-0"} == {state}
    (error,) = found.errors
    assert words in error


def test_phases():
    leaderless = conclude(containers={"controller": "paused"})
    assert (leaderless.phase, leaderless.endpoint, leaderless.pending) == ("failed", None, None)
    assert "no controller is in control" in leaderless.errors[-1]
    assert conclude({"controller": ProbeOutput()}).phase == "unknown"
    young = conclude({"worker-0": dead("slurmd", 0, 0, "success")}, ready=None)
    assert (young.phase, young.errors[0].partition(";")[0]) == (
        "starting",
        "sind create cluster has not finished",
    )
    off = conclude(containers={node.name: "exited" for node in NODES})
    assert (off.phase, off.errors) == (
        "stopped",
        ["all nodes are off; start them with sind power on '*.dev'"],
    )


@pytest.mark.parametrize(
    ("state", "word", "problem"),
    [
        ("IDLE+DRAIN", "drained", None),
        ("DOWN", "down", "Slurm has worker-0 as down: why"),
        ("DOWN+DRAIN", "drained", "Slurm has worker-0 as down: why"),
        ("IDLE+NOT_RESPONDING", "idle", "slurmctld does not hear from worker-0, though its slurmd runs"),
        ("IDLE+DRAIN+INVALID_REG", "inval", "Slurm has worker-0 as inval: why"),
    ],
)
def test_slurms_belief_counts_where_the_daemons_look_well(state, word, problem):
    found = conclude(slurm=(state, "why"))
    assert (found.nodes[3].slurm_state, found.nodes[3].reason) == (word, "why")
    assert found.phase == ("degraded" if problem else "running")
    assert [error.partition(";")[0] for error in found.errors] == ([problem] if problem else [])


def test_pending_jobs_are_grouped():
    jobs = [pending("1", "Resources"), *(pending(f"2_{n}", "Priority") for n in range(12))]
    groups = conclude(jobs=jobs).pending
    assert [(one.reason, one.jobs, len(one.job_ids)) for one in groups] == [
        ("Priority", 12, 10),
        ("Resources", 1, 1),
    ]


def test_a_dead_collector_changes_no_state():
    key = ("worker-0", "slurmd")
    found = conclude(reports=Reports({key: 60.5}, {key}, trouble="blackbox is stopped"))
    slurmd = row(found, *key)
    assert (found.phase, slurmd.state, slurmd.stale) == ("running", "running", True)
    assert (slurmd.last_seen, found.errors) == (
        "1970-01-01T00:01:00.500Z",
        ["rows are stale: blackbox is stopped"],
    )


def test_a_nodes_text_cannot_drive_the_terminal(capsys):
    evil = "\x1b[2J\nx"
    broken = {"db": dead("mariadb", 1, 1, lines=f"[ERROR] {evil}") + unit("slurmdbd")}
    show(conclude(broken, slurm=("IDLE+DRAIN", evil), jobs=[pending("1", evil)]))
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert shown.count("\\x1b[2J") == 3


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.text(), st.text(), st.sampled_from(["inactive", "ready", "?"]))
def test_any_output_of_a_node_gives_a_valid_status(number, noise, answer):
    output = unit(
        "slurmd", answer, noise, NRestarts=number, ExecMainCode="2", ExecMainStatus=number, Result=noise
    )
    assert all(error.isprintable() for error in conclude({"worker-0": output + noise}).errors)


def test_a_worker_in_maintenance_spoils_nothing():
    slurm = ("DOWN+DRAIN+NOT_RESPONDING", "maintenance, deadline 2027-01-15T08:00:00Z: fan")
    dying = {"worker-0": dead("slurmd", 2, 9, "signal")}
    begun = (Event("worker-0", "maintenance", 5),)
    for container in ("running", "exited"):
        found = conclude(dying, {"worker-0": container}, events=begun, slurm=slurm)
        assert (found.phase, found.errors) == ("running", [])
        assert (found.nodes[3].maintenance, found.nodes[3].deadline) == (True, "2027-01-15T08:00:00Z")
        assert row(found, "worker-0", "slurmd").state != "running"
    over = (Event("worker-0", "maintenance", 5, 6),)
    assert conclude(dying, {"worker-0": "exited"}, events=over, slurm=slurm).phase == "degraded"


def test_a_worker_that_was_resumed_in_maintenance_is_pointed_out():
    (note,) = conclude(events=(Event("worker-0", "maintenance", 5),)).errors
    assert note.startswith("worker-0 is in maintenance, but was resumed")
