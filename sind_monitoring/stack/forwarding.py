"""Where a cluster's data is sent on to: its series and alerts by Prometheus, and its lines by Alloy."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

import msgspec

from sind_monitoring.config.model import Destination
from sind_monitoring.realm import credentials
from sind_monitoring.realm.state import State
from sind_monitoring.stack.plan import StackPlan

TENANT_HEADER = "X-Scope-OrgID"

_QUEUE: Mapping[str, object] = {
    # Changing the number of shards during an outage would drop what they hold. One also keeps the order.
    "max_shards": 1,
    "batch_send_deadline": "1s",
    "max_backoff": "5s",
    "retry_on_http_429": True,
}

# What the rules record stays in the realm.
_NOT_FROM_RULES = {"action": "drop", "source_labels": ["__name__"], "regex": "ALERTS(_FOR_STATE)?|sind:.+"}


@dataclass(frozen=True)
class Route:
    """From a cluster to the destination at its `monitoring.<key>`."""

    cluster: str
    key: str
    destination: Destination

    @property
    def name(self) -> str:
        """A valid label of Alloy. It changes with the settings, so it shows which ones a collector runs."""
        digest = hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]
        return re.sub(r"\W", "_", f"forward_{self.cluster}_{digest}")

    @property
    def title(self) -> str:
        return f'{self.key} of cluster "{self.cluster}" to {urlsplit(self.destination.url).netloc}'

    @property
    def credential(self) -> str:
        """The path of its file, if there is one. A collector's API shows the path, and never the content."""
        return credentials.path(self.cluster, self.key) if self.destination.variable else ""

    @property
    def headers(self) -> dict[str, str]:
        return {TENANT_HEADER: self.destination.tenant} if self.destination.tenant else {}

    @property
    def rules(self) -> list[Mapping[str, object]]:
        """A series' own label wins over an extra one, which might else make two series the same."""
        keep = {"action": "keep", "source_labels": ["cluster"], "regex": self.cluster}
        extra = [
            {"source_labels": [name], "regex": "^$", "target_label": name, "replacement": literal}
            for name, value in self.destination.labels.items()
            for literal in [value.replace("$", "$$")]
        ]
        return [keep, *extra]


def routes(plan: StackPlan, key: str) -> list[Route]:
    return [
        Route(cluster.name, key, destination)
        for cluster in plan.clusters
        if (destination := cluster.monitoring.destinations.get(key))
    ]


def recorded_routes(state: State, *keys: str) -> list[Route]:
    return [
        Route(name, key, destination)
        for name, record in state.clusters.items()
        if record.spec.monitoring and record.ready
        for key, destination in record.spec.monitoring.destinations.items()
        if key in keys
    ]


def remote_write(route: Route, public_authorities: str) -> dict[str, object]:
    """An entry of Prometheus's `remote_write`."""
    return {
        "name": route.name,
        "url": route.destination.url,
        "headers": route.headers,
        "queue_config": _QUEUE,
        # Metadata would name the metrics of every cluster.
        "metadata_config": {"send": False},
        "write_relabel_configs": [_NOT_FROM_RULES, *route.rules],
        **client(route, public_authorities),
    }


def client(route: Route, public_authorities: str) -> dict[str, object]:
    """Prometheus's settings for HTTP. Our image of it has no authorities, so they come in that file."""
    destination = route.destination
    entry: dict[str, object] = {"follow_redirects": False}
    if destination.username:
        entry["basic_auth"] = {"username": destination.username, "password_file": route.credential}
    elif route.credential:
        entry["authorization"] = {"type": "Bearer", "credentials_file": route.credential}
    if destination.certificates:
        entry["tls_config"] = {"ca": destination.certificates}
    elif destination.url.startswith("https:"):
        entry["tls_config"] = {"ca_file": public_authorities}
    return entry
