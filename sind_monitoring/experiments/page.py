"""Writes a comparison as one HTML page that needs nothing else. Its tables need no script either."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from sind_monitoring import bundled
from sind_monitoring.boards import page
from sind_monitoring.experiments import formats
from sind_monitoring.experiments.comparison import Side
from sind_monitoring.experiments.figures import Sample, size_class
from sind_monitoring.experiments.model import Comparison
from sind_monitoring.experiments.noise import FIGURES
from sind_monitoring.experiments.units import shown

# In the order in which they use each other.
SCRIPTS = (
    *("report/elements", "report/theme"),
    *("compare/canvas", "compare/timeline", "compare/waits", "compare/main"),
)
_HEADLINE = (
    "makespan_seconds",
    "utilization",
    "wait_seconds.mean",
    "wait_seconds.p95",
    "bounded_slowdown.mean",
)
_COLORS = ("blue", "orange", "teal", "purple", "green", "pink", "yellow", "brown")


def script() -> str:
    return "\n".join(bundled.text(f"{name}.js") for name in SCRIPTS)


def html(compared: Comparison, sides: Sequence[Side]) -> str:
    runs = compared.runs
    schedules = [_schedule(side, color) for side, color in zip(sides, _COLORS, strict=False)]
    values = {
        "compared": compared,
        "colors": _COLORS,
        "own_style": bundled.text("compare/page.css"),
        "gates": zip(compared.gates, formats.gates(compared), strict=True),
        "headline": list(_headline(compared)),
        "figures": formats.figures(runs, [one.figures for one in compared.differences]),
        "config": formats.config(compared),
        "has_configs": all(side.typical.observed.files for side in sides),
        "waits": {by: formats.waits(runs, by) for by in ("user", "size")},
        "moved": [
            (f"{word} most in {one.name}", formats.moved(jobs, runs[0].name, one.name))
            for one in compared.differences
            for word, jobs in (("Gained", one.gained), ("Lost", one.lost))
        ],
        "loads": formats.loads(runs),
        "payload": page.packed(msgspec.json.encode(schedules)),
    }
    return page.standalone("compare/page.html", script(), values)


def _headline(compared: Comparison) -> Iterator[dict[str, Any]]:
    """The main figures, each with a bar for each run."""
    for at, figure in enumerate(FIGURES):
        if figure.name in _HEADLINE:
            values = [figure.of(run) for run in compared.runs]
            most = 1 if figure.unit == "ratio" else max(value or 0 for value in values) or 1
            results = ["", *(one.figures[at].result for one in compared.differences)]
            bars = [
                {
                    "name": run.name,
                    "text": shown(value, figure.unit),
                    "share": (value or 0) / most,
                    "result": result,
                }
                for run, value, result in zip(compared.runs, values, results, strict=True)
            ]
            yield {"label": figure.label, "bars": bars}


def _schedule(side: Side, color: str) -> dict[str, Any]:
    """Times count from the first submit. `waits` has those of each repeat."""
    sample: Sample = side.typical
    zero = min((one.submit for one in sample.jobs), default=0)
    jobs = [
        {
            "key": one.key,
            "id": one.job.id,
            "name": one.job.name,
            "user": one.job.user,
            "cpus": one.cpus,
            "size": size_class(one.cpus),
            "state": one.job.state,
            "submit": round(one.submit - zero, 2),
            "wait": one.wait,
            "spans": [
                [round(span.start - zero, 2), round(span.end - zero, 2), span.cpus, span.nodes]
                for span in one.spans
            ],
        }
        for one in sample.jobs
        if one.spans
    ]
    waits = [sorted(one.wait for one in each.jobs if one.spans) for each in side.samples]
    return {
        "name": side.name,
        "color": color,
        "nodes": list(sample.node_cpus.items()),
        "jobs": jobs,
        "waits": waits,
    }
