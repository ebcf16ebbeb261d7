"""Reports on a cluster of a running realm."""

from functools import cache

from msgspec import structs

from sind_monitoring.boards import job_pages, macros, report
from sind_monitoring.boards.result import Report
from sind_monitoring.boards.sampling import Sampler, Scope
from sind_monitoring.config.model import ClusterSpec, UserDashboard
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.jobs import stored
from sind_monitoring.query.jobs.model import History
from sind_monitoring.query.logs import open_logs
from sind_monitoring.query.model import Metrics
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm import presence
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import NotMonitoredError, Realm
from sind_monitoring.realm.service_client import ServiceClient
from sind_monitoring.redaction import configs
from sind_monitoring.redaction.redactor import Redactor, Withholder
from sind_monitoring.redaction.sources import RedactedLogs, RedactedMetrics
from sind_monitoring.services import OLDEST_SAMPLE_SECONDS
from sind_monitoring.stack import alert_list

# Nodes boot, and log, for a while before their first scrape.
BOOT_SECONDS = 120


def monitored(realm: Realm) -> list[str]:
    return [cluster.name for cluster in realm.monitored(realm.inventory())]


def build(realm: Realm, cluster: str, since: float) -> Report:
    """Builds the report of the last `since` seconds, cut to the cluster's lifetime, without its secrets."""
    inventory = realm.inventory()
    with presence.required(realm, inventory, cluster):
        return _build(realm, inventory, cluster, since)


def _build(realm: Realm, inventory: Inventory, cluster: str, since: float) -> Report:
    scope, own, spec = subject(realm, cluster, since, inventory)
    redactor = configs.redactor(realm, inventory, cluster, spec)
    samples = RedactedMetrics(metrics(realm, inventory), redactor)
    history, warnings = None, [redactor.WARNING] if isinstance(redactor, Withholder) else []
    try:
        history = redacted_history(stored.jobs(realm, cluster).history(read_files=True), redactor)
    except SindError as error:
        warnings.append(redactor.text(f"the jobs have no pages: {error.cause}"))
    with open_logs(realm, inventory) as lines:
        built = report.build(samples, RedactedLogs(lines, redactor), scope, redactor.dashboards(own), history)
    built.warnings.extend(warnings)
    if cluster in inventory.clusters:
        built.warnings.extend(map(redactor.text, rule_faults(realm.service_client(inventory), built)))
    return built


def redacted_history(history: History, redactor: Redactor) -> History:
    clean = cache(redactor.text)  # Most jobs share most of their texts.
    jobs = tuple(job_pages.redacted(job, clean) for job in history.jobs)
    return structs.replace(history, notes=tuple(map(clean, history.notes)), jobs=jobs)


def rule_faults(client: ServiceClient, built: Report) -> list[str]:
    """Lists why a report may lack alerts. Empty if Prometheus gave nothing, as the report warns of that."""
    panels = (panel for board in built.dashboards for panel in board.panels)
    if all(panel.error for panel in panels if panel.type == "timeseries"):
        return []
    try:
        return list(alert_list.faults(alert_list.loaded_rules(client)))
    except SindError as error:
        return [str(error)]


def subject(
    realm: Realm, cluster: str, since: float, inventory: Inventory | None = None
) -> tuple[Scope, tuple[UserDashboard, ...], ClusterSpec | None]:
    """A report's scope, and the cluster's dashboards and settings. Raises if there is nothing to report."""
    if not since >= 1:
        raise InputError("a report needs at least 1s", "raise --since")
    inventory = inventory or realm.inventory()
    realm.require_stack(inventory)
    now = realm.now(inventory)
    start = now - min(since, OLDEST_SAMPLE_SECONDS)
    if run := realm.run(inventory, cluster):
        return Scope(run.realm, cluster, max(start, run.start), now), run.dashboards, None
    if cluster not in inventory.clusters and (
        past := _life(metrics(realm, inventory), Scope(realm.name, cluster, start, now))
    ):
        return past, (), None
    record = realm.record(cluster, inventory)
    if record.spec.monitoring is None:
        raise NotMonitoredError(cluster)
    start = min(max(start, record.created), now - 1)
    return Scope(realm.name, cluster, start, now), record.spec.monitoring.dashboards, record.spec


def _life(source: Metrics, scope: Scope) -> Scope | None:
    """The part of `scope` in which a cluster that is gone was scraped."""
    scraped = f"timestamp(sind_node_up{{{macros.SCOPE}}})[$__range:$__interval]"
    sampler = Sampler(source, scope)
    ends = [sampler.instant(f"{end}({end}_over_time({scraped}))") for end in ("min", "max")]
    if not all(ends):
        return None
    first, last = (found[0].values[0] or 0 for found in ends)
    return Scope(scope.realm, scope.cluster, min(max(scope.start, first - BOOT_SECONDS), last - 1), last)
