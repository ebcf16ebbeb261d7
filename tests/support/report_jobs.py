"""Jobs and their samples, as a report is given them."""

from sind_monitoring.exporter.history_use import Figure
from sind_monitoring.query.jobs.model import History, Job
from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.text import timestamp
from tests.doubles.fake_sources import FakeMetrics

START = 1_800_000_000
MIB = 2**20


def stamp(at):
    return None if at is None else timestamp(round((START + at) * 1000) * 10**6, 3)


def job(number, state="COMPLETED", submit=10, start=12, end=14, cpu=1.5, **changes):
    """Times are seconds from START."""
    ran = start is not None
    elapsed = end - start if ran and end else None
    fields = dict.fromkeys(Job.__struct_fields__) | {
        "id": str(number),
        "job_id": number,
        "tasks": 1,
        "name": "wrap",
        "user": "alice",
        "partition": "all",
        "state": state,
        "finished": end is not None,
        "submit_time": stamp(submit),
        "start_time": stamp(start),
        "end_time": stamp(end),
        "wait_seconds": (start if ran else 3600) - submit,
        "elapsed_seconds": elapsed,
        "nodes": ("worker-2",) if ran else (),
        "cpus": 1,
        "memory_per_node_bytes": 200 * MIB,
        "memory_limit_enforced": True,
        "work_dir": "/data",
        "restarts": 0,
        "source": "hook",
        "earlier_runs": (),
    }
    if elapsed:
        fields |= {
            "exit_code": int(state != "COMPLETED"),
            "cpu_time": Figure(cpu, "cpu_time", "cgroup", False),
            "cpu_efficiency": cpu / elapsed,
            "peak_memory": Figure(50 * MIB, "charged", "cgroup", False),
            "memory_efficiency": 0.25,
        }
    return Job(**fields | changes)


def task(array, index, number, *args, **changes):
    return job(number, *args, id=f"{array}_{index}", array_job_id=array, array_task_id=index, **changes)


def history(*jobs, recorded=True, notes=()):
    return History(cluster="dev", recorded=recorded, notes=notes, jobs=jobs)


def logged(at, message, node="controller", unit="slurmctld.service", tag=""):
    return LogLine(
        round((START + at) * SECOND), "dev", node, node.partition("-")[0], unit, "info", message, tag
    )


class Scraped(FakeMetrics):
    """`series` has a metric's name, its labels, and its values by the second of their scrape.

    They answer what a job's page asks for. As in Prometheus, a sample is given at each step until the next.
    """

    def __init__(self, *series, **more):
        super().__init__(**more)
        self.series = series

    def range(self, promql, start, end, step):
        if not promql.startswith(("max by (job_id, node)", "max by (partition, reason)")):
            return super().range(promql, start, end, step)
        result = []
        for name, labels, samples in self.series:
            values = []
            for now in range(round(start), round(end) + 1, step) if f"{name}{{" in promql else ():
                at = max(
                    (at for at in samples if START + at <= now < START + max(samples) + 15), default=None
                )
                if at is not None:
                    values.append([now, str(START + at if "timestamp(" in promql else samples[at])])
            if values:
                result.append({"metric": labels, "values": values})
        return {"resultType": "matrix", "result": result}
