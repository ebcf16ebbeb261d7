"""Prometheus's rule file, the same on both stacks and for any set of clusters, and its alerts' texts."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from sind_monitoring.config.keys.monitoring import MAX_INTERVAL
from sind_monitoring.render.environment import render
from sind_monitoring.stack.targets import EXPORTER_JOB, PROBE_JOB

_LABEL = re.compile(r"\{\{\s*\$labels\.(\w+)\s*\}\}")
# A summary may end in a bracket with figures of the moment.
_FIGURES = re.compile(r" \([^(]*\{\{.*\)$")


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


def texts(labels: Mapping[str, str]) -> tuple[str, str]:
    """Gives an alert's summary and advice, as Prometheus keeps no annotation of one that is over.

    Both are empty for an alert that only another version of sind has.
    """
    for rule in _rules().get(labels.get("alertname", ""), ()):
        if all("{{" in value or labels.get(name) == value for name, value in rule.get("labels", {}).items()):
            summary, advice = (_fill(rule["annotations"][key], labels) for key in ("summary", "advice"))
            return summary, advice
    return "", ""


def _fill(template: str, labels: Mapping[str, str]) -> str:
    return _LABEL.sub(lambda match: labels.get(match[1], ""), _FIGURES.sub("", template))


@cache
def _rules() -> dict[str, list[dict[str, Any]]]:
    import yaml

    by_name: dict[str, list[dict[str, Any]]] = {}
    for group in yaml.safe_load(rule_file())["groups"]:
        for rule in group["rules"]:
            if "alert" in rule:
                by_name.setdefault(rule["alert"], []).append(rule)
    return by_name
