"""`sind demo`, whose workload is also the one under which every panel must have data."""

import json
import re
import signal
import time

import pytest
import requests
from playwright.sync_api import expect

from sind_monitoring.boards import live, load
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm.realm import Realm
from tests.support.browser import charts_of, chromium, visit  # noqa: F401
from tests.support.reports import Figures, LiveFigures, embedded, queries_without_data
from tests.support.sind import eventually

MARKUP = "</script><img src=x onerror=alert(1)>\"'`${1}`"

# The queries that this workload does not feed, on one host or another.
EXCUSED = {
    ("Nodes by state", "reserved, rebooting or powered down"),
    ("Nodes by state", "not responding, unknown or future"),
    ("Nodes by state", "fail or failing"),
    ("Nodes out of service", "fail"),
    ("Partitions", "Fail"),
    ("Failed jobs", "or more"),
    ("Killed for lack of memory", "on {{node}}"),
    ("Why jobs wait", "Until"),
    ("Why nodes are out", "Until"),
    ("Disk I/O", "{{node}} read"),
    ("Disk I/O", "{{node}} written"),
    ("Units now", "Read"),
    ("Units now", "Written"),
    ("Runs", "CPU time at least"),
    ("Runs", "Peak"),
    ("Runs", "Peak at least"),
    ("Errors and drops of interfaces", "Grew by"),
}
EXCUSED |= {
    (panel.title, query.name)
    for board in load.builtin()
    for panel in board.dashboard.panels
    for query in panel.queries
    if re.search(r"\bnode_(ethtool|infiniband)_|sind_slurm_(\w+_gres|licenses)|QOS\.", query.query)
}


@pytest.fixture(scope="module")
def sind(module_realm):
    sind = module_realm()
    sind.said = sind.run("demo", "--stack", "lite").stderr
    return sind


def test_without_a_terminal_it_ends_at_a_report_of_the_workload(sind):
    assert "sind delete cluster demo" in sind.said
    assert [path.name for path in sind.folder.iterdir()] == ["demo.html"]
    found = Figures(embedded((sind.folder / "demo.html").read_text()))
    assert found.findings["Failed jobs", "in this period"] == found.report["verdict"]["jobs"]["FAILED"] == 1
    assert found.events == ["worker-3 drained: demo: fan replacement"]
    (typo,) = (page for page in found.report["jobs"] if page["job"]["name"] == "typo")
    assert any("JobId=4 WEXITSTATUS 2" in line["message"] for line in typo["lines"])
    assert 1 in found.chart("Nodes by state")["drained"]
    assert max(filter(None, found.chart("Jobs by state")["pending"])) > 1
    assert set(found.chart("Running jobs by user")) == {"alice", "bob", "carol", "dave"}
    assert set(found.chart("CPUs by account")) == {"physics", "biology", "chemistry"}
    assert any("simulte: No such file" in message for message in found.messages("Error and warning lines"))


def test_the_hogs_show_by_job(sind):
    def check():
        found = LiveFigures(sind, "demo")
        assert max(filter(None, found.chart("Memory by job").get("job 3", ())), default=0) > 48 * 2**20
        pages = {page["job"]["id"]: page for page in found.report["jobs"]}
        assert max(size for _, size in pages["3"]["nodes"][0]["memory"]) > 48 * 2**20
        assert any(cores for _, _, cores in pages["2"]["cpu"])
        return any(found.chart("CPU by job").get("job 2", ()))

    eventually(check)


def test_the_training_jobs_ranks_show_their_steps(sind):
    def with_steps():
        found = LiveFigures(sind, "demo")
        assert found.table("Steps by job").get("5", {}).get("Steps", 0) > 10
        nodes = {row[2] for row in found.rows("Ranks")}
        return len(found.rows("Ranks")) == 2 and nodes <= set(found.chart("Traffic of the jobs' nodes"))

    eventually(with_steps, timeout=150)
    found, end = LiveFigures(sind, "demo"), time.time()
    # Each column is a query of its own, so all scrapes up to the figures' end must have been stored.
    eventually(lambda: sind.values(f"timestamp(sind_node_up) > {end}"))
    # A rank sleeps for this long in each step, and a busy host can only add to it.
    for (_, _, _, _, step, own, share), least in zip(found.rows("Ranks"), (0.2, 0.25), strict=True):
        assert step > own >= least
        assert share == pytest.approx(1 - own / step, abs=0.001)
    assert list(found.stat("Step time")) == ["in job 5"]


