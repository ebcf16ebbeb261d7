import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from sind_monitoring import bundled
from sind_monitoring.boards import grafana, load, macros
from sind_monitoring.cluster.preflight import check_spec
from sind_monitoring.config.document import STORED
from sind_monitoring.config.load import parse
from sind_monitoring.config.model import Monitoring, UserDashboard
from sind_monitoring.errors import InputError

STATES = "states: [{value: 1, text: up, color: green}]"
ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


def one_panel(keys, more=""):
    return f"title: T\n{more}panels: [{{title: P, {keys}}}]"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "title: no value is given"),
        ("- a", "a list does not fit here"),
        ("title: [", ":1: not valid YAML"),
        ("title: T\npanels:\n\t- title: P", "indent with spaces, not tabs"),
        ("title: \x00", "YAML does not allow"),
        ("title: !!python/object/apply:os.getcwd []", "is not supported"),
        ("[" * 5000, "nested more than 20 deep"),
        (ALIASES, "with aliases written out"),
        ("schemaVersion: 39\n" + ALIASES, "with aliases written out"),
        ("title: T", "panels: the list is missing or empty"),
        ("title: T\npanels: []", ":2: panels: the list is missing or empty"),
        ("title: ' '\npanels: [{title: P, query: up}]", ':1: title: " " does not fit'),
        (one_panel("qurey: up"), ':2: panels[0]: unknown key "qurey"; did you mean "query"?'),
        (one_panel("query: up, unit: MB"), 'panels[0].unit: unknown value "MB"; did you mean "MiB"?'),
        (one_panel("query: up, width: 25"), "a whole number from 2 to 24"),
        (one_panel("query: up, by: ['a) or (b']"), 'panels[0].by[0]: "a) or (b" does not fit'),
        (one_panel("query: up", "define: {a-b: x}\n"), "write letters, digits and _"),
        (one_panel("queries: [{query: up, warn: .nan}]"), "panels[0].queries[0].warn"),
        (one_panel("queries: [{query: up, warn: inf}]"), "write a number"),
        (one_panel("unit: count"), ":2: panels[0]: needs exactly one of"),
        (one_panel("query: up, logs: {}"), "needs exactly one of"),
        (one_panel("queries: [{name: x}]"), "either query or logs"),
        (one_panel("queries: [{query: up}, {logs: {}}]"), "mixes logs and metrics"),
        (one_panel(f"queries: [{'{query: up},' * 27}]"), "more than 26 queries"),
        (one_panel("type: logs, query: up"), "takes one filter"),
        (one_panel("type: table, query: up"), "write by: [LABEL]"),
        (one_panel(f"type: matrix, query: up, by: [a], {STATES}"), "two labels"),
        (one_panel("type: timeline, query: up"), "one query and states"),
        (one_panel("logs: {levels: [error]}"), '"error" is no log level; did you mean "err"?'),
        (one_panel("logs: {}, by: [job]"), "logs have no label job"),
        (one_panel("query: 'up{$scop}'"), "$scop is not known"),
        (one_panel("query: $slurm(slurm_nodes"), "never closed"),
        (one_panel("query: $delta(a + b)"), "takes the name of a metric"),
        (one_panel("query: 'up{node=~\"$node\"}'"), "write pickers: [node]"),
        (one_panel("query: $a", "define: {a: $a}\n"), "$a is not known"),
        (one_panel("query: up", "define: {scope: x}\n"), "$scope is built in"),
        (
            one_panel(
                "query: $p40",
                "define: {p0: up, " + "".join(f"p{n + 1}: $p{n} + $p{n}, " for n in range(40)) + "}\n",
            ),
            "is longer than",
        ),
        ('{"schemaVersion": 39, "panels": []}', "has no title"),
        ('{"apiVersion": "dashboard.grafana.app/v2", "spec": {}}', "with the model Classic"),
        ("schemaVersion: 39\ntitle: T\nmade: 2026-01-01", "not Grafana's JSON"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_file_is_refused_in_one_line(text, cause):
    with pytest.raises(InputError) as refusal:
        grafana.for_user("dev", UserDashboard("mine.yaml", text))
    assert re.fullmatch(r"dashboard mine\.yaml(:\d+)?: .+; .+", str(refusal.value))
    assert cause in str(refusal.value)


def test_broken_json_is_refused_as_json():
    with pytest.raises(InputError, match=r"mine\.json: cannot be parsed: JSON is malformed"):
        grafana.for_user("dev", UserDashboard("mine.json", '{"title": "T",}'))


def test_json_in_our_format_gets_the_same_hints():
    with pytest.raises(InputError, match=r'mine\.json: panels\[0\]: unknown key "qurey"; did you mean'):
        load.from_user("dev", UserDashboard("mine.json", '{"title": "T", "panels": [{"qurey": "up"}]}'))


def test_grafanas_format_keeps_its_types_and_may_be_large():
    text = "title: T\nschemaVersion: 39\neditable: true\nversion: '3'"
    content = {"title": "T", "schemaVersion": 39, "editable": True, "version": "3"}
    assert load.from_user("dev", UserDashboard("mine.yaml", text)) == content
    content["panels"] = [{"id": number} for number in range(20_000)]
    assert load.from_user("dev", UserDashboard("mine.json", json.dumps(content))) == content


def test_a_repeated_key_is_refused_in_a_new_file_but_not_in_a_stored_one(tmp_path):
    text = one_panel("query: up", "title: Last\n")
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=r'mine\.yaml:2: duplicate key "title"'):
        parse("kind: Cluster\nmonitoring: {dashboards: [mine.yaml]}", origin="cluster.yaml", base=tmp_path)
    assert load.from_user("dev", UserDashboard("mine.yaml", text), STORED).dashboard.title == "Last"


