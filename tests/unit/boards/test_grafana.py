import json
import re

import promql_parser
import pytest

from sind_monitoring.boards import grafana, load, macros
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.stack import targets
from sind_monitoring.stack.grafana import HOME_UID
from tests.support.grafana_json import interpolate, other_faults, panels, schema_faults

TEXTS = grafana.builtin()
BUILTIN = {name: json.loads(text) for name, text in TEXTS.items()}
each_dashboard = pytest.mark.parametrize("dashboard", BUILTIN.values(), ids=BUILTIN)

AWKWARD = 'a "b" \\ `c` </script> {{ 7 * 7 }} {% raw %} é😀'
OWN = {
    "title": AWKWARD,
    "pickers": ["node", "search"],
    "panels": [
        {"title": AWKWARD, "description": AWKWARD, "query": 'up{$scope, node=~"$node"}'},
        {"title": "Table", "type": "table", "by": ["job"], "query": "up"},
        {"title": "Lines", "type": "logs", "logs": {"text": "$HOME [[x]]", "units": ["a.service", "b"]}},
    ],
}


def own(content, name="own.yaml", cluster="dev"):
    file_name, text = grafana.for_user(cluster, UserDashboard(name, json.dumps(content, ensure_ascii=False)))
    return file_name, json.loads(text)


def panel(file, title):
    return next(each for each in BUILTIN[file]["panels"] if each["title"] == title)


def selectors(promql):
    """The labels that each selector of a query holds to one value."""
    found = []

    def visit(node):
        node = node.vector_selector if isinstance(node, promql_parser.MatrixSelector) else node
        if isinstance(node, promql_parser.VectorSelector):
            equal = (each for each in node.matchers.matchers if each.op == promql_parser.MatchOp.Equal)
            found.append({(each.name, each.value) for each in equal})
        parts = [getattr(node, part, None) for part in ("expr", "param", "lhs", "rhs")]
        for inner in filter(None, [*parts, *getattr(node, "args", ())]):
            visit(inner)

    visit(promql_parser.parse(promql))
    return found


def test_the_home_dashboard_is_first_and_the_others_are_there():
    titles = [dashboard["title"] for dashboard in BUILTIN.values()]
    assert (titles[0], next(iter(BUILTIN.values()))["uid"]) == ("Slurm cluster", HOME_UID)
    assert {"Nodes", "Service health", "Users and accounts", "Logs"} < set(titles)
    assert {"Fabric health", "Job health", "NIC health"} < set(titles)


@each_dashboard
def test_passes_grafanas_schemas(dashboard):
    assert schema_faults(dashboard) == []


@each_dashboard
def test_passes_the_checks_that_no_schema_makes(dashboard):
    assert other_faults(dashboard) == []


@pytest.mark.parametrize("check", [schema_faults, other_faults])
def test_a_users_dashboard_passes_too(check):
    assert check(own(OWN)[1]) == []


@pytest.mark.parametrize(
    ("check", "file", "right", "wrong"),
    [
        (schema_faults, "cluster", '"colorMode"', '"colourMode"'),
        (schema_faults, "cluster", '"fillOpacity"', '"fillOpacty"'),
        (schema_faults, "cluster", '"textMode": "name"', '"textMode": "nmae"'),
        (schema_faults, "cluster", '"µs"', '"us"'),
        (schema_faults, "cluster", '"custom.lineStyle"', '"custom.linestyle"'),
        (schema_faults, "cluster", '"id": "thresholds"', '"id": "threshold"'),
        (schema_faults, "cluster", '"legendFormat"', '"legendformat"'),
        (schema_faults, "cluster", '"useValueForTime"', '"useValueAsTime"'),
        (schema_faults, "nodes", '"includeAll"', '"includeall"'),
        (schema_faults, "nodes", '"url"', '"uri"'),
        (schema_faults, "health", '"mergeValues"', '"mergeValue"'),
        (schema_faults, "logs", '"Descending"', '"descending"'),
        (other_faults, "cluster", '"renameByName"', '"renameByname"'),
        (other_faults, "cluster", '"byFrameRefID"', '"byFrameRefId"'),
        (other_faults, "cluster", '"options": "Drained"', '"options": "Draind"'),
        (other_faults, "cluster", "sum(rate(", "sum(rat("),
        (other_faults, "cluster", "[$__rate_interval]", "[1m]"),
        (other_faults, "cluster", "${slurm_interval}", "${slurm_intervall}"),
        (other_faults, "cluster", '"sind-prometheus"', '"prometheus"'),
        (other_faults, "cluster", "label_values(", "labelvalues("),
        (other_faults, "cluster", '"x": 4,', '"x": 3,'),
        (other_faults, "health", '"rowField"', '"rowfield"'),
        (other_faults, "logs", '"stream"', '"streams"'),
        (other_faults, "logs", '"queryType": "range"', '"queryType": "rnage"'),
        (other_faults, "logs", "[$__auto]", "[${__auto}]"),
    ],
)
def test_a_planted_typo_is_caught(check, file, right, wrong):
    dashboard = BUILTIN[f"sind-{file}.json"]
    text = json.dumps(dashboard, ensure_ascii=False)
    assert right in text
    assert check(json.loads(text.replace(right, wrong, 1)))


