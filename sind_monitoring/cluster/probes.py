"""The scripts that ask a node's daemons how they are, and the socket that serves Slurm's states."""

import re
from collections.abc import Iterable

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import BACKUP_CONTROLLER, ClusterSpec, NodeSpec, SlurmPorts
from sind_monitoring.config.prerequisites import OLDEST_SLURM
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import File
from sind_monitoring.realm.node_dirs import NODE_DIR
from sind_monitoring.render.environment import render
from sind_monitoring.stack.targets import STATES_PORT

PROBE_SECONDS = 5
MOST_REASONS = 100
LONGEST_LABEL = 200

UNIT_FOLDER = "/etc/systemd/system"
SCRIPT_FOLDER = "/usr/local/lib/sind"
# While this file exists, the watchdog leaves the node alone.
MAINTENANCE_FILE = f"{NODE_DIR}/fleet/maintenance"
# The watchdog's note on each daemon's last end.
ENDINGS = f"{NODE_DIR}/watchdog"
# Marks a node whose Slurm would log an error for each HTTP request.
NO_HTTP_FILE = f"{SCRIPT_FOLDER}/no-http"


def script(template: str, **values: object) -> str:
    """Renders a script that includes the probes."""
    return render(
        template,
        probe_seconds=PROBE_SECONDS,
        no_http_file=NO_HTTP_FILE,
        maintenance_file=MAINTENANCE_FILE,
        endings=ENDINGS,
        backup=BACKUP_CONTROLLER,
        most_reasons=MOST_REASONS,
        longest_label=LONGEST_LABEL,
        **values,
    )


def with_ports(services: Iterable[str], ports: SlurmPorts) -> dict[str, int]:
    """munge and MariaDB are used through sockets in the file system, and get port 0."""
    return {service: getattr(ports, service, 0) for service in services}


def enabled(unit: str, target: str) -> dict[str, File]:
    return {f"{UNIT_FOLDER}/{target}.target.wants/{unit}": File(None, link=f"{UNIT_FOLDER}/{unit}")}


def files(
    spec: ClusterSpec, ports: SlurmPorts, node: NodeSpec, image: NodeImage | None
) -> dict[str, File | str]:
    """What a managed node needs for this, by absolute path."""
    if not _serves_http(spec, image):
        return {NO_HTTP_FILE: ""}
    if not (spec.monitoring and node.role == "controller"):
        return {}
    path = f"{SCRIPT_FOLDER}/states"
    return {
        path: script("states/serve.sh", port=ports.slurmctld),
        f"{UNIT_FOLDER}/sind-states@.service": render("states/sind-states@.service", script=path),
        f"{UNIT_FOLDER}/sind-states.socket": render("states/sind-states.socket", port=STATES_PORT),
        **enabled("sind-states.socket", "sockets"),
    }


def _serves_http(spec: ClusterSpec, image: NodeImage | None) -> bool:
    """No image stands for our own."""
    parameters = slurmconf.effective(spec.slurm.main).get("communicationparameters")
    if parameters and "disable_http" in parameters.value.lower():
        return False
    if image is None:
        return True
    version = tuple(map(int, re.findall(r"\d+", image.slurm_version)[:2]))
    return version >= OLDEST_SLURM and any(plugin.startswith("http_parser_") for plugin in image.plugins)
