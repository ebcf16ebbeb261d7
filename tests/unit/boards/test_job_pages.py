"""What a report says of each job, and of jobs in its panels."""

import json
import random

import msgspec
import pytest

from sind_monitoring.boards import job_pages, journal, live, page, report
from sind_monitoring.boards.sampling import Scope
from sind_monitoring.errors import SindError
from sind_monitoring.query.jobs.lines import Attribution
from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.redaction.redactor import Redactor
from tests.doubles.fake_sources import FakeLogs, FakeMetrics
from tests.support.report_jobs import MIB, START, Scraped, history, job, logged, task
from tests.support.reports import Figures, embedded_jobs

HOUR = Scope("sind", "dev", START, START + 3600)
CPU, MEMORY = "sind_job_cpu_seconds_total", "sind_job_memory_bytes"


def built(jobs, metrics=None, lines=()):
    return report.build(metrics or Scraped(), FakeLogs(lines), HOUR, history=jobs)


def figures(jobs, metrics=None):
    return Figures(msgspec.to_builtins(built(jobs, metrics)))


def cores(page):
    return [(first - START, last - START, used) for first, last, used in page.cpu]


def on(node, number=1):
    return {"job_id": str(number), "node": node}


def test_a_job_that_no_scrape_saw_has_its_mean():
    (short,) = built(history(job(1))).jobs
    assert (cores(short), short.nodes) == ([(12, 14, 0.75)], [])


def test_the_cores_add_up_to_the_cpu_time_also_when_one_node_ends_first():
    metrics = Scraped(
        (CPU, on("worker-1"), {110: 10, 125: 25}),
        (CPU, on("worker-2"), {110: 5, 125: 5, 140: 20}),
        (MEMORY, on("worker-2"), {110: MIB, 125: 3 * MIB}),
    )
    (wide,) = built(history(job(1, start=100, end=150, cpu=47, nodes=("worker-1", "worker-2"))), metrics).jobs
    assert cores(wide) == [(100, 110, 1.5), (110, 125, 1), (125, 140, 1), (140, 150, 0.2)]
    assert msgspec.to_builtins(wide.nodes) == [
        {"node": "worker-1", "cpu_seconds": 25, "memory": []},
        {"node": "worker-2", "cpu_seconds": 20, "memory": [(START + 110, MIB), (START + 125, 3 * MIB)]},
    ]


def test_a_scrape_an_instant_after_the_start_makes_no_spike():
    metrics = Scraped((CPU, on("worker-2"), {100.01: 0.05, 115: 15}))
    (running,) = built(history(job(1, "RUNNING", start=100, end=None)), metrics).jobs
    assert cores(running) == [(100, 115, 1)]


def test_a_long_job_has_few_points_and_keeps_its_peak():
    scrapes = range(15, 3600, 15)
    memory = dict.fromkeys(scrapes, MIB) | {1515: 9 * MIB}
    metrics = Scraped(
        (CPU, on("worker-2"), {at: at - 12 for at in scrapes}), (MEMORY, on("worker-2"), memory)
    )
    (long,) = built(history(job(1, "RUNNING", end=None)), metrics).jobs
    assert max(len(long.cpu), len(long.nodes[0].memory)) <= job_pages.MOST_POINTS
    assert (START + 1515, 9 * MIB) in long.nodes[0].memory
    assert {used for _, _, used in long.cpu} == {1}


def test_two_jobs_of_one_id_have_their_own_lines_and_samples():
    jobs = history(job(1, end=50), job(1, submit=900, start=901, end=950))
    lines = [logged(12, "Allocate JobId=1 first"), logged(901, "Allocate JobId=1 second")]
    pages = built(jobs, Scraped((MEMORY, on("worker-2"), {30: 1, 930: 2})), lines).jobs
    assert [[line.message[-6:] for line in one.lines] for one in pages] == [[" first"], ["second"]]
    assert [one.nodes[0].memory for one in pages] == [[(START + 30, 1)], [(START + 930, 2)]]


