"""Names the workers that fail far more than their peers. Nothing here reads a file or the clock.

Rates are exact fractions, so that a worker that is just on a threshold has reached it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from sind_monitoring.records.incident_story import Incident

DAY = 86400
WINDOW_DAYS = 30
LEAST_INCIDENTS = 3
TIMES_MEDIAN = 3
LEAST_RATE = Fraction(1, 10)


class Life(NamedTuple):
    """A worker's incidents, oldest first. If it is not known when it was made, it counts as old."""

    incidents: Sequence[Incident]
    created: float | None = None

    def recent(self, now: float) -> list[Incident]:
        return [incident for incident in self.incidents if incident.opened > now - WINDOW_DAYS * DAY]

    def days(self, now: float) -> int:
        """The days of the window that the worker has begun. Minutes would make a rate of thousands."""
        if self.created is None:
            return WINDOW_DAYS
        since = min([self.created, *(incident.opened for incident in self.incidents[:1])])
        return max(1, min(WINDOW_DAYS, math.ceil((now - since) / DAY)))


@dataclass(frozen=True)
class Figures:
    """`median` is the median rate of `partition`. Both are None for a worker without peers."""

    incidents: int
    days: int
    open: int = 0
    partition: str | None = None
    median: Fraction | None = None

    @property
    def rate(self) -> Fraction:
        return Fraction(self.incidents, self.days)

    @property
    def thresholds(self) -> dict[str, bool]:
        return {
            "incidents": self.incidents >= LEAST_INCIDENTS,
            "median": self.median is not None
            and self.incidents > 0
            and self.rate >= TIMES_MEDIAN * self.median,
            "rate": self.rate >= LEAST_RATE,
        }

    @property
    def lemon(self) -> bool:
        return all(self.thresholds.values())


def judge(
    lives: Mapping[str, Life], partitions: Mapping[str, Sequence[str]] | None, now: float
) -> dict[str, Figures]:
    """`lives` has every worker. Until the partitions are known, all workers are taken for one.

    A worker's peers are those of its smallest partition, as a larger one tends to mix kinds of machines.
    """
    alone = {worker: Figures(len(life.recent(now)), life.days(now)) for worker, life in lives.items()}
    groups: dict[str, list[tuple[int, Fraction, str]]] = {worker: [] for worker in lives}
    for partition, named in ({"all": list(lives)} if partitions is None else partitions).items():
        members = set(named) & set(lives)
        rates = sorted(alone[member].rate for member in members)
        for worker in members if len(members) > 1 else ():
            groups[worker].append((len(members), _median(rates, alone[worker].rate), partition))
    figures = {}
    for worker, own in alone.items():
        # Of two partitions of one size, the worker gets the benefit of the higher median.
        _, median, name = min(
            groups[worker], key=lambda one: (one[0], -one[1], one[2]), default=(0, None, None)
        )
        unhealed = sum(incident.closed is None for incident in lives[worker].incidents)
        figures[worker] = Figures(own.incidents, own.days, unhealed, name, median)
    return figures


def _median(ordered: Sequence[Fraction], own: Fraction) -> Fraction:
    if len(ordered) == 2:
        # Neither of two can reach three times their mean, so each is measured against the other.
        return ordered[0] + ordered[1] - own
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
