"""What happened in a report's period. The logs name it, and the metrics mark what the logs do not have."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sind_monitoring.boards import load, shapes
from sind_monitoring.boards.journal import Journal
from sind_monitoring.boards.model import Color, LogSelection
from sind_monitoring.boards.result import Event
from sind_monitoring.boards.sampling import Sampler
from sind_monitoring.config.roles import ROLES
from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.realm.inventory import natural
from sind_monitoring.slurm.daemon_log import NODE_SET, RECONFIGURE
from sind_monitoring.text import some

DAEMONS, RECONFIGURES, NODE_STATES = "Daemons", "Reconfigures", "Node states"
# These and NODE_STATES are names in annotations.yaml.
POWER, RESETS, APPLIES = "Power actions", "Scheduler resets", "Applied changes"

# A stop and a start that are no further apart are a restart.
RESTART_SECONDS = 15
# How far apart a cause and its effect may be recorded.
SLACK_SECONDS = 30

_JOURNALD = "systemd-journald.service"
_UNITS = tuple(sorted({f"{unit}.service" for role in ROLES.values() for unit in role.units}))
_ENDED = re.compile(r"\S+: (?:Deactivated successfully|Succeeded|Failed with result '([-\w]+)')\.")
# sind apply runs a unit of this name when it has ended, whose description tells how and when it began.
APPLY_UNIT = "sind-apply.service"
_APPLIED = re.compile(r"Started .*?(sind apply: (applied|rolled back).*) \(begun at ([0-9.]+)\)\.")
_RETURNED = re.compile(r"node (\S+) returned to service")
_OUT: dict[str, tuple[str, Color]] = {
    "DRAIN": ("drained", "orange"),
    "DOWN": ("set down", "red"),
    "FAIL": ("marked to fail", "orange"),
}


@dataclass(frozen=True)
class NodeEvent:
    """`text` holds `{{node}}` and `{{reason}}`, so that what befell several nodes at once is told once."""

    time: float
    kind: str
    node: str
    text: str
    color: Color
    reason: str = ""


def logged(journal: Journal) -> list[NodeEvent]:
    """Daemons that ended or restarted, reconfigures, applies, and workers that left service or resumed."""
    lines = journal.read(LogSelection(units=(*_UNITS, _JOURNALD, APPLY_UNIT))).lines[::-1]
    return [
        *_daemons([line for line in lines if line.unit != APPLY_UNIT]),
        *_orders([line for line in lines if line.unit == "slurmctld.service"]),
        *_applies([line for line in lines if line.unit == APPLY_UNIT]),
    ]


def _applies(lines: Sequence[LogLine]) -> Iterator[NodeEvent]:
    for line in lines:
        if found := _APPLIED.fullmatch(line.message):
            color: Color = "teal" if found[2] == "applied" else "red"
            yield NodeEvent(float(found[3]), APPLIES, line.node, "{{reason}}", color, found[1])


def _daemons(lines: Sequence[LogLine]) -> Iterator[NodeEvent]:
    """Leaves out the starts of a boot and the stops of a shutdown, which are the node's events."""
    ended: dict[tuple[str, str], NodeEvent] = {}
    for line in lines:
        time, key, name = line.time / SECOND, (line.node, line.unit), line.unit.removesuffix(".service")
        if line.unit == _JOURNALD:
            if line.message in ("Journal started", "Journal stopped"):
                for end in [ended.pop(own) for own in list(ended) if own[0] == line.node]:
                    shutdown = line.message == "Journal stopped" and time - end.time <= SLACK_SECONDS
                    if end.color == "red" or not shutdown:
                        yield end
        elif line.message.startswith(f"{line.unit}: ") and (found := _ENDED.fullmatch(line.message)):
            if key in ended:
                yield ended[key]
            how = f"failed on {{{{node}}}} ({found[1]})" if found[1] else "stopped on {{node}}"
            ended[key] = NodeEvent(time, DAEMONS, line.node, f"{name} {how}", "red" if found[1] else "gray")
        elif line.message.startswith("Started ") and key in ended:
            end = ended.pop(key)
            if end.color == "gray" and time - end.time <= RESTART_SECONDS:
                yield replace(end, text=f"{name} restarted on {{{{node}}}}", color="blue")
            else:
                yield from (
                    end,
                    replace(end, time=time, text=f"{name} started on {{{{node}}}}", color="green"),
                )
    yield from ended.values()


