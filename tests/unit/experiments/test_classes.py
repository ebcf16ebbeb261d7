"""Files of job classes."""

import gzip
import re
import statistics
from collections import Counter
from pathlib import Path

import pytest

from sind_monitoring.errors import InputError
from sind_monitoring.experiments import demo
from sind_monitoring.experiments.workloads import reading

ROOT = Path(__file__).parents[3]
FILE = """\
jobs:
  - name: wide
    count: 3
    start: 2s
    arrivals: 1m
    runtime: 00:01:30
    timeLimit: 5m
    cpus: 4
    nodes: 2
    memory: 1g
    gres: gpu:1
    partition: long
    qos: high
    user: alice
  - {runtime: 5, start: 30s}
"""


def drawn(key, value, field, count=4000):
    jobs = reading.read({"jobs": [{"count": count, "runtime": 1, key: value}]}).requests
    return [getattr(job, field) for job in jobs]


def test_classes_become_jobs_in_the_order_of_their_arrival(tmp_path):
    (tmp_path / "load").write_text(FILE)
    jobs = reading.read(tmp_path / "load").requests
    assert [(job.name, job.submit) for job in jobs] == [
        ("wide", 2),
        ("class-2", 30),
        ("wide", 62),
        ("wide", 122),
    ]
    wide = jobs[0]
    assert (wide.runtime, wide.time_limit, wide.cpus, wide.nodes, wide.memory_per_node) == (
        90,
        300,
        4,
        2,
        1024,
    )
    assert (wide.gres, wide.partition, wide.qos, wide.user) == ("gpu:1", "long", "high", "alice")
    assert (jobs[1].runtime, jobs[1].time_limit, jobs[1].cpus, jobs[1].user) == (5, None, None, "")


@pytest.mark.parametrize(
    "saved",
    [
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        gzip.compress(FILE.encode()),
        f"# a | b | c\n---\nkind: workload\n{FILE}".encode(),
    ],
    ids=["windows", "utf-16", "gzip", "preamble"],
)
def test_a_file_reads_the_same_however_it_is_saved(saved, tmp_path):
    (tmp_path / "clean").write_text(FILE)
    (tmp_path / "saved").write_bytes(saved)
    assert reading.read(tmp_path / "saved").requests == reading.read(tmp_path / "clean").requests


@pytest.mark.parametrize(
    ("value", "mean", "deviation"),
    [
        ({"uniform": ["10s", "40s"]}, 25, 30 / 12**0.5),
        ({"exponential": "20s"}, 20, 20),
        ({"normal": ["1m", "5s"]}, 60, 5),
        ({"lognormal": ["10s", 1.5]}, 10.857, 4.589),
        (["10s", "30s"], 20, 10),
        ({"choice": {"10s": 9, "110s": 1, "1h": 0}}, 20, 30),
    ],
)
def test_a_distribution_has_its_mean_and_deviation(value, mean, deviation):
    values = drawn("runtime", value, "runtime")
    assert statistics.fmean(values) == pytest.approx(mean, abs=4 * deviation / len(values) ** 0.5)
    assert statistics.stdev(values) == pytest.approx(deviation, rel=0.1)


@pytest.mark.parametrize(
    ("text", "minutes"), [("00:10:00", 10), ("10:00", 10), ("1-12", 2160), ("1-12:30", 2190), ("1h30m", 90)]
)
def test_a_time_limit_means_what_it_does_to_sbatch(text, minutes):
    assert drawn("timeLimit", text, "time_limit", count=1) == [minutes * 60]


def test_whole_numbers_include_both_ends_equally():
    counts = Counter(drawn("cpus", {"uniform": [1, 4]}, "cpus"))
    assert [counts[cpus] for cpus in (1, 2, 3, 4)] == pytest.approx([1000] * 4, rel=0.12)
    assert min(drawn("cpus", {"exponential": 1}, "cpus")) == 1


