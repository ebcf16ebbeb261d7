"""`status`, `health`, `verify` and the dashboards tell the same of a worker, whatever Slurm gives it."""

import re
import time

import pytest

from sind_monitoring import bundled
from sind_monitoring.config.model import ClusterSpec, NodeSpec, SlurmPorts
from sind_monitoring.engine.types import Container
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
    one.name: Node("dev", one.name, one.role, True, False, "", "10.0.0.2", RUNNING) for one in SPEC.nodes
}

# What each flag makes of an idle worker. The others leave it ready.
EFFECTS = {"DRAIN": "drained", "FAIL": "down", "INVALID_REG": "down", "NOT_RESPONDING": "unresponsive"}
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
    "IDLE+NOT_RESPONDING+POWERING_UP": "ready",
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
    """The label `state`, and whether the node responds."""
    _, word, responding, *_ = States(listing(state).encode() + b"\0" * 6).collect()
    return word.samples[0].labels["state"], bool(responding.samples[0].value)


def dashboard_matcher(name):
    text = (bundled.folder("dashboards") / "cluster.yaml").read_text()
    return re.compile(re.search(rf'^  {name}: .*state[=!]~"([^"]+)"', text, re.M)[1])


@pytest.mark.parametrize(("state", "expected"), TABLE.items())
def test_the_state_of_a_worker(state, expected):
    assert health(state).state == expected


@pytest.mark.parametrize("base", BASES)
def test_all_agree_on_every_pair_of_flags(base):
    undecided, out_of_service = dashboard_matcher("listed"), dashboard_matcher("listed_out")
    for state in states(base, 2):
        row, shown, (word, responding) = health(state), status(state), series(state)
        faulty = row.state in ("down", "unresponsive")
        assert (shown.phase == "degraded", not verify(state).passed) == (faulty, faulty), state
        node = shown.nodes[1]
        assert (node.slurm_state, node.responding, node.reason) == (word, responding, row.reason), state
        assert responding or faulty, state
        # The dashboard lists silent nodes in a table of their own, and counts them as Slurm's gauges do.
        if responding and not undecided.fullmatch(word):
            assert bool(out_of_service.fullmatch(word)) == (row.state != "ready"), state


@pytest.mark.parametrize(("state", "otherwise"), TABLE.items())
def test_maintenance_lasts_whatever_scontrol_does_to_the_worker(state, otherwise):
    shown = status(state, (Event(WORKER, "maintenance", 1),))
    assert (health(state, [WORKER]).state, shown.nodes[1].maintenance) == ("maintenance", True)
    assert (shown.phase, verify(state, in_maintenance=True).passed) == ("running", True)
    assert ["was resumed" in error for error in shown.errors] == [True] * (otherwise == "ready")
