"""The figures that are compared, and how large a change of each must be to count."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev, variance
from typing import Any

from sind_monitoring.experiments.figures import SLOWDOWN_BOUND, Sample
from sind_monitoring.experiments.model import Change, Run, Spread
from sind_monitoring.experiments.units import Unit

# Slurm keeps whole seconds and schedules once a second, so equal runs can differ by this much.
RESOLUTION_SECONDS = 1.5
# Student's t for 99%, two-sided, by the degrees of freedom. One that is not listed takes the next lower.
_T = {2: 9.925, 3: 5.841, 4: 4.604, 6: 3.707, 8: 3.355, 10: 3.169, 14: 2.977, 20: 2.845, 40: 2.704}


@dataclass(frozen=True)
class Figure:
    """`name` is its path in a run's JSON. `better` is -1 if less is better, 1 if more is, and else 0.

    Only the figures that are `deciding` can make a winner.
    """

    name: str
    label: str
    unit: Unit
    better: int = -1
    deciding: bool = False

    def of(self, run: Run) -> float | None:
        head, _, rest = self.name.partition(".")
        value: Any = getattr(run, head)
        if head == "outcomes":
            return float(value.get(rest.upper(), 0))
        if isinstance(value, dict):  # A user's name may hold a dot.
            group, _, rest = rest.rpartition(".")
            value = value.get(group)
        for step in filter(None, rest.split(".")):
            value = getattr(value, step, None)
        return None if value is None else float(value)

    def values(self, samples: Sequence[Sample]) -> list[float]:
        return [value for one in samples if (value := self.of(one.run)) is not None]


FIGURES = (
    Figure("makespan_seconds", "Makespan", "seconds", deciding=True),
    Figure("utilization", "Utilization", "ratio", 1),
    Figure("wait_seconds.mean", "Mean wait", "seconds", deciding=True),
    Figure("wait_seconds.median", "Median wait", "seconds"),
    Figure("wait_seconds.p95", "p95 wait", "seconds", deciding=True),
    Figure("wait_seconds.max", "Longest wait", "seconds"),
    Figure("bounded_slowdown.mean", "Mean slowdown", "number", deciding=True),
    Figure("bounded_slowdown.p95", "p95 slowdown", "number"),
    Figure("backfilled_share", "Backfilled", "ratio", 0),
    Figure("scheduler.main.mean_seconds", "Main cycle", "seconds"),
    Figure("scheduler.backfill.mean_seconds", "Backfill cycle", "seconds"),
)
_SUMMARY = "(mean|median|p95|max)"
_FURTHER: dict[str, Unit] = {
    rf"waits_by_(user|size)\.\S+\.{_SUMMARY}|scheduler\.(main|backfill)\.max_seconds": "seconds",
    rf"bounded_slowdown\.{_SUMMARY}|jobs|started|other_jobs|outcomes\.\w+": "number",
}


def figure(name: str) -> Figure | None:
    """One of FIGURES, or a further number in a run's JSON."""
    further = (Figure(name, name, unit, 0) for form, unit in _FURTHER.items() if re.fullmatch(form, name))
    return next((one for one in FIGURES if one.name == name), None) or next(further, None)


def spread(values: Sequence[float]) -> Spread:
    return Spread(min(values), max(values), round(stdev(values), 6), tuple(values))


def margin(first: Sequence[float], second: Sequence[float]) -> float:
    """How far the means of two sides' repeats may be apart by chance.

    That is the range of either, or the 99% confidence interval of the difference if that is wider.
    """
    if min(len(first), len(second)) < 2:
        return 0
    freedom = len(first) + len(second) - 2
    error = math.sqrt(variance(first) / len(first) + variance(second) / len(second))
    t = _T[max(listed for listed in _T if listed <= freedom)]
    return max(t * error, max(first) - min(first), max(second) - min(second))


def _resolution(one: Figure, samples: Sequence[Sample]) -> float:
    """What Slurm's seconds, or jobs that were submitted late, can make of a figure."""
    seconds = max(RESOLUTION_SECONDS, *(sample.late for sample in samples))
    if one.name == "utilization":
        return seconds / max(seconds, min(sample.run.makespan_seconds or 0 for sample in samples))
    if one.name.startswith("bounded_slowdown"):
        return seconds / SLOWDOWN_BOUND
    return seconds if one.unit == "seconds" and not one.name.startswith("scheduler") else 0


def change(one: Figure, baseline: Sequence[Sample], other: Sequence[Sample]) -> Change:
    old, new = one.values(baseline), one.values(other)
    noise = round(max(margin(old, new), _resolution(one, [*baseline, *other])), 6)
    before, after = (round(fmean(values), 6) if values else None for values in (old, new))
    if before is None or after is None:
        return Change(one.name, before, after, None, None, noise, "unknown")
    step = round(after - before, 6)
    figures = (one.name, before, after, step, round(step / before, 4) if before else None, noise)
    if abs(step) <= noise:
        return Change(*figures, "noise")
    if min(len(old), len(new)) < 2:
        return Change(*figures, "unrepeated")
    return Change(*figures, "different" if not one.better else "better" if step * one.better > 0 else "worse")
