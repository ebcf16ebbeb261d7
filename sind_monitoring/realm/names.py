"""Every Docker and DNS name of a realm."""

from dataclasses import dataclass

from sind_monitoring.services import SERVICES

DEFAULT_REALM = "sind"
DEFAULT_CLUSTER = "default"

# Where the realm's two volumes are mounted in every container that needs them.
STATE_MOUNT = "/sind/state"
JOURNAL_MOUNT = "/sind/journal"
CONFIG_FOLDER = "/etc/slurm"
MUNGE_FOLDER = "/etc/munge"


@dataclass(frozen=True)
class Names:
    realm: str

    def deletion(self, what: str) -> str:
        """The command for a remedy. Pasted without its realm, it could delete a namesake in another."""
        return f"sind delete {what} --realm {self.realm}"

    @property
    def mesh(self) -> str:
        return f"{self.realm}-mesh"

    @property
    def zone(self) -> str:
        return f"{self.realm}.sind"

    @property
    def lock(self) -> str:
        return f"{self.realm}-lock"

    def rollout_lock(self, cluster: str) -> str:
        """No node or service has a name with a dot."""
        return f"{self.realm}-{cluster}.rollout"

    @property
    def state_volume(self) -> str:
        return f"{self.realm}-state"

    @property
    def journal_volume(self) -> str:
        return f"{self.realm}-journal"

    def service(self, service: str) -> str:
        """The container of a stack service, or of `dns`."""
        return f"{self.realm}-{service}"

    def service_volume(self, service: str) -> str:
        # One word after the realm, so that it cannot be the data volume of a cluster called `loki`.
        return f"{self.realm}-{service}"

    def service_host(self, service: str) -> str:
        """The name by which users and jobs reach a service."""
        return f"{service}.{self.zone}"

    def mesh_address(self, service: str) -> str:
        """How services reach each other: always over the mesh, which outlives every cluster's network."""
        return f"{self.service(service)}.{self.mesh}:{SERVICES[service].port}"

    def network(self, cluster: str) -> str:
        return f"{self.realm}-{cluster}-net"

    def volume(self, cluster: str, purpose: str) -> str:
        return f"{self.realm}-{cluster}-{purpose}"

    def node(self, cluster: str, node: str) -> str:
        return f"{self.realm}-{cluster}-{node}"

    def domain(self, cluster: str) -> str:
        return f"{cluster}.{self.zone}"

    def fqdn(self, cluster: str, node: str) -> str:
        return f"{node}.{self.domain(cluster)}"

    def aliases(self, cluster: str, node: str) -> tuple[str, ...]:
        """A node's names on its cluster's network."""
        return node, self.fqdn(cluster, node)
