"""Runs 5,000 jobs, then measures `sind job list`, the exporter and the report. --cost measures the hooks."""

import argparse
import statistics

from benchmarks.harness import bound, equal, median_time, realm, timed, usage
from tests.support.reports import embedded
from tests.support.sind import Sind, eventually

WORKERS = {"role": "worker", "count": 4, "cpus": 32, "memory": "1g"}
WITHOUT_HOOKS = "JobCompType=jobcomp/filetxt\nJobCompLoc=/dev/null\nPlugStackConfig=/dev/null"
ARRAY = 1000


def run_jobs(sind: Sind, count: int, cluster: str = "default") -> None:
    sizes = [min(ARRAY, count - done) for done in range(0, count, ARRAY)]
    submits = "".join(f"sbatch -Q -o /dev/null -a 1-{size} --wrap true\n" for size in sizes)
    sind.sh(f'{submits}while [ "$(squeue -h | head -1)" ]; do sleep 0.5; done', cluster=cluster, timeout=3600)


def listing(count: int, database: bool) -> None:
    with realm() as sind:
        sind.create(
            {"monitoring": True, "nodes": ["controller", *["db"] * database, WORKERS]}, "--stack", "lite"
        )
        run_jobs(sind, count)
        jobs = sind.json("job", "list")["jobs"]
        assert (
            sum(job["state"] == "COMPLETED" and bool(job["cpu_time"]) for job in jobs) == count == len(jobs)
        )
        for command in (["list"], ["list", "-o", "json"], ["status", jobs[0]["id"]]):
            seconds = median_time(lambda command=command: sind.run("job", *command), 5)
            bound(f"job {' '.join(command)}", seconds, 2, "s")
        served = "count(last_over_time(sind_job_record_cpu_seconds[2h]))"
        eventually(lambda: sind.values(served) == [count], timeout=600, every=5)
        (slowest,) = sind.values('max(max_over_time(scrape_duration_seconds{job="sind-exporter"}[2h]))')
        bound("the exporter's slowest scrape", slowest, 10, "s")
        bound("the exporter's memory", usage(f"{sind.realm}-exporter")[1], 128, "MiB")
        bound("Prometheus's memory", usage(f"{sind.realm}-prometheus")[1], 512, "MiB")
        print(f"{'sind report':<34}{timed(lambda: sind.run('report', '--since', '1d')):8.2f} s")
        page = (sind.folder / "report.html").read_text(encoding="utf-8")
        bound("the report", len(page.encode()) / 1e6, 10, "MB")
        equal(
            "jobs with a page and log lines",
            sum(bool(one.get("lines")) for one in embedded(page)["jobs"]),
            count,
        )


def cost(count: int) -> None:
    """CPU time is the steadier figure: with enough slots, the host's CPUs are what limits throughput."""
    with realm() as sind:
        results: dict[str, list[tuple[float, float]]] = {"hooks": [], "none": []}
        for name, main in (("hooks", ""), ("none", WITHOUT_HOOKS)):
            nodes = ["controller", WORKERS | {"count": 1}]
            sind.create(
                {"name": name, "monitoring": True, "slurm": {"main": main}, "nodes": nodes}, "--stack", "lite"
            )

        def cpu_seconds(name: str) -> float:
            return sum(usage(f"{sind.realm}-{name}-{node}")[0] for node in ("controller", "worker-0"))

        for name in [*results] * 3:
            before = cpu_seconds(name)
            seconds = timed(lambda name=name: run_jobs(sind, count, name))
            results[name].append((count / seconds, (cpu_seconds(name) - before) / count * 1000))
        for name, runs in results.items():
            rate, cpu = map(statistics.median, zip(*runs, strict=True))
            print(f"{name:<8}{rate:6.1f} jobs a second, {cpu:5.1f} ms of CPU a job")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument("--db", action="store_true", help="give the cluster a db node")
    parser.add_argument("--cost", action="store_true", help="run a tenth of the jobs, with and without hooks")
    options = parser.parse_args()
    if options.cost:
        cost(options.jobs // 10)
    else:
        listing(options.jobs, options.db)
