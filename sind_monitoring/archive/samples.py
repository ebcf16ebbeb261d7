"""Reads a cluster's samples, also when the realm's Prometheus does not run."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from sind_monitoring import bundled
from sind_monitoring.archive.format import WINDOW_MS, Series
from sind_monitoring.config.model import MIB
from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.types import ContainerSpec, Mount
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.realm import labels, presence
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import NoRouteError, ServiceClient, UnreachableError
from sind_monitoring.redaction.redactor import Redactor
from sind_monitoring.waiting import Deadline

# About as many samples as are held in memory at once.
WINDOW_SAMPLES = 200_000
FIRST_WINDOW_MS = 60_000
READY_SECONDS = 120


def windows(read: Callable[[int, int], Iterable[Series]], start: int, end: int) -> Iterator[list[Series]]:
    """All samples from `start` to `end`, in spans of time that follow how dense they are."""
    span = FIRST_WINDOW_MS
    while start <= end:
        found = list(read(start, min(start + span - 1, end)))
        yield found
        start += span
        count = sum(len(series.values) for series in found)
        span = max(1000, min(WINDOW_MS, 2 * span, span * WINDOW_SAMPLES // max(count, 1)))


def redacted(window: Iterable[Series], redactor: Redactor) -> Iterator[Series]:
    """Redacts the series' labels. Series that differed only in a secret get a label to tell them apart."""
    seen: dict[frozenset[tuple[str, str]], int] = {}
    for series in window:
        metric = redactor.labels(series.metric)
        if metric != series.metric:
            key = frozenset(metric.items())
            seen[key] = seen.get(key, 0) + 1
            metric |= {"redacted": str(seen[key])} if seen[key] > 1 else {}
        yield Series(metric, series.timestamps, series.values)


@contextmanager
def prometheus(realm: Realm, images: Images, inventory: Inventory, kind: str) -> Iterator[ServiceClient]:
    """Yields a client for the realm's Prometheus, or else for a stand-in with a copy of its volume."""
    client = realm.service_client(inventory)
    try:
        _check_ready(client)
    except NotReadyError as error:
        presence.check(realm, inventory)
        log.warning("%s; reading its volume instead", error)
    else:
        yield client
        return
    engine, spec = realm.engine, _stand_in(realm, images, inventory, kind)
    container = ""
    try:
        with defer_signals():
            container = engine.create(spec)
        engine.start(container)
        started = next(one for one in engine.containers(spec.labels) if one.id == container)
        client = realm.service_client(
            replace(inventory, services={**inventory.services, "prometheus": started})
        )

        def check() -> None:
            if engine.exit_code(container) is not None:
                raise SindError(f"prometheus cannot start on its data: {engine.logs(container, 1)}")
            _check_ready(client)

        Deadline(READY_SECONDS).poll("a Prometheus on the stored data", check)
        yield client
    finally:
        with defer_signals():
            if container:
                engine.remove(container)


def _check_ready(client: ServiceClient) -> None:
    try:
        reply = client.get("prometheus", "/-/ready", timeout=15)
    except NoRouteError:
        raise
    except UnreachableError as error:
        raise NotReadyError(error.cause) from error
    if not reply.ok:
        raise NotReadyError("prometheus is not ready")


def _stand_in(realm: Realm, images: Images, inventory: Inventory, kind: str) -> ContainerSpec:
    volume, stamp = realm.names.service_volume("prometheus"), labels.stamp(realm.name)
    if volume not in (one.name for one in realm.engine.volumes(labels.of_realm(realm.name))):
        raise SindError("prometheus does not answer, and its volume is gone")
    own = inventory.services.get("prometheus")
    return ContainerSpec(
        name="",
        image=own.image_id if own else images.service("full" if kind == "full" else "lite", "prometheus"),
        labels=stamp,
        entrypoint=("sh", "-c", bundled.text("export/on-a-copy.sh")),
        command=(),
        network=realm.names.mesh,
        mounts=(Mount(volume, "/stored", read_only=True, labels=stamp),),
        memory=1024 * MIB,
        cap_drop=("ALL",),
    )
