"""Reading alerts. tests/docker/test_forwarding.py does so from a real Prometheus, and from an export."""

import json
import time

import pytest
import yaml
from click.testing import CliRunner

from sind_monitoring.cli.common import App
from sind_monitoring.cli.get_realm import alerts as command
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.realm.service_client import Reply
from sind_monitoring.stack import alert_history, alert_list, alerts
from sind_monitoring.stack.alerts import texts
from tests.doubles.fake_sources import FakeAlerts
from tests.doubles.fake_stack import FakeStack
from tests.support.plans import EVERY_ROLE, SMALL, plan

T0 = 1_800_000_000
DAY = 86400
RULES = [rule for group in yaml.safe_load(alerts.rule_file())["groups"] for rule in group["rules"]]


def labels(name="Down", node="worker-0", severity="critical", cluster="dev"):
    return {"alertname": name, "cluster": cluster, "node": node, "severity": severity}


def history(spells, start=0, end=1000):
    """Times are seconds after T0."""
    source = FakeAlerts([(own, *(at and T0 + at for at in times)) for own, *times in spells])
    found = alert_history.between(source, "dev", T0 + start, T0 + end)
    return [(one.name, one.state, one.since - T0, one.until and one.until - T0) for one in found]


def test_each_spell_is_listed_once_with_its_state_at_the_end():
    spells = [
        (labels(), 100, 110, 200),
        (labels(), 210, 220, 220),
        (labels(), 900, 910, 2000),
        (labels("Slow", severity="warning"), 950, 960, 2000),
        (labels("Soon"), 990, 1010, 2000),
        (labels("Blip"), 500, None, 505),
        (labels("Elsewhere", cluster="other"), 100, 110, 2000),
    ]
    assert history(spells) == [
        ("Down", "firing", 900, None),
        ("Slow", "firing", 950, None),
        ("Soon", "pending", 990, None),
        ("Down", "resolved", 210, 220),
        ("Down", "resolved", 100, 200),
    ]


def test_an_alert_keeps_a_beginning_from_before_the_period():
    spells = [(labels(), 100, 110, 600), (labels("Earlier"), 100, 110, 495), (labels("Now"), 100, 110, 1000)]
    assert history(spells, start=500) == [("Now", "firing", 100, None), ("Down", "resolved", 100, 600)]
    assert history([*spells, (labels("Just"), 900, 910, 990)], start=1000) == [("Now", "firing", 100, None)]


def test_a_long_period_neither_splits_an_alert_nor_misses_a_short_one():
    spells = [(labels(), 5, 10, DAY), (labels("Short"), 3 * DAY, 3 * DAY, 3 * DAY)]
    assert history(spells, end=7 * DAY) == [
        ("Short", "resolved", 3 * DAY, 3 * DAY),
        ("Down", "resolved", 5, DAY),
    ]


@pytest.mark.parametrize("rule", [rule for rule in RULES if "alert" in rule], ids=lambda rule: rule["alert"])
def test_every_rules_texts_can_be_told_from_its_labels(rule):
    summary, advice = texts(labels(rule["alert"]) | rule["labels"])
    assert summary
    assert advice
    assert "{{" not in summary + advice


def active(state="firing", **own):
    said = {"summary": "it is\n\x1b[2J down", "advice": "start it"}
    return {
        "labels": labels(**own),
        "annotations": said,
        "state": state,
        "activeAt": "2027-01-15T08:00:00.123456789Z",
    }


def stack_with(*rules):
    stack = FakeStack(plan("lite", SMALL, EVERY_ROLE))
    usual = {"name": "Down", "type": "alerting", "health": "ok"}
    groups = [{"interval": rule.get("every", 5), "rules": [usual | rule]} for rule in rules]
    stack.faults["prometheus", "/api/v1/rules"] = Reply(
        200, json.dumps({"data": {"groups": groups}}).encode()
    )
    return stack


