"""The built-in checks on metrics: probes, OOM kills, nodes that were off, and gaps in all of these."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sind_monitoring.cluster.events import OOM_KILLS
from sind_monitoring.config.model import BACKUP_CONTROLLER
from sind_monitoring.query.model import Metrics
from sind_monitoring.stack.targets import LONGEST_TIMEOUT
from sind_monitoring.verify import expected_errors, oom, samples, scrapes
from sind_monitoring.verify.downtimes import reason
from sind_monitoring.verify.findings import Findings
from sind_monitoring.verify.model import DAEMONS, METRICS, NODES, PROBES, Finding, moment
from sind_monitoring.verify.rules import Rules
from sind_monitoring.verify.samples import Run, Series, Span
from sind_monitoring.verify.scrapes import Source
from sind_monitoring.verify.subject import Subject

# The collector hears of a node only once it is ready, and takes a while to ask for the first time.
FIRST_SCRAPE_SECONDS = 60
# A standby is never ready.
STANDBYS_PROBE = (BACKUP_CONTROLLER, "readyz")
OFF = ("sind_node_up", "sind_node_frozen")
STALLS = ("sind_node_stalled_timestamp_seconds", "sind_unit_stalled_timestamp_seconds")
EXPORTERS_METRICS = (*OFF, OOM_KILLS, *STALLS)


def check(
    subject: Subject, metrics: Metrics, rules: Rules, findings: Findings, reconfigures: Sequence[float]
) -> None:
    """`reconfigures` are the times at which slurmctld began to read its settings again."""
    sources = list(scrapes.sources(subject, rules))
    stored: dict[str, list[Series]] = {}
    for metric in dict.fromkeys([*(source.metric for source in sources), *EXPORTERS_METRICS]):
        # The sample before the window tells what a counter had reached.
        pause = scrapes.longest_pause(min((s.interval for s in sources if s.metric == metric), default=15))
        start = max(subject.start - pause, subject.record.created)
        only = ',job=~"slurm-.+"' if metric == "up" else ""
        stored[metric] = samples.read(
            metrics, f"{metric}{{{subject.selector}{only}}}", start, subject.end, pause
        )
        for sample in subject.samples or ():
            if sample[0]["__name__"] == metric:
                samples.extend(stored[metric], sample, subject.end, pause)
    for series in stored.get("probe_success", ()):
        _probe(subject, series, findings, reconfigures)
    for series in (series for metric in OFF for series in stored[metric]):
        _off(subject, series, findings)
    for series in (series for metric in STALLS for series in stored[metric]):
        _stalls(subject, series, findings)
    for node in subject.nodes:
        oom.check(subject, node, [series for series in stored[OOM_KILLS] if series.node == node], findings)
    _gaps(subject, sources, stored, findings)
    _unseen(subject, findings)


def _early(subject: Subject, run: Run) -> float:
    """How long after its time a run's last sample may have been taken."""
    return max(min(scrapes.interval(subject), LONGEST_TIMEOUT), subject.looking * (run.last == subject.end))


def _probe(subject: Subject, series: Series, findings: Findings, reconfigures: Sequence[float]) -> None:
    daemon, kind = series.labels.get("service", ""), series.labels.get("check", "")
    if (series.node, kind) != STANDBYS_PROBE:
        covers = list(expected_errors.for_probe(subject, series.node, reconfigures))
        _runs(subject, series, 0, covers, PROBES, f"{daemon} failed its {kind} probe", findings)


def _off(subject: Subject, series: Series, findings: Findings) -> None:
    bad, word = (1, "frozen") if series.labels["__name__"] == "sind_node_frozen" else (0, "off")
    covers = [
        (one.reason, (one.start, one.end)) for one in subject.downtimes.get(series.node, ()) if not one.unit
    ]
    _runs(subject, series, bad, covers, NODES, f"the node was {word}", findings)


