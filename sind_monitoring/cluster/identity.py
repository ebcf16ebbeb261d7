"""Which nodes have the cluster's users and groups, and what Slurm needs to tell the others."""

from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.config.roles import ROLES

SLURM_KEY = "slurm.key"


def has_users(spec: ClusterSpec, node: NodeSpec) -> bool:
    if spec.identity.mode == "local" or not node.managed:
        return True
    if spec.identity.mode == "nssSlurm":
        return node.role != "worker"
    if node.role == "controller":
        return spec.identity.controller_users or not spec.managed_nodes("submitter")
    return node.role == "submitter"


def boot_flags(spec: ClusterSpec, node: NodeSpec) -> list[str]:
    """What boot.sh sets up at a node's first boot."""
    if not has_users(spec, node):
        return ["--nss-slurm"] if node.role == "worker" else []
    return [
        *(f"--group={group.name}:{group.gid}" for group in spec.groups),
        *(f"--user={user.name}:{user.uid}:{user.group}:{','.join(user.groups)}" for user in spec.users),
    ]


def units(spec: ClusterSpec, node: NodeSpec) -> tuple[str, ...]:
    """With auth/slurm, Slurm's commands get their credentials from a daemon of their node."""
    needs_sackd = spec.identity.mode == "clientIds" and node.role == "submitter"
    return (*ROLES[node.role].units, *(("sackd",) if needs_sackd else ()))


def settings(spec: ClusterSpec) -> dict[str, object]:
    """For slurm.conf."""
    return {"AuthType": "auth/slurm", "CredType": "cred/slurm"} if spec.identity.mode == "clientIds" else {}