def test_every_query_has_data_or_declares_why_not(sind, engine):
    realm = Realm(engine, sind.realm)
    sind.sh("sbatch --output=/dev/null --mem=10 --wrap 'sleep 600'", cluster="demo")

    def check():
        nonlocal blank
        blank = queries_without_data(metrics(realm), live.subject(realm, "demo", 3600)[0], among=blank)
        assert set(blank) - EXCUSED == set()
        return True

    blank = None
    eventually(check, timeout=150)
    assert "" not in blank.values()


def test_the_page_of_a_real_cluster_is_drawn_and_keeps_text_as_text(sind, visit):  # noqa: F811
    sind.run("exec", "demo", "--", "sh", "-c", 'systemd-cat echo "error: $1"', "sh", MARKUP)
    job = [
        "sbatch",
        "--priority=TOP",
        "--mem=10",
        "--output=/dev/null",
        f"--job-name={MARKUP}",
        "--wrap=true",
    ]
    sind.run("exec", "demo", "--", *job)
    eventually(lambda: sind.values('sind_job_record_cpus{name=~".*onerror.*"}'))
    assert sind.run("report", "demo").stdout == ""
    file = sind.folder / "report.html"
    opened = visit(file.as_uri())
    report = opened.page.evaluate("JSON.parse(document.getElementById('payload').textContent).report")
    assert [panel["error"] for panel in Figures(report).panels.values() if panel["error"]] == []
    assert opened.charts_drawn() == charts_of(report)
    assert len(charts_of(report)) > 25
    assert (
        f"error: {MARKUP}" in opened.card("Error and warning lines").locator(".message").all_text_contents()
    )
    assert MARKUP in opened.card("Runs").locator("td").all_text_contents()
    opened.card("Runs").locator("tr", has_text="onerror").get_by_role("link").click()
    expect(opened.page.locator("#job h1")).to_contain_text(MARKUP)
    assert (opened.requests, opened.page.locator("img").count()) == ([file.as_uri()], 0)
    assert file.stat().st_size < 5_000_000


def test_the_dashboard_command_serves_fresh_figures_until_it_is_stopped(sind):
    with sind.start("dashboard", "--no-open", "--since", "20s") as server, requests.Session() as session:
        try:
            session.trust_env = False
            url = server.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", url), server.stderr.read()
            asked = time.time()
            found = session.get(f"{url}report.json", timeout=120).json()
            assert (found["report"]["cluster"], found["served"]["clusters"]) == ("demo", ["demo"])
            assert found["report"]["end"] > asked - 0.001
            assert found["report"]["end"] - found["report"]["start"] == pytest.approx(20, abs=0.01)
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.wait(30) == 128 + signal.SIGTERM


def test_a_wrong_cluster_is_told_in_one_line_and_nothing_is_written(sind):
    for command in (["report", "--out", "none.html"], ["dashboard", "--no-open"]):
        assert sind.error(*command, "dmeo") == f'no cluster "dmeo" in realm "{sind.realm}"; it has demo'
    assert sind.error("demo").startswith('cluster "demo" already exists')
    assert not (sind.folder / "none.html").exists()


def test_a_stopped_prometheus_leaves_the_logs_and_a_warning(sind, engine):
    engine.kill(f"{sind.realm}-prometheus")
    result = sind.run("report", "demo", "-o", "json")
    assert re.search(r"Warning: \d+ panels failed: prometheus is stopped", result.stderr)
    assert Figures(json.loads(result.stdout)).messages("Journal")
