"""The roles of nodes, one row each."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["controller", "db", "api", "submitter", "worker"]


@dataclass(frozen=True)
class RoleSpec:
    # What sind starts on a managed node, each after those that it needs. The last is the role's daemon.
    units: tuple[str, ...]
    # What the node's image must have. images/probe.sh must look for each.
    programs: tuple[str, ...]
    # Where the daemon listens, unless the cluster's Slurm settings move it.
    port: int = 0
    # How the stack probes that port: "tcp", or an HTTP path without its slash.
    probes: tuple[str, ...] = ()
    # Lower numbers start first, and equal ones together.
    start_order: int = 2
    # Whether the node runs the program of checks, incidents and deadlines.
    has_agent: bool = False
    # A user's command runs on the role with the highest rank, and never by default on one without.
    login_rank: int = 0

    @property
    def daemon(self) -> str | None:
        """None for a role that only runs Slurm's commands."""
        return self.units[-1] if self.units[-1] != "munge" else None


# In the order in which nodes are listed.
ROLES: dict[Role, RoleSpec] = {
    "controller": RoleSpec(
        units=("munge", "slurmctld"),
        programs=("munged", "slurmctld"),
        port=6817,
        probes=("livez", "readyz"),
        start_order=1,
        has_agent=True,
        login_rank=1,
    ),
    "db": RoleSpec(
        units=("munge", "mariadb", "slurmdbd"),
        programs=("munged", "slurmdbd", "mariadbd"),
        port=6819,
        # slurmdbd logs an error for an HTTP request, but nothing for a bare connection.
        probes=("tcp",),
        start_order=0,
    ),
    "api": RoleSpec(
        units=("munge", "slurmrestd"), programs=("munged", "slurmrestd"), port=6820, probes=("tcp",)
    ),
    "submitter": RoleSpec(units=("munge",), programs=("munged",), login_rank=2),
    "worker": RoleSpec(
        units=("munge", "slurmd"),
        # slurmd dies of a job that asks for its user's login environment if there is no su.
        programs=("munged", "slurmd", "su"),
        port=6818,
        probes=("readyz",),
        has_agent=True,
    ),
}
DEFAULT_PORTS = {role.daemon: role.port for role in ROLES.values() if role.daemon}


def position(role: Role) -> int:
    """A sort key that lists nodes by role."""
    return list(ROLES).index(role)
