"""The verdict, the jobs' pages and the folded panels in Chromium, with made-up figures."""

import json
import re

import msgspec
import pytest
from playwright.sync_api import expect

from sind_monitoring.boards import page, report
from sind_monitoring.boards.sampling import Scope
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.verify.model import Check, Finding, Verdict
from tests.browser.test_page import MARKUP
from tests.doubles.fake_sources import FakeLogs
from tests.support.browser import Visit, chromium  # noqa: F401
from tests.support.report_jobs import MIB, START, Scraped, history, job, logged, task

TEXTS = dict.fromkeys(("name", "user", "comment", "output_tail", "output_file", "explanation"), MARKUP)
JOBS = history(
    job(1, end=100),
    job(2, start=100, end=102, time_limit_seconds=60, advice="its CPUs fit"),
    task(3, 77, 80, "FAILED", 10, 200, 3000, exit_code=127, **TEXTS),
    job(4, "PENDING", start=None, end=None, reason="PartitionTimeLimit", explanation="it asks for 2h of 1h"),
    job(5, name="before the wrap", nodes=("worker-9",)),
    job(5, submit=900, start=900, end=901, name="after the wrap", nodes=("worker-9",)),
    *(
        job(number, name="a_workflow_engine's_long_name_" * 3, nodes=("worker-9",))
        for number in range(100, 700)
    ),
)
VERDICT = Verdict(
    *(1, "sind", "dev", START, START + 3600, "fail", (Check("oom", "fail"), Check("logs", "pass"))),
    (
        Finding("errors", "expected", "db", START + 5, START + 5, "harmless", (), reason="a power cut"),
        Finding("oom", "violation", "worker-2", START + 9, START + 9, MARKUP, (f"saw {MARKUP[:20]}",), 2),
    ),
    {"COMPLETED": 604, "OUT_OF_MEMORY": 1},
)
NOTHING = {
    "title": "Nothing",
    "panels": [{"title": "Void", "query": "node_infiniband_x", "empty": "No such."}],
}


class Laptop(Scraped):
    """It has no RDMA adapter, and its labels are as long as real ones."""

    def _series(self, promql):
        if re.search(r"\bnode_(infiniband|ethtool)_", promql):
            return []
        labels = {"job_id": "80", "run": "1", "name": "x" * 64, "cluster_created": "2027-01-15T08:00:00Z"}
        labels["reason"] = "Nodes required for job are DOWN, DRAINED or reserved for jobs in other partitions"
        return [
            ({key: labels.get(key, own) for key, own in row.items()}, at)
            for row, at in super()._series(promql)
        ]


@pytest.fixture(scope="module")
def shared_visit(chromium, tmp_path_factory):  # noqa: F811
    memory = ("sind_job_memory_bytes", {"job_id": "80", "node": "worker-2"}, {300: MIB, 2000: 40 * MIB})
    lines = FakeLogs([logged(200, f"JobId=3_77(80) {MARKUP}")])
    own = [UserDashboard("own.json", json.dumps(NOTHING))]
    built = report.build(
        Laptop(memory, names=("worker-2",)), lines, Scope("sind", "dev", START, START + 3600), own, JOBS
    )
    file = tmp_path_factory.mktemp("page") / "report.html"
    file.write_text(page.html(msgspec.structs.replace(built, verdict=msgspec.to_builtins(VERDICT))), "utf-8")
    return Visit(chromium, file.as_uri(), viewport={"width": 1440, "height": 900})


@pytest.fixture
def opened(shared_visit):
    yield shared_visit
    shared_visit.page.get_by_role("link", name="Summary").click()
    expect(shared_visit.page.locator("#verdict")).to_be_in_viewport()
    assert (shared_visit.complaints, shared_visit.page.locator("img").count()) == ([], 0)


def job_page(opened, name):
    opened.page.evaluate("name => location.hash = `#job/${name}`", name)
    expect(opened.page.locator("#job h1")).to_contain_text(f"Job {name} ")
    return opened.page.locator("#job")


def card(section, title):
    return section.locator(".card", has=section.page.get_by_role("heading", name=title, exact=True))


def heights(chart):
    """The values at which a chart's lines run, once it is drawn."""
    expect(chart.locator(".trace path").first).to_be_attached()
    return set(chart.locator(".plot").evaluate("plot => plot.data.flatMap(({ y }) => y)")) - {None, 0}


def test_it_opens_with_the_verdict(opened):
    first = opened.page.locator("main .card").first
    expect(first.locator(".headline")).to_contain_text(
        "Fail1 violation · jobs: 604 completed, 1 out of memory"
    )
    violation, harmless = first.locator(".alert").all()
    assert violation.locator(".what > *").all_text_contents() == ["worker-2", f"{MARKUP} (2 times)", "oom"]
    expect(harmless).to_be_hidden()
    first.get_by_text("1 finding expected or allowed").click()
    expect(harmless).to_contain_text("a power cut")


