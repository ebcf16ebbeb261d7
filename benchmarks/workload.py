"""Measures `sind workload run`: punctuality, peak rate and memory, or with --paper a known schedule."""

import argparse
import json
import os
import statistics
import sys
import time

from benchmarks.harness import bound, ratio, realm
from sind_monitoring.query.jobs.model import seconds
from tests.support.sind import Sind, eventually

CLUSTER = {
    "monitoring": True,
    "users": ["alice"],
    "nodes": ["controller", "submitter", {"role": "worker", "count": 4, "cpus": 32}],
}
# On two CPUs, `wide` must wait for `long`. Only backfill lets `short` use the idle CPU meanwhile.
PAPER_LOAD = [
    {"name": "long", "runtime": "10s", "timeLimit": "5m"},
    {"name": "wide", "runtime": "4s", "timeLimit": "5m", "cpus": 2, "start": "1s"},
    {"name": "short", "runtime": "5s", "timeLimit": "1m", "start": "2s"},
]
# The makespan, and the waits of the three.
PAPER = {"builtin": (19, (0, 9, 12)), "backfill": (14, (0, 9, 0))}
LOOP = """
began=$(date +%s%N)
for job in $(seq {count}); do sbatch --parsable --hold --output=/dev/null --wrap='sleep 0' > /dev/null; done
echo $(($(date +%s%N) - began))
"""


def replay(sind: Sind, *options: str, **job_class: object) -> dict:
    (sind.folder / "load.yaml").write_text(
        json.dumps({"jobs": [{"user": "alice", "runtime": 0, **job_class}]})
    )
    result = sind.json("workload", "run", "load.yaml", *options)
    assert result["workload"]["submitted"] == job_class["count"], result["workload"]
    return result


def punctuality(sind: Sind, count: int, rate: float) -> None:
    """The jobs run meanwhile. Slurm's own submit times confirm the figure, to their whole second."""
    record = replay(sind, count=count, arrivals=f"{1 / rate:f}s", name="timed")["workload"]
    bound(f"p99 lateness at {rate:g} jobs a second", record["late_seconds"]["p99"], 1, "s")
    jobs = sind.json("job", "list", "--name", "timed")["jobs"]
    dues = (record["start"] + (int(job["comment"].partition("#")[2]) - 1) / rate for job in jobs)
    late = [abs(seconds(job["submit_time"]) - int(due)) for job, due in zip(jobs, dues, strict=True)]
    print(f"{'the same by Slurm, whole seconds':<34}{statistics.quantiles(late, n=100)[98]:7.0f} s")


def peak_rate(sind: Sind, count: int) -> None:
    """The jobs are held, so that both measure submission alone."""
    ours, loops = [], []
    for _ in range(3):
        loops.append(int(sind.sh(LOOP.format(count=count), user="alice")) / 1e9)
        sind.sh("scancel --user=alice")
        eventually(lambda: not sind.sh("squeue -h"))
        ours.append(replay(sind, count=count, options=["--hold"])["workload"]["late_seconds"]["max"])
    ours_seconds, loop_seconds = statistics.median(ours), statistics.median(loops)
    share = loop_seconds / ours_seconds
    ratio(f"{count} jobs at once, against a loop", ours_seconds, loop_seconds, 1 / 0.8)
    print(f"{'peak rate':<34}{count / ours_seconds:7.0f} a second, {share:.2f} of the loop's")


def long_trace(sind: Sind, rows: int) -> None:
    with (sind.folder / "long.swf").open("w") as file:
        file.writelines(
            f"{n} {rows - n} 0 1 1 -1 -1 1 60 -1 1 {n % 50} 1 -1 -1 -1 -1 -1\n" for n in range(rows)
        )
    began = time.perf_counter()
    with sind.start("workload", "run", "long.swf", "--limit", "10", "--speed", "10") as command:
        _, status, usage = os.wait4(command.pid, 0)
        assert status == 0, command.stderr.read()
    print(f"{f'10 jobs of {rows} rows':<34}{time.perf_counter() - began:7.2f} s")
    bound("its memory", usage.ru_maxrss / 1024, 150, "MiB")


def paper(scheduler: str) -> None:
    """With an Epilog, the end of a job starts the scheduler at once."""
    main = f"SchedulerType=sched/{scheduler}\nSchedulerParameters=batch_sched_delay=0,bf_interval=1\n"
    cluster = {"monitoring": True, "defaults": {"cpus": 2}, "slurm": {"main": f"{main}Epilog=/bin/true\n"}}
    with realm() as sind:
        sind.create(cluster, "--stack", "lite")
        run = sind.json("workload", "run", "-", input=json.dumps({"jobs": PAPER_LOAD}))
    makespan, waits = PAPER[scheduler]
    for name, measured, wanted in (
        ("makespan", run["makespan_seconds"], makespan),
        ("mean wait", run["wait_seconds"]["mean"], statistics.fmean(waits)),
        ("longest wait", run["wait_seconds"]["max"], max(waits)),
    ):
        verdict = "holds" if round(abs(measured - wanted), 2) <= 1 else "MISSED"
        print(f"{f'{scheduler}: {name}':<34}{measured:7.2f} s, on paper {wanted:5.2f}, within 1: {verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=20, help="jobs a second")
    parser.add_argument("--paper", action="store_true", help="only hold a small load against its schedule")
    options = parser.parse_args()
    if options.paper:
        for name in PAPER:
            paper(name)
        sys.exit()
    with realm() as sind:
        sind.folder.chmod(0o777)
        sind.create(CLUSTER, "--stack", "lite")
        punctuality(sind, options.jobs, options.rate)
        peak_rate(sind, options.jobs // 2)
        long_trace(sind, options.jobs * 1000)
