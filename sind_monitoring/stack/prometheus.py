"""Prometheus, which stores and forwards the series, and on the lite stack also scrapes."""

import json
from collections.abc import Mapping
from pathlib import Path

from sind_monitoring.config.model import ALERTMANAGER, MIB, REMOTE_WRITE
from sind_monitoring.engine.types import ContainerSpec
from sind_monitoring.realm import credentials
from sind_monitoring.realm.names import Names
from sind_monitoring.render.environment import render
from sind_monitoring.services import RETENTION_HOURS, SERVICES
from sind_monitoring.stack import alertmanager, alerts, forwarding
from sind_monitoring.stack.plan import LIVE, QUICK_DNS, Service, StackPlan, data_mount, state_mount
from sind_monitoring.stack.targets import GROUPS, SERIES_RULES, Target, targets

CONFIG = "/etc/prometheus/prometheus.yml"
_RULES = "/etc/prometheus/rules.yml"
_AUTHORITIES = "/etc/prometheus/authorities.pem"
_DATA = "/prometheus"
_RETENTION = (f"--storage.tsdb.retention.time={RETENTION_HOURS}h", "--storage.tsdb.retention.size=2GB")
_KEEP_ALL = ("--storage.tsdb.retention.time=100y",)
_TARGET_FILES = {group: f"prometheus/{group}.json" for group in GROUPS}


def service(plan: StackPlan) -> Service:
    lite, archive = plan.kind == "lite", plan.kind == "archive"
    container = ContainerSpec(
        name="",
        image="",
        command=(
            f"--config.file={CONFIG}",
            f"--web.listen-address=:{SERVICES['prometheus'].port}",
            f"--storage.tsdb.path={_DATA}",
            # Flags rather than their newer config keys, which Debian's release does not know.
            *(_KEEP_ALL if archive else _RETENTION),
            # Discovery already holds new targets back for up to 5 s; the scraper would add as much again.
            "--scrape.discovery-reload-interval=100ms" if lite else "--web.enable-remote-write-receiver",
            # New samples wait for this long when a queue is removed whose store is away. It is the shortest
            # scrape interval, so none is skipped. Alloy would stop all scrapes for a minute, with no setting.
            "--storage.remote.flush-deadline=1s",
            f"--rules.alert.resend-delay={alertmanager.RESEND_SECONDS}s",
            # For the link that an alert carries.
            f"--web.external-url=http://{plan.names.service_host('prometheus')}:{SERVICES['prometheus'].port}",
        ),
        user="" if archive else f"65534:{credentials.GROUP}",
        dns_options=QUICK_DNS,
        mounts=(data_mount(plan.names, "prometheus", _DATA), state_mount(plan.names)),
        memory=1024 * MIB,
        cap_drop=("ALL",),
    )
    files = {CONFIG: _config(plan)}
    return Service("prometheus", container, files if archive else files | {_RULES: alerts.rule_file()})


def route_names(plan: StackPlan) -> set[str]:
    return {route.name for key in (REMOTE_WRITE, ALERTMANAGER) for route in forwarding.routes(plan, key)}


def loaded_route_names(config: str) -> set[str]:
    """Reads the routes' names from the text that Prometheus's API gives of its config."""
    import yaml

    loaded = yaml.safe_load(config)
    managers = loaded.get("alerting", {}).get("alertmanagers", ())
    return {
        *(entry["name"] for entry in loaded.get("remote_write", ())),
        *map(alertmanager.route_name, managers),
    }


def forwarding_files(plan: StackPlan) -> dict[str, str]:
    """What is copied over the first config, since a reload is enough for Prometheus to take it up."""
    stores, managers = forwarding.routes(plan, REMOTE_WRITE), forwarding.routes(plan, ALERTMANAGER)
    files = {}
    if any(route.destination.url.startswith("https:") for route in (*stores, *managers)):
        import certifi

        files[_AUTHORITIES] = Path(certifi.where()).read_text(encoding="utf-8")
    routes = {
        "writes": [forwarding.remote_write(route, _AUTHORITIES) for route in stores],
        "alertmanagers": [alertmanager.entry(route, _AUTHORITIES) for route in managers],
    }
    return files | {CONFIG: _config(plan, routes)}


def _config(plan: StackPlan, routes: Mapping[str, object] | None = None) -> str:
    lite = plan.kind == "lite"
    return render(
        "prometheus/prometheus.yml",
        rules=None if plan.kind == "archive" else _RULES,
        scrapes={group: f"{LIVE}/{path}" for group, path in _TARGET_FILES.items()} if lite else {},
        series_rules=SERIES_RULES,
        routes=routes,
    )


def live_files(plan: StackPlan) -> dict[str, str]:
    """The lite stack's targets, in the format of file-based discovery."""
    if plan.kind != "lite":
        return {}
    listed = targets(plan)
    return {
        path: json.dumps([_entry(plan.names, target) for target in listed if target.group == group], indent=2)
        + "\n"
        for group, path in _TARGET_FILES.items()
    }


def _entry(names: Names, target: Target) -> dict[str, object]:
    labels = target.scraped()
    if target.group == "probes":
        labels |= {
            "__address__": names.mesh_address("blackbox"),
            "__metrics_path__": "/probe",
            "__param_module": target.module,
            "__param_target": target.probed,
        }
    return {"targets": [labels.pop("__address__")], "labels": labels}
