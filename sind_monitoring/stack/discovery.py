"""What follows from the collectors taking up a new list of targets only every five seconds."""

import time
from collections.abc import Iterable

from sind_monitoring.console import log
from sind_monitoring.realm.state import State

PERIOD_SECONDS = 5
# How long a target may still be scraped after it has left the list.
LINGER_SECONDS = PERIOD_SECONDS + 2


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
