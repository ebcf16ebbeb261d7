"""Gathers the workers' records and Slurm's view of them, and judges them. It needs no monitoring."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import get_args

from sind_monitoring.agent.weights import LEMON
from sind_monitoring.cluster import events
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.operations.health.model import Health, Incident, WorkerHealth
from sind_monitoring.query.model import SECOND
from sind_monitoring.realm import node_dirs
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records import incident_log, incident_story, lemons
from sind_monitoring.records.incident_log import CREATED, INCIDENTS, MARKS, NAME, NO_PYTHON, REVIEW, Review
from sind_monitoring.records.incident_story import DOWN, MUNGE, NODE, SLURMD
from sind_monitoring.records.lemons import Figures
from sind_monitoring.records.nodes import SlurmNode, State, partitions, worker_state
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.text import counted, listed, timestamp

SLURM_SECONDS = 20


def health(realm: Realm, cluster: str, worker: str | None = None) -> Health:
    """With `worker`, the counts and lists are of that one alone."""
    inventory = realm.inventory()
    record = realm.record(cluster, inventory)
    if worker is not None:
        node = inventory.node(cluster, worker)
        if not node.managed_worker:
            raise InputError(
                f"{node.title} is not a managed worker, so it has no incidents", f"see sind status {cluster}"
            )
    files = realm.files(node_dirs.folder(cluster, NAME), inventory)
    records = {path.removeprefix(f"{NAME}/"): content for path, content in files.items()}
    try:
        slurm = Slurm(realm, cluster, seconds=SLURM_SECONDS).nodes() if record.spec.managed else None
    except SindError:
        slurm = None
    members = inventory.with_missing().cluster(cluster)
    return assess(members, records, slurm, events.serviced(record.events), time.time(), worker)


def assess(
    members: Sequence[Node],
    records: Mapping[str, bytes],
    slurm: Mapping[str, SlurmNode] | None,
    in_maintenance: Collection[str],
    now: float,
    only: str | None = None,
) -> Health:
    """`records` is the shared folder, by path. `slurm` is None if no controller answered."""
    workers = [node for node in members if node.managed_worker]
    lives = {node.name: _life(node, records) for node in workers}
    known = Review.decode(records.get(REVIEW)).partitions if slurm is None else partitions(slurm)
    figures = lemons.judge(lives, known, now)
    rows = [
        _row(
            node,
            lives[node.name],
            figures[node.name],
            (slurm or {}).get(node.name),
            node.name in in_maintenance,
            now,
        )
        for node in workers
        if only in (None, node.name)
    ]
    counts = Counter(row.state for row in rows)
    cluster, notes = members[0].cluster, []
    if slurm is None and workers:
        notes.append(f"slurmctld does not answer, so some states are unknown; see sind status {cluster}")
    if blind := [node.name for node in members if f"{MARKS}/{node.name}.{NO_PYTHON}" in records]:
        notes.append(
            f"incidents are missed for want of python3 on {listed(blind, 'and')}; add it to the image"
        )
    return Health(
        cluster=cluster,
        window_days=lemons.WINDOW_DAYS,
        states={state: counts[state] for state in get_args(State)},
        lemons=tuple(row.name for row in rows if row.lemon),
        nodes=tuple(rows),
        notes=tuple(notes),
    )


def _life(node: Node, records: Mapping[str, bytes]) -> lemons.Life:
    log = incident_log.parse(
        content
        for path, content in records.items()
        if incident_log.worker_of(path.removeprefix(f"{INCIDENTS}/")) == node.name
    )
    if log.newer:
        raise SindError(f"a newer sind recorded the incidents of {node.title}", "upgrade sind-monitoring")
    created = incident_log.seconds(records.get(f"{MARKS}/{node.name}.{CREATED}", b""))
    return lemons.Life(incident_story.incidents(log.notes), created)


def _row(
    node: Node,
    life: lemons.Life,
    figures: lemons.Figures,
    seen: SlurmNode | None,
    maintenance: bool,
    now: float,
) -> WorkerHealth:
    recent, weight = life.recent(now), seen.weight if seen else None
    out = next(
        (one for one in life.incidents if one.closed is None and incident_story.is_outage(one.cause)), None
    )
    state = worker_state(seen, node.container.state, maintenance=maintenance, outage=out is not None)
    return WorkerHealth(
        name=node.name,
        state=state,
        reason=out.faults[0].evidence if out and state == "down" else (seen.reason if seen else "") or None,
        weight=weight,
        lemon=figures.lemon,
        incidents=figures.incidents,
        open_incidents=figures.open,
        days=figures.days,
        rate=float(figures.rate),
        partition=figures.partition,
        median_rate=None if figures.median is None else float(figures.median),
        ratio=float(figures.rate / figures.median) if figures.median else None,
        thresholds=figures.thresholds,
        summary=summary(figures),
        advice=advice(node, recent, weight) if figures.lemon else None,
        history=tuple(_incident(one) for one in life.incidents if one.closed is None or one in recent),
    )


def _incident(incident: incident_story.Incident) -> Incident:
    def moment(seconds: float) -> str:
        return timestamp(int(seconds * SECOND), 0)

    first, *later = incident.faults
    closed = None if incident.closed is None else moment(incident.closed)
    return Incident(moment(first.time), closed, first.cause, first.evidence, tuple(n.cause for n in later))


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


def advice(node: Node, incidents: Sequence[incident_story.Incident], weight: int | None) -> str:
    """For a lemon, from its most frequent kind of fault."""
    worker, cluster, title = node.name, node.cluster, node.title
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
    create = f"sind create worker {cluster} --realm {node.names.realm}"
    replace = f"To replace it: {create}, then {node.names.deletion(f'worker {title}')}."
    if weight == LEMON:
        return f"It stays in service, and gets only jobs that fit nowhere else. {first}. {replace}"
    return f"It stays in service. {first}. {replace}"


def number(value: Fraction) -> str:
    """Two decimals at most, rounded down so that a figure below a threshold never reads as on it."""
    return f"{int(value * 100) / 100:g}"


def _kind(incident: incident_story.Incident) -> str:
    # A stored fault tells an OOM kill only in its evidence.
    if "lack of memory" in incident.faults[0].evidence:
        return "memory"
    return NODE if incident.cause.startswith(f"{NODE}:") else incident.cause
