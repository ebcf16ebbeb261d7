"""The units with which a node's systemd restarts crashed and hung daemons, or is kept from doing so."""

import math
from collections.abc import Sequence

from sind_monitoring import bundled
from sind_monitoring.cluster import probes
from sind_monitoring.cluster.node_files import NodeFiles, drop_in, script, unit
from sind_monitoring.config.model import SlurmPorts, Watchdog
from sind_monitoring.render.environment import render

LONGEST_PERIOD = 15


def files(watchdog: Watchdog | None, services: Sequence[str]) -> NodeFiles:
    """For a managed node that runs `services`."""
    if watchdog is None:
        return drop_in("sind-watchdog", bundled.text("watchdog/off.conf"), *services)
    restart = render("watchdog/on.conf", watchdog=watchdog, steps=_doublings(watchdog))
    return {
        **drop_in("sind-watchdog", restart, *services),
        **script("watchdog/watchdog.sh", "watchdog"),
        **unit("watchdog/sind-watchdog.service"),
        **unit("watchdog/sind-watchdog.timer", wanted_by="timers", period=_period(watchdog)),
    }


def settings(watchdog: Watchdog | None, services: Sequence[str], ports: SlurmPorts) -> dict[str, object]:
    """The variables that watchdog.sh reads."""
    if watchdog is None:
        return {}
    return {
        "DAEMONS": " ".join(f"{name}:{ports.of(name)}" for name in services),
        "RESTART_POLICY": watchdog.restart_policy,
        "MAX_RESTARTS": watchdog.max_restarts,
        "READINESS_SECONDS": watchdog.readiness_timeout,
        "UNHEALTHY_SECONDS": watchdog.unhealthy_restart_after,
        # One round in which every probe runs into its time limit, twice.
        "LONGEST_GAP_SECONDS": _period(watchdog) + 2 * probes.PROBE_SECONDS * len(services),
    }


def _period(watchdog: Watchdog) -> int:
    return min(LONGEST_PERIOD, math.ceil(watchdog.unhealthy_restart_after / 3))


def _doublings(watchdog: Watchdog) -> int:
    """systemd grows the delay by a constant factor, which this many steps keep at two or just below."""
    return math.ceil(math.log2(watchdog.backoff_max / watchdog.backoff_initial))
