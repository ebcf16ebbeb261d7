"""From the hooks' lines to a job's record."""

import pytest

from sind_monitoring.cli import job_text
from sind_monitoring.cluster.job_control import exit_code
from sind_monitoring.exporter.history_use import Figure
from sind_monitoring.query.jobs import recorded
from sind_monitoring.query.jobs.describe import Setting, describe
from sind_monitoring.query.jobs.samples import Sampled
from sind_monitoring.query.jobs.slurm import AccountedStep
from tests.support.job_lines import START, cgroup, run_line, step_lines

MIB = 2**20
TWO_NODES = {"nodes": "worker-[0-1]", "tres_fmt_alloc_str": "cpu=4,mem=400M,node=2"}


def job(run=None, steps=b"", other=b"", accounted=(), sampled=None, **setting):
    kept = recorded.parse(
        {
            "controller/jobs/runs.jsonl": run or run_line(),
            "worker-0/jobs/steps.jsonl": steps,
            "worker-1/jobs/steps.jsonl": other,
        }
    )
    assert kept.damaged == 0
    return describe(kept.runs[0], Setting(START + 99, **setting), kept.steps.get(1, []), accounted, sampled)


def test_a_completed_job_has_the_hooks_figures_and_its_true_times():
    made = job(steps=step_lines())
    assert made.cpu_time == Figure(9, "cpu_time", "hook", False)
    assert made.peak_memory == Figure(150 * MIB, "resident", "hook", True)
    assert (made.start_time, made.end_time) == ("2026-12-25T03:58:38.250Z", "2026-12-25T03:58:48.250Z")
    assert (made.wait_seconds, made.elapsed_seconds) == (1, 10)
    assert (made.cpu_efficiency, made.memory_efficiency) == (0.9, 0.75)
    assert (made.exit_code, made.oom_kills, made.memory_limit_enforced) == (0, None, False)
    assert "nothing enforces" in job_text.details(made)


def test_times_stay_within_the_seconds_that_slurm_gives():
    made = job(run_line(state="CANCELLED"), step_lines(start=START + 3, end=START + 40))
    assert (made.start_time, made.end_time) == ("2026-12-25T03:58:38.999Z", "2026-12-25T03:58:48.999Z")


def test_what_was_not_measured_is_not_zero_and_the_allocation_is_slurms():
    made = job(run_line(**TWO_NODES))
    assert (made.nodes, made.cpus, made.memory_per_node_bytes) == (("worker-0", "worker-1"), 4, 200 * MIB)
    assert (made.cpu_time, made.peak_memory, made.cpu_efficiency, made.memory_efficiency) == (None,) * 4
    assert job_text.details(made).count("not measured\n") == 2
    assert job_text.table([made]).split()[-4:] == ["-", "-", "200MiB", "-"]


def test_cpu_time_adds_up_over_steps_and_nodes_and_memory_is_the_fullest_nodes():
    first = step_lines(**cgroup(50, 1)) + step_lines(step_id=0, **cgroup(40, 2))
    made = job(run_line(**TWO_NODES), first, step_lines(step_id=0, **cgroup(120, 4)))
    assert made.cpu_time == Figure(7, "cpu_time", "cgroup", False)
    assert made.peak_memory == Figure(120 * MIB, "charged", "cgroup", False)


def test_a_step_that_never_ended_makes_lower_bounds():
    made = job(
        run_line(state="NODE_FAIL", **TWO_NODES), step_lines(**cgroup()), step_lines(step_id=0, end=None)
    )
    assert (made.cpu_time.lower_bound, made.peak_memory.lower_bound) == (True, True)
    assert ">=9.5s" in job_text.table([made])
    assert "at least 9.5s" in job_text.details(made)


def test_a_run_has_only_its_own_steps():
    steps = (
        step_lines(start=START - 50, end=START - 40) + step_lines(cpu_us=10**6) + step_lines(start=START + 12)
    )
    assert job(steps=steps).cpu_time.value == 1


