"""Alloy, which scrapes, probes and ships the journals on the full stack.

It merges the files of one folder. The pipeline is a static file. The other is a link into the state volume
and holds what follows the clusters: where their data goes, a reader for each journal, and the targets, which
being written out reach the scrapers without the delay of file discovery.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sind_monitoring.config.model import LOKI_PUSH, MIB
from sind_monitoring.engine.types import ContainerSpec, File
from sind_monitoring.query.levels import RELABEL_RULES
from sind_monitoring.realm.names import JOURNAL_MOUNT
from sind_monitoring.realm.service_client import ServiceClient
from sind_monitoring.render.environment import render
from sind_monitoring.services import RETENTION_HOURS, SERVICES
from sind_monitoring.stack import forwarding
from sind_monitoring.stack.plan import (
    LIVE,
    QUICK_DNS,
    PlanNode,
    Service,
    StackPlan,
    data_mount,
    journal_mount,
    state_mount,
)
from sind_monitoring.stack.targets import GROUPS, PROBE_JOB, SERIES_RULES, Target, targets

READER = "loki.source.journal"
CLUSTERS_FILE = "alloy/clusters.alloy"

_CONFIG = "/etc/alloy/sind"
_DATA = "/var/lib/alloy"

# A label that only Alloy sees. It tells a target from the one that it replaces.
_SCRAPE = "sind_alloy_scrape"
# The series that the new target is sure to have as well. All others must still go stale.
_ALWAYS_SCRAPED = "up|scrape_.+|probe_.+"

_PROBE_RULES = (
    {"target_label": "job", "replacement": PROBE_JOB},
    {"source_labels": ["__tmp_instance"], "target_label": "instance"},
)


@dataclass(frozen=True)
class Reader:
    """The component that follows one node's journal."""

    label: str
    path: str
    labels: Mapping[str, str]


def reader_label(cluster: str, node: str, container_id: str) -> str:
    """Names the reader of a node's journal.

    A node that is made again gets another label, as a reader stays silent once its folder was replaced.
    """
    digest = _digest(f"{cluster}/{node}/{container_id}")
    return re.sub(r"[^A-Za-z0-9]", "_", f"node_{cluster}_{node}_{digest}")


def service(plan: StackPlan) -> Service:
    names = plan.names
    container = ContainerSpec(
        name="",
        image="",
        command=(
            "run",
            _CONFIG,
            f"--server.http.listen-addr=0.0.0.0:{SERVICES['alloy'].port}",
            f"--storage.path={_DATA}/data",
            "--disable-reporting",
            # No new reader starts while a dead one, or a writer whose store is away, is given time to stop.
            "--feature.component-shutdown-deadline=2s",
            "--server.http.enable-pprof=false",
            "--server.http.disable-support-bundle",
        ),
        dns_options=QUICK_DNS,
        mounts=(data_mount(names, "alloy", _DATA), state_mount(names), journal_mount(names)),
        memory=512 * MIB,
        # It runs as root, which owns the journals. The image gives its data folder to another user.
        cap_drop=("ALL",),
        cap_add=("DAC_OVERRIDE",),
    )
    pipeline = render(
        "alloy/config.alloy",
        names=names,
        groups=GROUPS,
        blackbox=render("blackbox/blackbox.yml"),
        probe_rules=_PROBE_RULES,
        journal_rules=_journal_rules(),
    )
    files: dict[str, File | str] = {
        f"{_CONFIG}/config.alloy": pipeline,
        f"{_CONFIG}/clusters.alloy": File("", link=f"{LIVE}/{CLUSTERS_FILE}"),
    }
    return Service("alloy", container, files)


def live_files(plan: StackPlan) -> dict[str, str]:
    listed = [(target, _scrape_name(plan, target)) for target in targets(plan)]
    text = render(
        "alloy/clusters.alloy",
        names=plan.names,
        series_rules=[*SERIES_RULES, {"action": "labeldrop", "regex": _SCRAPE}],
        current_rules=_current_rules([name for _, name in listed]),
        pushes={route.cluster: route for route in forwarding.routes(plan, LOKI_PUSH)},
        groups={
            group: [_entry(target) | {_SCRAPE: name} for target, name in listed if target.group == group]
            for group in GROUPS
        },
        readers=[_reader(plan, cluster.name, node) for cluster in plan.clusters for node in cluster.nodes],
        # Loki refuses what is older than its retention.
        max_age_hours=RETENTION_HOURS - 1,
    )
    return {CLUSTERS_FILE: text}


def probe_log(client: ServiceClient, url: str, seconds: float) -> str:
    """Has Alloy's blackbox exporter fetch a URL, and returns what that logs."""
    path = "/api/v0/component/prometheus.exporter.blackbox.probes/metrics"
    return client.get("alloy", path, {"target": url, "module": "http", "debug": "true"}, timeout=seconds).text


def _scrape_name(plan: StackPlan, target: Target) -> str:
    """`<target>-<incarnation>`. The second part changes when the target's cluster or node is made again."""
    cluster = next(one for one in plan.clusters if one.name == target.labels["cluster"])
    containers = [node.container_id for node in cluster.nodes if node.name == target.labels["node"]]
    return f"{_digest(sorted(target.labels.items()))}-{_digest([cluster.created, *containers])}"


def _current_rules(scrapes: Sequence[str]) -> list[Mapping[str, object]]:
    replaced = "|".join(name.partition("-")[0] for name in scrapes)
    return [
        {"source_labels": [_SCRAPE], "regex": "|".join(scrapes), "target_label": _SCRAPE, "replacement": ""},
        {
            "action": "drop",
            "source_labels": [_SCRAPE, "__name__"],
            "regex": f"({replaced})-.+;({_ALWAYS_SCRAPED})",
        },
    ]


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:12]


def _entry(target: Target) -> dict[str, str]:
    if target.group != "probes":
        return target.scraped()
    probe = {"name": target.labels["service"], "address": target.probed, "module": target.module}
    return {**probe, **target.timing, **target.labels, "__tmp_instance": target.address}


def _reader(plan: StackPlan, cluster: str, node: PlanNode) -> Reader:
    return Reader(
        reader_label(cluster, node.name, node.container_id),
        f"{JOURNAL_MOUNT}/{cluster}/{node.name}",
        {"realm": plan.names.realm, "cluster": cluster, "node": node.name, "role": node.role},
    )


def _journal_rules() -> list[Mapping[str, object]]:
    keys = ("action", "source_labels", "separator", "regex", "target_label", "replacement")
    rules: list[Mapping[str, object]] = [{key: getattr(rule, key) for key in keys} for rule in RELABEL_RULES]
    # A reader adds its own name as `job`, which would give a node new streams each time it is made.
    return [*rules, {"action": "labeldrop", "regex": "job"}]
