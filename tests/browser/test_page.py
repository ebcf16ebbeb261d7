"""The page in Chromium, with made-up figures. tests/docker/test_demo.py opens one of a real cluster."""

import json
import threading

import msgspec
import pytest
from playwright.sync_api import expect

from sind_monitoring.boards import page, report
from sind_monitoring.boards.sampling import Scope
from sind_monitoring.boards.server import Server
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.errors import SindError
from sind_monitoring.query.model import SECOND, LogLine
from tests.doubles.fake_sources import FakeLogs, FakeMetrics
from tests.support.browser import Visit, charts_of, chromium, visit  # noqa: F401

START = 1_800_000_000
MARKUP = "</script><!--<script><img src=x onerror=alert(1)> <b>\"'`${1}` &amp; \\ \u2028 😀"
NAMES = ("worker-2", "worker-10", "controller", MARKUP)
LINES = [
    LogLine((START + 5 * n) * SECOND, "dev", NAMES[n % 2], "worker", "slurmd.service", "info", f"routine {n}")
    for n in range(700)
] + [LogLine((START + 3590) * SECOND, "dev", "controller", "controller", MARKUP, "err", MARKUP)]


class Fixed(FakeMetrics):
    """A query that is a number gives that number."""

    def instant(self, promql, at=None):
        if promql.replace(".", "").isdecimal():
            return {"resultType": "scalar", "result": [at, promql]}
        return super().instant(promql, at)


FIGURES = {
    ("512", "MiB"): "512 MiB",
    ("1048576", "MiB"): "1 TiB",
    ("268435456", "bytes"): "256 MiB",
    ("1536", "bytes/s"): "1.5 KiB/s",
    ("0.5", "ratio"): "50 %",
    ("9090", "microseconds"): "9.09 ms",
    ("90", "seconds"): "1.5 min",
    ("12345", "count"): "12,345",
    ("0.0001", "cores"): "<0.001 cores",
}
OWN = {
    "title": MARKUP,
    "description": MARKUP,
    "panels": [
        {"title": MARKUP, "section": MARKUP, "description": MARKUP, "query": "x", "by": ["job_name"]},
        {"title": "Refused", "query": "refuse"},
        {
            "title": "Figures",
            "type": "stat",
            "width": 24,
            "queries": [{"query": n, "unit": u} for n, u in FIGURES],
        },
    ],
}


def alert(name, severity, node, *times):
    labels = {"alertname": name, "severity": severity, "cluster": "dev", "node": node}
    return (labels, *(START + at for at in times))


ALERTS = [
    alert("Over", "critical", "worker-2", 600, 610, 900),
    alert(MARKUP, "warning", "worker-10", 3000, 3010, 9000),
    alert("Soon", "warning", "", 3595, 9000, 9000),
]


def built(cluster="dev", later=0, names=NAMES, lines=LINES):
    own = [UserDashboard("own.json", json.dumps(OWN, ensure_ascii=False))]
    return report.build(
        Fixed(names, alerts=ALERTS),
        FakeLogs(lines),
        Scope("sind", cluster, START + later, START + 3600 + later),
        own,
    )


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "report.html"
    file.write_text(page.html(built()), encoding="utf-8")
    return file.as_uri()


@pytest.fixture(scope="module")
def shared_visit(chromium, url):  # noqa: F811
    return Visit(chromium, url)


@pytest.fixture
def opened(shared_visit, url):
    """Tests share the page, and each leaves it unfiltered and unzoomed."""
    yield shared_visit
    assert (shared_visit.complaints, shared_visit.requests) == ([], [url])


def x_range(card):
    return card.locator(".plot").evaluate("plot => plot.layout.xaxis.range")