def _runs(
    subject: Subject,
    series: Series,
    bad: float,
    covers: Sequence[tuple[str, Span]],
    check: str,
    summary: str,
    findings: Findings,
) -> None:
    """Reports each run of the bad value: as expected if it is covered, else the parts that are not."""
    unit = f"{series.labels['service']}.service" if "service" in series.labels else ""
    for run in series.runs:
        if run.value != bad or run.last < subject.start:
            continue
        whole = (max(run.first, subject.start), run.last)
        spans = [(why, (start - _early(subject, run), end)) for why, (start, end) in covers]
        bare = samples.outside(whole, [span for _, span in spans])
        expected = "" if bare else next(why for why, (a, b) in spans if a <= whole[1] and b >= whole[0])
        for first, last in bare or [whole]:
            finding = Finding(check, "violation", series.node, first, last, summary, (series.cited(run),))
            findings.fault(finding, expected, unit)


def _stalls(subject: Subject, series: Series, findings: Findings) -> None:
    """Each value is a time at which the exporter, which looks every second, found it standing still."""
    unit = series.labels.get("unit", "")
    check, summary = (DAEMONS, f"{unit} was stopped by a signal") if unit else (NODES, "the node was frozen")
    for time in (run.value for run in series.runs if run.value >= subject.start):
        finding = Finding(check, "violation", series.node, time, time, summary, (f"seen at {moment(time)}",))
        findings.fault(finding, reason(subject.absence(series.node, time, unit=unit)), unit)


def _unseen(subject: Subject, findings: Findings) -> None:
    """The last look must have seen all that runs."""
    for source in scrapes.sources(subject, Rules()) if subject.samples is not None else ():
        state = subject.states.get(source.node)
        if not (state and state.container == "running") or subject.downtime(
            source.node, subject.end, before=subject.looking
        ):
            continue
        wanted = {"__name__": source.metric, "node": source.node, **dict(source.labels)}
        if not any(wanted.items() <= labels.items() for labels, _ in subject.samples or ()):
            summary = "it cannot be measured; see sind get monitoring"
            findings.add(
                subject.at_end(METRICS, "unknown", source.node, summary, f"no sample of {source.title}")
            )


def _gaps(
    subject: Subject, sources: Sequence[Source], stored: dict[str, list[Series]], findings: Findings
) -> None:
    by_node: dict[tuple[str, str], list[Series]] = {}
    for metric, all_series in stored.items():
        for series in all_series:
            by_node.setdefault((metric, series.node), []).append(series)
    gaps = []
    for source in sources:
        covers = [
            (run.first, run.last)
            for node in source.nodes
            for series in by_node.get((source.metric, node), ())
            if source.owns(dict(series.labels))
            for run in series.runs
            if source.counts(run.value)
        ]
        if source.metric == OOM_KILLS:  # a node that is off has no counter
            off = by_node.get(("sind_node_up", source.node), ())
            covers += [(run.first, run.last) for series in off for run in series.runs if not run.value]
        for first, last in samples.outside(
            (subject.start, subject.end), [*covers, *_idle(subject, source, covers)]
        ):
            if last - first > scrapes.longest_pause(source.interval):
                evidence = f"no sample of {source.title} from {moment(first)} to {moment(last)}"
                summary = "its metrics have a gap; see sind get monitoring"
                gaps.append(Finding(METRICS, "unknown", source.node, first, last, summary, (evidence,)))
    # A collector's outage is one finding, not one for each node.
    nodes = {gap.node for gap in gaps}
    for gap in gaps:
        if len(nodes) > 1 and nodes >= subject.present:
            summary = "the metrics of all nodes have a gap; see sind get monitoring"
            gap = replace(
                gap, node="", summary=summary, evidence=(f"{gap.node or 'controllers'}: {gap.evidence[0]}",)
            )
        findings.add(gap)


def _idle(subject: Subject, source: Source, sampled: Sequence[Span]) -> Iterator[Span]:
    """The times in which no sample is owed."""

    def first_scrape(ready: float) -> float:
        return min([ready + FIRST_SCRAPE_SECONDS, *(max(a, ready) for a, b in sampled if b >= ready)])

    yield -math.inf, first_scrape(subject.record.ready or subject.record.created)
    all_away: list[Span] = [(-math.inf, math.inf)]
    for node in source.nodes:
        downtimes = subject.downtimes.get(node, ())
        away = [(-math.inf, subject.born(node)), *((one.start, first_scrape(one.end)) for one in downtimes)]
        all_away = [(max(a, c), min(b, d)) for a, b in all_away for c, d in away if max(a, c) <= min(b, d)]
        if len(source.nodes) > 1:
            yield from (span for one in downtimes for span in expected_errors.takeovers(one))
    yield from all_away
