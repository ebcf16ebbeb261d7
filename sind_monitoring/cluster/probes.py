"""The scripts that ask a node's daemons how they are, and the socket that serves Slurm's states."""

import re
from collections.abc import Mapping

from sind_monitoring import bundled
from sind_monitoring.cluster.node_files import SCRIPT_FOLDER, NodeFiles, script, unit
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.config.prerequisites import OLDEST_SLURM
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.realm.node_dirs import NODE_DIR

# What probes.sh gives each probe.
PROBE_SECONDS = 5
# While this file exists, the watchdog leaves the node alone.
MAINTENANCE_FILE = f"{NODE_DIR}/fleet/maintenance"
# Marks a node whose Slurm would log an error for each HTTP request.
NO_HTTP_FILE = f"{SCRIPT_FOLDER}/no-http"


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
        result |= script("states/serve.sh", "states")
        result |= unit("states/sind-states@.service") | unit("states/sind-states.socket", wanted_by="sockets")
    return result


def _serves_http(spec: ClusterSpec, image: NodeImage | None) -> bool:
    """No image stands for our own."""
    parameters = slurmconf.effective(spec.slurm.main).get("communicationparameters")
    if parameters and "disable_http" in parameters.value.lower():
        return False
    if image is None:
        return True
    version = tuple(map(int, re.findall(r"\d+", image.slurm_version)[:2]))
    return version >= OLDEST_SLURM and any(plugin.startswith("http_parser_") for plugin in image.plugins)