PANELS = {"title": "T", "panels": [{"title": "P", "query": "up"}] * 7000}
DEEP = {"title": "T", "schemaVersion": 39, "extra": json.loads("[" * 399 + "]" * 399)}


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.yaml", PANELS), ("a.json", PANELS), ("a.yaml", {**PANELS, "schemaVersion": 39}), ("a.yaml", DEEP)],
    ids=["yaml", "json", "grafana", "deep"],
)
def test_a_file_over_the_limits_is_refused_when_new_but_loads_whole_when_stored(name, content):
    file = UserDashboard(name, json.dumps(content))
    with pytest.raises(InputError, match=r"more than (20000 values|20 deep)"):
        check_spec(
            replace(
                parse("kind: Cluster", origin="-", base=Path()), monitoring=Monitoring(dashboards=(file,))
            )
        )
    loaded = load.from_user("dev", file, STORED)
    assert loaded == content if "schemaVersion" in content else len(loaded.dashboard.panels) == 7000


@pytest.mark.parametrize(
    "text", [ALIASES, "schemaVersion: 39\n" + ALIASES, "[" * 5000], ids=["aliases", "grafana", "deep"]
)
def test_a_stored_file_is_bounded_too(text):
    with pytest.raises(InputError, match=r"more than (1100000 values|400 deep)"):
        load.from_user("dev", UserDashboard("mine.yaml", text), STORED)


def test_a_title_that_looks_like_a_number_or_a_date_is_text():
    text = "title: 2026-13-45\npanels: [{title: 1.10, queries: [{query: up, warn: 1e3}]}]"
    board = load.from_user("dev", UserDashboard("mine.yaml", text)).dashboard
    assert (board.title, board.panels[0].title, board.panels[0].queries[0].warn) == (
        "2026-13-45",
        "1.10",
        1000,
    )


def test_a_panel_takes_a_title_and_a_query():
    board = load.from_user("dev", UserDashboard("mine.yaml", one_panel("query: 'up{$scope}', by: [job]")))
    (panel,) = board.dashboard.panels
    assert (panel.type, panel.columns, panel.legend(panel.queries[0])) == ("timeseries", 12, "{{job}}")
    assert " ".join(panel.queries[0].query.split()) == 'sum by (job) (up{realm="$realm", cluster="$cluster"})'


def test_a_copy_of_a_built_in_file_is_a_valid_file_of_ones_own():
    built_in = {board.uid: board.dashboard for board in load.builtin()}
    for path in bundled.folder("dashboards").glob("*.yaml"):
        copy = load.from_user("dev", UserDashboard(path.name, path.read_text()))
        assert copy.dashboard == built_in.pop(f"sind-{path.stem}")
    assert not built_in


def test_the_example_in_the_manual_is_valid():
    manual = (bundled.folder("dashboards").parent / "docs/reference/dashboards.md").read_text()
    example = next(text for text in re.findall(r"```yaml\n(.+?)```", manual, re.S) if "panels:" in text)
    assert len(load.from_user("dev", UserDashboard("queue.yaml", example)).dashboard.panels) > 1


@pytest.mark.parametrize(
    ("promql", "expanded"),
    [
        ("$b * 2", "((x - y) + 1) * 2"),
        ("${a}", "(x - y)"),
        ("$a # not $scop (\n+ 1", "(x - y) \n+ 1"),
        ('x{y="#"}', 'x{y="#"}'),
        ('label_replace(x, "a", "$1", "b", "(.*)$")', 'label_replace(x, "a", "$1", "b", "(.*)$")'),
    ],
)
def test_names_expand_and_regular_expressions_do_not(promql, expanded):
    assert macros.expand(promql, {"a": "x - y # why", "b": "$a + 1"}) == expanded


def test_a_piece_of_ones_own_may_be_called_growth():
    text = one_panel("query: $growth") + "\ndefine: {growth: up}"
    assert (
        load.from_user("dev", UserDashboard("mine.yaml", text)).dashboard.panels[0].queries[0].query == "(up)"
    )


def test_slurm_scopes_bare_metrics_only():
    expanded = macros.expand('$slurm(slurm_a + slurm_b{x=")slurm_c"}) + 1', {})
    assert expanded.startswith(f'((slurm_a{{{macros.SCOPE}}} + slurm_b{{x=")slurm_c"}}) and on')
    assert expanded.endswith(")) + 1")


@pytest.mark.parametrize(("step", "scrape", "window"), [(1, 1, "4s"), (6, 15, "60s"), (600, 30, "630s")])
def test_the_rate_window_is_grafanas(step, scrape, window):
    assert (
        macros.bind("$__rate_interval", realm="r", cluster="c", seconds=9, step=step, scrape=scrape) == window
    )


def test_a_cluster_name_stays_inside_its_string():
    bound = macros.bind(
        'x{cluster="$cluster"}', realm="r", cluster='a"}\\$realm', seconds=1, step=1, scrape=1
    )
    assert bound == r'x{cluster="a\"}\\$realm"}'
