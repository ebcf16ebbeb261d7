"""Every panel, variable and annotation through the query API of a real Grafana."""

import json
import re
import time

import pytest

from sind_monitoring.boards import grafana, load
from sind_monitoring.realm.realm import Realm
from sind_monitoring.stack.grafana import HOME_UID
from tests.support.grafana_json import VARIABLE, interpolate, panels
from tests.support.sind import eventually
from tests.support.workload import submitted

pytestmark = pytest.mark.usefixtures("real_grafana")
each_board = pytest.mark.parametrize("board", load.builtin(), ids=lambda board: board.uid)


@pytest.fixture(scope="module")
def reach(real_grafana, full, engine):
    """The way to Grafana, while a job runs and after an error and a warning were logged."""
    full.sh("echo 'error: on purpose' | systemd-cat; echo 'warning: on purpose' | systemd-cat")
    with submitted(full, "kept = hold(20)") as job:
        job.wait_until("ready")
        yield Realm(engine, full.realm).service_client()


def provisioned(reach, uid):
    def fetch():
        reply = reach.get("grafana", f"/api/dashboards/uid/{uid}")
        assert reply.ok, reply.text
        return reply.json()

    return eventually(fetch)


def values(reach, realm, target):
    """Grafana's page fills in the dashboard's variables, and its server those that start with `__`."""

    def as_the_page(text):
        return VARIABLE.sub(
            lambda found: found[0] if "__" in found[0] else interpolate(found[0], realm=realm), text
        )

    query = target | {key: as_the_page(target[key]) for key in ("expr", "interval") if key in target}
    body = {"from": "now-10m", "to": "now", "queries": [query | {"intervalMs": 2000, "maxDataPoints": 600}]}
    reply = reach.request(
        "grafana", "POST", "/api/ds/query", body=json.dumps(body).encode(), content_type="application/json"
    )
    if not reply.ok or (result := reply.json()["results"][target["refId"]]).get("error"):
        pytest.fail(f"{query['expr']}: {reply.text}")
    return [
        value
        for frame in result.get("frames", ())
        for column in frame["data"]["values"][1:]
        for value in column
    ]


@each_board
def test_every_query_runs_and_has_data_or_declares_why_not(full, reach, board):
    stored = provisioned(reach, board.uid)["dashboard"]
    for source, panel in zip(board.dashboard.panels, panels(stored), strict=True):
        for query, target in zip(source.queries, panel["targets"], strict=True):
            excused = bool(query.empty or source.empty)
            eventually(lambda target=target, excused=excused: values(reach, full.realm, target) or excused)


def test_the_annotations_run_and_the_hidden_variables_follow_the_interval(full, reach):
    stored = provisioned(reach, HOME_UID)["dashboard"]
    common = {"refId": "A", "datasource": grafana.PROMETHEUS}
    for annotation in stored["annotations"]["list"]:
        if "expr" in annotation:
            moments = values(reach, full.realm, common | {"expr": annotation["expr"], "range": True})
            assert all(moment is None or moment > 1e12 for moment in moments)
    for variable in stored["templating"]["list"][2:]:
        expr = variable["query"]["query"].removeprefix("query_result")
        assert values(reach, full.realm, common | {"expr": expr, "instant": True}) == [2]


def test_a_dashboard_cannot_be_saved_in_place_but_a_copy_can(reach):
    def save(dashboard):
        body = json.dumps({"dashboard": dashboard, "overwrite": True}).encode()
        return reach.request(
            "grafana", "POST", "/api/dashboards/db", body=body, content_type="application/json"
        )

    stored = provisioned(reach, HOME_UID)["dashboard"]
    assert not save(stored | {"title": "Changed"}).ok
    assert save(stored | {"id": None, "uid": "saved-copy", "title": "A copy"}).ok
    assert reach.request("grafana", "DELETE", "/api/dashboards/uid/saved-copy").ok


def test_the_dashboard_command_leads_to_grafana(full):
    with full.start("dashboard", "--no-open") as command:
        url = command.stdout.readline()
        command.terminate()
    assert re.match(rf"http://[\d.]+:\d+/d/sind-cluster\?var-realm={full.realm}&var-cluster=default&", url)


def test_grafana_opens_on_the_cluster_dashboard(reach):
    assert "/d/sind-cluster" in reach.get("grafana", "/api/dashboards/home").text


def test_grafana_queries_both_datasources(reach):
    queries = [
        {"refId": "A", "datasource": {"uid": "sind-prometheus"}, "expr": "up", "instant": True},
        {"refId": "B", "datasource": {"uid": "sind-loki"}, "expr": '{cluster="default"}', "maxLines": 5},
    ]
    now = int(time.time() * 1000)
    body = json.dumps({"from": str(now - 3_600_000), "to": str(now), "queries": queries}).encode()
    reply = reach.request("grafana", "POST", "/api/ds/query", body=body, content_type="application/json")
    assert reply.ok, reply.text
    assert all(reply.json()["results"][name]["frames"][0]["data"]["values"][0] for name in "AB")
