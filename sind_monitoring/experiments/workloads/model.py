"""A workload as its file gives it, before it is fitted to a cluster."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import Struct

from sind_monitoring.query.jobs.workloads import Format

# Every job's record is held in memory when the figures are computed.
MOST_JOBS = 100_000
LONGEST_SECONDS = 3650 * 86400


class Request(Struct, frozen=True, kw_only=True, gc=False):
    """One job. Times are seconds and memory is MiB. What is None or empty is left to Slurm.

    `cpus` counts those of all nodes, and `gres` is for each node. `options` are further ones for sbatch.
    """

    submit: float
    runtime: float | None
    name: str
    time_limit: float | None = None
    cpus: int | None = None
    nodes: int | None = None
    memory_per_node: float | None = None
    memory_per_cpu: float | None = None
    gres: str = ""
    user: str = ""
    account: str = ""
    partition: str = ""
    qos: str = ""
    command: str = ""
    options: tuple[str, ...] = ()


# What a reader makes of a row: a job, or the reason why there is none to replay.
Row = Request | str


@dataclass
class Workload:
    """`requests` are in the order of their arrival.

    `places` says where a file of job classes names each user and partition, by the key and the name.
    """

    origin: str
    format: Format
    requests: list[Request] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    seed: int | None = None
    places: dict[tuple[str, str], str] = field(default_factory=dict)