def test_a_killed_jobs_cpu_time_is_the_best_lower_bound_or_none():
    killed = run_line(state="CANCELLED"), step_lines(status=15, cpu_us=2000)
    assert job(*killed).cpu_time is None
    accounted = [AccountedStep(START, 3.0, None), AccountedStep(START - 50, 30.0, None)]
    assert job(*killed, accounted=accounted).cpu_time == Figure(3, "cpu_time", "sacct", True)
    sampled = Sampled(cpu_seconds=4.5)
    assert job(*killed, accounted=accounted, sampled=sampled).cpu_time == Figure(
        4.5, "cpu_time", "samples", True
    )


def test_samples_reveal_a_process_that_nobody_waited_for():
    assert job(steps=step_lines(), sampled=Sampled(cpu_seconds=9.1)).cpu_time.source == "hook"
    assert job(steps=step_lines(), sampled=Sampled(cpu_seconds=18)).cpu_time.source == "samples"


def test_sacct_stands_in_for_a_node_without_the_plugin():
    made = job(accounted=[AccountedStep(START, 2.0, 100 * MIB)])
    assert made.cpu_time == Figure(2, "cpu_time", "sacct", False)
    assert made.peak_memory == Figure(100 * MIB, "resident", "sacct", True)


def test_charged_and_unreclaimable_memory_are_each_named():
    made = job(steps=step_lines(**cgroup(290, limit_mib=400)), sampled=Sampled(unreclaimable=90 * MIB))
    text = job_text.details(made)
    assert "290MiB, 145% of what it asked for (charged, file cache included; from the job's cgroup)" in text
    assert "Unreclaimable: at least 90MiB (heap and shared memory; from samples)" in text


@pytest.mark.parametrize(
    ("run", "step", "killer", "code"),
    [
        ({}, {"host_oom_kills": 1}, None, 0),
        ({"state": "FAILED", "exit_code": 3 << 8}, {"status": 3 << 8, "host_oom_kills": 1}, None, 3),
        ({"state": "FAILED", "exit_code": 9}, {"status": 9}, "signal", 137),
        (
            {"state": "FAILED", "exit_code": 137 << 8},
            {"status": 137 << 8, "host_oom_kills": 1},
            "node_memory",
            137,
        ),
        (
            {"state": "OUT_OF_MEMORY", "exit_code": 253},
            {"status": 9, **cgroup(kills=1, ooms=1)},
            "job_memory_limit",
            137,
        ),
        ({"state": "OUT_OF_MEMORY", "exit_code": 253}, {"status": 0, **cgroup(kills=1)}, "node_memory", 1),
        ({"state": "FAILED", "exit_code": 9}, {"status": 9, "host_oom_kills": 1, **cgroup()}, "signal", 137),
        ({"state": "TIMEOUT"}, {"status": 15}, "time_limit", 143),
        ({"state": "CANCELLED"}, {"status": 0}, "cancel", 1),
        ({"state": "NODE_FAIL", "exit_code": 1}, {"end": None}, "node_failure", 1),
    ],
)
def test_who_killed_it_and_what_wait_exits_with(run, step, killer, code):
    made = job(run_line(**run), step_lines(**step))
    assert (made.killed_by, exit_code(made)) == (killer, code)


def test_slurms_polling_counts_as_the_jobs_own_limit():
    lines = run_line(state="FAILED", exit_code=9), step_lines(status=9, largest_rss_kib=300 * 1024)
    assert job(*lines).killed_by == "signal"
    made = job(*lines, polled_limit=True)
    assert (made.killed_by, made.memory_limit_enforced) == ("job_memory_limit", True)


