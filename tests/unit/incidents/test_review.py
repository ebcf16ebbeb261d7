"""A controller's review, against a double of scontrol."""

import os
import time

import pytest

from sind_monitoring.agent import incident_review, incidents, weights
from sind_monitoring.agent.weights import LEMON
from sind_monitoring.records import incident_log, incident_story
from tests.doubles.scontrol_double import ScontrolDouble

SILENT = ("DOWN+NOT_RESPONDING", "Not responding")


def nodes_text(count):
    return "".join(f"NodeName=worker-{n} CPUs=1 State=UNKNOWN\n" for n in range(count))


class Site:
    def __init__(self, shared):
        self.shared, self.folder, self.slurm = shared, str(shared / "incidents"), ScontrolDouble(3)
        self.file = shared / "sind-nodes.conf"
        self.file.write_text(nodes_text(3))
        (shared / "marks").mkdir()
        for name in self.slurm.nodes:
            self.start(name, ago=1000)

    def start(self, name, ago):
        for daemon in ("munge", "slurmd"):
            (mark := self.shared / f"marks/{name}.{daemon}").touch()
            os.utime(mark, (time.time() - ago,) * 2)

    def crash(self, name, times):
        for _ in range(times):
            incidents.fault(name, "slurmd", "", folder=self.folder)
            incidents.recovered(name, "slurmd", folder=self.folder)

    def review(self, *state):
        """Gives worker-0's incidents, after a review that finds it in this state."""
        if state:
            self.slurm.set("worker-0", *state)
        incident_review.review(str(self.shared), self.file)
        found = incident_story.incidents(incident_log.read(self.folder, "worker-0").notes)
        return [one.cause + ("" if one.closed else " open") for one in found]


@pytest.fixture
def site(tmp_path, monkeypatch):
    made = Site(tmp_path)
    monkeypatch.setattr(incident_review.commands, "run", lambda _, *words: made.slurm(*words))
    return made


def test_a_silence_is_one_incident_until_the_worker_answers(site):
    assert site.review(*SILENT) == site.review() == ["node:unresponsive open"]
    assert site.review("IDLE+NOT_RESPONDING") == ["node:unresponsive open"]
    assert site.review("IDLE") == ["node:unresponsive"]
    assert site.review(*SILENT) == ["node:unresponsive", "node:unresponsive open"]


def test_a_worker_that_is_set_down_has_an_incident_until_it_is_resumed(site):
    assert site.review("DOWN", "bad DIMM [slot 2]") == ["down open"]
    assert incident_log.read(site.folder, "worker-0").notes[0].evidence.endswith(": bad DIMM [slot 2]")
    assert site.review("IDLE+NOT_RESPONDING") == ["down"]


@pytest.mark.parametrize(
    "state",
    [
        ("IDLE+DRAIN", "firmware"),
        ("DOWN+DRAIN+NOT_RESPONDING", "maintenance: swap"),
        ("DOWN", "sind delete worker"),
        ("DOWN", "Node unexpectedly rebooted"),
        ("DOWN", "Not responding"),
    ],
)
def test_what_is_meant_or_over_is_no_incident(site, state):
    assert site.review(*state) == []


@pytest.mark.parametrize(
    "away", [lambda m: (m / "worker-0.frozen").touch(), lambda m: (m / "worker-0.slurmd").unlink()]
)
def test_a_silence_that_is_explained_is_none_even_after_the_explanation_ends(site, away):
    away(site.shared / "marks")
    assert site.review(*SILENT) == []
    (site.shared / "marks/worker-0.frozen").unlink(missing_ok=True)
    site.start("worker-0", ago=1000)
    assert site.review() == []


def test_a_worker_that_is_just_back_has_time_to_answer(site):
    site.start("worker-0", ago=10)
    assert site.review(*SILENT) == []
    site.start("worker-0", ago=301)
    assert site.review() == ["node:unresponsive open"]


def test_a_lemon_is_weighed_in_slurm_and_in_the_file_until_its_incidents_age(site, monkeypatch):
    site.crash("worker-1", 2)
    site.review()
    assert (site.slurm.weights, site.file.read_text()) == ([1, 1, 1], nodes_text(3))
    site.crash("worker-1", 1)
    site.review()
    assert (site.slurm.weights, weights.lemons(site.file.read_text())) == ([1, LEMON, 1], {"worker-1"})
    later = time.time() + 30 * 86400 + 1
    monkeypatch.setattr("time.time", lambda: later)
    site.review()
    assert (site.slurm.weights, site.file.read_text()) == ([1, 1, 1], f"{nodes_text(3)}{weights.NO_HASH}\n")


def test_the_users_weights_stay_and_come_back(site):
    site.file.write_text(own := nodes_text(3).replace("worker-0", "worker-0 weight=7"))
    for name, weight in zip(site.slurm.nodes, (7, 20, 30), strict=True):
        site.slurm.nodes[name]["Weight"] = weight
    for name, wanted in (("worker-0", [LEMON, 20, 30]), ("worker-1", [7, LEMON, 30])):
        site.crash(name, 3 if name == "worker-0" else 9)
        site.review()
        site.review()
        assert site.slurm.weights == wanted
    site.crash("worker-2", 9)
    site.review()
    assert site.slurm.weights == [7, 20, 30]
    assert site.file.read_text().startswith(own)


def test_a_lemon_that_lost_its_weight_gets_it_again_but_the_user_may_overrule(site):
    site.crash("worker-0", 3)
    site.review()
    for given, wanted in ((1, LEMON), (5, 5)):
        site.slurm.nodes["worker-0"]["Weight"] = given
        site.review()
        assert site.slurm.weights[0] == wanted


def test_the_users_debug_flags_are_not_set_a_second_time(site):
    site.slurm.debug_flags = "Backfill"
    site.crash("worker-0", 3)
    site.review()
    assert "DebugFlags" not in site.file.read_text()
    assert site.slurm.debug_flags == "Backfill,NO_CONF_HASH"


def test_a_new_file_keeps_the_lemons_and_the_users_weights():
    own = nodes_text(3).replace("worker-0", "worker-0 Weight=7").replace("worker-1", "worker-1 Weight=8")
    old = weights.weighed(own, {"worker-0", "worker-2"}, no_hash=True)
    grown = weights.carried_over(old, nodes_text(4))
    assert (weights.lemons(grown), list(weights.workers(grown).values())) == (
        {"worker-0", "worker-2"},
        [7, 8, 1, 1],
    )
    assert grown.count(weights.NO_HASH) == 1
    assert all(line.partition("#")[0].count("Weight=") <= 1 for line in grown.splitlines())
    assert weights.lemons(weights.carried_over(old, nodes_text(2))) == {"worker-0"}
    assert weights.carried_over("", nodes_text(2)) == nodes_text(2)
