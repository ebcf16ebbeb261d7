"""The Docker labels that record what exists. Only what carries OWNER is ever changed or removed."""

from collections.abc import Mapping

from sind_monitoring.errors import SindError

OWNER = {"sind.owner": "sind-monitoring"}
FORMAT_VERSION = 1

FORMAT = "sind.format"
REALM = "sind.realm"
CLUSTER = "sind.cluster"
ROLE = "sind.role"
NODE = "sind.node"
MANAGED = "sind.managed"
MONITORING = "sind.monitoring"
FORWARDING = "sind.forwarding"
IDENTITY = "sind.identity"
CVMFS = "sind.cvmfs"
SLURM_VERSION = "sind.slurm.version"
DATA_HOST_PATH = "sind.data.hostpath"
DATA_MOUNT_PATH = "sind.data.mountpath"
SERVICE = "sind.service"
STACK = "sind.stack"
HASH = "sind.hash"
HOLDER = "sind.holder"


def of_realm(realm: str) -> dict[str, str]:
    """Selects everything of a realm, in any format."""
    return {**OWNER, REALM: realm}


def of_cluster(realm: str, cluster: str) -> dict[str, str]:
    return {**of_realm(realm), CLUSTER: cluster}


def stamp(realm: str, cluster: str | None = None) -> dict[str, str]:
    """The labels of a new resource."""
    return {**(of_cluster(realm, cluster) if cluster else of_realm(realm)), FORMAT: str(FORMAT_VERSION)}


def carries(labels: Mapping[str, str], selector: Mapping[str, str]) -> bool:
    return selector.items() <= labels.items()


def check_format(what: str, version: str, known: int = FORMAT_VERSION) -> None:
    if not version.isdecimal() or int(version) > known:
        raise SindError(
            f"{what} is in format {version}, and this sind reads up to {known}", "upgrade sind-monitoring"
        )
