"""What `sind health` and the exporter make of the same records."""

import time

import pytest

from sind_monitoring.agent import incidents
from sind_monitoring.cli import health as cli
from sind_monitoring.engine.types import Container
from sind_monitoring.errors import SindError
from sind_monitoring.exporter import listing
from sind_monitoring.exporter.fleet import Fleet
from sind_monitoring.operations.health.survey import assess
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import Names
from sind_monitoring.records.incident_log import Review
from sind_monitoring.records.nodes import parse_nodes
from tests.doubles.scontrol_double import ScontrolDouble

WORKERS = ("worker-0", "worker-1", "worker-2")


def node(name, state="running", cluster="dev"):
    container = Container(name, name, "", "", state, {}, {})
    return Node(Names("sind"), cluster, name, name.split("-")[0], True, True, "", "", container)


@pytest.fixture
def shared(tmp_path):
    (folder := tmp_path / "dev/shared/marks").mkdir(parents=True)
    for name in WORKERS:
        (folder / f"{name}.created").write_text(f"{time.time():.0f}\n")
    return folder.parent


def fail(shared, cause, evidence="", *, times=1, heal=True):
    for _ in range(times):
        incidents.fault("worker-0", cause, evidence, folder=f"{shared}/incidents")
        if heal:
            incidents.recovered("worker-0", cause, folder=f"{shared}/incidents")


def health(shared, *state, container="running", answers=True, later=0, in_maintenance=()):
    slurm = ScontrolDouble(3)
    slurm.set("worker-0", *state or ["IDLE"])
    records = {str(p.relative_to(shared)): p.read_bytes() for p in shared.rglob("*") if p.is_file()}
    members = [node("controller"), node("worker-0", container), *map(node, WORKERS[1:])]
    seen = parse_nodes(slurm.listing()) if answers else None
    return assess(members, records, seen, in_maintenance, time.time() + later)


@pytest.mark.parametrize(
    ("slurm", "container", "wanted"),
    [
        (["MIXED"], "running", "ready"),
        (["MIXED+DRAIN", "x"], "running", "draining"),
        (["IDLE+COMPLETING+DRAIN", "x"], "running", "draining"),
        (["IDLE+DRAIN", "x"], "running", "drained"),
        (["DOWN+DRAIN", "maintenance: swap"], "exited", "maintenance"),
        (["IDLE"], "running", "maintenance"),
        (["IDLE+DRAIN", "maintenance"], "running", "drained"),
        (["IDLE+NOT_RESPONDING"], "running", "unresponsive"),
        (["DOWN+NOT_RESPONDING", "Not responding"], "running", "down"),
        (["IDLE"], "paused", "frozen"),
        (["IDLE"], "exited", "off"),
        (["UNKNOWN"], "running", "unknown"),
    ],
)
def test_each_worker_has_one_state(shared, slurm, container, wanted):
    found = health(shared, *slurm, container=container, in_maintenance=WORKERS[: wanted == "maintenance"])
    assert (found.nodes[0].state, found.nodes[0].reason) == (wanted, [*slurm, None][1])
    assert (sum(found.states.values()), found.states[wanted]) == (3, 3 if wanted == "ready" else 1)
    assert found.notes == ()


def test_a_crash_is_down_before_slurm_knows_and_stays_listed_while_it_is_open(shared):
    fail(shared, "slurmd", "slurmd was killed by SIGSEGV", heal=False)
    row = health(shared, later=31 * 86400).nodes[0]
    assert (row.state, row.reason) == ("down", "slurmd was killed by SIGSEGV")
    assert (row.incidents, row.open_incidents, [one.closed for one in row.history]) == (0, 1, [None])


@pytest.mark.parametrize(
    ("cause", "evidence", "words"),
    [
        ("munge", "", "munge failed in 3 of 4: see sind logs worker-0.dev munge"),
        ("slurmd", "slurmd was killed for lack of memory", "ran out of memory in 3 of 4"),
        ("node:unresponsive", "", "whole node was lost in 3 of 4"),
        ("check:space", "", "check:space failed in 3 of 4: see sind validate dev --nodes worker-0"),
    ],
)
def test_advice_follows_the_most_frequent_cause(shared, capsys, cause, evidence, words):
    fail(shared, "down")
    fail(shared, cause, evidence, times=3)
    cli.show_cluster(health(shared))
    shown = capsys.readouterr().out
    assert shown.startswith("Workers: 3 ready\nLemons: worker-0\n")
    assert "worker-0 is a lemon, with 4 incidents in 1 day: 4 a day" in shown
    assert words in shown
    assert "fit nowhere else" not in shown  # Slurm does not have the weight yet


def test_the_exporter_and_a_client_without_slurm_use_the_last_review(shared):
    fleet = Fleet(str(shared.parents[1]))
    cluster = listing.Cluster("r", "dev", 5, tuple(listing.Node(name, "worker", "", {}) for name in WORKERS))

    def series():
        return [value for _, labels, value in fleet.samples(cluster) if labels["node"] == "worker-0"][1:4]

    assert series() == [0, 0, 0]
    fail(shared, "slurmd", times=2)
    fail(shared, "munge", heal=False)
    assert (series(), health(shared, answers=False).lemons) == ([3, 1, 1], ("worker-0",))
    (shared / "review.json").write_bytes(Review({"a": ["worker-0"], "b": WORKERS[1:]}).encode())
    found = health(shared, answers=False)
    assert (series(), found.lemons, found.states["unknown"]) == ([3, 1, 0], (), 2)
    assert "slurmctld does not answer" in found.notes[0]


def test_it_says_where_it_is_blind(shared):
    (shared / "marks/worker-1.no-python").touch()
    (note,) = health(shared).notes
    assert "python3 on worker-1" in note


def test_newer_records_are_refused(shared):
    (shared / "incidents").mkdir()
    (shared / "incidents/worker-1.controller.jsonl").write_text('{"version": 2}\n')
    with pytest.raises(SindError, match="a newer sind recorded"):
        health(shared)
