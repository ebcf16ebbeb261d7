"""The built-in checks on metrics: probes, OOM kills, nodes that were off, and gaps in all of these."""

import math
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from sind_monitoring.config.model import BACKUP_CONTROLLER
from sind_monitoring.query.model import Metrics
from sind_monitoring.stack.targets import LONGEST_TIMEOUT
from sind_monitoring.verify import expected_errors, samples, scrapes
from sind_monitoring.verify.downtimes import PlannedDowntime, reason
from sind_monitoring.verify.findings import Findings
from sind_monitoring.verify.model import METRICS, NODES, OOM, PROBES, Finding, moment
from sind_monitoring.verify.rules import Rules
from sind_monitoring.verify.samples import Run, Series, Span
from sind_monitoring.verify.scrapes import Source
from sind_monitoring.verify.subject import Subject

# The collector hears of a node only once it is ready, and takes a while to ask for the first time.
FIRST_SCRAPE_SECONDS = 60
_STOPS = ("shutdown", "cut", "reboot", "cycle", "delete")


def check(subject: Subject, metrics: Metrics, rules: Rules, findings: Findings) -> None:
    judges: dict[str, Callable[[Subject, Series, Findings], None]] = {
        "probe_success": _probe,
        "sind_node_up": _off,
        "sind_node_frozen": _off,
        "sind_node_oom_kills_total": _oom,
    }
    sources = list(scrapes.sources(subject, rules))
    stored: dict[str, list[Series]] = {}
    for metric in dict.fromkeys([*(source.metric for source in sources), "sind_node_frozen"]):
        # The sample before the window tells what a counter had reached.
        pause = scrapes.longest_pause(min((s.interval for s in sources if s.metric == metric), default=15))
        start = max(subject.start - pause, subject.record.created)
        only = ',job=~"slurm-.+"' if metric == "up" else ""
        stored[metric] = samples.read(
            metrics, f"{metric}{{{subject.selector}{only}}}", start, subject.end, pause
        )
        for series in stored[metric] if metric in judges else ():
            judges[metric](subject, series, findings)
    _gaps(subject, sources, stored, findings)


def _probe(subject: Subject, series: Series, findings: Findings) -> None:
    daemon, kind = series.labels.get("service", ""), series.labels.get("check", "")
    if (series.node, kind) == (BACKUP_CONTROLLER, "readyz"):  # a standby is never ready
        return
    # A sample bears the time at which its probe began.
    early = min(scrapes.interval(subject), LONGEST_TIMEOUT)
    covers = [
        (downtime, (start - early, end))
        for downtime, (start, end) in expected_errors.for_probe(subject, series.node)
    ]
    _runs(subject, series, 0, covers, PROBES, f"{daemon} failed its {kind} probe", findings)


def _off(subject: Subject, series: Series, findings: Findings) -> None:
    bad, word = (1, "frozen") if series.labels["__name__"] == "sind_node_frozen" else (0, "off")
    early = min(scrapes.interval(subject), LONGEST_TIMEOUT)
    covers = [(one, (one.start - early, one.end)) for one in subject.downtimes.get(series.node, ())]
    _runs(subject, series, bad, covers, NODES, f"the node was {word}", findings)


def _runs(
    subject: Subject,
    series: Series,
    bad: float,
    covers: Sequence[tuple[PlannedDowntime, Span]],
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
        bare = samples.outside(whole, [span for _, span in covers])
        downtime = None if bare else next(one for one, (a, b) in covers if a <= whole[1] and b >= whole[0])
        for first, last in bare or [whole]:
            finding = Finding(check, "violation", series.node, first, last, summary, (_cited(series, run),))
            findings.fault(finding, reason(downtime), unit)


def _oom(subject: Subject, series: Series, findings: Findings) -> None:
    """The counter starts at zero whenever the node does, and may be back at its old value when next seen."""
    stops = [
        event.finished
        for event in subject.record.events
        if event.node == series.node and event.finished and event.action in _STOPS
    ]
    before = Run(0, -math.inf, -math.inf)
    for run in series.runs:
        afresh = run.value < before.value or any(before.last < stop < run.first for stop in stops)
        rises = [(run.first, run.value if afresh else run.value - before.value)]
        rises += [(stop, run.value) for stop in stops if run.first <= stop < run.last]
        before = run
        for time, kills in rises:
            if kills and time >= subject.start:
                summary = "a process was killed for lack of memory (OOM)"
                evidence = (_cited(series, run),)
                finding = Finding(OOM, "violation", series.node, time, time, summary, evidence, round(kills))
                findings.fault(finding)


def _cited(series: Series, run: Run) -> str:
    own = ",".join(f'{name}="{series.labels[name]}"' for name in ("node", "check") if name in series.labels)
    when = f"at {moment(run.first)}"
    if run.count > 1:
        when = f"in {run.count} samples from {moment(run.first)} to {moment(run.last)}"
    return f"{series.labels['__name__']}{{{own}}} was {run.value:g} {when}"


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
        if source.metric == "sind_node_oom_kills_total":  # a node that is off has no counter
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