@pytest.mark.parametrize(
    ("run", "step", "advice"),
    [
        ({}, cgroup(), "the request fits"),
        ({}, {}, "its CPUs fit; its memory fits if what was seen was its peak"),
        ({}, {"largest_rss_kib": 190 * 1024}, "it used at least 95% of its memory: ask for at least --mem"),
        ({}, cgroup(40), "it used 20% of its memory: --mem=64M is enough"),
        (
            {},
            {"largest_rss_kib": 40 * 1024},
            "it was seen to use 20% of its memory: if that was its peak, --mem=64M",
        ),
        ({}, {"largest_rss_kib": 300 * 1024}, "it used more memory than it asked for"),
        ({}, cgroup(200), "it filled its memory, but that counts file cache"),
        ({"tres_fmt_alloc_str": "cpu=4,mem=200M,node=1"}, cgroup(), "it kept 0.9 of 4 CPUs busy: ask for 1"),
        (
            {"tres_fmt_alloc_str": "cpu=2,mem=200M,node=1"},
            cgroup(cpu_seconds=10),
            "it kept 1.0 of 2 CPUs busy",
        ),
        ({}, cgroup(cpu_seconds=19), "it kept 1.9 CPUs busy but asked for 1: ask for 2"),
        ({"state": "TIMEOUT", "time_limit": 5}, {}, "it needs more time; try --time=10"),
        ({"end_time": START}, {"end": START + 0.5}, "it was too short to be sized"),
    ],
)
def test_advice(run, step, advice):
    assert job(run_line(**run), step_lines(**step)).advice.startswith(advice)


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        (
            "a-%A-%a-%b-%N-%n-%s-%t-%J-%3r-%%-%q.out",
            "/data/a-1-4294967294-4-worker-0-0-batch-0-1-000-%-%q.out",
        ),
        ("/logs/%x-%4j-%u", "/logs/%j-0001-alice"),
        ("e\\%j", "/data/e%j"),
        (None, None),
    ],
)
def test_the_output_file_is_named_as_slurm_names_it(pattern, name):
    assert job(run_line(std_out=pattern, name="%j")).output_file == name


def test_damage_spoils_only_its_own_line_and_only_a_controller_records_runs():
    bad = [b"\n{cut", b"\n[]\n", b"\n" + b"[" * 10**5 + b"\n", run_line(format=2), run_line(job_id="7")]
    bad += [run_line(end_time=10**15), run_line(job_state=99)]
    kept = recorded.parse(
        {
            "controller-backup/jobs/runs.jsonl": run_line(1)
            + b"".join(bad)
            + run_line(2, name="\ud800")
            + b'{"for',
            "worker-0/jobs/runs.jsonl": run_line(3),
            "worker-0/metrics/jobs/steps.jsonl": step_lines(),
        }
    )
    assert ([run.job_id for run in kept.runs], kept.damaged, kept.steps) == ([1, 2], len(bad), {})
    assert kept.runs[1].name == "?"


@pytest.mark.parametrize(
    ("run", "explanation"),
    [
        ({"exit_code": 4021}, "it could not open its output file /data/slurm-1.out"),
        (
            {"exit_code": 4021, "std_err": "/e", "std_in": "in"},
            "it could not open its output file /data/slurm-1.out "
            "or its error file /e or its input file /data/in",
        ),
        ({"exit_code": 4020}, "slurmd could not run its script"),
    ],
)
def test_a_job_that_could_not_be_launched_was_not_killed(run, explanation):
    made = job(run_line(state="FAILED", **run), step_lines())
    assert (made.explanation, made.exit_signal, made.killed_by, exit_code(made)) == (
        explanation,
        None,
        None,
        1,
    )


def test_a_real_time_signal_stays_a_signal():
    assert job(run_line(state="FAILED", exit_code=53)).exit_signal == 53


def test_the_output_file_keeps_the_name_that_the_job_started_with():
    made = job(run_line(std_out="%x.out", name="later"), step_lines(end=None, name="first") + step_lines())
    assert (made.name, made.output_file) == ("later", "/data/first.out")
