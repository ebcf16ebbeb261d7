"""What `sind get alerts` shows: a realm's alerts, and whatever may keep one from being among them."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sind_monitoring.console import log
from sind_monitoring.errors import InputError, NotReadyError, SindError
from sind_monitoring.query import prometheus
from sind_monitoring.query.model import Metrics
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import NotMonitoredError, Realm
from sind_monitoring.realm.service_client import REPAIR, ServiceClient
from sind_monitoring.render.environment import quoted
from sind_monitoring.services import OLDEST_SAMPLE_SECONDS
from sind_monitoring.stack import alert_history, alertmanager
from sind_monitoring.stack.alert_history import Alert
from sind_monitoring.stack.checks import Checks
from sind_monitoring.text import one_line, printable, some
from sind_monitoring.waiting import Deadline

SCHEMA_VERSION = 1
FIRST_EVALUATION_SECONDS = 30

Rule = Mapping[str, Any]


class AlertList(Struct, frozen=True):
    """Each of `warnings` says why an alert may be missing, here or at an Alertmanager."""

    schema_version: int
    realm: str
    alerts: list[Alert]
    warnings: list[str]


def read(realm: Realm, cluster: str | None = None, since: float | None = None) -> AlertList:
    """Lists the realm's alerts.

    With `since`, also those resolved in so many seconds. Raises rather than give a doubtful empty list.
    """
    if since is not None and not since >= 1:
        raise InputError("the time to look back is under 1s", "give one such as 10m, or leave it out")
    inventory = realm.inventory()
    source = metrics(realm, inventory)
    seconds = min(since or 0, OLDEST_SAMPLE_SECONDS)
    if run := realm.run(inventory, cluster):
        alerts = alert_history.between(source, cluster, max(run.start, run.end - seconds), run.end)
        gaps = [lack for lack in run.missing if "metrics" in lack]
        undelivered = []
    else:
        if cluster is not None:
            _check_cluster(source, inventory, cluster, seconds)
        rules = _evaluated_rules(realm.service_client(inventory))
        alerts = [alert for alert in _active(rules) if cluster in (None, alert.cluster)]
        if since:
            now = time.time()
            alerts += alert_history.resolved(source, cluster, now - seconds, now, alerts)
        gaps = [*faults(rules), *_unevaluated(rules), *prometheus.stopped_collectors(inventory)]
        undelivered = alertmanager.faults(realm, realm.state(inventory))
    if gaps and not alerts:
        raise SindError(f"cannot tell whether there are alerts: {gaps[0]}", details="\n".join(gaps[1:]))
    return AlertList(SCHEMA_VERSION, realm.name, alert_history.ordered(alerts), gaps + undelivered)


def loaded_rules(client: ServiceClient) -> list[Rule]:
    try:
        groups = Checks(client, 15).json("prometheus", "/api/v1/rules")["data"]["groups"]
    except NotReadyError as error:
        raise SindError(f"cannot read the alerts: {error}", REPAIR) from error
    return [{**rule, "interval": group["interval"]} for group in groups for rule in group["rules"]]


def faults(rules: Sequence[Rule]) -> Iterator[str]:
    if not rules:
        yield "prometheus has no alert rules; load them with sind upgrade monitoring"
    for rule in rules:
        if rule["health"] == "err":
            cause = one_line(rule.get("lastError", ""))[:300]
            yield f"the rule {rule['name']} fails ({cause}); the alerts that need it are missing or stale"


def _evaluated_rules(client: ServiceClient) -> list[Rule]:
    """Waits for the rules' first evaluation.

    A Prometheus that has just started knows of no alert until it has evaluated its rules.
    """
    for attempt, _ in enumerate(Deadline(FIRST_EVALUATION_SECONDS).tries()):
        rules = loaded_rules(client)
        if not any(_unevaluated(rules)):
            break
        if not attempt:
            log.info("Waiting for the rules to be evaluated")
    return rules


def _unevaluated(rules: Sequence[Rule]) -> Iterator[str]:
    """Names the rules that have not run yet.

    Only those that run most often, which find the plain faults. The others may take a minute.
    """
    quickest = min((rule["interval"] for rule in rules), default=0)
    due = (rule for rule in rules if rule["interval"] == quickest and rule["type"] == "alerting")
    if names := list(dict.fromkeys(rule["name"] for rule in due if rule["health"] == "unknown")):
        yield f"prometheus has not yet evaluated {some(names)}; try again"


def _active(rules: Sequence[Rule]) -> Iterator[Alert]:
    for alert in (alert for rule in rules for alert in rule.get("alerts", ())):
        # Whole seconds, as the history has them.
        since = float(math.floor(datetime.fromisoformat(alert["activeAt"]).timestamp()))
        said = {key: text for key, text in alert["annotations"].items() if key in ("summary", "advice")}
        yield replace(alert_history.alert(alert["labels"], alert["state"], since), **said)


def _check_cluster(source: Metrics, inventory: Inventory, cluster: str, seconds: float) -> None:
    """Refuses a cluster that is unknown or not monitored.

    One that has been deleted is known for as long as the time asked about holds its samples.
    """
    if cluster not in inventory.clusters and seconds:
        scraped = f"count(last_over_time(up{{cluster={quoted(printable(cluster))}}}[{math.ceil(seconds)}s]))"
        if source.instant(scraped)["result"]:
            return
    if not inventory.cluster(cluster)[0].monitored:
        raise NotMonitoredError(cluster)
