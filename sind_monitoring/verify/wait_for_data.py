"""Proves that what happened before a verdict has reached the stack, or says what may be lacking."""

import math
import secrets
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from sind_monitoring.engine.client import Engine
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import each
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import SECOND, LogFilter, Logs, Metrics
from sind_monitoring.realm.inventory import Node
from sind_monitoring.stack.checks import Checks
from sind_monitoring.verify.model import LOGS, METRICS, Finding, moment
from sind_monitoring.verify.scrapes import Source
from sind_monitoring.verify.subject import Subject
from sind_monitoring.waiting import Deadline

T = TypeVar("T")

POLL_SECONDS = 0.3
MARKER = "sind verify marker"
# journald has many inputs, so the first sync puts all that waits in them ahead of the marker.
_MARK = 'journalctl --sync && echo "$1" | systemd-cat --priority=debug --identifier=sind && journalctl --sync'
DROPPED = "loki_write_dropped_entries_total"


def silent(
    engine: Engine, nodes: Sequence[Node], logs: Logs, since: float, deadline: Deadline
) -> dict[str, str]:
    """Sends a marker through the journal of each of a cluster's running nodes, and reads it back.

    Returns why that failed, by node. `since` is any time before now.
    """
    marker = f"{MARKER} {secrets.token_hex(8)}"
    running = [node for node in nodes if node.container.running]

    def send(node: Node) -> str:
        try:
            command = ["sh", "-c", _MARK, "sh", marker]
            outcome = engine.run(node.container.id, command, timeout=max(deadline.seconds, 1))
        except SindError as error:
            return str(error)
        return outcome.complaint if outcome.code else ""

    refused = {node.name: cause for node, cause in zip(running, each(send, running), strict=True) if cause}
    waiting = {node.name for node in running} - refused.keys()

    def look() -> Collection[str]:
        if waiting:
            markers = LogFilter(
                nodes[0].cluster, levels=("debug",), text=marker, start=int((since - 60) * SECOND)
            )
            waiting.difference_update(line.node for line in logs.lines(markers))
        return waiting

    _poll(look, deadline)
    late = f"a line that was written to its journal has not arrived within {deadline.seconds:g}s"
    causes = {name: f"its journal takes no line: {cause}" for name, cause in refused.items()}
    return causes | dict.fromkeys(sorted(waiting), late)


def logs_arrived(
    engine: Engine, nodes: Sequence[Node], subject: Subject, logs: Logs, deadline: Deadline
) -> list[Finding]:
    summary = "the node is silent; check its journald, and see sind get monitoring"
    causes = silent(engine, nodes, logs, subject.end, deadline)
    return [subject.at_end(LOGS, "unknown", name, summary, cause) for name, cause in causes.items()]


def metrics_arrived(
    sources: Sequence[Source], subject: Subject, metrics: Metrics, deadline: Deadline
) -> list[Finding]:
    """Waits for a scrape of each source that began after the subject's end."""
    waiting = list(sources)

    def look() -> Collection[Source]:
        for metric in dict.fromkeys(source.metric for source in waiting):
            span = math.ceil(deadline.seconds - deadline.left) + 60
            fresh: dict[str, list[tuple[dict[str, str], float]]] = {}
            for row in metrics.instant(f"{metric}{{{subject.selector}}}[{span}s]")["result"]:
                fresh.setdefault(row["metric"].get("node", ""), []).extend(
                    (row["metric"], float(value)) for when, value in row["values"] if when > subject.end
                )
            waiting[:] = [
                source
                for source in waiting
                if source.metric != metric
                or not any(
                    source.owns(labels) and source.counts(value)
                    for node in source.nodes
                    for labels, value in fresh.get(node, ())
                )
            ]
        return waiting

    _poll(look, deadline)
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


def _poll(look: Callable[[], Collection[T]], deadline: Deadline) -> None:
    """Until nothing is waited for. A service that is just starting gets until the deadline to answer."""
    for _ in deadline.tries(POLL_SECONDS):
        try:
            if not look():
                return
        except SindError:
            if not deadline.left:
                raise


def log_gaps(logs: MergedLogs, subject: Subject, dropped: Callable[[], int]) -> list[Finding]:
    """Call it after reading the logs. Lines that Alloy has `dropped` matter only if no journal has them."""
    found = [("loki cannot be read", str(logs.loki_failure))] if logs.loki_failure else []
    try:
        kept = {one.node for one in logs.journals.sources() if one.cluster == subject.cluster}
        if (logs.rotated or not kept.issuperset(subject.nodes)) and (count := dropped()):
            summary = "alloy has dropped lines that the journals may no longer have; use --since"
            found.append((summary, f"{DROPPED} is {count}"))
    except SindError as error:
        found.append(("it is not known whether alloy has dropped lines", str(error)))
    return [subject.at_end(LOGS, "unknown", "", *one) for one in found]


def dropped_lines(checks: Checks) -> int:
    """Those that Alloy gave up on sending to the realm's own Loki, since its start."""
    return sum(
        int(value)
        for _, labels, value in checks.alloy_metrics(DROPPED)
        if not labels.get("component_id", "").startswith("loki.write.forward_")
    )
