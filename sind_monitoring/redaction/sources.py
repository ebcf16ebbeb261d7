"""Metrics and logs that give no secret away."""

from collections.abc import Iterator

from sind_monitoring.query.model import Gap, LogFilter, LogLine, Logs, LogSource, MetricData, Metrics
from sind_monitoring.redaction.redactor import Redactor


class RedactedMetrics:
    def __init__(self, source: Metrics, redactor: Redactor) -> None:
        self._source = source
        self._redactor = redactor

    def instant(self, promql: str, at: float | None = None) -> MetricData:
        return self._clean(self._source.instant(promql, at))

    def range(self, promql: str, start: float, end: float, step: float) -> MetricData:
        return self._clean(self._source.range(promql, start, end, step))

    def _clean(self, data: MetricData) -> MetricData:
        for series in data["result"] if data["resultType"] in ("vector", "matrix") else ():
            series["metric"] = self._redactor.labels(series["metric"])
        return data


class RedactedLogs:
    def __init__(self, source: Logs, redactor: Redactor) -> None:
        self._source = source
        self._redactor = redactor

    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        return map(self._redactor.line, self._source.lines(filter, limit=limit, newest_first=newest_first))

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        return map(self._redactor.line, self._source.follow(filter))

    def gaps(self, filter: LogFilter) -> list[Gap]:
        return self._source.gaps(filter)

    def sources(self) -> list[LogSource]:
        return self._source.sources()

    def units(self, filter: LogFilter) -> list[str]:
        return self._source.units(filter)
