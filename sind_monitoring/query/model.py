"""What can be asked of a realm's metrics and logs, whichever stack or stored run answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

SECOND = 10**9

# The `data` object of Prometheus's query API: `resultType` and `result`.
MetricData = dict[str, Any]


@dataclass(frozen=True, slots=True)
class LogLine:
    """`time` is in nanoseconds since the epoch. `unit` is empty for a line that no unit sent.

    `tag` is the sender's syslog identifier, which only the journals hold.
    """

    time: int
    cluster: str
    node: str
    role: str
    unit: str
    level: str
    message: str
    tag: str = field(default="", compare=False)


@dataclass(frozen=True)
class LogFilter:
    """Selects lines. An empty field selects all.

    Names are exact, and `text` is a literal part of the message in any case. Times are in nanoseconds since
    the epoch; `start` is included and `end` is not.
    """

    cluster: str = ""
    nodes: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    text: str = ""
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True)
class Gap:
    """`entries` of a node's lines from before `until` are gone. `since` is when the node was made.

    Both times are in nanoseconds.
    """

    cluster: str
    node: str
    until: int
    entries: int
    since: int = 0


@dataclass(frozen=True, order=True)
class LogSource:
    """A node that has logged, whether or not it still exists."""

    cluster: str
    node: str


class Metrics(Protocol):
    """Times and steps are in seconds, as in Prometheus. Bad PromQL raises InputError."""

    def instant(self, promql: str, at: float | None = None) -> MetricData: ...

    def range(self, promql: str, start: float, end: float, step: float) -> MetricData: ...


class Logs(Protocol):
    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        """Every matching line of all nodes in time order, or the first `limit` in that order."""

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        """What `lines` gives, then each new line as it arrives, until the iterator is closed."""

    def gaps(self, filter: LogFilter) -> list[Gap]:
        """What rotation has dropped of the filter's nodes and time."""

    def sources(self) -> list[LogSource]:
        """The nodes whose logs are kept."""

    def units(self, filter: LogFilter) -> list[str]:
        """The units that the filter's cluster and nodes have logged for, at any time."""
