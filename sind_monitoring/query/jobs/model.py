"""A job as `sind job` prints it and an export stores it."""

import math
from datetime import datetime
from typing import Literal

from msgspec import Struct

from sind_monitoring.exporter.history_use import Figure
from sind_monitoring.query.jobs.workloads import WorkloadRun

SCHEMA_VERSION = 1

Killer = Literal[
    "job_memory_limit",
    "node_memory",
    "time_limit",
    "deadline",
    "cancel",
    "requeue",
    "preemption",
    "node_failure",
    "signal",
]


class Job(Struct, frozen=True, kw_only=True):
    """The latest run of a job. Null means not known, not measured, or not so far. Times are in UTC."""

    id: str
    job_id: int
    """The plain number, as in the series' label. Two jobs may share it."""
    sluid: str | None = None
    """Slurm's own name for this run, which is never used again."""
    array_job_id: int | None
    array_task_id: int | None
    het_job_id: int | None
    het_job_offset: int | None = None
    tasks: int
    """Above 1 where an array's tasks that never started share a record."""
    name: str
    user: str
    account: str | None
    partition: str
    comment: str | None
    qos: str | None = None
    gres: str | None = None
    """Such as gpu:a100:2."""
    licenses: str | None = None
    priority: int | None = None
    dependency: str | None = None
    """Until the job has ended, only the part that is not yet met."""
    state: str
    finished: bool
    reason: str | None
    """Why it is pending."""
    explanation: str | None = None
    """The figures behind `reason`, why Slurm could not start it or sent it back, or what is not known."""
    expected_start_time: str | None = None
    exit_code: int | None
    exit_signal: int | None
    killed_by: Killer | None
    submit_time: str
    start_time: str | None
    end_time: str | None
    wait_seconds: float
    elapsed_seconds: float | None
    """Without the time for which it was suspended."""
    suspended_seconds: float | None = None
    time_limit_seconds: int | None
    nodes: tuple[str, ...]
    """With the next three, the allocation, or the request of a job that never started."""
    cpus: int | None
    memory_per_node_bytes: int | None
    memory_limit_enforced: bool
    cpu_time: Figure | None
    peak_memory: Figure | None
    peak_unreclaimable_memory: Figure | None
    cpu_efficiency: float | None
    """Used over asked for, like the next. A lower bound if its figure is."""
    memory_efficiency: float | None
    oom_kills: int | None
    advice: str | None = None
    work_dir: str
    """Like the other paths, as the nodes see it."""
    output_file: str | None
    error_file: str | None
    output_tail: str | None = None
    """With the next, the end of that file, if the run did not complete."""
    error_tail: str | None = None
    restarts: int
    source: str
    """Who told its state: hook, squeue or sacct, or steps for a run that only its steps' records prove."""
    earlier_runs: tuple["Job", ...] = ()
    """Those before a requeue."""

    @property
    def runs(self) -> tuple["Job", ...]:
        return (*self.earlier_runs, self)

    @property
    def last_started(self) -> "Job":
        """The run that wrote the job's files last, if any has started."""
        return next((run for run in reversed(self.runs) if run.start_time), self)


class History(Struct, frozen=True, kw_only=True):
    """A cluster's jobs."""

    schema_version: int = SCHEMA_VERSION
    cluster: str
    recorded: bool
    """Whether sind keeps the cluster's jobs."""
    notes: tuple[str, ...]
    """Each says what may be missing."""
    jobs: tuple[Job, ...]
    workloads: tuple[WorkloadRun, ...] = ()
    """The runs of `sind workload run`, oldest first. Empty where jobs were asked for by id."""


class JobFiles(Struct, frozen=True):
    """The files of the run of a job that started last, as its nodes see them. Null if it has none."""

    id: str
    output_file: str | None
    error_file: str | None


class JobLine(Struct, frozen=True):
    """A line of a node's journal. Its time is in UTC."""

    time: str
    node: str
    unit: str
    """Empty for a line that no systemd unit sent."""
    level: str
    tag: str
    """The sender's syslog identifier, if it is known."""
    message: str


class JobLogs(Struct, frozen=True, kw_only=True):
    """What the daemons, prologs and epilogs logged about a job."""

    schema_version: int = SCHEMA_VERSION
    cluster: str
    jobs: tuple[JobFiles, ...]
    """The job, or each part of an array or a heterogeneous job."""
    lines: tuple[JobLine, ...]
    """Oldest first."""


def seconds(stamp: str) -> float:
    """One of a job's times, since the epoch."""
    return datetime.fromisoformat(stamp).timestamp()


def submitted(job: Job) -> float:
    """When its first run was submitted."""
    return seconds(job.runs[0].submit_time)


def ended(run: Job) -> float:
    """When it ended, or infinity if that is not known yet."""
    return seconds(run.end_time) if run.finished and run.end_time else math.inf