def test_a_job_of_two_seconds_has_a_whole_page(opened):
    shown = job_page(opened, "2")
    expect(card(shown, "How it ended")).to_contain_text("It ran for 2 s from 08:01:40 on worker-2.")
    expect(card(shown, "CPU time")).to_contain_text("1.5 s75 % of 1 CPU asked for")
    expect(card(shown, "Peak memory")).to_contain_text("50 MiB25 % of 200 MiB asked for")
    expect(card(shown, "Elapsed")).to_contain_text("2 s3.33 % of 1\u00a0min allowed")
    assert heights(card(shown, "CPU over time")) == {0.75, 1}
    assert heights(card(shown, "Memory over time")) == {50 * MIB, 200 * MIB}
    waited = card(shown, "Why it waited")
    expect(waited).to_contain_text("waited for 1\u00a0min\u00a030\u00a0s")
    waited.get_by_role("link", name="1", exact=True).click()
    expect(shown.locator("h1")).to_have_text("Job 1 wrap")


def test_a_failed_job_shows_its_output_and_lines_as_text(opened):
    shown = job_page(opened, "3_77")
    assert shown.locator("h1").text_content() == f"Job 3_77 {MARKUP}"
    assert shown.locator("pre").all_text_contents() == [MARKUP]
    assert shown.locator(".message").all_text_contents() == [f"JobId=3_77(80) {MARKUP}"]
    expect(card(shown, "How it ended")).to_contain_text("as failed. Its exit code was 127.")
    expect(card(shown, "Memory over time").locator(".legend")).to_contain_text("worker-2")


def test_a_pending_job_says_why(opened):
    expect(card(job_page(opened, "4"), "Why it waits")).to_contain_text(
        "Slurm's reason is PartitionTimeLimit. It asks for 2h of 1h."
    )


@pytest.mark.parametrize("title", ["Runs", "Jobs now", "Each job", "CPU by job", "Jobs by node"])
def test_a_table_or_a_chart_leads_to_the_page_and_back_to_its_place(opened, title):
    source = opened.card(title)
    source.scroll_into_view_if_needed()
    place = source.bounding_box()["y"]
    if title == "Jobs by node":
        source.locator(".plot").click(position={"x": 500, "y": 12})
    else:
        source.get_by_title("The page of job 3_77").click()
    expect(opened.page.locator("#job h1")).to_contain_text("Job 3_77")
    expect(source).to_be_hidden()
    opened.page.go_back()
    expect(source).to_be_visible()
    assert source.bounding_box()["y"] == pytest.approx(place, abs=1)


def test_the_list_finds_every_job_and_both_of_one_id(opened):
    jobs = opened.card("Find a job")
    expect(jobs.locator("td").first).to_have_text("3_77")
    jobs.locator(".scroll").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(jobs.locator("tbody tr")).to_have_count(500)
    jobs.get_by_label("Find a job").fill("THE wrap")
    expect(jobs.get_by_role("status")).to_have_text("2 of 606 jobs")
    jobs.get_by_role("link", name="5").first.click()
    shown = opened.page.locator("#job")
    expect(shown.locator("h1")).to_have_text("Job 5 before the wrap")
    shown.get_by_role("link", name="submitted at 08:15:00").click()
    expect(shown.locator("h1")).to_have_text("Job 5 after the wrap")
    shown.get_by_role("link", name="All jobs").click()
    expect(jobs).to_be_in_viewport()
    jobs.get_by_label("Find a job").fill("")


def test_what_has_nothing_to_show_takes_one_line(opened):
    fabric, whole = opened.page.locator("#sind-fabric"), opened.page.locator(".board").last
    expect(fabric.locator("h4", has_text="Pauses by port")).to_be_hidden()
    expect(fabric.locator("summary")).to_contain_text("Pauses by port")
    assert fabric.locator(".folded").bounding_box()["height"] < 24
    fabric.locator("summary").click()
    expect(fabric.locator("li").first).to_contain_text("takes the hardware")
    expect(whole.locator("summary")).to_have_text("Nothing to show. No such.")
    assert whole.bounding_box()["height"] < 36


def test_no_table_is_cut_off_at_1440_px(opened):
    cut = """tables => tables.filter((one) => one.scrollWidth > one.clientWidth)
        .map((one) => one.closest(".card").querySelector("h4").textContent)"""
    assert opened.card("Runs").locator("th").count() == 16
    assert opened.page.locator(".scroll").evaluate_all(cut) == []