def test_every_chart_is_drawn_after_the_summary(opened):
    assert opened.charts_drawn() == charts_of(msgspec.to_builtins(built()))
    titles = opened.page.locator("h1, h2").all_text_contents()
    assert titles[:3] == ["Cluster dev", "Slurm cluster", "Nodes"]
    expect(opened.page.locator(".findings")).to_contain_text('Panel "Refused" failed')
    expect(opened.card("Refused").locator(".error")).to_have_text("prometheus refuses the query: as asked")


def test_markup_in_any_text_stays_text(opened):
    own = opened.page.locator(".board").last
    assert own.locator("h2, h3, h4").all_text_contents()[:3] == [MARKUP] * 3
    assert any(text.startswith(MARKUP) for text in own.locator(".legend button").all_text_contents())
    assert MARKUP in opened.card("Nodes now").locator("td").all_text_contents()
    assert opened.card("Error and warning lines").locator(".message").all_text_contents() == [MARKUP]
    own.locator(".plot").first.scroll_into_view_if_needed()
    expect(own.locator(".plot").first).to_be_in_viewport()
    own.locator(".plot").first.hover()
    own.locator(".plot").first.hover(position={"x": 200, "y": 50})
    assert MARKUP in opened.page.locator("#tip span").all_text_contents()
    assert opened.page.locator("img").count() == 0


def test_the_summary_shows_the_alerts_of_the_period(opened):
    counts = opened.page.locator(".findings li", has_text="Alerts").locator("b")
    assert counts.all_text_contents() == ["1 firing", "1 pending", "1 resolved"]
    assert counts.last.get_attribute("data-tone") == "warn"
    rows = opened.page.locator("#summary .alert")
    assert len({round(state.bounding_box()["height"]) for state in rows.locator(".state").all()}) == 1
    assert [row.locator(".state, .what > *, button").all_text_contents() for row in rows.all()] == [
        ["firing", MARKUP, "warning", "worker-10", "since 08:50:00 · 10\u00a0min"],
        ["pending", "Soon", "warning", "since 08:59:55 · 5\u00a0s"],
        ["resolved", "Over", "critical", "worker-2", "08:10:00 \u2013 08:15:00 · 5\u00a0min"],
    ]
    rows.last.locator("button").click()
    expect(opened.page.locator("#unzoom")).to_contain_text("08:07:00 \u2013 08:18:00")
    opened.page.locator("#unzoom").click()


def test_figures_are_written_in_their_units(opened):
    assert opened.card("Figures").locator("strong").all_text_contents() == list(FIGURES.values())


def test_a_table_sorts_by_value(opened):
    card = opened.card("Nodes now")
    table = next(each.data for each in built().dashboards[1].panels if each.title == "Nodes now")
    column = [each.name for each in table.columns].index("Memory used")
    rising = [row[0] for row in sorted(table.rows, key=lambda row: row[column])]
    for title, names in (
        ("Memory used", rising[::-1]),
        ("Memory used", rising),
        ("Node", [MARKUP, "controller", "worker-2", "worker-10"]),
    ):
        card.locator("th", has_text=title).get_by_role("button").click()
        assert card.locator("td:first-child").all_text_contents() == names


def test_logs_are_searched_literally_and_a_node_leads_to_its_lines(opened):
    card = opened.card("Journal")
    count, search = card.get_by_role("status"), card.get_by_label("Search")
    for text, found in (("ROUTINE 69", 11), ("routine .", 0), ("`${1}` &amp; \\", 1)):
        search.fill(text)
        expect(count).to_have_text(f"{found} of 701 lines")
    assert card.locator("mark").all_text_contents() == ["`${1}` &amp; \\"]
    opened.card("Nodes now").get_by_role("link", name="worker-10").click()
    expect(count).to_have_text("350 of 701 lines")
    expect(card).to_be_in_viewport()
    card.locator(".lines").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(card.locator(".line")).to_have_count(350)
    card.get_by_label("node", exact=True).select_option("")
    card.get_by_label("level", exact=True).select_option("err")
    expect(count).to_have_text("1 of 701 lines")
    card.get_by_label("level", exact=True).select_option("")


