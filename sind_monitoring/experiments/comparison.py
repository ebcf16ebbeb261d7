"""Compares the runs of two or more sides. Nothing here reads a file or the clock."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import msgspec

from sind_monitoring.experiments import noise, settings, winners
from sind_monitoring.experiments.figures import Sample
from sind_monitoring.experiments.gates import Condition
from sind_monitoring.experiments.model import Comparison, Difference, JobChange, Run
from sind_monitoring.experiments.noise import FIGURES, RESOLUTION_SECONDS
from sind_monitoring.text import counted, listed, printable_line
from sind_monitoring.verify.model import Outcome

MOST_JOB_CHANGES = 10
_WORST_FIRST: tuple[Outcome, ...] = ("fail", "unknown", "pass")


@dataclass(frozen=True)
class Side:
    """A cluster, an export or a cluster file, with a sample for each repeat."""

    name: str
    samples: Sequence[Sample]

    @property
    def typical(self) -> Sample:
        """The repeat with the median of the mean waits."""
        ordered = sorted(self.samples, key=lambda one: one.run.wait_seconds.mean or 0)
        return ordered[(len(ordered) - 1) // 2]


def sides(names: Sequence[str], samples: Sequence[Sequence[Sample]]) -> list[Side]:
    """A name that is taken gets a number."""
    named: list[Side] = []
    for name, own in zip(map(printable_line, names), samples, strict=True):
        taken = {side.name for side in named}
        numbered = (f"{name}-{number}" for number in range(2, len(names) + 2))
        named.append(Side(next(one for one in (name, *numbered) if one not in taken), own))
    return named


def compare(all_sides: Sequence[Side], conditions: Sequence[Condition] = ()) -> Comparison:
    """The first side is the baseline."""
    baseline, *others = all_sides
    unlike, unequal = _unlike_loads(all_sides), _unequal_jobs(all_sides)
    winner, conclusion = winners.conclude({side.name: side.samples for side in all_sides}, unlike or unequal)
    # Loads that differ may be meant to. Jobs that are missing from the same load make any wait look better.
    obstacle = "" if unlike else unequal
    return Comparison(
        runs=tuple(map(_run, all_sides)),
        winner=winner,
        conclusion=conclusion,
        warnings=(*filter(None, [unlike or unequal]), *_warnings(all_sides)),
        config=tuple(settings.differences([side.typical.observed for side in all_sides])),
        differences=tuple(_difference(baseline, side) for side in others),
        gates=tuple(
            condition.judge(side.name, baseline.samples, side.samples, obstacle)
            for condition in conditions
            for side in others
        ),
    )


def _run(side: Side) -> Run:
    fields = msgspec.to_builtins(side.typical.run) | {"name": side.name, "repeats": len(side.samples)}
    verdicts = {one.run.verdict for one in side.samples}
    fields["verdict"] = next((outcome for outcome in _WORST_FIRST if outcome in verdicts), None)
    for figure in FIGURES:
        if len(values := figure.values(side.samples)) > 1 and figure.of(side.typical.run) is not None:
            *parents, last = figure.name.split(".")
            holder = fields
            for parent in parents:
                holder = holder[parent]
            holder[last] = round(fmean(values), 6)
            fields["spread"][figure.name] = msgspec.to_builtins(noise.spread(values))
    return msgspec.convert(fields, Run)


def _warnings(all_sides: Sequence[Side]) -> Iterator[str]:
    for side in all_sides:
        repeats: dict[str, list[str]] = {}
        for number, sample in enumerate(side.samples, 1):
            for warning in sample.warnings:
                repeats.setdefault(warning, []).append(str(number))
        for warning, numbers in repeats.items():
            which = "" if len(numbers) == len(side.samples) else f", repeat {listed(numbers, 'and')}"
            yield f"{side.name}{which}: {printable_line(warning)}"


def _unlike_loads(all_sides: Sequence[Side]) -> str:
    """Says how a load differs from the first, if one does."""
    baseline, first = all_sides[0], all_sides[0].samples[0]
    for side in all_sides:
        for sample in side.samples:
            if how := _load_difference(first, sample):
                between = "its repeats" if side is baseline else f"{baseline.name} and {side.name}"
                return (
                    f"the loads differ {f'in {baseline.name} ' * (side is baseline)}between {between}: {how}"
                )
    return ""


def _load_difference(first: Sample, second: Sample) -> str:
    old, new = first.run.workload, second.run.workload
    if old and new:
        if old.digest == new.digest:
            return ""
        facts = {"the file": "file", "the seed": "seed", "the speed": "speed", "the count of jobs": "planned"}
        for words, name in facts.items():
            if getattr(old, name) != getattr(new, name):
                return printable_line(f"{words} is {getattr(old, name)} against {getattr(new, name)}")
        return "the file was changed, or its jobs were fitted to clusters of other sizes or users"
    if first.run.jobs != second.run.jobs:
        return f"{counted(first.run.jobs, 'job')} against {second.run.jobs}"
    old_asks, new_asks = (
        Counter((one.job.user, one.cpus, one.job.time_limit_seconds) for one in sample.jobs)
        for sample in (first, second)
    )
    if unlike := (old_asks - new_asks).total():
        return f"the user, the CPUs or the time limit is another for {counted(unlike, 'job')}"
    for what, old_times, new_times in zip(("submit", "run"), _times(first), _times(second), strict=True):
        pairs = zip(old_times, new_times, strict=False)
        if unlike := sum(abs(a - b) > 2 * RESOLUTION_SECONDS + 0.1 * a for a, b in pairs):
            return f"the {what} time is another for {counted(unlike, 'job')}"
    return ""


def _times(sample: Sample) -> tuple[list[float], list[float]]:
    """When the jobs came, from the first on, and how long they ran, each in rising order."""
    submits = sorted(one.submit for one in sample.jobs)
    runs = sorted(one.spans[-1].elapsed for one in sample.jobs if one.spans)
    return [submit - submits[0] for submit in submits], runs


def _unequal_jobs(all_sides: Sequence[Side]) -> str:
    """Says why the figures are not of the same jobs, if they are not."""
    for side in all_sides:
        for sample in side.samples:
            cut = sample.run.workload and not sample.run.workload.complete
            if cut or sample.missing or not all(one.job.finished for one in sample.jobs):
                return f"the figures of {side.name} are not of a whole run"
    counts: dict[str, list[set[int]]] = {
        "started": [{one.run.started for one in side.samples} for side in all_sides],
        "completed": [{one.run.outcomes.get("COMPLETED", 0) for one in side.samples} for side in all_sides],
    }
    for word, by_side in counts.items():
        if len(set().union(*by_side)) > 1:
            told = (
                f"{listed(map(str, sorted(own)))} in {side.name}"
                for side, own in zip(all_sides, by_side, strict=True)
            )
            return f"not the same jobs {word}: {listed(told, 'and')}"
    return ""


def _difference(baseline: Side, side: Side) -> Difference:
    old, new = _waits(baseline), _waits(side)
    moved = sorted(
        (
            JobChange(one.key, one.job.name, one.job.user, one.cpus, old[one.key], new[one.key])
            for one in side.typical.jobs
            if one.key in old and one.key in new and abs(new[one.key] - old[one.key]) > RESOLUTION_SECONDS
        ),
        key=lambda job: -abs(job.wait_seconds - job.baseline_wait_seconds),
    )
    gained = [job for job in moved if job.wait_seconds < job.baseline_wait_seconds]
    lost = [job for job in moved if job.wait_seconds > job.baseline_wait_seconds]
    changes = tuple(noise.change(figure, baseline.samples, side.samples) for figure in FIGURES)
    return Difference(side.name, changes, tuple(gained[:MOST_JOB_CHANGES]), tuple(lost[:MOST_JOB_CHANGES]))


def _waits(side: Side) -> dict[str, float]:
    """Each job's mean wait over the repeats."""
    waits: dict[str, list[float]] = {}
    for sample in side.samples:
        for one in sample.jobs:
            if one.spans:
                waits.setdefault(one.key, []).append(one.wait)
    return {key: round(fmean(values), 3) for key, values in waits.items()}
