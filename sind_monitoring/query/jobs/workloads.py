"""The record that `sind workload run` leaves beside the jobs', and that an export carries with them."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

WORKLOADS = "workloads.jsonl"

Format = Literal["yaml", "swf", "sacct"]


class Reason(Struct, frozen=True):
    """How many jobs something happened to, and why."""

    reason: str
    jobs: int


class Lateness(Struct, frozen=True):
    """The seconds from when a job was due until sbatch had answered."""

    median: float
    p99: float
    max: float


class Distortion(Struct, frozen=True):
    """What a speed cannot divide. `limit_factor` is the median of the rounded time limits over the exact.

    `short_jobs` run for under 10 s. The interval of backfill is null where that is off.
    """

    limits_rounded: int
    limit_factor: float | None
    median_runtime_seconds: float | None
    short_jobs: int
    main_interval_seconds: int
    backfill_interval_seconds: int | None


class Cycles(Struct, frozen=True):
    """A scheduler's cycles. The longest is that since slurmctld last reset its statistics."""

    cycles: int
    mean_seconds: float | None
    max_seconds: float | None


class Scheduling(Struct, frozen=True):
    """What sdiag counted, of all the cluster's jobs."""

    main: Cycles
    backfill: Cycles
    started: int
    backfilled: int


class WorkloadRun(Struct, frozen=True, kw_only=True):
    """One replay of a workload. `start` and `end` are seconds since the epoch."""

    id: str
    file: str
    format: Format
    digest: str
    """The same for runs that submit the same jobs at the same times."""
    seed: int | None
    speed: float
    start: float
    end: float
    complete: bool
    """False if it was interrupted."""
    planned: Annotated[int, Meta(ge=0, le=1_000_000)]
    submitted: int
    job_ids: Annotated[str, Meta(pattern=r"^([0-9]{1,10}(-[0-9]{1,10})?(,|$))*$")]
    """In the workload's order, such as 1-7,0,8-20. A job that Slurm did not take has 0."""
    skipped: tuple[Reason, ...]
    shrunk: tuple[Reason, ...]
    changed: tuple[Reason, ...]
    refused: tuple[Reason, ...]
    never_started: tuple[Reason, ...]
    """Those that sind cancelled, by Slurm's reason for their wait."""
    late_seconds: Lateness | None
    distortion: Distortion
    scheduling: Scheduling | None
    node_cpus: dict[str, int]
    lemons: tuple[str, ...]
    """The workers that had a lemon's weight at its start or its end."""
    notes: tuple[str, ...]

    def ids(self) -> Iterator[int]:
        for span in filter(None, self.job_ids.split(",")):
            first, _, last = span.partition("-")
            yield from range(int(first), int(last or first) + 1)


def id_list(ids: Iterable[int]) -> str:
    """The form of `WorkloadRun.job_ids`."""
    spans = ([one for _, one in span] for _, span in groupby(enumerate(ids), lambda at: at[1] - at[0]))
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def parse(content: bytes) -> Iterator[WorkloadRun | None]:
    """None stands for a line that is damaged. What follows the last newline is still being written."""
    for line in filter(None, content.split(b"\n")[:-1]):
        try:
            yield msgspec.json.decode(line, type=WorkloadRun)
        except (msgspec.DecodeError, UnicodeDecodeError):
            yield None
