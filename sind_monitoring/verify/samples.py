"""Reads a series' stored samples, not values at steps, so that no single bad one is missed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sind_monitoring.query.model import Metrics
from sind_monitoring.verify.model import moment

CHUNK_SECONDS = 3600


@dataclass
class Run:
    """Successive samples of one value."""

    value: float
    first: float
    last: float
    count: int = 1


@dataclass(frozen=True)
class Series:
    labels: Mapping[str, str]
    runs: list[Run]

    @property
    def node(self) -> str:
        return self.labels.get("node", "")

    def cited(self, run: Run) -> str:
        own = ",".join(f'{name}="{self.labels[name]}"' for name in ("node", "check") if name in self.labels)
        when = f"at {moment(run.first)}"
        if run.count > 1:
            when = f"in {run.count} samples from {moment(run.first)} to {moment(run.last)}"
        return f"{self.labels['__name__']}{{{own}}} was {run.value:g} {when}"


Span = tuple[float, float]
Sample = tuple[Mapping[str, str], float]


def read(metrics: Metrics, selector: str, start: float, end: float, longest: float) -> list[Series]:
    """A pause of more than `longest` seconds ends a run."""
    found: dict[tuple[tuple[str, str], ...], Series] = {}
    while start < end:
        until = min(start + CHUNK_SECONDS, end)
        for one in metrics.instant(f"{selector}[{math.ceil(until - start) + 1}s]", until)["result"]:
            key = tuple(sorted(one["metric"].items()))
            runs = found.setdefault(key, Series(one["metric"], [])).runs
            for time, text in one["values"]:
                if time <= runs[-1].last if runs else time < start:
                    continue
                _append(runs, time, float(text), longest)
        start = until
    return [series for series in found.values() if series.runs]


def extend(stored: list[Series], sample: Sample, time: float, longest: float) -> None:
    """Adds a sample to the latest series that has its labels."""
    labels, value = sample
    alike = [series for series in stored if labels.items() <= series.labels.items()]
    if not alike:
        stored.append(Series(labels, []))
    _append(
        max(alike or stored[-1:], key=lambda one: [run.last for run in one.runs[-1:]]).runs,
        time,
        value,
        longest,
    )


def _append(runs: list[Run], time: float, value: float, longest: float) -> None:
    if runs and runs[-1].value == value and time - runs[-1].last <= longest:
        runs[-1].last = time
        runs[-1].count += 1
    else:
        runs.append(Run(value, time, time))


def outside(span: Span, covers: Iterable[Span]) -> list[Span]:
    """The parts of `span` that none of `covers` holds. A span may be one moment."""
    start, end = span
    parts = []
    for first, last in sorted(covers):
        if last < start or first > end:
            continue
        if first > start:
            parts.append((start, first))
        if last >= end:
            return parts
        start = last
    return [*parts, (start, end)]