def _orders(lines: Sequence[LogLine]) -> Iterator[NodeEvent]:
    """slurmctld logs a node's state at every update of the node, and before it a reason if one is given."""
    reasons: dict[str, str] = {}
    out: set[str] = set()
    for line in lines:
        time = line.time / SECOND
        if found := NODE_SET.search(line.message):
            by, node, state, reason = found.groups("")
            if reason:
                reasons[node] = reason
                continue
            reason = reasons.pop(node, "")
            done, color = next(
                (told for start, told in _OUT.items() if state.startswith(start)), ("", "green")
            )
            if done and (reason or by == "drain_nodes"):
                out.add(node)
                text = f"{{{{node}}}} {done}" + (": {{reason}}" if reason else " by Slurm")
                yield NodeEvent(time, NODE_STATES, node, text, color, reason)
            elif not done and node in out:
                out.remove(node)
                yield NodeEvent(time, NODE_STATES, node, "{{node}} resumed", "green")
        elif found := _RETURNED.search(line.message):
            out.discard(found[1])
            yield NodeEvent(time, NODE_STATES, found[1], "{{node}} returned to service", "green")
        elif any(words in line.message for words in RECONFIGURE):
            yield NodeEvent(time, RECONFIGURES, line.node, "slurmctld reconfigured on {{node}}", "blue")


def marked(sampler: Sampler) -> list[NodeEvent]:
    """The marks that Grafana draws too."""
    axis, scope = sampler.axis("timeseries"), sampler.scope
    events = []
    for mark in load.annotations():
        for series in sampler.over(mark.query, axis):
            node, reason = series.labels.get("node", ""), series.labels.get("reason", "")
            text = shapes.fill(mark.text, series.labels | {"node": "{{node}}", "reason": "{{reason}}"})
            moments = {moment for moment in series.values if moment and scope.start <= moment <= scope.end}
            events += [NodeEvent(moment, mark.name, node, text, mark.color, reason) for moment in moments]
    return events


def joined(logged: Sequence[NodeEvent], marked: Sequence[NodeEvent]) -> list[Event]:
    """In order of time. A mark gives way to an event that says more, and what came at once is one event."""
    causes = [*logged, *(mark for mark in marked if mark.kind == POWER)]
    kept = [*logged, *(mark for mark in marked if not any(_explains(cause, mark) for cause in causes))]
    groups: list[tuple[NodeEvent, set[str]]] = []
    latest: dict[tuple[str, str], tuple[NodeEvent, set[str]]] = {}
    for event in sorted(kept, key=lambda event: (event.time, event.text)):
        group = latest.get((event.text, event.reason))
        if not group or event.time - group[0].time > 1:
            group = latest[event.text, event.reason] = event, set()
            groups.append(group)
        group[1].add(event.node)
    return [
        Event(
            round(first.time, 3),
            first.kind,
            shapes.fill(first.text, {"node": some(sorted(nodes, key=natural)), "reason": first.reason}),
            first.color,
        )
        for first, nodes in groups
    ]


def _explains(cause: NodeEvent, mark: NodeEvent) -> bool:
    if mark.kind == APPLIES:
        return cause.kind == APPLIES and abs(cause.time - mark.time) < 0.01
    if cause.node != mark.node:
        return False
    if mark.kind == NODE_STATES:  # The label is cut, and a scrape sees a reason only later.
        return cause.time <= mark.time + SLACK_SECONDS and cause.reason.startswith(mark.reason)
    restarts = cause.kind == POWER or cause.text.startswith("slurmctld ")
    return mark.kind == RESETS and restarts and abs(cause.time - mark.time) <= SLACK_SECONDS
