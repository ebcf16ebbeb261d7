"""When the monitoring stack last reported on each daemon, and whether that is too long ago."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from sind_monitoring.config.roles import ROLES
from sind_monitoring.errors import SindError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR, ServiceClient, UnreachableError
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.render.environment import quoted
from sind_monitoring.services import Source, collectors
from sind_monitoring.stack import shipping
from sind_monitoring.stack.targets import DEFAULT_INTERVAL, LONGEST_TIMEOUT, PROBE_JOB

# A node and a service.
Key = tuple[str, str]

PROBED = {role.daemon for role in ROLES.values() if role.probes}
REQUEST_SECONDS = 4
# A new target waits up to this long for Prometheus's discovery, before its first interval.
_DISCOVERY_SECONDS = 5


@dataclass
class Reports:
    """`failing` holds the daemons whose latest probe over the network failed."""

    last_seen: dict[Key, float] = field(default_factory=dict)
    stale: set[Key] = field(default_factory=set)
    failing: set[Key] = field(default_factory=set)
    trouble: str = ""


def reports(reach: ServiceClient, record: ClusterRecord, keys: Collection[Key]) -> Reports:
    """A daemon without a probe is watched by the exporter, as a unit of its node."""
    monitoring = record.spec.monitoring
    interval = (monitoring.interval if monitoring else None) or DEFAULT_INTERVAL
    # One missed probe is no dead collector.
    limit = 2 * interval + min(interval, LONGEST_TIMEOUT) + _DISCOVERY_SECONDS
    place = f"cluster={quoted(record.spec.name)}"
    probes = f'probe_success{{{place},job="{PROBE_JOB}"}}'
    selector = f'{{__name__=~"probe_success|sind_node_up",job=~"sind-.+",{place}}}'
    found = Reports()
    try:
        for labels, samples in _query(reach, f"{selector}[{limit}s]"):
            moment, value = samples[-1]
            for key in _about(labels, keys):
                found.last_seen[key] = max(moment, found.last_seen.get(key, 0))
                # A standby fails `readyz` by design.
                if value == 0 and "check" in labels and (key[1], labels["check"]) != ("slurmctld", "readyz"):
                    found.failing.add(key)
        silent = set(keys) - set(found.last_seen)
        if silent and not _just_changed(record, limit):
            found.stale = silent
            found.trouble = f"the collector has not reported for {limit}s; see sind get monitoring"
            for series in (probes, f"sind_node_up{{{place}}}"):
                for labels, samples in _query(reach, f"max_over_time(timestamp({series})[1h:{interval}s])"):
                    for key in _about(labels, silent):
                        found.last_seen[key] = max(samples[-1][1], found.last_seen.get(key, 0))
    except SindError as error:
        return Reports(stale=set(keys), trouble=str(error))
    _mark_dead_collectors(reach, found, keys)
    return found


def log_faults(realm: Realm, reach: ServiceClient, cluster: str) -> list[str]:
    """A sentence for each node whose lines are lost, or no longer shipped."""
    faults = [
        shipping.stall_fault({node: cause})
        for node, cause in shipping.stalls(realm, reach.inventory, cluster).items()
    ]
    with suppress(SindError):  # `reports` tells of that.
        faults += [
            f"the journal of {labels['node']} overflowed, and {samples[-1][1]:.0f} or more lines are lost; "
            f"see sind get logs {cluster} --node {labels['node']}"
            for labels, samples in _query(reach, f"sind_node_log_lines_lost{{cluster={quoted(cluster)}}} > 0")
        ]
    return faults


def _mark_dead_collectors(reach: ServiceClient, found: Reports, keys: Collection[Key]) -> None:
    """A container that is down need not be waited for."""
    probed = {key for key in keys if key[1] in PROBED}
    # The figures of units reach Prometheus by a scrape of the exporter.
    duties: dict[Source, set[Key]] = {"cgroups": set(keys) - probed, "probes": probed, "endpoints": set(keys)}
    for source, watched in duties.items():
        for service in collectors(reach.inventory.stack or "lite", source):
            try:
                reach.running(service)
            except UnreachableError as error:
                found.stale |= watched
                found.trouble = str(error)


def _just_changed(record: ClusterRecord, limit: float) -> bool:
    """A new node's first probe may still be to come."""
    made = [event.finished or event.time for event in record.events if event.action == "create"]
    return time.time() - max([record.ready or record.created, *made]) < limit


def _about(labels: dict[str, str], keys: Collection[Key]) -> list[Key]:
    service = labels.get("service")
    return [
        key
        for key in keys
        if key[0] == labels.get("node") and (key[1] == service if service else key[1] not in PROBED)
    ]


def _query(reach: ServiceClient, promql: str) -> list[tuple[dict[str, str], list[tuple[float, float]]]]:
    reply = reach.post("prometheus", "/api/v1/query", {"query": promql}, timeout=REQUEST_SECONDS)
    try:
        return [
            (one["metric"], [(float(at), float(value)) for at, value in one.get("values") or [one["value"]]])
            for one in reply.json()["data"]["result"]
        ]
    except (ValueError, KeyError, TypeError):
        cause = f"is not ready (status {reply.status})"
        raise UnreachableError("prometheus", cause, f"try again, or {REPAIR}") from None
