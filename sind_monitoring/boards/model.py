"""A dashboard file, as docs/reference/dashboards.md describes it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Kind = Literal["timeseries", "bars", "stat", "table", "matrix", "timeline", "logs"]
Unit = Literal[
    "count", "cores", "bytes", "MiB", "bytes/s", "ratio", "seconds", "microseconds", "per minute", "none",
    "time",
]  # fmt: skip
Color = Literal["green", "teal", "blue", "purple", "yellow", "orange", "red", "gray"]
Ended = Literal["all", "not completed", "failed"]
Picker = Literal["node", "unit", "level", "search"]
Label = Annotated[str, Meta(pattern=r"\A[a-zA-Z_][a-zA-Z0-9_]*\Z", description="letters, digits and _")]
Text = Annotated[str, Meta(pattern=r"\S")]

LOG_LABELS = ("node", "role", "unit", "level")
GRID_COLUMNS = 24


class LogSelection(Struct, frozen=True):
    """Lines of the picked cluster. An empty field selects all; `text` is literal and in any case."""

    nodes: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    text: str = ""


class Query(Struct, frozen=True):
    """PromQL in `query`, or a count of the lines in `logs`.

    `name` may hold `{{label}}`. A `limit` is what the panel's other figures are measured against. A value of
    at least `warn` or `bad` is highlighted. `empty` says why there may be no data. With `ended`, the
    report counts those runs in the job history instead, which needs no scrape.
    """

    query: str = ""
    logs: LogSelection | None = None
    name: str = ""
    unit: Unit | None = None
    color: Color | None = None
    limit: bool = False
    warn: float | None = None
    bad: float | None = None
    ended: Ended | None = None
    empty: str = ""


class State(Struct, frozen=True):
    value: int
    text: Text
    color: Color


class Panel(Struct, frozen=True):
    """`query` and `logs` are short for one entry in `queries`, which is all that a loaded panel uses.

    `by` sums every query by those labels. `section` starts a new section at this panel.
    """

    title: Text
    type: Kind = "timeseries"
    description: str = ""
    section: str = ""
    unit: Unit = "none"
    width: Annotated[int, Meta(ge=2, le=GRID_COLUMNS)] | None = None
    query: str = ""
    logs: LogSelection | None = None
    queries: tuple[Query, ...] = ()
    by: tuple[Label, ...] = ()
    stack: bool = False
    fine: bool = False  # steps may be shorter than the time between scrapes
    states: tuple[State, ...] = ()
    show: Literal["value", "name"] = "value"
    summary: bool = False
    empty: str = ""

    @property
    def columns(self) -> int:
        return self.width or {"stat": 4, "table": GRID_COLUMNS, "logs": GRID_COLUMNS}.get(self.type, 12)

    @property
    def instant(self) -> bool:
        """Whether the panel shows the end of the time range only."""
        return self.type in ("stat", "table", "matrix")

    def legend(self, query: Query) -> str:
        return query.name or " ".join(f"{{{{{label}}}}}" for label in self.by)


class Dashboard(Struct, frozen=True):
    """`define` names pieces of PromQL, which queries then use as `$name`."""

    title: Text
    panels: Annotated[tuple[Panel, ...], Meta(min_length=1)]
    description: str = ""
    order: int = 100
    pickers: tuple[Picker, ...] = ()
    define: dict[Label, str] = {}


class Annotation(Struct, frozen=True):
    """Marks moments on every chart. Each value of `query` is such a moment, in seconds since the epoch."""

    name: str
    text: str
    color: Color
    query: str


LEVEL_COLORS: dict[str, Color] = {
    **dict.fromkeys(("emerg", "alert", "crit"), "purple"),
    "err": "red",
    "warning": "yellow",
    "notice": "teal",
    "info": "blue",
    "debug": "gray",
}


def heading(label: str) -> str:
    """The title of a table's column of label values."""
    if label in ("sluid", "gres", "qos"):
        return label.upper()
    own = {"job_id": "Job", "username": "User", "license": "Licence"}
    return own.get(label, label.replace("_", " ").capitalize())


def value_heading(query: Query, index: int) -> str:
    return query.name or ("Value" if index == 0 else f"Value {index + 1}")
