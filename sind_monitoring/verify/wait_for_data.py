"""Proves that what happened before a verdict has reached the stack, or says what may be lacking."""

import math
import secrets
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from sind_monitoring.engine.client import Engine
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import Background, each
from sind_monitoring.query.loki import LokiLogs
from sind_monitoring.query.model import SECOND, LogFilter, Logs, Metrics
from sind_monitoring.realm.inventory import Node
from sind_monitoring.verify.model import METRICS, Finding, moment
from sind_monitoring.verify.scrapes import Source
from sind_monitoring.verify.subject import Subject
from sind_monitoring.waiting import Deadline

T = TypeVar("T")

POLL_SECONDS = 0.3
MARKER = "sind verify marker"
# journald has many inputs, so the first sync puts all that waits in them ahead of the marker.
_MARK = 'journalctl --sync && echo "$1" | systemd-cat --priority=debug --identifier=sind && journalctl --sync'


class Marker:
    """A line that goes through the journal of each of a cluster's running nodes, and is read back."""

    def __init__(self, engine: Engine, nodes: Sequence[Node], deadline: Deadline) -> None:
        self._engine, self._deadline = engine, deadline
        self._nodes = [node for node in nodes if node.container.running]
        self._text = f"{MARKER} {secrets.token_hex(8)}"
        self._refused: dict[str, str] = {}

    def send(self) -> None:
        def through(node: Node) -> None:
            command, seconds = ["sh", "-c", _MARK, "sh", self._text], max(self._deadline.seconds, 1)
            try:
                if (outcome := self._engine.run(node.container.id, command, timeout=seconds)).code:
                    raise SindError(outcome.complaint)
            except SindError as error:
                self._refused[node.name] = f"its journal takes no line: {error}"

        each(through, self._nodes)

    def silent(self, logs: Logs | LokiLogs, since: float) -> dict[str, str]:
        """Why the line has not come back, by node. `since` is any time before it was sent."""
        waiting = {node.name for node in self._nodes} - self._refused.keys()

        def look() -> Collection[str]:
            if waiting:
                start = int((since - 60) * SECOND)
                markers = LogFilter(self._nodes[0].cluster, levels=("debug",), text=self._text, start=start)
                waiting.difference_update(line.node for line in logs.lines(markers))
            return waiting

        _poll(look, self._deadline)
        late = f"a line that was written to its journal has not arrived within {self._deadline.seconds:g}s"
        return self._refused | dict.fromkeys(sorted(waiting), late)


def metrics_arrived(
    sources: Sequence[Source], subject: Subject, metrics: Metrics, deadline: Deadline
) -> list[Finding]:
    """Waits for a scrape of each source that began after the subject's end."""
    waiting = list(sources)

    def look() -> Collection[Source]:
        waiting[:] = unscraped(waiting, subject, metrics, subject.end, deadline.seconds - deadline.left)
        return waiting

    # Docker may never end a request that it relays through a container which is being removed.
    polling = Background({"": lambda: _poll(look, deadline)})
    while not (polling.results(Deadline(POLL_SECONDS)) or deadline.cancelled):
        pass
    summary = "its metrics have stopped; see sind get monitoring, or raise --wait"
    return [
        subject.at_end(
            METRICS,
            "unknown",
            source.node,
            summary,
            f"no sample of {source.title} from after {moment(subject.end)} came within {deadline.seconds:g}s",
        )
        for source in waiting
    ]


def unscraped(
    sources: Sequence[Source], subject: Subject, metrics: Metrics, after: float, age: float
) -> list[Source]:
    """The sources of which no scrape has begun since `after`, which is about `age` seconds ago."""
    fresh: dict[tuple[str, str], list[tuple[dict[str, str], float]]] = {}
    for metric in dict.fromkeys(source.metric for source in sources):
        for row in metrics.instant(f"{metric}{{{subject.selector}}}[{math.ceil(age) + 60}s]")["result"]:
            fresh.setdefault((metric, row["metric"].get("node", "")), []).extend(
                (row["metric"], float(value)) for when, value in row["values"] if when > after
            )
    return [
        source
        for source in sources
        if not any(
            source.owns(labels) and source.counts(value)
            for node in source.nodes
            for labels, value in fresh.get((source.metric, node), ())
        )
    ]


def _poll(look: Callable[[], Collection[T]], deadline: Deadline) -> None:
    """Until nothing is waited for. A service that is just starting gets until the deadline to answer."""
    for _ in deadline.tries(POLL_SECONDS):
        try:
            if not look():
                return
        except SindError:
            if not deadline.left:
                raise
