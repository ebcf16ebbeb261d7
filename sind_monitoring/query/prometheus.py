"""A realm's metrics, from its Prometheus, and the warning that a collector is down."""

from collections.abc import Callable, Iterator, Mapping

from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.model import MetricData, Metrics
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR, ServiceClient, UnreachableError
from sind_monitoring.services import METRICS, SERVICES, collectors
from sind_monitoring.waiting import Deadline

TIMEOUT_SECONDS = 60


class PrometheusMetrics:
    """`now` is the moment of an instant query that names none; by default that is Prometheus's clock."""

    def __init__(self, client: ServiceClient, now: float | None = None) -> None:
        self._client = client
        self._now = now

    def instant(self, promql: str, at: float | None = None) -> MetricData:
        at = self._now if at is None else at
        return self._ask("query", {"query": promql} if at is None else {"query": promql, "time": at})

    def range(self, promql: str, start: float, end: float, step: float) -> MetricData:
        return self._ask("query_range", {"query": promql, "start": start, "end": end, "step": step})

    def _ask(self, endpoint: str, fields: Mapping[str, object]) -> MetricData:
        # Prometheus gives up first, so that a slow query is not taken for a dead server.
        form = {**fields, "timeout": TIMEOUT_SECONDS}
        reply = self._client.post("prometheus", f"/api/v1/{endpoint}", form, timeout=TIMEOUT_SECONDS + 5)
        try:
            answer = reply.json()
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            cause = f"is not ready (status {reply.status})"
            raise UnreachableError("prometheus", cause, f"try again, or {REPAIR}")
        if not reply.ok:
            raise _refusal(answer)
        data: MetricData = answer["data"]
        return data


def _refusal(answer: Mapping[str, str]) -> SindError:
    cause = " ".join(answer.get("error", "").removeprefix('invalid parameter "query": ').split())
    match answer.get("errorType"):
        case "bad_data" | "execution":
            return InputError(f"prometheus refuses the query: {cause}")
        case "timeout":
            return SindError(f"the query takes more than {TIMEOUT_SECONDS}s", "ask for fewer series or steps")
    return SindError(f"prometheus cannot answer: {cause}", f"try again, or {REPAIR}")


def metrics(realm: Realm, inventory: Inventory | None = None) -> Metrics:
    inventory = inventory or realm.inventory()
    realm.require_stack(inventory)
    run = realm.run(inventory)
    return PrometheusMetrics(realm.service_client(inventory), run.end if run else None)


def until_found(ask: Callable[[], MetricData], seconds: float) -> MetricData:
    """Asks until the result is not empty, or the time is up."""
    for _ in Deadline(seconds).tries(0.5):
        if (data := ask())["result"]:
            break
    return data


def stopped_collectors(inventory: Inventory) -> Iterator[str]:
    """Yields a warning for each stopped collector of metrics but Prometheus, a query to which fails."""
    for name in collectors(inventory.stack, *METRICS) if inventory.stack else ():
        container = inventory.services.get(name)
        if not SERVICES[name].stores and not (container and container.running):
            yield f"{name} is not running, so what it collects is missing or stale; {REPAIR}"
