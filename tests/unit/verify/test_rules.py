import re
from pathlib import Path

import pytest

from sind_monitoring.errors import InputError
from sind_monitoring.query.model import SECOND, Gap
from sind_monitoring.verify.rules import load
from tests.doubles.recorded_sources import T0, FakeRun

SLURMD = "slurmd.service"


@pytest.fixture
def run():
    return FakeRun()


def test_an_allowance_holds_only_for_its_nodes_and_unit(run):
    for node, unit in [("worker-0", SLURMD), ("worker-1", "other.service"), ("db", SLURMD)]:
        run.log(100, node, unit, "error: known")
    verdict = run.verdict(
        {"allow": [{"message": "known$", "node": "worker-*", "unit": "slurmd", "reason": "bug 7"}]}
    )
    assert [(one.node, one.reason) for one in verdict.having("allowed")] == [("worker-0", "bug 7")]
    assert [one.node for one in verdict.violations] == ["db", "worker-1"]


def test_a_deliberate_restart_can_be_allowed(run):
    run.log(100, "worker-0", SLURMD, f"{SLURMD}: Deactivated successfully.", "info")
    run.set(0, 105, 105, node="worker-0", check="readyz")
    assert run.verdict(allow=["slurmd.service was stopped"]).outcome == "fail"
    assert run.verdict(allow=["slurmd.service was stopped", "slurmd failed its"]).passed


def spike(time):
    return 9 if 300 <= time < 315 else 1


@pytest.mark.parametrize(
    ("values", "expect", "when", "outcome"),
    [
        ([({}, spike)], "< 5", "always", "fail"),
        ([({}, spike)], "< 5", "end", "pass"),
        ([({}, spike)], "<= 9", "always", "pass"),
        ([({}, spike)], 9, "sometime", "pass"),
        ([({}, spike)], "> 9", "sometime", "fail"),
        ([({}, lambda time: time)], "< 1000", "always", "fail"),
        ([({"cluster": "other"}, spike), ({"cluster": "default"}, lambda _: 1)], 1, "always", "pass"),
        ([({"cluster": "other"}, spike)], "> 0", "always", "unknown"),
        ([({}, lambda _: "NaN")], "!= 1", "always", "unknown"),
        ([], 0, "always", "unknown"),
        ([], 0, "sometime", "unknown"),
    ],
)
def test_metric_rules(run, values, expect, when, outcome):
    run.store.answers['f(x{cluster="default"}[1000s])'] = values
    rule = {"name": "r", "query": 'f(x{cluster="$cluster"}[$__range])', "expect": expect, "when": when}
    verdict = run.verdict({"metrics": [rule]})
    assert (verdict.outcome, verdict.checks[-1].name, verdict.checks[-1].outcome) == (
        outcome,
        "rule: r",
        outcome,
    )


def test_a_rule_on_slurms_series_needs_their_scrapes(run):
    run.store.answers["slurm_user_jobs"] = [({}, lambda _: 0)]
    run.scrape("up", "controller", 1, job="slurm-users")
    rules = {"metrics": [{"query": "slurm_user_jobs", "expect": 0}]}
    assert run.verdict(rules).passed
    run.set(0, 300, 600, __name__="up")
    assert (run.verdict(rules).outcome, run.verdict().outcome) == ("unknown", "pass")


@pytest.mark.parametrize(
    ("rule", "outcome", "after_rotation"),
    [
        ({"message": "loaded", "count": 2}, "pass", "unknown"),
        ({"message": "loaded", "count": 0}, "fail", "fail"),
        ({"message": "loaded", "count": ">= 3"}, "fail", "unknown"),
        ({"message": "loaded", "node": "worker-[1-1]", "count": 1}, "pass", "unknown"),
        ({"level": "warning", "count": "< 1"}, "fail", "fail"),
        ({"message": "x", "unit": "slurmdd", "count": 0}, "unknown", "unknown"),
    ],
)
def test_log_rules(run, rule, outcome, after_rotation):
    run.log(100, "worker-0", SLURMD, "plugin loaded", "info")
    run.log(101, "worker-1", SLURMD, "plugin loaded", "warning")
    assert run.verdict({"logs": [rule]}).outcome == outcome
    run.store.lost.append(Gap("default", "db", (T0 + 50) * SECOND, 9))
    assert run.verdict({"logs": [rule]}, allow=["."]).outcome == after_rotation


def test_a_rule_may_not_name_a_node_that_never_was(run):
    with pytest.raises(InputError, match='names the node "wroker-0"'):
        run.verdict({"logs": [{"message": "x", "node": "wroker-0", "count": 0}]})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "the file has no rules"),
        ("alow: [x]", ':1: unknown key "alow"; did you mean "allow"?'),
        ("allow: x", "write a list"),
        ("allow:\n  - ''", ":2: allow[0]: no value is given"),
        ("allow:\n  - error: bad thing", "put it in single quotes"),
        ("allow:\n  - [ERROR]", "put it in single quotes"),
        ("allow: ['a(']", "is not a regular expression"),
        ("allow: ['[[:digit:]]']", "is not a regular expression"),
        ("logs: [{message: 'a\xa0b', count: 0}]", "no-break space"),
        ("allow: [{node: db}]", "allow[0].message: no value is given"),
        ("allow: [{message: x, node: db.dev}]", "without its cluster"),
        ("metrics: [{query: up}]", "metrics[0].expect: no value is given"),
        ("metrics: [{query: up, expect: '< 1,5'}]", "does not fit here"),
        ("metrics: [{query: up, expect: 1e999}]", "does not fit here"),
        ("metrics: [{query: up, expect: 1, when: allways}]", 'did you mean "always"?'),
        ("logs: [{count: 0}]", "give a message or a level"),
        ("logs: [{level: loud, count: 0}]", "is not a log level"),
        (
            "logs: [{name: a, message: x, count: 0}, {name: a, message: y, count: 0}]",
            "another rule is called",
        ),
        # Without quotes, YAML would read these as an empty text and as a tag.
        ("logs:\n  - message: x\n    count: >5\n", ":3: logs[0].count: no value is given"),
        ("logs:\n  - message: x\n    count: != 5\n", "put the value in quotes"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, complaint):
    (tmp_path / "rules.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(complaint)) as caught:
        load(tmp_path / "rules.yaml")
    assert str(caught.value).startswith(str(tmp_path / "rules.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_manuals_example_as_windows_saves_it(tmp_path, encoding):
    manual = (Path(__file__).parents[3] / "docs/reference/verify.md").read_text()
    example = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)[0]
    (tmp_path / "rules.yaml").write_text(example, encoding=encoding, newline="\r\n")
    rules = load(tmp_path / "rules.yaml")
    assert [str(rule.expect) for rule in rules.metrics] == ["== 0", "< 400000000", "== 2"]
    assert rules.allow[0].match.selects("worker-0", SLURMD, "error: Configured MailProg is invalid")
    assert {key: str(one) for key, one in rules.jobs[0].figures.items()} == {
        "wait": "< 30",
        "cpuEfficiency": ">= 0.8",
    }
