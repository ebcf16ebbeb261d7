"""A run's figures and a comparison as rows of text, for a terminal, Markdown and the page."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from sind_monitoring.experiments.model import Change, Comparison, JobChange, Run
from sind_monitoring.experiments.noise import FIGURES
from sind_monitoring.experiments.units import Unit, duration, shown, signed
from sind_monitoring.text import counted, printable_line
from sind_monitoring.verify.formats import cell
from sind_monitoring.verify.model import WORDS

Table = list[list[str]]

_RESULTS = {"better": ", better", "worse": ", worse", "noise": ", noise"}
_MOST_GROUPS = 20
# A dot or a colon before a letter could make a link.
_PLAIN = re.compile(r"(?:[-+a-zA-Z0-9,;%()']|[.:](?![a-zA-Z/]))*")


def figures(runs: Sequence[Run], changes: Sequence[Sequence[Change]] = ()) -> Table:
    """A column for each run, and then one for the changes of each but the first."""
    blank = [""] * len(changes)
    rows = [
        ["", *(run.name for run in runs), *(f"{run.name} vs {runs[0].name}" for run in runs[1:] if changes)],
        ["Jobs", *map(outcomes, runs), *blank],
    ]
    for at, figure in enumerate(FIGURES):
        values = []
        for run in runs:
            spread = run.spread.get(figure.name)
            ends = [shown(end, figure.unit) for end in (spread.min, spread.max)] if spread else []
            values.append(
                shown(figure.of(run), figure.unit) + f" ({' to '.join(ends)})" * (len(set(ends)) > 1)
            )
        rows.append([figure.label, *values, *(change_text(own[at], figure.unit) for own in changes)])
    if any(run.verdict for run in runs):
        rows.append(
            ["Verdict", *(WORDS[run.verdict].lower() if run.verdict else "-" for run in runs), *blank]
        )
    return rows


def outcomes(run: Run) -> str:
    states = (f"{jobs} {state.lower().replace('_', ' ')}" for state, jobs in run.outcomes.items())
    return printable_line(", ".join(states)) or "0"


def change_text(change: Change, unit: Unit) -> str:
    if not change.change:
        return "-" if change.change is None else "same"
    share = "" if change.relative is None or unit == "ratio" else f" ({change.relative:+.0%})"
    return f"{signed(change.change, unit)}{share}{_RESULTS.get(change.result, '')}"


def waits(runs: Sequence[Run], by: Literal["user", "size"]) -> Table:
    """The mean and the p95 of each group's waits."""
    tables = [run.waits_by_user if by == "user" else run.waits_by_size for run in runs]
    groups = list(dict.fromkeys(group for table in tables for group in table))
    if by == "size":
        groups.sort(key=lambda group: int(group.partition("-")[0]))
    names = [f"{run.name} " if runs[1:] else "" for run in runs]
    heads = [f"{name}{figure} wait" for figure in ("mean", "p95") for name in names]
    rows = [
        [
            "User" if by == "user" else "CPUs",
            "Jobs",
            *(head[0].upper() + head[1:] if not runs[1:] else head for head in heads),
        ]
    ]
    for group in groups:
        own = [table.get(group) for table in tables]
        values = [shown(getattr(one, figure, None), "seconds") for figure in ("mean", "p95") for one in own]
        rows.append([printable_line(group), str(max(one.jobs for one in own if one)), *values])
    return rows


def config(compared: Comparison) -> Table:
    rows = ([one.key, *("-" if value is None else value for value in one.values)] for one in compared.config)
    return [["Setting", *(run.name for run in compared.runs)], *([*map(printable_line, row)] for row in rows)]


def moved(jobs: Sequence[JobChange], baseline: str, name: str) -> Table:
    rows = [["Job", "Name", "User", "CPUs", f"Wait in {baseline}", f"Wait in {name}", "Change"]]
    for job in jobs:
        old, new = job.baseline_wait_seconds, job.wait_seconds
        texts = map(printable_line, (job.job, job.name, job.user))
        rows.append([*texts, str(job.cpus), duration(old), duration(new), signed(new - old, "seconds")])
    return rows


def load(run: Run) -> Iterator[str]:
    """Sentences on where the run's jobs came from, and on each that was not replayed as it was written."""
    if not (record := run.workload):
        yield "no workload was run, so the figures are of all the cluster's jobs"
        return
    seed = "" if record.seed is None else f", seed {record.seed}"
    speed = "" if record.speed == 1 else f", speed {record.speed:g}"
    late = f"; 99% within {duration(record.late_seconds.p99)} of their times" if record.late_seconds else ""
    yield printable_line(f"{record.file}{seed}{speed}: {counted(record.submitted, 'job')} submitted{late}")
    kinds = {
        "skipped": record.skipped,
        "shrunk": record.shrunk,
        "changed": record.changed,
        "refused": record.refused,
        "cancelled, unable to start": record.never_started,
    }
    for kind, reasons in kinds.items():
        yield from (printable_line(f"{counted(one.jobs, 'job')} {kind}: {one.reason}") for one in reasons)
    yield from map(printable_line, record.notes)


def loads(runs: Sequence[Run]) -> list[str]:
    """The sentences of all runs. One that is not true of all names its run."""
    told = [list(load(run)) for run in runs]
    shared = [sentence for sentence in told[0] if all(sentence in own for own in told)]
    own = (
        f"{run.name}: {one}"
        for run, some in zip(runs, told, strict=True)
        for one in some
        if one not in shared
    )
    return [*own, *shared]


def gates(compared: Comparison) -> list[str]:
    return [f"{WORDS[one.outcome]}: {one.name}, '{one.condition}': {one.summary}" for one in compared.gates]


def markdown(compared: Comparison) -> str:
    runs = compared.runs

    def table(title: str, rows: Table, most: int | None = None) -> list[str]:
        lines = [f"| {' | '.join(map(_cell, row))} |" for row in rows[: most and most + 1]]
        rest = ["", f"The other {len(rows) - len(lines)} are in the JSON."] if len(rows) > len(lines) else []
        return (
            ["", f"#### {title}", "", lines[0], "|---" * len(rows[0]) + "|", *lines[1:], *rest]
            if rows[1:]
            else []
        )

    lines = [f"### {' against '.join(_cell(run.name) for run in runs)}", "", _cell(compared.conclusion)]
    if remarks := [*gates(compared), *(f"Warning: {warning}" for warning in compared.warnings)]:
        lines += ["", *(f"- {_cell(remark)}" for remark in remarks)]
    lines += table("Figures", figures(runs, [one.figures for one in compared.differences]))
    lines += table("Config", config(compared), 2 * _MOST_GROUPS)
    lines += table("Waits by user", waits(runs, "user"), _MOST_GROUPS)
    lines += table("Waits by size", waits(runs, "size"))
    for one in compared.differences:
        lines += table(f"Gained most in {_cell(one.name)}", moved(one.gained, runs[0].name, one.name))
        lines += table(f"Lost most in {_cell(one.name)}", moved(one.lost, runs[0].name, one.name))
    lines += ["", "#### Load", "", *(f"- {_cell(sentence)}" for sentence in loads(runs))]
    return "\n".join(lines) + "\n"


def _cell(text: str) -> str:
    """Only the words that Markdown could take for more than text become code."""
    runs = groupby(text.split(" "), lambda word: bool(_PLAIN.fullmatch(word)))
    return " ".join(" ".join(words) if is_plain else cell(" ".join(words)) for is_plain, words in runs)