def test_the_seed_decides_the_jobs_and_a_change_to_one_key_leaves_the_others():
    def runtimes(*before, seed=None, top=None, **keys):
        own = {"name": "a", "count": 5, "runtime": {"exponential": 9}, **keys}
        jobs = reading.read({"seed": top, "jobs": [*before, own]}, seed=seed).requests
        return [job.runtime for job in jobs if job.name == "a"]

    assert runtimes() == runtimes(seed=1, top=7) != runtimes(seed=7) == runtimes(top=7)
    assert runtimes() == runtimes({"name": "b", "runtime": [1, 2]}, cpus=[1, 2])
    assert demo.workload(1) == demo.workload(1)
    assert demo.workload(1).requests != demo.workload(2).requests


def test_a_limit_takes_the_first_jobs_and_counts_the_rest():
    classes = [{"count": 5, "runtime": 1, "arrivals": 10, "start": start} for start in (5, 0)]
    workload = reading.read({"jobs": classes}, limit=3)
    assert [job.submit for job in workload.requests] == [0, 5, 10]
    assert workload.skipped == {"it comes after the first 3 jobs": 7}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "load:1: this is not a workload"),
        ("hello world", "load:1: this is not a workload"),
        ("kind: Cluster\nnodes: []", "load:1: kind: this is not a workload"),
        ("- runtime: 1", 'load:1: the job classes have no key above them; put a line "jobs:"'),
        ("jobs: [{runtime: 1, gpus: 1}]", 'unknown key "gpus"; it belongs in gres'),
        ("jobs: [{runtime: 1, time: 1m}]", 'unknown key "time"; it belongs in timeLimit'),
        ("jobs: []", "load:1: jobs: there is no job class"),
        ("count: 3", 'load:1: unknown key "count"; it belongs in an entry of jobs'),
        ("jobs:\n- count: 2", "load:2: jobs[0]: the class has no runtime and no command"),
        (
            "jobs:\n- runtime: 1\n  time_limit: 1m",
            'load:3: jobs[0]: unknown key "time_limit"; did you mean "timeLimit"',
        ),
        ("jobs:\n- runtime: 1\n  timeLimit: 5", "load:3: jobs[0].timeLimit: 5 has no unit; write 5m or 5s"),
        ("jobs:\n- runtime: -1s", 'load:2: jobs[0].runtime: "-1s" is not a duration'),
        ("jobs:\n- runtime: {uniform: [5, 1]}", "runtime.uniform: the first value is above the second"),
        ("jobs:\n- runtime: {uniform: [5]}", "runtime.uniform: two values are needed"),
        ("jobs:\n- runtime: {poison: 5}", 'unknown key "poison"'),
        ("jobs:\n- runtime: {choice: {5: 0}}", "there is nothing to choose from"),
        ("jobs:\n- {runtime: 1, memory: 100}", 'memory: "100" does not fit here; write a size with its unit'),
        ("jobs:\n- {runtime: 1, cpus: 1, nodes: 2}", "cpus: the job has fewer CPUs than nodes"),
        ("jobs:\n- {runtime: 1, options: [--wait]}", "cannot be submitted with --wait"),
        ("jobs:\n- {runtime: 1, options: [job.sh]}", '"job.sh" does not fit here'),
        ("jobs:\n- {runtime: 1, count: 0}", "load: there is no job to replay"),
        ("jobs:\n- &a {runtime: 1, count: 60000}\n- *a", "the classes have 120000 jobs; use at most 100000"),
        ("jobs: [\0]", "load:1: this is not a line of text"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_place(text, message, tmp_path):
    (tmp_path / "load").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        reading.read(tmp_path / "load")
    assert "\n" not in str(caught.value)


def test_the_manuals_and_the_examples_workloads_load(tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reference/experiments.md").read_text(), re.DOTALL)
    assert blocks
    for text in (*blocks, (ROOT / "examples/backfill/workload.yaml").read_text()):
        (tmp_path / "load.yaml").write_text(text)
        assert reading.read(tmp_path / "load.yaml").requests
