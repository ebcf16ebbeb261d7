"""What an archive holds. Later releases must read all of this, so a change in meaning needs a new version."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

KIND = "sind-export"
VERSION = 1

MANIFEST = "manifest.json"
METRICS = "metrics.jsonl"
LOGS = "logs.jsonl"
JOBS = "jobs.json"
REPORT = "report.html"
CLUSTER = "cluster.json"
VERDICT = "verdict.json"
LAST_LOOK = "last-look.json"
HEALTH = "health.json"
SCHEDULER = "scheduler/"
CONFIGS = "slurm/"
DASHBOARDS = "dashboards/"

# The most time that the samples of a line of METRICS span, and by which they lie before an earlier line's.
WINDOW_MS = 30 * 60 * 1000

_LAST_SECOND = 2**33  # in the year 2242

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}\Z")]
Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(ge=0, le=_LAST_SECOND)]
Milliseconds = Annotated[int, Meta(ge=0, le=_LAST_SECOND * 10**3)]
Nanoseconds = Annotated[int, Meta(ge=0, le=_LAST_SECOND * 10**9)]

# None ends a series: from then on it has no value, until its next sample.
Value = float | Literal["NaN", "Infinity", "-Infinity"] | None


class Series(Struct):
    """A line of METRICS: some of one series' samples."""

    metric: dict[Annotated[str, Meta(min_length=1)], str]
    timestamps: Annotated[list[Milliseconds], Meta(min_length=1)]
    values: list[Value]


class Line(Struct):
    """A line of LOGS. It has the fields of `LogLine`, in their order."""

    time: Nanoseconds
    cluster: str
    node: str
    role: str
    unit: str
    level: str
    message: str
    tag: str = ""


class Member(Struct, frozen=True):
    size: Count
    sha256: str


class Node(Struct, frozen=True):
    """`state` is that of its container at the export, or `missing`."""

    name: Name
    role: Name
    state: str
    image: str
    image_id: str
    slurm_version: str


class Service(Struct, frozen=True):
    name: str
    state: str
    image: str
    image_id: str


class Action(Struct, frozen=True):
    """What a user did to a node through sind."""

    node: str
    action: str
    time: Seconds
    finished: Seconds | None


class LogGap(Struct, frozen=True):
    """A node's journal had dropped so many `entries` from before `until`."""

    node: Name
    until: Nanoseconds
    entries: Count


class Missing(Struct, frozen=True):
    """A part that is absent or incomplete."""

    part: str
    reason: str

    @property
    def sentence(self) -> str:
        return f"the archive lacks {self.part}: {self.reason}"


class Manifest(Struct, frozen=True):
    kind: str
    version: int
    realm: Name
    cluster: Name
    stack: str
    start: Seconds
    end: Seconds
    versions: dict[str, str]
    nodes: list[Node]
    services: list[Service]
    actions: list[Action]
    log_gaps: list[LogGap]
    missing: list[Missing]
    files: dict[str, Member]
