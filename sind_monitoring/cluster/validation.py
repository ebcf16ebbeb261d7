"""What a node needs in order to be checked, and the units of periodic checks."""

import json

from sind_monitoring.agent.checks import model
from sind_monitoring.cluster import node_files, slurm_files, slurm_settings
from sind_monitoring.cluster.node_files import NodeFiles, unit
from sind_monitoring.config.model import MIB, ClusterSpec, DataStorage, NodeSpec, Periodic
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.types import File, Host

AGENT = node_files.agent_command("checks.agent")
# A worker that was busy when it was due is checked within this many seconds of becoming free.
LONGEST_PERIOD = 60


def files(spec: ClusterSpec, node: NodeSpec, host: Host) -> NodeFiles:
    result = _worker_files(spec, node, host) if node.role == "worker" else {}
    if spec.validation.periodic and ROLES[node.role].has_agent:
        result |= _units(spec.validation.periodic, node)
    return result


def _worker_files(spec: ClusterSpec, node: NodeSpec, host: Host) -> NodeFiles:
    hardware, scripts = node.hardware, spec.validation.checks
    settings = {
        "version": model.PROTOCOL_VERSION,
        "node": node.name,
        "cpus": hardware.cpus,
        "real_cpus": min(hardware.cpus, host.cpus or hardware.cpus),
        "memory": slurm_files.real_memory(spec, node, host) * MIB,
        "own_folders": ["/tmp"],
        "shared_folders": [slurm_settings.SPOOL_FOLDER, (spec.storage or DataStorage()).mount_path],
        "scripts": {script.name: script.timeout for script in scripts},
    }
    return {
        model.SETTINGS: json.dumps(settings),
        **{f"{model.SCRIPTS}/{script.name}": File(script.text, 0o700) for script in scripts},
    }


def _units(periodic: Periodic, node: NodeSpec) -> NodeFiles:
    socket = f"{model.MEETING}/{node.name}.socket"
    result = unit("validation/sind-check.socket", wanted_by="sockets", socket=socket)
    result |= unit("validation/sind-check@.service")
    if node.role == "controller":
        director = node_files.agent_command("checks.periodic", periodic.suite, str(periodic.every))
        period = min(periodic.every, LONGEST_PERIOD)
        result |= unit("validation/sind-validate.service", director=" ".join(director))
        result |= unit("validation/sind-validate.timer", wanted_by="timers", period=period)
    return result
