"""The folders of `$SIND_METRICS_DIR` as the exporter serves them."""

import fcntl
import itertools
import os
import struct
import time
from contextlib import contextmanager

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from sind_monitoring.config.keys.monitoring import MAX_INTERVAL
from sind_monitoring.exporter.job_metrics import KEPT_SECONDS, LAST_INTERVALS, JobMetrics
from sind_monitoring.exporter.listing import Cluster, Node
from sind_monitoring.exporter.series import Scrape
from sind_monitoring.exporter.text_format import Text

NODES = (Node("controller", "controller", "", {}), *(Node(f"worker-{n}", "worker", "", {}) for n in (0, 1)))
SKIPPED = "sind_job_metrics_skipped_files"


class Site:
    def __init__(self, root):
        self.root, self.now, self.timer = root, time.time(), itertools.repeat(0)
        self.metrics = JobMetrics(str(root), lambda: self.now, lambda: next(self.timer))

    def folder(self, job, node="worker-0", **files):
        folder = self.root / "dev" / node / "metrics" / str(job)
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / f"{name}.prom").write_text(text)
        return folder

    def scrape(self, interval=10):
        scrape, text, cluster = Scrape(), Text(), Cluster("lab", "dev", interval, NODES)
        scrape.add_samples(cluster, self.metrics.samples(cluster, text))
        families = text_string_to_metric_families((text.encode() + generate_latest(scrape)).decode())
        return [sample for family in families for sample in family.samples]

    def names(self):
        return [sample.name for sample in self.scrape()]

    def outcome(self):
        """The names that are served, and the skipped files."""
        samples = self.scrape()
        skipped = {
            (s.labels["file"], s.labels["reason"], s.labels["line"]): s.value
            for s in samples
            if s.name == SKIPPED
        }
        return {sample.name for sample in samples} - {SKIPPED}, skipped


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@contextmanager
def step(folder):
    """Holds the folder as the SPANK plugin does."""
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 0, 0))
    yield
    os.close(descriptor)


def many(count, name="many"):
    return "".join(f'{name}{{n="{n}"}} 1\n' for n in range(count))


def test_each_series_gets_its_job_and_node_whatever_it_claims(site):
    site.folder(1, a='# TYPE n_total counter\nn_total{job_id="2"} 3\n')
    site.folder(2, "worker-1", a="# TYPE n_total gauge\nn_total 4\n")
    for stray in (site.folder(3, "controller"), site.folder("03"), site.folder(".bin")):
        (stray / "a.prom").write_text("stray 1\n")
    (site.folder(1) / "a.tmp").write_text("draft 1\n")
    place = {"realm": "lab", "cluster": "dev", "role": "worker"}
    assert [(s.name, s.labels, s.value) for s in site.scrape()] == [
        ("n_total", {**place, "node": "worker-0", "job_id": "1", "exported_job_id": "2"}, 3),
        ("n_total", {**place, "node": "worker-1", "job_id": "2"}, 4),
    ]


def test_a_bad_file_is_counted_and_spoils_no_other(site):
    folder = site.folder(
        1,
        a='good{x="1",y="2"} 1\n',
        again='half 1\ngood{y="2",z="",x="1"} 2\n',
        bad="half 1\nno number\n",
        large="half 1\n" + "#" * 2**16 + "\n",
        twice="half 1\nhalf 2\n",
        empty="",
    )
    for name in (b"\xff.prom", b"\xfe.prom", b"\n.prom"):
        (folder / os.fsdecode(name)).write_text("sind_node_up 0\n")
    assert site.outcome() == (
        {"good"},
        {
            ("again.prom", "duplicate", "2"): 1,
            ("bad.prom", "malformed", "2"): 1,
            ("large.prom", "too_large", ""): 1,
            ("twice.prom", "duplicate", "2"): 1,
            ("\ufffd.prom", "reserved_name", "1"): 3,
        },
    )


def test_no_link_is_followed_and_no_pipe_is_waited_for(site, tmp_path):
    outside = tmp_path / "outside/5"
    outside.mkdir(parents=True)
    (outside / "a.prom").write_text("secret 1\n")
    folder = site.folder(1)
    (folder / "link.prom").symlink_to(outside / "a.prom")
    (folder / "folder.prom").mkdir()
    os.mkfifo(folder / "pipe.prom")
    (folder.parent / "2").symlink_to(outside)
    (tmp_path / "dev/worker-1").mkdir()
    (tmp_path / "dev/worker-1/metrics").symlink_to(outside.parent)
    kinds = ("link", "folder", "pipe")
    assert site.outcome() == (set(), {(f"{kind}.prom", "not_a_file", ""): 1 for kind in kinds})


def test_a_folder_has_limits_too(site):
    site.folder(1, **{f"f{n}": f"s{n} 1\n" + "#" * 60_000 + "\n" for n in range(6)})
    site.folder(2, **{f"f{n}": f"t{n} 1\n" for n in range(513)})
    skipped = [("f4.prom", "too_large", ""), ("f5.prom", "too_large", ""), ("", "too_many_files", "")]
    assert site.outcome() == ({"s0", "s1", "s2", "s3"}, dict.fromkeys(skipped, 1))


def test_series_count_from_the_jobs_start(site):
    with step(site.folder(1, a=many(600, "first"))):
        assert site.outcome() == site.outcome() == ({"first"}, {})
        site.folder(1, a=many(600, "second"))
        assert site.outcome() == (set(), {("a.prom", "too_many_series", "401"): 1})


def test_a_full_scrape_leaves_out_the_largest_jobs(site):
    for job in range(1, 5):
        site.folder(job, a=many(1000))
    site.folder(9, "worker-1", a="small 1\n")
    for _ in range(2):
        site.scrape(interval=1)
    samples = site.scrape(interval=1)
    assert [s.name for s in samples].count("many") == 2000
    assert [(s.name, s.labels["node"], s.value) for s in samples if s.name != "many"] == [
        ("small", "worker-1", 1),
        ("sind_node_metrics_skipped_jobs", "worker-0", 2),
    ]


def test_a_job_for_which_there_was_no_time_has_its_turn_later(site):
    site.folder(1, a="one 1\n")
    site.folder(2, "worker-1", a="two 1\n")
    site.timer = itertools.count(step=1.5)
    assert site.names() == ["one", "sind_node_metrics_skipped_jobs"]
    site.now += 100
    assert site.names() == ["two"]


def test_a_job_is_served_while_it_runs_and_for_three_intervals_more(site):
    with step(site.folder(1, a="value 1\n")):
        site.now += 10 * KEPT_SECONDS
        assert site.names() == ["value"]
        site.now += 100
        assert site.names() == ["value"]
    for seconds, served in ((100, ["value"]), (29, ["value"]), (2, []), (100, [])):
        site.now += seconds
        assert site.names() == served


def test_a_later_step_brings_the_folder_back(site):
    folder = site.folder(1, a="value 1\n")
    site.scrape()
    site.now += 31
    assert site.names() == []
    before = folder.stat().st_ctime_ns
    while folder.stat().st_ctime_ns == before:
        folder.touch()
    assert site.names() == ["value"]


def test_a_new_exporter_leaves_long_ended_jobs_alone(site):
    site.folder(1, a="value 1\n")
    site.now += KEPT_SECONDS + 60
    assert site.names() == []
    assert KEPT_SECONDS > (LAST_INTERVALS + 1) * MAX_INTERVAL
