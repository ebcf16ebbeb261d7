"""An evaluated report: the JSON of `sind report -o json`, and all that the page is drawn from.

Times are seconds since the epoch, except a log line's. A value that was not measured is null.
"""

from typing import Any, Literal

from msgspec import Struct, field

from sind_monitoring.boards.model import Color, Kind, State, Unit
from sind_monitoring.query.jobs.model import Job
from sind_monitoring.stack.alert_history import Alert

SCHEMA_VERSION = 1

Tone = Literal["warn", "bad"]


class Series(Struct, frozen=True):
    name: str
    labels: dict[str, str]
    unit: Unit
    color: Color | None
    limit: bool
    values: list[float | None]


class Chart(Struct, frozen=True):
    """Every series has one value for each of `times`."""

    times: list[float]
    series: list[Series]
    stack: bool
    states: tuple[State, ...]


class Figure(Struct, frozen=True):
    name: str
    labels: dict[str, str]
    value: float
    unit: Unit
    limit: bool
    tone: Tone | None


class Stat(Struct, frozen=True):
    figures: list[Figure]
    show: Literal["value", "name"]


class Column(Struct, frozen=True):
    """A column holds the values of a `label`, or figures in a `unit`."""

    name: str
    label: str | None = None
    unit: Unit | None = None
    warn: float | None = None
    bad: float | None = None


class Table(Struct, frozen=True):
    """A matrix is a table whose figures stand for `states`."""

    columns: list[Column]
    rows: list[list[str | float | None]]
    states: tuple[State, ...] = ()


class Line(Struct, frozen=True):
    """`time` is in nanoseconds."""

    time: int
    node: str
    unit: str
    level: str
    message: str


class Lines(Struct, frozen=True):
    """Newest first."""

    lines: list[Line]


Data = Chart | Stat | Table | Lines


class PanelResult(Struct, frozen=True):
    """`data` is null when there is none or `error` is set. `note` says what was left out, or why none is."""

    title: str
    type: Kind
    section: str
    description: str
    unit: Unit
    width: int
    summary: bool
    data: Data | None
    note: str | None
    error: str | None


class DashboardResult(Struct, frozen=True):
    uid: str
    title: str
    description: str
    panels: list[PanelResult]


class Finding(Struct, frozen=True):
    """A figure that has reached its panel's threshold."""

    dashboard: str
    panel: str
    tone: Tone
    name: str
    value: float
    unit: Unit


class Event(Struct, frozen=True):
    time: float
    kind: str
    text: str
    color: Color


class NodeUse(Struct, frozen=True):
    """What the scrapes saw of a job on one node. `memory` has pairs of a time and the working set."""

    node: str
    cpu_seconds: float | None
    memory: list[tuple[float, float]]


class JobPage(Struct, frozen=True):
    """`cpu` has triples: from when, until when, and the cores kept busy. `lines` are oldest first."""

    job: Job
    cpu: list[tuple[float, float, float]]
    nodes: list[NodeUse]
    queue_reasons: list[str]
    lines: list[Line]
    lines_left_out: int


class Report(Struct, frozen=True):
    """`warnings` says what is missing from the report. An alert's state is that at `end`.

    `verdict` is the JSON of `sind verify`, whose types belong to a higher layer.
    """

    schema_version: int
    realm: str
    cluster: str
    start: float
    end: float
    findings: list[Finding]
    events: list[Event]
    warnings: list[str]
    dashboards: list[DashboardResult]
    alerts: list[Alert] = field(default_factory=list)
    jobs: list[JobPage] = field(default_factory=list)
    verdict: dict[str, Any] | None = None
