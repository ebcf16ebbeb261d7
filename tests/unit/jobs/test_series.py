"""The exporter's series of the runs that have ended."""

import os

import pytest

from sind_monitoring.exporter.history import MOST_RUNS, Histories
from sind_monitoring.exporter.listing import Cluster, Node
from tests.support.job_lines import START, kept_row, run_line, step_lines


class Volume:
    def __init__(self, root):
        self.root, self.now = root, 0
        self.histories = Histories(str(root), lambda: self.now)

    def append(self, node, content):
        path = self.root / "dev" / node / "jobs" / ("steps.jsonl" if "worker" in node else "runs.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(content)
        return path

    def scrape(self, name="", container="first", created=0):
        self.now += 15
        cluster = Cluster("sind", "dev", 15, (Node("controller", "controller", container, {}),), created)
        samples = [sample for sample in self.histories.samples(cluster) if sample[2] is not None]
        return [(labels, value) for family, labels, value in samples if family.endswith(name)]

    def jobs(self, **options):
        return [int(labels["job_id"]) for labels, _ in self.scrape("_cpus", **options)]


@pytest.fixture
def volume(tmp_path):
    return Volume(tmp_path)


def test_a_run_is_served_for_a_minute_with_its_own_times(volume):
    assert volume.scrape() == []
    volume.append("controller", run_line(nodes="worker-[0-1]"))
    volume.append("worker-0", step_lines())
    assert [value for _, value in volume.scrape("time_seconds")] == [START - 1, START + 0.25, START + 10.25]
    assert [labels["node"] for labels, _ in volume.scrape("node_info")] == ["worker-0", "worker-1"]
    ((labels, value),) = volume.scrape("peak_bytes")
    assert (labels["source"], labels["lower_bound"], value) == ("hook", "true", 150 << 20)
    assert [volume.jobs() for _ in range(3)] == [[1], [1], []]


def test_half_a_line_and_a_late_step_are_waited_for(volume):
    line = run_line(state="FAILED")
    volume.append("controller", line[:50])
    assert volume.jobs() == []
    volume.append("controller", line[50:])
    assert volume.scrape("cpu_seconds") == []
    volume.append("worker-0", step_lines())
    assert [value for _, value in volume.scrape("cpu_seconds")] == [9]


def test_a_burst_is_bounded_and_loses_nothing(volume):
    numbers = range(1, 5001)
    volume.append("controller", b"".join(map(run_line, numbers)))
    volume.append("worker-0", b"".join(map(step_lines, numbers)))
    scrapes = [[int(labels["job_id"]) for labels, _ in volume.scrape("cpu_seconds")] for _ in range(12)]
    assert max(map(len, scrapes)) == MOST_RUNS
    assert {number for scrape in scrapes for number in scrape} == set(numbers)
    assert scrapes[-1] == []


def test_a_run_that_both_controllers_recorded_is_one_series(volume):
    volume.append("controller", run_line(state="REQUEUED") + run_line(restart_cnt=1))
    volume.append("controller-backup", run_line(restart_cnt=1))
    assert [labels["run"] for labels, _ in volume.scrape("_cpus")] == ["1", "2"]


def test_an_id_that_is_used_again_is_another_series(volume):
    volume.append("controller", run_line(original_sluid="s1") + run_line(original_sluid="s2"))
    assert [labels["sluid"] for labels, _ in volume.scrape("_cpus")] == ["s1", "s2"]


def test_squeues_row_takes_a_suspension_out_of_the_elapsed_time(volume):
    path = volume.append("controller", run_line())
    assert [value for _, value in volume.scrape("elapsed_seconds")] == [10]
    path.with_name("squeue.txt").write_bytes(kept_row(TimeUsed="0:04"))
    assert [value for _, value in volume.scrape("elapsed_seconds")] == [4]


@pytest.mark.parametrize(
    ("requests", "elapsed"),
    [
        ([(3, "suspend", "1"), (7, "resume", "1")], 6),
        ([(3, "suspend", "9")], 3),
        ([(3, "suspend", "9_[1-3]"), (5, "resume", "9_2")], 8),
        ([(3, "suspend", "9_*"), (5, "resume", "9_[0-4:2]")], 8),
        ([(3, "suspend", "9_3"), (3, "suspend", "11"), (-3, "suspend", "1"), (30, "suspend", "1")], 10),
    ],
)
def test_a_suspension_before_a_requeue_is_not_elapsed(volume, requests, elapsed):
    path = volume.append("controller", run_line(state="REQUEUED", array_job_id=9, array_task_id=2))
    assert [value for _, value in volume.scrape("elapsed_seconds")] == [10]
    lines = (f"1 {START + at} {verb} {name}\n" for at, verb, name in requests)
    path.with_name("suspensions.txt").write_text("".join(lines))
    assert [value for _, value in volume.scrape("elapsed_seconds")] == [elapsed]


def test_a_new_cluster_of_the_same_name_starts_afresh(volume):
    path = volume.append("controller", run_line(1))
    assert volume.jobs() == [1]
    path.write_bytes(run_line(2) + run_line(3))
    assert volume.jobs(container="second") == [2, 3]


def test_the_same_id_in_a_new_cluster_of_the_same_name_is_another_series(volume):
    volume.append("controller", run_line(1))
    assert {labels["cluster_created"] for labels, _ in volume.scrape()} == {"1970-01-01T00:00:00Z"}
    again = volume.scrape(container="second", created=61.5)
    assert {labels["cluster_created"] for labels, _ in again} == {"1970-01-01T00:01:01Z"}


def test_links_pipes_and_endless_lines_do_no_harm(volume, tmp_path):
    (tmp_path / "elsewhere").write_bytes(run_line(9))
    link, pipe = volume.append("controller-backup", b""), volume.append("worker-0", b"")
    link.unlink()
    link.symlink_to(tmp_path / "elsewhere")
    pipe.unlink()
    os.mkfifo(pipe)
    volume.append("controller", b"x" * 2**20 + run_line(1))
    assert volume.jobs() == [1]
