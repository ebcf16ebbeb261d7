"""Has Prometheus send a cluster's alerts to an Alertmanager, and tells when it cannot."""

import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from sind_monitoring.config.model import ALERTMANAGER
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.state import State
from sind_monitoring.stack import forwarding, queues
from sind_monitoring.stack.forwarding import Route

# An Alertmanager ends an alert of which it has heard nothing for four times as long, as after a deletion.
RESEND_SECONDS = 15


def entry(route: Route, public_authorities: str) -> dict[str, object]:
    """An entry of Prometheus's `alerting.alertmanagers`."""
    url = urlsplit(route.destination.url)
    return {
        "scheme": url.scheme,
        "path_prefix": unquote(url.path),
        "static_configs": [{"targets": [url.netloc]}],
        # An entry has no name, so that of its route stands in a label.
        "relabel_configs": [{"target_label": "route", "replacement": route.name}],
        "http_headers": {name: {"values": [value]} for name, value in route.headers.items()},
        "alert_relabel_configs": route.rules,
        **forwarding.client(route, public_authorities),
    }


def route_name(loaded: Mapping[str, Any]) -> str:
    """Gives the route's name of an entry that Prometheus has loaded."""
    return str(next((rule.get("replacement") for rule in loaded.get("relabel_configs", ())), ""))


def recorded_routes(state: State) -> list[Route]:
    return forwarding.recorded_routes(state, ALERTMANAGER)


def faults(realm: Realm, state: State) -> list[str]:
    """Lists the Alertmanagers that failed in the last minute.

    From Prometheus's output, since its counters cannot tell a failure that is over from one that lasts.
    """
    routes = recorded_routes(state)
    if not routes:
        return []
    output = realm.engine.logs(realm.names.service("prometheus"), 2000, since=time.time() - 60)
    failures = "\n".join(line for line in output.splitlines() if "Error sending alerts" in line)
    return [
        f"{route.title} has failed in the last minute{queues.cause(failures, url)}; "
        "it keeps trying, but check its url and credentials"
        for route in routes
        if (url := f"{route.destination.url}/api/v2/alerts") in failures
    ]