def run(monkeypatch, stack, *args):
    monkeypatch.setattr(App, "realm", lambda app: stack)
    return CliRunner().invoke(command, args, catch_exceptions=False)


def test_the_table_and_the_json(monkeypatch):
    stack = stack_with({"alerts": [active("pending", node=""), active(), active(cluster="1-big")]})
    assert run(monkeypatch, stack, "dev").stdout.splitlines() == [
        "NAME   STATE     SEVERITY   CLUSTER   NODE       SINCE                  SUMMARY",
        r"Down   firing    critical   dev       worker-0   2027-01-15T08:00:00Z   it is \x1b[2J down",
        r"Down   pending   critical   dev       -          2027-01-15T08:00:00Z   it is \x1b[2J down",
        "",
        "ADVICE",
        "Down: start it",
    ]
    found = json.loads(run(monkeypatch, stack, "-o", "json").stdout)
    assert [one["cluster"] for one in found.pop("alerts")] == ["1-big", "dev", "dev"]
    assert found == {"schema_version": 1, "realm": "lab", "warnings": []}
    assert run(monkeypatch, stack_with({})).stdout.startswith("No alert is firing or pending;")


def test_one_whose_end_was_not_recorded_is_resolved_as_of_its_last_sample(monkeypatch):
    """As after a restart of Prometheus, or when it ends between the two readings."""
    now = int(time.time())
    source = FakeAlerts([(labels(), now - 51, now - 41, now - 1)])
    monkeypatch.setattr(alert_list, "metrics", lambda *_: source)
    (found,) = alert_list.read(stack_with({}), "dev", 3600).alerts
    assert (found.state, found.since, found.until) == ("resolved", now - 51, now - 1)


def test_one_that_lasts_is_not_also_listed_as_resolved():
    source = FakeAlerts([(labels(), T0, T0 + 10, T0 + 50), (labels(), T0 + 100, T0 + 110, T0 + 999)])
    lasting = alert_history.alert(labels(), "firing", T0 + 100)
    assert [one.since for one in alert_history.resolved(source, "dev", T0, T0 + 200, [lasting])] == [T0]


@pytest.mark.parametrize(
    ("rules", "stopped", "said"),
    [
        ([{"health": "err", "lastError": "many-to-many"}], None, r"the rule Down fails \(many-to-many\)"),
        ([{"health": "unknown"}], None, "has not yet evaluated Down"),
        ([], None, "has no alert rules; load them with sind upgrade monitoring"),
        ([{}], "exporter", "exporter is not running"),
        ([{}], "prometheus", "cannot read the alerts: prometheus is stopped"),
    ],
)
def test_doubt_is_never_told_as_no_alerts(monkeypatch, rules, stopped, said):
    monkeypatch.setattr(alert_list, "FIRST_EVALUATION_SECONDS", 0)
    stack = stack_with(*rules)
    if stopped:
        stack.engine.change(stopped, state="exited")
    with pytest.raises(SindError, match=said):
        alert_list.read(stack)


def test_the_rules_of_slow_clusters_are_not_waited_for(monkeypatch):
    monkeypatch.setattr(alert_list, "FIRST_EVALUATION_SECONDS", 0)
    found = alert_list.read(stack_with({}, {"health": "unknown", "every": 60}))
    assert (found.alerts, found.warnings) == ([], [])


def test_a_failing_rule_is_a_warning_beside_the_alerts_of_others(monkeypatch):
    stack = stack_with({"alerts": [active()]}, {"name": "Slow", "health": "err", "lastError": "too many"})
    result = run(monkeypatch, stack)
    assert "worker-0" in result.stdout
    assert result.stderr.startswith("Warning: the rule Slow fails (too many)")


@pytest.mark.parametrize(
    ("cluster", "since", "said"), [("typo", None, 'no cluster "typo" .* it has'), ("dev", 0, "under 1s")]
)
def test_a_mistake_is_refused(cluster, since, said):
    with pytest.raises(InputError, match=said):
        alert_list.read(stack_with({}), cluster, since)
