"""An alert's summary and advice from its labels, since Prometheus keeps no annotation of one that is over."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from sind_monitoring.stack import alerts

_LABEL = re.compile(r"\{\{\s*\$labels\.(\w+)\s*\}\}")
# A summary may end in a bracket with figures of the moment.
_FIGURES = re.compile(r" \([^(]*\{\{.*\)$")


def texts(labels: Mapping[str, str]) -> tuple[str, str]:
    """Both are empty for an alert that only another version of sind has."""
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
    for group in yaml.safe_load(alerts.rule_file())["groups"]:
        for rule in group["rules"]:
            if "alert" in rule:
                by_name.setdefault(rule["alert"], []).append(rule)
    return by_name
