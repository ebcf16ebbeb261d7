"""Runs whose schedules are written down, as a comparison is given them."""

from msgspec.structs import replace

from sind_monitoring.experiments import comparison, figures, gates
from sind_monitoring.experiments.sources import Observed
from sind_monitoring.query.jobs.workloads import Distortion, Lateness, WorkloadRun, id_list
from tests.support.report_jobs import START, history, job

# On two CPUs: submit, start, end, CPUs, user. Backfill starts the third job beside the first.
BUILTIN = ((0, 0, 60, 1, "alice"), (1, 60, 80, 2, "bob"), (2, 80, 110, 1, "alice"))
BACKFILL = ((0, 0, 60, 1, "alice"), (1, 60, 80, 2, "bob"), (2, 2, 32, 1, "alice"))


def jobs_of(rows, first=1):
    return [
        job(number, "COMPLETED", submit, start, end, cpus=cpus, user=user, nodes=("worker-0",))
        for number, (submit, start, end, cpus, user) in enumerate(rows, first)
    ]


def record_of(ids, **changes):
    fields = {
        **dict.fromkeys(("skipped", "shrunk", "changed", "refused", "never_started", "lemons", "notes"), ()),
        "id": "abc123",
        "file": "load.yaml",
        "format": "yaml",
        "digest": "0" * 12,
        "seed": 1,
        "speed": 1,
        "start": START,
        "end": START + 10_000,
        "complete": True,
        "planned": len(ids),
        "submitted": sum(map(bool, ids)),
        "job_ids": id_list(ids),
        "late_seconds": Lateness(0.01, 0.02, 0.03),
        "distortion": Distortion(0, None, None, 0, 60, 30),
        "scheduling": None,
        "node_cpus": {"worker-0": 2},
    }
    return WorkloadRun(**fields | changes)


def observed(jobs, *records, **changes):
    past = replace(history(*jobs), workloads=records)
    return Observed(
        **{"name": "dev", "cluster": "dev", "history": past, "node_cpus": {"worker-0": 2}} | changes
    )


def sample(rows, *, delay=0, seen=None, **record):
    """`delay` is added to the start and the end of each job that had to wait."""
    late = [(at, *(t + delay * (start > at) for t in (start, end)), *rest) for at, start, end, *rest in rows]
    jobs = jobs_of(late)
    (found,) = figures.samples(
        observed(jobs, record_of([job.job_id for job in jobs], **record), **seen or {})
    )
    return found


def repeats(rows, *delays):
    return [sample(rows, delay=delay) for delay in delays]


def compared(*conditions, **sides):
    named = comparison.sides(list(sides), list(sides.values()))
    return comparison.compare(named, list(map(gates.parse, conditions)))
