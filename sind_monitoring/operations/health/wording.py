"""A worker's figures as a sentence, and what to do about a lemon."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from sind_monitoring.agent.weights import LEMON
from sind_monitoring.records.incident_story import DOWN, MUNGE, NODE, SLURMD, Incident
from sind_monitoring.records.lemons import Figures
from sind_monitoring.text import counted


def summary(figures: Figures) -> str:
    if not figures.incidents:
        return f"no incidents in {counted(figures.days, 'day')}"
    if figures.median is None:
        peers = "and it has no peer in a partition to compare it with"
    elif figures.median:
        times = number(figures.rate / figures.median)
        peers = f'{times} times the median of {number(figures.median)} in partition "{figures.partition}"'
    else:
        peers = f'against a median of 0 in partition "{figures.partition}"'
    count = f"{counted(figures.incidents, 'incident')} in {counted(figures.days, 'day')}"
    return f"{count}: {number(figures.rate)} a day, {peers}"


def advice(worker: str, cluster: str, incidents: Sequence[Incident], weight: int | None) -> str:
    """For a lemon, from its most frequent kind of fault."""
    title = f"{worker}.{cluster}"
    ((kind, times),) = Counter(map(_kind, incidents)).most_common(1)
    share = f"{times} of {len(incidents)}"
    logs = f"see sind logs {title}"
    first = {
        "memory": f"A daemon ran out of memory in {share}: give the worker more, or its jobs less",
        SLURMD: f"slurmd failed in {share}: {logs} slurmd",
        MUNGE: f"munge failed in {share}: {logs} munge",
        NODE: f"The whole node was lost in {share}: {logs}",
        DOWN: f"It was set down in Slurm in {share}: see the reasons in sind health {title}",
    }.get(kind, f"{kind} failed in {share}: see sind validate {cluster} --nodes {worker}")
    replace = f"To replace it: sind create worker {cluster}, then sind delete worker {title}."
    if weight == LEMON:
        return f"It stays in service, and gets only jobs that fit nowhere else. {first}. {replace}"
    return f"It stays in service. {first}. {replace}"


def number(value: Fraction) -> str:
    """Two decimals at most, rounded down so that a figure below a threshold never reads as on it."""
    return f"{int(value * 100) / 100:g}"


def _kind(incident: Incident) -> str:
    # A stored fault tells an OOM kill only in its evidence.
    if "lack of memory" in incident.faults[0].evidence:
        return "memory"
    return NODE if incident.cause.startswith(f"{NODE}:") else incident.cause
