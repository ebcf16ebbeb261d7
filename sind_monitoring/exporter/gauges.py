"""Makes the `sind_slurm_*` gauges, whose labels are text from the cluster under test."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily

LONGEST_LABEL = 200

# A gauge's values, by the values of its labels.
Values = Mapping[tuple[str, ...], float]

_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


def label(text: str) -> str:
    return _CONTROLS.sub(" ", text).encode()[:LONGEST_LABEL].decode(errors="ignore")


def gauge(name: str, description: str, labels: Sequence[str], values: Values) -> GaugeMetricFamily:
    """Series whose labels are alike once they are cut become one, as Prometheus refuses a repeat."""
    sums: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for key, value in values.items():
        sums[tuple(map(label, key))] += value
    family = GaugeMetricFamily(f"sind_slurm_{name}", description, labels=labels)
    for key, value in sums.items():
        family.add_metric(key, value)
    return family
