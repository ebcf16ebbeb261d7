"""The questions put to running services. Each raises NotReadyError until it passes.

Only endpoints that the services document are asked.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.realm.service_client import Fields, Reply, ServiceClient, UnreachableError
from sind_monitoring.services import SERVICES
from sind_monitoring.stack.targets import GROUPS, Target
from sind_monitoring.text import some


class ServiceError(SindError):
    """A service of the stack failed. `details` holds its last log lines."""

    def __init__(self, service: str, cause: str, remedy: str, *, details: str = "") -> None:
        super().__init__(cause, remedy, details=details)
        self.service = service


class Checks:
    def __init__(self, client: ServiceClient, timeout: float) -> None:
        self.client = client
        self.timeout = timeout

    def ask(self, service: str, path: str, params: Fields = ()) -> Reply:
        """A reply that is a success. The error for no reply at all has the UnreachableError as its cause."""
        try:
            reply = self.client.get(service, path, params, timeout=self.timeout)
        except UnreachableError as error:
            raise NotReadyError(error.cause) from error
        if not reply.ok:
            said = " ".join(reply.text.split())[:300]
            raise NotReadyError(f"{service} answers {path} with {reply.status}: {said}".removesuffix(": "))
        return reply

    def json(self, service: str, path: str, params: Fields = ()) -> Any:
        try:
            return self.ask(service, path, params).json()
        except ValueError as error:
            raise NotReadyError(f"{service} answers {path} with something that is not JSON") from error

    def alloy_metrics(self, *names: str) -> list[tuple[str, Mapping[str, str], float]]:
        return self.own_metrics("alloy", *names)

    def own_metrics(self, service: str, *names: str) -> list[tuple[str, Mapping[str, str], float]]:
        """The name, labels and value of the samples of those of a service's own metrics that start so."""
        return self.ask(service, "/metrics").samples(*names)

    def ready(self, service: str) -> None:
        self.ask(service, SERVICES[service].ready_path)

    def alloy_is_healthy(self) -> None:
        self.ask("alloy", "/-/healthy")

    def datasource_answers(self, uid: str) -> None:
        health = self.json("grafana", f"/api/datasources/uid/{uid}/health")
        if health.get("status") != "OK":
            raise NotReadyError(f"grafana says of {uid}: {health.get('message')}")

    def grafana_has(self, uid: str) -> None:
        self.ask("grafana", f"/api/dashboards/uid/{uid}")

    def prometheus_lists(self, targets: Iterable[Target]) -> None:
        active = self.json("prometheus", "/api/v1/targets", {"state": "active"})["data"]["activeTargets"]
        listed = {frozenset(target["labels"].items()) for target in active}
        if missing := [target for target in targets if frozenset(target.labels.items()) not in listed]:
            raise NotReadyError(f"prometheus does not list {some(target.address for target in missing)}")

    def alloy_lists(self, targets: Iterable[Target]) -> None:
        """Checks that Alloy has all targets.

        Counting is enough: the targets are in the config, and a reload returns once that is applied.
        """
        samples = self.alloy_metrics("prometheus_scrape_targets_gauge")
        listed = {labels.get("component_id"): value for _, labels, value in samples}
        counts = Counter(target.group for target in targets)
        for group in GROUPS:
            scraper = f"prometheus.scrape.{group}"
            if (count := listed.get(scraper, 0)) != counts[group]:
                raise NotReadyError(f"{scraper} has {count:g} targets, not {counts[group]}")

    def prometheus_has_samples(self) -> None:
        if not self.json("prometheus", "/api/v1/query", {"query": "count(up)"})["data"]["result"]:
            raise NotReadyError("no sample has reached prometheus")

    def exporter_sees(self, nodes: Mapping[str, str]) -> None:
        """`nodes` maps container ids to the names to report."""
        seen = {node["container_id"] for node in self.json("exporter", "/nodes")["nodes"] if node["seen"]}
        if missing := [name for container, name in nodes.items() if container not in seen]:
            raise NotReadyError(f"the exporter finds no cgroup of {some(missing)}")

    def loki_has_line(self, cluster: str, node: str, since: float) -> bool:
        """Whether Loki has a line of the node from `since` on.

        Asked node by node, so that a talkative one cannot push the others out of the reply.
        """
        params = {"query": f'{{cluster="{cluster}", node="{node}"}}', "start": int(since * 1e9), "limit": 1}
        return bool(self.json("loki", "/loki/api/v1/query_range", params)["data"]["result"])
