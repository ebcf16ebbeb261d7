"""What the exporter saw of jobs while they ran. It is all that a running job has."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from sind_monitoring.query.model import Metrics
from sind_monitoring.render.environment import quoted

_CPU = "sind_job_cpu_seconds_total"
_QUERIES = {
    "cpu_seconds": ("sum", _CPU),
    "working_set": ("max", "sind_job_memory_bytes"),
    "charged": ("max", "sind_job_memory_peak_bytes"),
    "unreclaimable": ("max", "sind_job_memory_unreclaimable_bytes"),
}


@dataclass
class Sampled:
    """CPU time is summed over the nodes, and memory is the highest on any.

    `time` is when a job that still runs was last seen.
    """

    cpu_seconds: float | None = None
    time: float | None = None
    working_set: float | None = None
    charged: float | None = None
    unreclaimable: float | None = None


def sampled(
    metrics: Metrics, cluster: str, start: float, end: float, numbers: Iterable[int] = ()
) -> dict[int, Sampled]:
    """By job id: of all jobs, or of those with these ids."""
    chosen = "|".join(map(str, numbers)) or "[0-9]+"
    jobs, window = (
        f'{{cluster={quoted(cluster)}, job_id=~"{chosen}"}}',
        max(1, math.ceil((end - start) * 1000)),
    )
    queries = {
        figure: f"{combine} by (job_id) (max_over_time({name}{jobs}[{window}ms]))"
        for figure, (combine, name) in _QUERIES.items()
    } | {"time": f"max by (job_id) (timestamp({_CPU}{jobs}))"}
    promql = " or ".join(
        f'label_replace({query}, "figure", "{figure}", "", "")' for figure, query in queries.items()
    )
    found: dict[int, Sampled] = {}
    for series in metrics.instant(promql, round(end, 3))["result"]:
        labels = series["metric"]
        setattr(
            found.setdefault(int(labels["job_id"]), Sampled()), labels["figure"], float(series["value"][1])
        )
    return found
