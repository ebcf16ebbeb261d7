"""`status`, `health`, `verify` and the dashboards tell the same of a worker, whatever Slurm gives it."""

import re
import time

import pytest

from sind_monitoring import bundled
from sind_monitoring.config.model import ClusterSpec, NodeSpec, SlurmPorts
from sind_monitoring.engine.types import Container
from sind_monitoring.experiments.workloads import capacity
from sind_monitoring.exporter.states import States
from sind_monitoring.operations.health.survey import assess
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.state import ClusterRecord, Event
from sind_monitoring.records.nodes import parse_nodes
from sind_monitoring.status import verdict
from sind_monitoring.status.probe_output import ProbeOutput, Unit
from sind_monitoring.verify.subject import NodeState
from tests.doubles.recorded_sources import FakeRun
from tests.support.node_states import BASES, FLAGS, states

WORKER = "worker-0"
SPEC = ClusterSpec("dev", nodes=(NodeSpec("controller", "controller"), NodeSpec(WORKER, "worker")))
RUNNING = Container("", "", "", "", "running", {}, {})
NODES = {
    one.name: Node(Names("sind"), "dev", one.name, one.role, True, False, "", "10.0.0.2", RUNNING)
    for one in SPEC.nodes
}

SOUND = ("ready", "reserved", "rebooting", "powered_down")
# What each flag makes of an idle worker. The others leave it ready.
EFFECTS = {
    "DRAIN": "drained",
    "FAIL": "down",
    "INVALID_REG": "down",
    "NOT_RESPONDING": "unresponsive",
    "MAINTENANCE": "reserved",
    **dict.fromkeys(("REBOOT_REQUESTED", "REBOOT_ISSUED"), "rebooting"),
    **dict.fromkeys(("POWER_DOWN", "POWERING_DOWN", "POWERED_DOWN", "POWERING_UP"), "powered_down"),
}
TABLE = {
    **{f"IDLE+{flag}": EFFECTS.get(flag, "ready") for flag in FLAGS},
    **dict(zip(BASES, ("ready", "ready", "ready", "down", "unknown", "unknown"), strict=True)),
    "MIXED+DRAIN": "draining",
    "IDLE+COMPLETING+DRAIN": "draining",
    "MIXED+FAIL": "down",
    "DOWN+DRAIN": "down",
    "DOWN+NOT_RESPONDING": "down",
    "DOWN+REBOOT_ISSUED": "down",
    "IDLE+DRAIN+INVALID_REG": "down",
    "IDLE+FAIL+MAINTENANCE": "down",
    "IDLE+DRAIN+NOT_RESPONDING": "unresponsive",
    "UNKNOWN+NOT_RESPONDING": "unresponsive",
    "IDLE+NOT_RESPONDING+POWERING_UP": "powered_down",
    "ALLOCATED+NOT_RESPONDING+POWERING_UP": "powered_down",
    "IDLE+CLOUD+POWERED_DOWN": "powered_down",
    "IDLE+DRAIN+POWERED_DOWN": "drained",
    "DOWN+POWERED_DOWN": "down",
    "MIXED+POWER_DOWN": "ready",
    "MIXED+REBOOT_REQUESTED": "ready",
    "MIXED+DRAIN+REBOOT_REQUESTED": "draining",
    "MIXED+MAINTENANCE+RESERVED": "reserved",
    "MIXED+NOT_RESPONDING": "unresponsive",
}


def listing(state):
    return f"NodeName={WORKER} State={state} Weight=1 Partitions=all Reason=why [root@2027-01-15T08:00:00]\n"


def status(state, events=()):
    record = ClusterRecord(SPEC, SlurmPorts(), 0, 1, events)
    outputs = {
        node.name: ProbeOutput({name: Unit(answer="ready") for name in verdict.services(record, node)})
        for node in SPEC.nodes
    }
    slurm = parse_nodes(listing(state))
    return verdict.conclude(verdict.Evidence(Names("lab"), record, NODES, outputs, 2, slurm_nodes=slurm))


def health(state, in_maintenance=()):
    return assess(list(NODES.values()), {}, parse_nodes(listing(state)), in_maintenance, time.time()).nodes[0]


def verify(state, in_maintenance=False):
    run = FakeRun()
    run.states = {WORKER: NodeState("running", parse_nodes(listing(state))[WORKER])}
    run.states["worker-1"] = NodeState("running", parse_nodes(listing("IDLE"))[WORKER])
    if in_maintenance:
        run.did("maintenance", WORKER, 5, None)
    return run.verdict()


def series(state):
    """The labels `state` and `availability`, and whether the node responds."""
    _, word, kind, responding, *_ = States(listing(state).encode() + b"\0" * 6).collect()
    return (
        word.samples[0].labels["state"],
        kind.samples[0].labels["availability"],
        responding.samples[0].value,
    )


@pytest.mark.parametrize(("state", "expected"), TABLE.items())
def test_the_state_of_a_worker(state, expected):
    assert health(state).state == expected


@pytest.mark.parametrize("base", BASES)
def test_all_agree_on_every_pair_of_flags(base):
    charted = re.findall(r'availability="(\w+)"', (bundled.folder("dashboards") / "cluster.yaml").read_text())
    for state in states(base, 2):
        row, shown, (word, kind, responding) = health(state), status(state), series(state)
        faulty = row.state in ("down", "unresponsive")
        assert (shown.phase == "degraded", not verify(state).passed) == (faulty, faulty), state
        node = shown.nodes[1]
        assert (node.slurm_state, node.responding, node.reason) == (word, responding, row.reason), state
        assert responding or faulty, state
        assert charted.count(kind) == 1, state
        assert {"idle": "ready", "busy": "ready", "fail": "down"}.get(kind, kind) == row.state, state


@pytest.mark.parametrize(("state", "expected"), TABLE.items())
def test_a_cluster_fails_for_want_of_workers_only_if_slurm_will_bring_none_back(state, expected):
    run = FakeRun()
    run.states = dict.fromkeys(
        (WORKER, "worker-1"), NodeState("running", parse_nodes(listing(state))[WORKER])
    )
    lacking = any(finding.summary == "no worker is usable" for finding in run.verdict().findings)
    assert lacking == (expected not in SOUND and state != "UNKNOWN")


@pytest.mark.parametrize(
    ("flag", "counts"),
    [("POWERED_DOWN", True), ("REBOOT_REQUESTED", True), ("MAINTENANCE", False), ("RESERVED", False)],
)
def test_a_workload_is_fitted_to_the_workers_that_its_jobs_can_get(flag, counts):
    nodes = f"NodeName={WORKER} State=IDLE+{flag} CPUTot=2 RealMemory=512 Partitions=all\n"
    assert capacity.parse([], nodes, "", "", "").cpus == 2 * counts


@pytest.mark.parametrize(("state", "otherwise"), TABLE.items())
def test_maintenance_lasts_whatever_scontrol_does_to_the_worker(state, otherwise):
    shown = status(state, (Event(WORKER, "maintenance", 1),))
    assert (health(state, [WORKER]).state, shown.nodes[1].maintenance) == ("maintenance", True)
    assert (shown.phase, verify(state, in_maintenance=True).passed) == ("running", True)
    assert ["was resumed" in error for error in shown.errors] == [True] * (otherwise in SOUND)
