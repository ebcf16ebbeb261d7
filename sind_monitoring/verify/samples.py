"""Reads a series' stored samples, not values at steps, so that no single bad one is missed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sind_monitoring.query.model import Metrics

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


Span = tuple[float, float]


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
                value = float(text)
                if runs and runs[-1].value == value and time - runs[-1].last <= longest:
                    runs[-1].last = time
                    runs[-1].count += 1
                else:
                    runs.append(Run(value, time, time))
        start = until
    return [series for series in found.values() if series.runs]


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
