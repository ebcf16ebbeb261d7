"""What all nodes of a cluster have in common: its settings, its host and the volumes that they share."""

import posixpath
from dataclasses import dataclass

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import BACKUP_CONTROLLER, ClusterSpec, DataStorage, SlurmPorts
from sind_monitoring.engine.types import Host
from sind_monitoring.realm.names import CONFIG_FOLDER, MUNGE_FOLDER, Names

HOME_FOLDER = "/home"
STATE_FOLDER = "/var/spool/slurmctld"


@dataclass(frozen=True)
class ClusterContext:
    names: Names
    host: Host
    spec: ClusterSpec
    ports: SlurmPorts

    @property
    def storage(self) -> DataStorage:
        return self.spec.storage or DataStorage()

    @property
    def paired(self) -> bool:
        return any(node.name == BACKUP_CONTROLLER for node in self.spec.nodes)

    @property
    def state_folder(self) -> str:
        own = slurmconf.effective(self.spec.slurm).get("statesavelocation")
        return posixpath.normpath(own.value) if own else STATE_FOLDER

    def volume(self, purpose: str) -> str:
        return self.names.volume(self.spec.name, purpose)

    @property
    def volumes(self) -> dict[str, str]:
        """Each volume's purpose, and where the nodes mount it."""
        volumes = {"config": CONFIG_FOLDER, "munge": MUNGE_FOLDER}
        if self.storage.host_path is None:
            volumes["data"] = self.storage.mount_path
        if self.spec.users and self.storage.mount_path != HOME_FOLDER:
            volumes["home"] = HOME_FOLDER
        if self.paired:
            volumes["spool"] = self.state_folder  # a backup takes over from what the primary saved
        return volumes