def test_a_page_has_the_lines_that_name_its_job_oldest_first(monkeypatch):
    monkeypatch.setattr(job_pages, "MOST_LINES", 3)
    own = ["submit JobId=80", "Allocate JobId=3_77(80)", "Requeuing JobId=3_77", "[80.batch] done with step"]
    other = ["Allocate JobId=3_7(9)", "JobId=800", "usec=80"]
    lines = [logged(11 + at, text) for at, text in enumerate(own + other)]
    (one,) = built(history(task(3, 77, 80)), lines=lines).jobs
    assert ([line.message for line in one.lines], one.lines_left_out) == (own[1:], 1)


def test_a_page_has_the_lines_of_its_prolog_and_of_its_sluid():
    def script(at, text):
        return logged(at, text, "worker-2", "", "prolog")

    lines = [
        script(12, "scratch for 1"),
        script(12.1, "scratch for 2"),
        script(13, "disk full"),
        script(99, "late"),
    ]
    lines.append(logged(14, "StepId=sBP1MB59D4W800.batch ended"))
    pages = built(history(job(1, sluid="sBP1MB59D4W800"), job(2)), lines=lines).jobs
    assert [[line.message for line in one.lines] for one in pages] == [
        ["prolog: scratch for 1", "prolog: disk full", lines[-1].message],
        ["prolog: scratch for 2", "prolog: disk full"],
    ]


def test_a_cut_journal_is_told(monkeypatch):
    monkeypatch.setattr(journal, "MOST_COUNTED", 2)
    found = built(history(job(1)), lines=[logged(at, "JobId=1") for at in (11, 12, 13)])
    assert found.warnings == [
        "the jobs' pages have only the log lines since 2027-01-15 08:00:12 UTC; see sind job logs"
    ]


def test_the_reasons_in_its_partition_are_those_seen_while_it_waited():
    def pending(partition, reason, at):
        return "sind_slurm_jobs_pending", {"partition": partition, "reason": reason}, {at: 1}

    metrics = Scraped(
        pending("all,short", "Resources", 30), pending("all", "Priority", 90), pending("gpu", "Licenses", 30)
    )
    assert built(history(job(1, start=60, end=70)), metrics).jobs[0].queue_reasons == ["Resources"]


def test_pages_outlast_dead_sources():
    dead = SindError("it is stopped")
    (one,) = report.build(
        FakeMetrics(failure=dead), FakeLogs(failure=dead), HOUR, history=history(job(1))
    ).jobs
    assert cores(one) == [(12, 14, 0.75)]


def test_every_panel_names_a_task_as_slurm_does_unless_its_number_was_used_twice():
    jobs = history(task(3, 77, 80), job(81), task(4, 1, 82), job(82, submit=99, start=99, end=100))
    found = figures(jobs, Scraped(names=("80", "81", "82", "83")))
    assert list(found.table("Jobs now")) == ["3_77", "81", "82", "83"]
    assert list(found.chart("Memory by job")) == ["job 3_77", "job 81", "job 82", "job 83"]


def test_failed_runs_are_counted_from_the_history():
    jobs = history(
        *(job(number, "FAILED") for number in range(1, 9)),
        job(9, "TIMEOUT"),
        job(10, "DEADLINE", start=None, tasks=2),
        job(11, earlier_runs=(job(11, "NODE_FAIL", 1, 2, 3),)),
        job(12, "CANCELLED"),
        job(13, "FAILED", -30, -20, -10),
    )
    found = figures(jobs)
    assert found.stat("Failed jobs") == {"in this period": 12}
    assert found.stat("Runs ended") == {"in all": 14, "not completed": 13}
    assert found.findings["Failed jobs", "in this period"] == 12
    assert [one["job"]["job_id"] for one in found.report["jobs"]] == list(range(1, 13))


class NoRecords(Scraped):
    def _series(self, promql):
        return [] if "sind_job_record_" in promql else super()._series(promql)


