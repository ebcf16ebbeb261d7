"""Forwarding in a cluster's life: its credentials at the start, and its last samples at the end."""

import os

from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.realm.session import Session
from sind_monitoring.services import StackKind
from sind_monitoring.stack import queues

FLUSH_SECONDS = 30.0


def credentials(spec: ClusterSpec) -> dict[str, str]:
    """Reads the credentials from the environment, by the key of their destination."""
    destinations = spec.monitoring.destinations if spec.monitoring else {}
    if not destinations:
        return {}
    from sind_monitoring.config.keys.forwarding import credential

    return {key: credential(key, store, os.environ) for key, store in destinations.items() if store.variable}


def check_stack(spec: ClusterSpec, kind: StackKind | None) -> None:
    if kind == "lite" and spec.monitoring and spec.monitoring.loki_push:
        raise InputError(
            f'monitoring.lokiPush of cluster "{spec.name}" needs Alloy, which the lite stack lacks',
            "use the full stack, or do without lokiPush and keep the logs with sind export",
        )


def flush(session: Session, cluster: str | None, seconds: float) -> None:
    """Sends what is left before clusters are deleted. It only warns, as deleting needs nothing healthy."""
    realm, state = session.realm, session.state
    if routes := [route for route in queues.recorded_routes(state) if cluster in (None, route.cluster)]:
        log.info("Forwarding what is left")
        for loss in queues.flush(realm, state, routes, seconds):
            log.warning("%s", loss)
