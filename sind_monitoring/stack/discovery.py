"""What follows from the collectors taking up a new list of targets only every five seconds."""

import time
from collections.abc import Iterable

from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.console import log
from sind_monitoring.engine.types import Host
from sind_monitoring.realm.state import State
from sind_monitoring.services import StackKind

PERIOD_SECONDS = 5
# How long a target may still be scraped after it has left the list.
LINGER_SECONDS = PERIOD_SECONDS + 2


def early_service(kind: StackKind, spec: ClusterSpec, host: Host) -> str | None:
    """The service to start before all else, so that its first period ends about when the cluster is ready.

    A cluster that is unlikely to boot within one period would only be held up by that.
    """
    boots_quickly = len(spec.nodes) <= host.cpus + 1 and not spec.managed_nodes("db")
    return "prometheus" if kind == "lite" and boots_quickly else None


def note_dropped(state: State, clusters: Iterable[str]) -> None:
    """Records that these clusters' targets have just left the list."""
    now = time.time()
    recent = {name: at for name, at in state.dropped.items() if now - at < LINGER_SECONDS}
    state.dropped = recent | dict.fromkeys(clusters, now)


def wait_for_old_scrapes(state: State, cluster: str) -> None:
    """Returns once no scrape that is meant for an earlier cluster of this name can still fail."""
    since = time.time() - state.dropped.get(cluster, 0)
    if (left := LINGER_SECONDS - max(since, 0)) > 0:
        log.info('Waiting until the stack has let go of the last cluster "%s"', cluster)
        time.sleep(left)
