"""Which scrapes a rule waits for, and which gaps in them it cannot overlook."""

import json
from types import SimpleNamespace

import pytest

from sind_monitoring.config.load import parse
from sind_monitoring.stack.targets import SLURM_ENDPOINTS
from sind_monitoring.verify import scrapes, wait_for_data
from sind_monitoring.verify.rules import load
from sind_monitoring.waiting import Deadline
from tests.doubles.recorded_sources import T0, FakeRun

PAIR = ("controller", "controller-backup")
CONTROL = "sind_slurm_in_control"
QUERIES = {"slurm_jobs_failed": "up", "sind_slurm_jobs_pending": CONTROL}


@pytest.fixture
def rule(tmp_path):
    def write(query):
        (tmp_path / "rules.yaml").write_text(json.dumps({"metrics": [{"query": query, "expect": 0}]}))
        return str(tmp_path / "rules.yaml")

    return write


def pair(in_control):
    run = FakeRun([{"role": "controller", "backupController": True}, "worker"])
    for node in PAIR:
        run.scrape(CONTROL, node, int(node == in_control))
        for job, _, _ in SLURM_ENDPOINTS:
            run.scrape("up", node, int(node == in_control), job=job)
    run.store.answers = {query: [({}, lambda _: 0)] for query in QUERIES}
    return run


def awaited(run, rules, running):
    due = scrapes.due(run.subject(), load(rules), set(running))
    return {one.title: one for one in due if one.metric in QUERIES.values()}


def monitored(**monitoring):
    run = FakeRun(["controller", "worker"])
    run.spec = parse({"kind": "Cluster", "monitoring": monitoring}, origin="test", base=None)
    return run


@pytest.mark.parametrize(("query", "metric"), QUERIES.items())
@pytest.mark.parametrize(("off", "other"), [PAIR, PAIR[::-1]])
def test_one_controller_that_is_off_excuses_only_the_takeover(rule, query, metric, off, other):
    run = pair(other)
    run.did("shutdown", off, 200, 205)
    run.set(0, 200, 300, __name__=metric)
    assert run.verdict(rule(query)).passed
    assert awaited(run, rule(query), [other])
    run.set(0, 600, 1000, __name__=metric)
    assert run.verdict(rule(query)).exit_code == 3

    run.did("shutdown", other, 590, 595)
    assert run.verdict(rule(query)).passed
    assert not awaited(run, rule(query), ["worker-0"])


def test_a_rule_on_states_waits_for_their_own_slower_scrape(rule):
    run = monitored(interval="2s")
    due = awaited(run, rule("sind_slurm_node_state"), ["controller"])
    assert {title: one.interval for title, one in due.items()} == {"sind-states": 10}
    assert "sind-states" not in awaited(run, rule("slurm_nodes"), ["controller"])


@pytest.mark.parametrize(("where", "node"), [({"nodes": ["worker"]}, "worker-0"), ({"host": "far"}, "far")])
def test_a_target_of_the_users_may_be_down_but_must_be_tried(rule, where, node):
    run = monitored(targets=[{"name": "app", "port": 8000, **where}])
    due = list(awaited(run, rule("sind_node_up"), ["worker-0"]).values())

    def late(time):
        rows = [{"metric": {"node": node, "job": "app"}, "values": [[T0 + time, "0"]]}]
        metrics = SimpleNamespace(instant=lambda _: {"result": rows})
        return [one.node for one in wait_for_data.metrics_arrived(due, run.subject(), metrics, Deadline(0))]

    assert (late(run.end - 1), late(run.end + 1)) == ([node], [])


def test_the_reload_of_a_standby_is_no_restart():
    run, unit = pair("controller"), "slurmctld.service"
    run.did("create", "worker-0", 100, 110)
    for message in (
        f"Reloading {unit} - Slurm controller daemon...",
        "Reconfigure signal (SIGHUP) received",
        f"Reloaded {unit} - Slurm controller daemon.",
    ):
        run.log(105, "controller-backup", unit, message, "info")
    assert run.verdict().passed
    run.log(106, "controller-backup", unit, f"{unit}: Failed with result 'signal'.", "warning")
    assert [(one.check, one.node) for one in run.verdict().violations] == [("daemons", "controller-backup")]
