"""A run's figures and a comparison, as their JSON has them."""

from typing import Literal

from msgspec import Struct

from sind_monitoring.query.jobs.workloads import Scheduling, WorkloadRun
from sind_monitoring.verify.model import EXIT_CODES, Outcome

SCHEMA_VERSION = 1


class Summary(Struct, frozen=True):
    """Over the jobs that started, and null if none did. Percentiles are interpolated between two jobs."""

    mean: float | None
    median: float | None
    p95: float | None
    max: float | None


class Waits(Summary, frozen=True):
    """The seconds that a group's jobs waited."""

    jobs: int


class Spread(Struct, frozen=True):
    """A figure in each repeat."""

    min: float
    max: float
    stdev: float
    values: tuple[float, ...]


class Run(Struct, frozen=True, kw_only=True):
    """One side's figures. With repeats, those in `spread` are means, and the rest are the median repeat's."""

    name: str
    cluster: str
    cpus: int
    """All that Slurm's nodes have, also drained ones."""
    jobs: int
    started: int
    makespan_seconds: float | None
    """From the first submit to the last end of a job that started."""
    utilization: float | None
    """The share of the cluster's CPU time in that span that the jobs were allocated."""
    wait_seconds: Summary
    bounded_slowdown: Summary
    """A job's wait and run time over its run time, which counts as 10 s at least; never under 1."""
    outcomes: dict[str, int]
    """How many jobs are in each of Slurm's states."""
    backfilled_share: float | None
    """Of the jobs that Slurm started meanwhile, the share that its backfill scheduler started."""
    scheduler: Scheduling | None
    waits_by_user: dict[str, Waits]
    waits_by_size: dict[str, Waits]
    """By the jobs' CPUs: 1, 2, 3-4, 5-8 and so on."""
    other_jobs: int
    """Those that ran meanwhile and are not the workload's."""
    verdict: Outcome | None
    workload: WorkloadRun | None
    """Null if the figures are of all the cluster's jobs."""
    repeats: int = 1
    spread: dict[str, Spread] = {}
    """By the figure's name, such as wait_seconds.p95. Empty without repeats."""


class WorkloadResult(Run, frozen=True, kw_only=True):
    """The figures of one run of a workload."""

    schema_version: int = SCHEMA_VERSION
    warnings: tuple[str, ...]


class Change(Struct, frozen=True):
    """One figure against the baseline's. A change counts only if it is larger than `noise`."""

    figure: str
    baseline: float | None
    value: float | None
    change: float | None
    relative: float | None
    """The change over the baseline's figure, unless that is 0."""
    noise: float
    result: Literal["better", "worse", "different", "noise", "unrepeated", "unknown"]


class JobChange(Struct, frozen=True):
    """One job's wait in the baseline and in another run; with repeats, the means."""

    job: str
    name: str
    user: str
    cpus: int
    baseline_wait_seconds: float
    wait_seconds: float


class Difference(Struct, frozen=True):
    """A run against the baseline, which is the first."""

    name: str
    figures: tuple[Change, ...]
    gained: tuple[JobChange, ...]
    lost: tuple[JobChange, ...]


class Setting(Struct, frozen=True):
    """What the runs' configs do not agree on. It has a value for each run, which is null if it is not set."""

    key: str
    values: tuple[str | None, ...]


class Gate(Struct, frozen=True):
    """How a run did against one condition of --fail-if."""

    condition: str
    name: str
    outcome: Outcome
    summary: str


class Comparison(Struct, frozen=True, kw_only=True):
    """Runs side by side."""

    schema_version: int = SCHEMA_VERSION
    runs: tuple[Run, ...]
    winner: str | None
    conclusion: str
    warnings: tuple[str, ...]
    config: tuple[Setting, ...]
    differences: tuple[Difference, ...]
    gates: tuple[Gate, ...]

    @property
    def outcome(self) -> Outcome:
        """That of the gates together."""
        outcomes = {gate.outcome for gate in self.gates}
        return "fail" if "fail" in outcomes else "unknown" if "unknown" in outcomes else "pass"

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]