@each_dashboard
def test_has_the_pickers_the_refresh_and_the_annotations(dashboard):
    assert [each["name"] for each in dashboard["templating"]["list"]][:2] == ["realm", "cluster"]
    assert (dashboard["refresh"], dashboard["timepicker"]["refresh_intervals"][0]) == ("30s", "15s")
    assert {"Power actions", "Takeovers"} < {each["name"] for each in dashboard["annotations"]["list"]}


@each_dashboard
def test_every_panel_has_a_unit_and_says_what_good_and_bad_look_like(dashboard):
    for each in panels(dashboard):
        assert len(each["description"]) > 50, each["title"]
        assert each["type"] == "logs" or each["fieldConfig"]["defaults"]["unit"], each["title"]


@each_dashboard
def test_no_query_reaches_beyond_the_picked_cluster(dashboard):
    for target in (target for each in panels(dashboard) for target in each["targets"]):
        if target["datasource"]["type"] == "loki":
            assert '{cluster="$cluster"' in target["expr"]
        else:
            found = selectors(interpolate(target["expr"], realm="R", cluster="C"))
            assert found, target["expr"]
            assert all({("realm", "R"), ("cluster", "C")} <= each for each in found), target["expr"]


def test_no_two_panels_share_a_title():
    titles = [each["title"] for dashboard in BUILTIN.values() for each in panels(dashboard)]
    assert sorted(titles) == sorted(set(titles))


def test_the_five_golden_signals_fill_the_first_row_of_fabric_health():
    first = [each for each in panels(BUILTIN["sind-fabric.json"]) if each["gridPos"]["y"] == 1]
    assert [each["title"] for each in first] == [
        "Step time",
        "Pauses",
        "ECN marks",
        "NIC errors",
        "Imbalance",
    ]


def test_fabric_health_and_nic_health_count_the_same_rdma_errors():
    assert (
        panel("sind-fabric.json", "NIC errors")["targets"][1]["expr"]
        == panel("sind-nic-health.json", "RDMA ports")["targets"][2]["expr"]
    )


def test_slurms_memory_is_shown_as_mebibytes_and_its_misleading_gauges_not_at_all():
    queries = [
        (query.query, query.unit or each.unit)
        for board in load.builtin()
        for each in board.dashboard.panels
        for query in each.queries
    ]
    units = [unit for promql, unit in queries if re.search(r"slurm_\w*_mem", promql)]
    assert len(units) > 8
    assert set(units) == {"MiB"}
    assert grafana.UNITS["MiB"] == "mbytes"
    # Free memory is the host's, idle CPUs include drained ones, and sdiag calls a failed script completed.
    misleading = r"mem(ory)?_free|cpus_idle|nodes_powering_up|sdiag_jobs_(completed|failed)|slurm_user_jobs\{"
    assert [promql for promql, _ in queries if re.search(misleading, promql)] == []


