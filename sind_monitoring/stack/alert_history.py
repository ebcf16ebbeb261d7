"""The alerts of a span of time, from the series that Prometheus keeps of them. An archive has those too."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from sind_monitoring.query.model import Metrics
from sind_monitoring.render.environment import quoted
from sind_monitoring.stack.alerts import texts
from sind_monitoring.stack.targets import DEFAULT_INTERVAL

AlertState = Literal["firing", "pending", "resolved"]
_STATES: tuple[AlertState, ...] = ("firing", "pending", "resolved")

# Raw samples are read, since a step would miss a short alert. This bounds the size of an answer.
_WINDOW_SECONDS = 6 * 3600
# A Prometheus that is stopped does not mark the end of a series.
_FRESH_SECONDS = 3 * DEFAULT_INTERVAL

_Labels = frozenset[tuple[str, str]]


class Alert(Struct, frozen=True):
    """`since` is when its condition began to hold, and `until` when a resolved one last held: epoch seconds.

    `node` is empty for an alert about the whole cluster.
    """

    name: str
    state: AlertState
    severity: str
    cluster: str
    node: str
    since: float
    until: float | None
    summary: str
    advice: str
    labels: dict[str, str]


@dataclass
class _Spell:
    """One unbroken time for which an alert's condition held."""

    last: float = 0
    fired: bool = False


# By the alert's labels and its beginning.
_Spells = dict[tuple[_Labels, float], _Spell]


def alert(labels: Mapping[str, str], state: AlertState, since: float, until: float | None = None) -> Alert:
    name, severity, cluster, node = (
        labels.get(key, "") for key in ("alertname", "severity", "cluster", "node")
    )
    return Alert(name, state, severity, cluster, node, since, until, *texts(labels), dict(labels))


def ordered(alerts: Iterable[Alert]) -> list[Alert]:
    """What lasts comes first, then what is critical, then the newest."""
    return sorted(
        alerts,
        key=lambda entry: (
            _STATES.index(entry.state),
            entry.severity != "critical",
            -entry.since,
            sorted(entry.labels.items()),
        ),
    )


def between(metrics: Metrics, cluster: str | None, start: float, end: float) -> list[Alert]:
    """Those that fired in that time, and those that are pending at its end."""
    end = round(end, 3)
    latest = metrics.instant(f"ALERTS_FOR_STATE{{{_place(cluster)}}}", end)["result"]
    unended = {(_labels(series["metric"]), float(series["value"][1])) for series in latest}
    spells = _spells(metrics, cluster, min(start, end - _FRESH_SECONDS), end)
    active = [
        alert(dict(sorted(labels)), "firing" if spell.fired else "pending", since)
        for (labels, since), spell in spells.items()
        if (labels, since) in unended and spell.last > end - _FRESH_SECONDS
    ]
    return ordered([*active, *_over(spells, start, active)])


def resolved(
    metrics: Metrics, cluster: str | None, start: float, end: float, active: Iterable[Alert]
) -> list[Alert]:
    """Those that fired in that time, but for the `active` ones, which the caller has from Prometheus."""
    return list(_over(_spells(metrics, cluster, start, end), start, active))


def _over(spells: _Spells, start: float, active: Iterable[Alert]) -> Iterator[Alert]:
    lasting = {(_labels(entry.labels), entry.since) for entry in active}
    for (labels, since), spell in spells.items():
        if spell.fired and spell.last >= start and (labels, since) not in lasting:
            # A sample bears the moment that the rule looked at, which may be a little earlier.
            yield alert(dict(sorted(labels)), "resolved", since, max(since, spell.last))


def _spells(metrics: Metrics, cluster: str | None, start: float, end: float) -> _Spells:
    spells: _Spells = {}
    for labels, since, moment, fired in _samples(metrics, _place(cluster), start, end):
        spell = spells.setdefault((labels, since), _Spell())
        spell.last, spell.fired = max(spell.last, moment), spell.fired or fired
    return spells


def _place(cluster: str | None) -> str:
    return f"cluster={quoted(cluster)}" if cluster else 'cluster!=""'


def _samples(
    metrics: Metrics, place: str, start: float, end: float
) -> Iterator[tuple[_Labels, float, float, bool]]:
    """For each evaluation of an alert: its labels, its beginning, the time, and whether it was firing."""
    while (seconds := min(_WINDOW_SECONDS, math.ceil(end - start))) > 0:
        # The value of the first is the beginning, which tells one spell from the next.
        active, firing = (
            metrics.instant(f"{selector}[{seconds}s]", round(end, 3))["result"]
            for selector in (f"ALERTS_FOR_STATE{{{place}}}", f'ALERTS{{{place}, alertstate="firing"}}')
        )
        fired = {_labels(series["metric"]): {moment for moment, _ in series["values"]} for series in firing}
        for series in active:
            labels = _labels(series["metric"])
            moments = fired.get(labels, ())
            yield from (
                (labels, float(since), moment, moment in moments) for moment, since in series["values"]
            )
        end -= seconds


def _labels(metric: Mapping[str, str]) -> _Labels:
    return frozenset(
        (name, value) for name, value in metric.items() if name not in ("__name__", "alertstate")
    )
