"""Doubles for Metrics and Logs that hold stored samples and lines, and a run to fill them."""

import math
import re

from msgspec import structs

from sind_monitoring.config.load import parse
from sind_monitoring.config.model import SlurmPorts
from sind_monitoring.config.roles import ROLES
from sind_monitoring.exporter.history_lines import Run
from sind_monitoring.query.jobs.describe import Setting, describe
from sind_monitoring.query.model import SECOND, LogLine, LogSource
from sind_monitoring.realm.state import ClusterRecord, Event
from sind_monitoring.verify.jobs import JobRecords
from sind_monitoring.verify.judge import judge
from sind_monitoring.verify.rules import load
from sind_monitoring.verify.subject import Subject

T0 = 1_800_000_000


class FakeStore:
    """Both sources. Of PromQL it knows range selectors; `answers` has other queries' values by time."""

    def __init__(self):
        self.series, self.answers, self.held, self.lost, self.nodes = [], {}, [], [], []
        self.metrics_failure = self.logs_failure = None

    def instant(self, promql, at=None):
        if self.metrics_failure:
            raise self.metrics_failure
        if not (found := re.fullmatch(r"(\w+)\{.*\}\[(\d+)s\]", promql)):
            rows = self.range(promql, at, at, 1)["result"]
            return {"resultType": "vector", "result": [{**row, "value": row["values"][0]} for row in rows]}
        rows = [
            {
                "metric": labels,
                "values": [[t, str(v)] for t, v in values.items() if 0 <= at - t < int(found[2])],
            }
            for labels, values in self.series
            if labels["__name__"] == found[1]
        ]
        return {"resultType": "matrix", "result": [row for row in rows if row["values"]]}

    def range(self, promql, start, end, step):
        times = [start + step * index for index in range(int((end - start) / step) + 1)]
        assert len(times) <= 11_000
        rows = [
            {"metric": labels, "values": [[time, str(value(time - T0))] for time in times]}
            for labels, value in self.answers.get(promql, ())
        ]
        return {"resultType": "matrix", "result": rows}

    def lines(self, filter, *, limit=None, newest_first=False):
        if self.logs_failure:
            raise self.logs_failure
        return (
            line
            for line in sorted(self.held, key=lambda line: line.time)
            if (filter.start or 0) <= line.time < (filter.end or math.inf)
            and line.node in (filter.nodes or [line.node])
            and line.unit in (filter.units or [line.unit])
            and line.level in (filter.levels or [line.level])
            and filter.text.lower() in line.message.lower()
        )

    def count(self, filter):
        return len(list(self.lines(filter)))

    def gaps(self, filter):
        return [gap for gap in self.lost if gap.until > filter.start]

    def sources(self):
        return [LogSource("default", node) for node in self.nodes]

    def units(self, filter):
        return [line.unit for line in self.held]


class FakeRun:
    """A healthy cluster, scraped every 15 s. Times are seconds after its creation; it is ready at 10."""

    def __init__(self, nodes=("controller", "db", {"worker": 2}), end=1000, **keys):
        self.spec = parse(
            {"kind": "Cluster", "monitoring": True, "nodes": nodes, **keys}, origin="test", base=None
        )
        self.end, self.ready, self.events, self.states, self.store = end, 10, [], {}, FakeStore()
        self.jobs, self.jobs_lack, self.last_look = [], "", {}
        self.store.nodes = [node.name for node in self.spec.nodes]
        for node in self.spec.nodes:
            self.scrape("sind_node_up", node.name, 1)
            self.scrape("sind_node_oom_kills_total", node.name, 0)
            service = ROLES[node.role].daemon
            for check in ROLES[node.role].probes:
                self.scrape("probe_success", node.name, 1, service=service, check=check)

    def scrape(self, metric, node, value, **labels):
        values = {T0 + time: value for time in range(15, self.end + 1, 15)}
        self.store.series.append(({"__name__": metric, "node": node, **labels}, values))

    def set(self, value, first, last, **selector):
        """Changes the samples of that time, or for None drops them."""
        for labels, values in self.store.series:
            if selector.items() <= labels.items():
                for time in [time for time in values if first <= time - T0 <= last]:
                    if value is None:
                        del values[time]
                    else:
                        values[time] = value

    def log(self, time, node, unit, message, level="err"):
        self.store.held.append(LogLine(int((T0 + time) * SECOND), "default", node, "", unit, level, message))

    def did(self, action, node, time, finished, **more):
        self.events.append(Event(node, action, T0 + time, finished and T0 + finished, **more))
        self.events.sort(key=lambda event: event.time)

    def job(self, number, state, start, end=None, node="worker-0", **more):
        """A run of a job. A later one of the same number follows a requeue."""
        run = Run(
            number, state, T0 + start, start=T0 + start, end=end and T0 + end, nodes=(node,), user="alice"
        )
        run.used = None if end else int(self.end - start)
        earlier = tuple(job for job in self.jobs if job.job_id == number)
        made = structs.replace(describe(run, Setting(T0 + self.end), earlier=earlier), **more)
        self.jobs = [*(job for job in self.jobs if job.job_id != number), made]

    def subject(self, start=0):
        record = ClusterRecord(
            self.spec, SlurmPorts(), T0, self.ready and T0 + self.ready, tuple(self.events)
        )
        jobs = JobRecords(tuple(self.jobs), self.jobs_lack)
        return Subject("ci", record, T0 + start, T0 + self.end, self.states, jobs=jobs, **self.last_look)

    def verdict(self, rules=None, *, allow=(), start=0, strict=False):
        subject = self.subject(start)
        return judge(subject, self.store, self.store, load(rules, strict=strict).allowing(allow))
