"""Prometheus's rule file, which is the same on both stacks and for any set of clusters."""

from functools import cache
from typing import NamedTuple

from sind_monitoring.config.keys.monitoring import MAX_INTERVAL
from sind_monitoring.render.environment import render
from sind_monitoring.stack.targets import EXPORTER_JOB, PROBE_JOB


class Pace(NamedTuple):
    """How clusters with a scrape interval in (`above`, `up_to`] are judged. All are seconds.

    The rules run `every` so often over a `window`, which holds two scrapes at least. They compare it with the
    last `baseline`, and a finding must last for `hold`, which spans a further scrape.
    """

    above: int
    up_to: int
    every: int
    window: int
    hold: int
    baseline: int


# PromQL cannot take a range from a series, so the rules that need one are written once for each pace.
PACES = (
    Pace(above=0, up_to=5, every=5, window=20, hold=10, baseline=900),
    Pace(above=5, up_to=30, every=15, window=75, hold=30, baseline=1800),
    Pace(above=30, up_to=MAX_INTERVAL, every=30, window=300, hold=120, baseline=3600),
)


@cache
def rule_file() -> str:
    return render("prometheus/rules.yml", paces=PACES, exporter_job=EXPORTER_JOB, probe_job=PROBE_JOB)