@pytest.mark.parametrize(
    ("jobs", "note"),
    [
        (
            history(job(1), recorded=False, notes=("it lacks a plugin",)),
            "No history of jobs is kept: it lacks a plugin.",
        ),
        (history(job(1)), report.NOT_SCRAPED),
        (history(), "No end of a job is recorded for this period; "),
    ],
    ids=["no history", "not scraped yet", "no job"],
)
def test_an_empty_panel_does_not_deny_that_jobs_ended(jobs, note):
    found = figures(jobs, NoRecords())
    assert found.panels["Runs"]["note"].startswith(note)
    assert found.stat("Runs ended") == (
        {"in all": 1, "not completed": 0} if note is report.NOT_SCRAPED else {}
    )
    assert set(jobs.notes) <= set(found.report["warnings"])


def test_no_text_of_a_job_keeps_a_secret_and_its_times_stay_whole():
    secret = "hunter2-of-the-site"
    texts = dict.fromkeys(("name", "comment", "output_tail", "error_tail", "explanation", "work_dir"), secret)
    jobs = history(job(1, "FAILED", earlier_runs=(job(1, **texts),), **texts), notes=(secret,))
    clean = live.redacted_history(jobs, Redactor((), [secret, "2027"]))
    assert secret not in json.dumps(msgspec.to_builtins(built(clean)))
    assert (clean.jobs[0].output_tail, clean.jobs[0].end_time) == ("[redacted]", jobs.jobs[0].end_time)


def test_5000_jobs_fit_with_all_their_lines():
    dice = random.Random(1)
    jobs = [
        task(1, n, n + 1, "COMPLETED", 1, n / 2 + 2, n / 2 + 2 + dice.uniform(0.1, 1)) for n in range(5000)
    ]
    lines = [
        logged(n / 2 + 2 + dice.random(), f"{what} JobId=1_{n}({n + 1}) SLUID={dice.getrandbits(40):x}")
        for n in range(5000)
        for what in ("Allocate", "Launching", "WEXITSTATUS", "done")
    ]
    html = page.html(built(history(*jobs), lines=lines))
    assert len(html.encode()) < 10_000_000
    assert [len(one["lines"]) for one in embedded_jobs(html)["pages"]] == [4] * 5000


def test_of_too_many_jobs_the_newest_failures_keep_their_output(monkeypatch):
    dice = random.Random(1)

    def noise(size):
        return dice.randbytes(size).hex()

    jobs = [job(n, "FAILED", submit=n / 100, output_tail=noise(500)) for n in range(1, 101)]
    found = built(history(*jobs, *(job(n, name=noise(100)) for n in range(101, 201))))

    def within(budget):
        monkeypatch.setattr(page, "DATA_BYTES", 0)
        monkeypatch.setattr(page, "LEAST_JOB_BYTES", budget)
        assert len(json.loads(page.payload(found))["jobs"]) <= budget
        packed = embedded_jobs(page.payload(found))
        assert packed["total"] == 200
        assert all(one.get("cut") or one["job"]["output_tail"] for one in packed["pages"])
        return [one["job"]["job_id"] for one in packed["pages"] if "cut" not in one], len(packed["pages"])

    assert within(70_000) == (list(range(51, 101)), 200)
    whole, listed = within(12_000)
    assert (whole[-1], listed < 200) == (100, True)


@pytest.mark.parametrize(
    ("at", "next_start", "owners"),
    [(16, 20, ["1"]), (50, 200, ["1"]), (50, 40, ["2"]), (16, 15, ["1", "2"]), (80, 200, [])],
)
def test_a_page_has_the_epilogs_lines_that_job_logs_shows(at, next_start, owners):
    every = history(job(1), job(2, start=next_start, end=300))
    line = LogLine(
        (START + at) * SECOND, "dev", every.jobs[0].nodes[0], "worker", "", "info", "done", "epilog"
    )
    shown = [one.id for one in every.jobs if Attribution(every.jobs).concerns([one], whole_array=True)(line)]
    assert [one.job.id for one in built(every, lines=[line]).jobs if one.lines] == shown == owners
