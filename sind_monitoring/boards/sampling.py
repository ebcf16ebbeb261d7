"""Runs a dashboard's PromQL over a report's time range, as Grafana would."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sind_monitoring.boards import macros
from sind_monitoring.boards.model import Kind
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.model import MetricData, Metrics

# The most steps in a time range. A figure that sums up the whole range takes finer ones than a chart.
LINE_STEPS = 600
BAR_STEPS = 90
TOTAL_STEPS = 3600
# The charts' points are most of a page's figures, and no screen shows a further digit.
CHART_DIGITS = 5

Point = tuple[float, float]  # a time and a value
Extreme = Literal["max", "min"]


@dataclass(frozen=True)
class Scope:
    """What a report is about. Times are seconds since the epoch."""

    realm: str
    cluster: str
    start: float
    end: float

    @property
    def seconds(self) -> int:
        return max(1, math.ceil(self.end - self.start))


@dataclass(frozen=True)
class Axis:
    """Evenly spaced moments, the last of which is the end of the report."""

    end: float
    step: int
    count: int

    @property
    def start(self) -> float:
        return self.end - (self.count - 1) * self.step

    @property
    def times(self) -> list[float]:
        return [round(self.start + index * self.step, 3) for index in range(self.count)]


@dataclass(frozen=True)
class Sampled:
    """A series with a value for each moment of an axis, or with just one."""

    labels: dict[str, str]
    values: list[float | None]


class Sampler:
    def __init__(self, metrics: Metrics, scope: Scope) -> None:
        self._metrics = metrics
        self.scope = scope
        self._outage: SindError | None = None
        self._intervals = dict(macros.DEFAULT_INTERVALS)
        try:
            for source in self._intervals:
                if found := self.instant(macros.interval_query(source)):
                    self._intervals[source] = max(1, round(found[0].values[0] or 1))
        except SindError as error:
            self._outage = error  # Told again for each panel, without waiting for another timeout.

    @cached_property
    def _end(self) -> float:
        """Prometheus counts in milliseconds."""
        return round(self.scope.end, 3)

    @cached_property
    def has_job_records(self) -> bool:
        ends = "$recorded(sind_job_record_end_time_seconds{$scope})"
        return bool(self.instant(macros.expand(f"count({ends} >= time() - $__range_s)", {})))

    def axis(self, kind: Kind, *, fine: bool = False) -> Axis:
        most = BAR_STEPS if kind == "bars" else LINE_STEPS
        step = max(1 if fine else self._intervals["resources"], math.ceil(self.scope.seconds / most))
        return Axis(self._end, step, math.ceil(self.scope.seconds / step))

    def instant(self, promql: str) -> list[Sampled]:
        step = math.ceil(self.scope.seconds / TOTAL_STEPS)
        data = self._metrics.instant(self._bound(promql, step), self._end)
        if data["resultType"] == "scalar":
            return [Sampled({}, [_number(data["result"][1])])]
        if data["resultType"] != "vector":
            raise InputError(
                f"the query gives a {data['resultType']}", "a panel needs one value for each series"
            )
        return [Sampled(each["metric"], [_number(each["value"][1])]) for each in _floats(data, "value")]

    def over(self, promql: str, axis: Axis) -> list[Sampled]:
        return self._over(self._bound(promql, axis.step), axis)

    def skips_scrapes(self, axis: Axis) -> bool:
        return axis.step > self._intervals["resources"]

    def extremes(self, promql: str, axis: Axis, which: Extreme) -> list[Sampled]:
        """For each step, the highest or lowest value that the query has at any scrape within it."""
        fine = self._intervals["resources"]
        # A query that names the step covers all of it by itself.
        if not re.search(r"\$\{?__interval", promql):
            with suppress(InputError):  # A scalar has no subquery, and a real mistake is told below.
                return self._over(
                    f"{which}_over_time(({self._bound(promql, fine)})[{axis.step}s:{fine}s])", axis
                )
        return self.over(promql, axis)

    def _over(self, bound: str, axis: Axis) -> list[Sampled]:
        data = self._metrics.range(bound, round(axis.start, 3), axis.end, axis.step)
        found = []
        for each in _floats(data, "values"):
            values: list[float | None] = [None] * axis.count
            for moment, value in each["values"]:
                values[round((moment - axis.start) / axis.step)] = _number(value, CHART_DIGITS)
            found.append(Sampled(each["metric"], values))
        return found

    def scrapes(self, selector: str, by: tuple[str, ...]) -> list[tuple[dict[str, str], list[Point]]]:
        """The samples of each series at their own times; over a long period, the highest of each step."""
        step = max(self._intervals["resources"] // 2, math.ceil(self.scope.seconds / TOTAL_STEPS))
        start = round(self._end - self.scope.seconds // step * step, 3)

        def ask(promql: str) -> dict[tuple[tuple[str, str], ...], dict[float, str]]:
            bound = self._bound(f"max by ({', '.join(by)}) ({promql})", step)
            data = self._metrics.range(bound, start, self._end, step)
            return {tuple(each["metric"].items()): dict(each["values"]) for each in _floats(data, "values")}

        times, found = ask(f"timestamp({selector})"), []
        highest = f"max_over_time({selector}[$__interval]) or " * (step > self._intervals["resources"])
        for labels, values in ask(highest + selector).items():
            # A scrape may be stored between the two queries, so the first value for a time is the right one.
            steps = reversed(times.get(labels, {}).items())
            points = {float(time): _number(values[at]) for at, time in steps if at in values}
            found.append((dict(labels), sorted((at, one) for at, one in points.items() if one is not None)))
        return found

    def require_source(self) -> None:
        if self._outage:
            raise SindError(str(self._outage))

    def _bound(self, promql: str, step: int) -> str:
        self.require_source()
        scope, scrape = self.scope, self._intervals[macros.source(promql)]
        return macros.bind(
            promql, realm=scope.realm, cluster=scope.cluster, seconds=scope.seconds, step=step, scrape=scrape
        )


def _floats(data: MetricData, key: str) -> list[MetricData]:
    """Leaves out native histograms, which have no single value."""
    return [each for each in data["result"] if key in each]


def _number(text: str, digits: int = 6) -> float | None:
    """Whole numbers stay exact. Others keep so many digits, and every digit before the point."""
    value = float(text)
    if not math.isfinite(value):
        return None
    if value.is_integer():
        return int(value) if abs(value) < 2**53 else value
    return round(value, 3) if abs(value) >= 1000 else float(f"{value:.{digits}g}")
