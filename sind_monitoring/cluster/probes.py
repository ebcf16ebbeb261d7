"""The scripts that ask a node's daemons how they are: for the status, Slurm's states and the watchdog."""

import math
import re
from collections.abc import Mapping, Sequence

from sind_monitoring import bundled
from sind_monitoring.cluster.node_files import SCRIPT_FOLDER, NodeFiles, drop_in, script, unit
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import ClusterSpec, NodeSpec, SlurmPorts, Watchdog
from sind_monitoring.config.prerequisites import OLDEST_SLURM
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.realm.node_dirs import NODE_DIR
from sind_monitoring.render.environment import render

# What probes.sh gives each probe.
PROBE_SECONDS = 5
# While this file exists, the watchdog leaves the node alone.
MAINTENANCE_FILE = f"{NODE_DIR}/fleet/maintenance"
# Marks a node whose Slurm would log an error for each HTTP request.
NO_HTTP_FILE = f"{SCRIPT_FOLDER}/no-http"
LONGEST_PERIOD = 15


def look_command(services: Mapping[str, int]) -> list[str]:
    """Asks a node about its daemons, which are given with their ports. It needs no file in the node."""
    daemons = (f"{name}:{port}" for name, port in services.items())
    look, library = bundled.text("states/look.sh"), bundled.text("states/probes.sh")
    return ["bash", "-c", look, "sind-status", library, *daemons]


def files(spec: ClusterSpec, node: NodeSpec, image: NodeImage | None) -> NodeFiles:
    result = script("states/probes.sh")
    if not _serves_http(spec, image):
        result[NO_HTTP_FILE] = ""
    elif spec.monitoring and node.role == "controller":
        result |= script("jobs/keep.sh", "keep-jobs") | script("states/serve.sh", "states")
        result |= unit("states/sind-states@.service") | unit("states/sind-states.socket", wanted_by="sockets")
    return result


def _serves_http(spec: ClusterSpec, image: NodeImage | None) -> bool:
    """No image stands for our own."""
    parameters = slurmconf.effective(spec.slurm).get("communicationparameters")
    if parameters and "disable_http" in parameters.value.lower():
        return False
    if image is None:
        return True
    version = tuple(map(int, re.findall(r"\d+", image.slurm_version)[:2]))
    return version >= OLDEST_SLURM and any(plugin.startswith("http_parser_") for plugin in image.plugins)


def watchdog_files(watchdog: Watchdog | None, services: Sequence[str]) -> NodeFiles:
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


def watchdog_settings(
    watchdog: Watchdog | None, services: Sequence[str], ports: SlurmPorts
) -> dict[str, object]:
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
        "LONGEST_GAP_SECONDS": _period(watchdog) + 2 * PROBE_SECONDS * len(services),
    }


def _period(watchdog: Watchdog) -> int:
    return min(LONGEST_PERIOD, math.ceil(watchdog.unhealthy_restart_after / 3))


def _doublings(watchdog: Watchdog) -> int:
    """systemd grows the delay by a constant factor, which this many steps keep at two or just below."""
    return math.ceil(math.log2(watchdog.backoff_max / watchdog.backoff_initial))