def test_every_panel_with_nodes_links_to_their_logs():
    linked = 0
    for board in load.builtin():
        for source, made in zip(board.dashboard.panels, panels(BUILTIN[f"{board.uid}.json"]), strict=True):
            if "node" in source.by:
                assert re.search(r"/d/sind-logs\?[^\"]*&var-node=\$\{", json.dumps(made)), source.title
                linked += 1
    assert linked > 10


def test_rate_windows_follow_the_interval_of_their_series():
    assert {each["interval"] for each in panel("sind-cluster.json", "Cycles")["targets"]} == {
        "${slurm_interval}s"
    }
    assert panel("sind-nodes.json", "CPU used")["targets"][0]["interval"] == "${resources_interval}s"
    scraped = {job: seconds for job, _, seconds in targets.SLURM_ENDPOINTS}
    assert {
        "resources": targets.DEFAULT_INTERVAL,
        "slurm": scraped["slurm-scheduler"],
        "users": scraped["slurm-users"],
    } == macros.DEFAULT_INTERVALS


def test_a_users_text_stays_text():
    made = own(OWN)[1]
    assert made["title"] == f"{AWKWARD} (dev)"
    assert (made["panels"][0]["title"], made["panels"][0]["description"]) == (AWKWARD, AWKWARD)
    assert made["templating"]["list"][1]["current"]["value"] == "dev"
    assert not re.search(r"\$HOME|\[\[", made["panels"][2]["targets"][0]["expr"])


def test_users_files_never_share_a_name_or_a_uid():
    theirs = {"title": "T", "uid": HOME_UID, "id": 7, "schemaVersion": 39, "panels": []}
    made = [
        own(theirs, name, cluster)
        for name in ("cluster.json", "../cluster.json", "Cluster.json", "ü.json", "x" * 200 + ".json")
        for cluster in ("sind", "c" * 40, "c" * 39 + "d")
    ]
    assert len({name for name, _ in made} | set(TEXTS)) == len(made) + len(TEXTS)
    for name, content in made:
        assert re.fullmatch(r"user-[a-z0-9-]{3,35}", content["uid"])
        assert (name, "id" in content) == (f"{content['uid']}.json", False)


def test_grafanas_json_is_kept_and_its_open_datasources_are_connected():
    theirs = {
        "__inputs": [{"name": "DS_PROM", "type": "datasource", "pluginId": "prometheus"}],
        "title": "Theirs",
        "panels": [{"type": "gauge", "datasource": {"uid": "${DS_PROM}"}, "targets": [{"expr": "$x"}]}],
    }
    for content in (theirs, {"dashboard": theirs, "meta": {}}):
        assert own(content, "theirs.json")[1]["panels"] == [
            {"type": "gauge", "datasource": {"uid": "sind-prometheus"}, "targets": [{"expr": "$x"}]}
        ]


def test_a_stat_over_logs_names_its_figures_without_lokis_legend():
    def shown(made):
        properties = [
            each for override in made["fieldConfig"]["overrides"] for each in override["properties"]
        ]
        names = [each["value"] for each in properties if each["id"] == "displayName"]
        return names, made["options"]["reduceOptions"]["values"]

    assert shown(panel("sind-health.json", "Logged in this period")) == (["errors", "warnings"], False)
    assert shown(panel("sind-cluster.json", "In control")) == ([], False)
    lines = {"title": "Lines", "type": "stat", "logs": {"text": "x"}}
    made = own({"title": "T", "panels": [lines, lines | {"title": "Each", "by": ["node"]}]})[1]
    assert list(map(shown, made["panels"])) == [(["Lines"], False), (["${__data.fields.node}"], True)]
    assert made["panels"][1]["fieldConfig"]["defaults"]["links"][0]["url"].endswith("${__data.fields.node}")
    assert other_faults(made) == []
    assert schema_faults(made) == []


def test_a_timeline_drops_the_empty_frame_that_would_hide_its_text():
    boards = map(json.loads, grafana.builtin().values())
    timelines = [panel for board in boards for panel in panels(board) if panel["type"] == "state-timeline"]
    assert {panel["transformations"][0]["id"] for panel in timelines} == {"filterFieldsByName"}
