"""The alert rules on made-up series, run by the promtool of the Prometheus image."""

import json

import pytest
import yaml

from sind_monitoring.config.keys.monitoring import MAX_INTERVAL
from sind_monitoring.engine.sidecar import sidecar
from sind_monitoring.engine.types import ContainerSpec
from sind_monitoring.stack.alerts import PACES, rule_file
from tests.support.rule_cases import baselines, faults, loss
from tests.support.rule_cases.story import Story

SIGNALS = loss.CASES + baselines.CASES


@pytest.fixture(scope="module")
def promtool(engine, images):
    # Without GOGC it spends much of its time on collecting garbage.
    spec = ContainerSpec(
        "",
        images.own("prometheus"),
        environment={"GOGC": "800", "TMPDIR": "/scratch"},
        tmpfs={"/scratch": ""},
    )
    with sidecar(engine, spec) as container:
        engine.put_files(container, {"/tmp/rules.yml": rule_file()})

        def run(*args, tests=None):
            engine.put_files(container, {"/tmp/tests.yml": json.dumps(tests)})
            outcome = engine.run(container, ["promtool", *args], timeout=600)
            assert outcome.code == 0, (outcome.stdout + outcome.stderr).decode()

        yield run


def check(promtool, cases, *, interval, every, fault, end, alert_tests=()):
    """All cases run at once, each as a cluster that is named after it."""
    test = {"interval": f"{interval}s", "input_series": [], "promql_expr_test": []}
    for case in cases:
        story = Story(case.tell.__name__, interval, fault, end)
        case.tell(story)
        test["input_series"] += story.input_series()
        test["promql_expr_test"] += case.expectations(story)
    test["alert_rule_test"] = alert_tests
    tests = {"rule_files": ["rules.yml"], "evaluation_interval": f"{every}s", "tests": [test]}
    promtool("test", "rules", "/tmp/tests.yml", tests=tests)


def test_the_file_passes_the_linter(promtool):
    promtool("check", "rules", "--lint-fatal", "/tmp/rules.yml")


@pytest.mark.parametrize("interval", [1, 15, MAX_INTERVAL])
def test_faults(promtool, interval):
    fault = max(3 * interval, 45)
    check(promtool, faults.CASES, interval=interval, every=5, fault=fault, end=fault + 3 * interval + 380)


@pytest.mark.parametrize("pace", PACES, ids=lambda pace: f"{pace.up_to}s")
def test_signals_at_the_longest_interval_of_each_pace(promtool, pace):
    fault = 4 * pace.window
    check(promtool, SIGNALS, interval=pace.up_to, every=pace.every, fault=fault, end=2 * fault)


def test_loss_that_cannot_be_placed_names_both_ends(promtool):
    name = "the_bridge_loses_packets_between_two_workers"
    expected = {
        "exp_labels": {"realm": name, "cluster": name, "severity": "warning", "window": "75s"},
        "exp_annotations": {
            "summary": "Packets are lost, and the counters cannot tell on whose link "
            "(retransmitting: worker-0; missing packets: worker-1)",
            "advice": f"Run sind validate {name} --suite network, "
            "which finds the node that the bad pairs share.",
        },
    }
    texts = {"eval_time": "4m", "alertname": "SindRetransmitsHigh", "exp_alerts": [expected]}
    cases = [case for case in SIGNALS if case.tell.__name__ == name]
    check(promtool, cases, interval=15, every=15, fault=90, end=240, alert_tests=[texts])


def test_every_alert_has_a_case_that_fires_it():
    rules = [rule for group in yaml.safe_load(rule_file())["groups"] for rule in group["rules"]]
    fired = {one["alertname"] for case in faults.CASES + SIGNALS for one in case.fires}
    assert fired == {rule["alert"] for rule in rules if "alert" in rule}