def test_a_drag_zooms_every_chart_and_the_logs(opened):
    card, other = opened.card("Nodes by state"), opened.card("Jobs by state")
    card.scroll_into_view_if_needed()
    whole, box = x_range(other), card.locator(".plot").bounding_box()
    mouse = opened.page.mouse
    mouse.move(box["x"] + 200, box["y"] + 60)
    mouse.down()
    mouse.move(box["x"] + 300, box["y"] + 60, steps=4)
    mouse.up()
    expect(opened.card("Journal").get_by_role("status")).to_contain_text(" of 701 lines")
    assert whole[0] < x_range(other)[0] < x_range(other)[1] < whole[1]
    assert x_range(card) == x_range(other)
    opened.page.locator("#unzoom").click()
    expect(opened.card("Journal").get_by_role("status")).to_have_text("701 lines")
    assert x_range(other) == whole


def test_events_are_listed_and_marked_on_the_charts(opened):
    expect(opened.page.locator(".events li").first).to_have_text("power cut: worker-208:00:00")
    assert opened.card("Nodes by state").locator(".shapelayer path").count() == 3


def test_fits_a_phone_and_follows_its_dark_mode(visit, url):  # noqa: F811
    phone = visit(
        url, viewport={"width": 360, "height": 740}, color_scheme="dark", is_mobile=True, has_touch=True
    )
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 360
    assert phone.card("CPUs").locator("svg").first.bounding_box()["width"] > 280
    body = phone.page.locator("body")
    expect(body).to_have_css("background-color", "rgb(14, 17, 23)")
    phone.page.locator("#theme").tap()
    expect(body).to_have_css("background-color", "rgb(244, 245, 248)")


def test_a_served_page_refreshes_without_losing_the_readers_place(visit):  # noqa: F811
    now = {"later": 0}

    def build(cluster):
        if "failure" in now:
            raise now["failure"]
        return built(cluster, **now)

    with Server(0, build=build, clusters=lambda: ["dev", "prod"], default="dev", refresh=1) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        served = visit(server.url)
        tab, journal, period = served.page, served.card("Journal"), served.page.locator("#summary .heading")
        served.card("Nodes now").locator("th", has_text="Node").get_by_role("button").dblclick()
        journal.get_by_label("Search").fill("routine")
        journal.locator(".lines").evaluate("list => list.scrollTop = 300")
        journal.evaluate("card => card.scrollIntoView()")
        place, first = journal.bounding_box()["y"], journal.locator(".message").first.text_content()

        newer = LogLine((START + 3610) * SECOND, "dev", "db", "db", "", "info", "routine news")
        now.update(later=60, names=(*NAMES, "worker-11", "worker-12"), lines=[*LINES, newer])
        expect(period).to_contain_text("09:01:00 UTC")
        assert journal.bounding_box()["y"] == pytest.approx(place, abs=1)
        assert journal.locator(".lines").evaluate("list => list.scrollTop") == 300
        assert journal.locator(".message").first.text_content() == first
        expect(journal.get_by_label("Search")).to_be_focused()
        assert served.card("Nodes now").locator("td").first.text_content() == "worker-12"
        journal.locator(".lines").evaluate("list => list.scrollTop = 0")
        expect(journal.locator(".message").first).to_have_text("routine news")

        tab.get_by_label("Cluster", exact=True).select_option("prod")
        expect(tab.locator("h1")).to_have_text("Cluster prod")
        assert tab.url == f"{server.url}?cluster=prod"
        assert served.complaints == []
        assert all(request.startswith(server.url) for request in served.requests)

        now["failure"] = SindError("docker is away")
        expect(tab.get_by_role("alert")).to_have_text("Not updated since 09:01:00 UTC: docker is away")
        tab.close()
        served.complaints.clear()  # Chromium logs each status 503.
        server.shutdown()
