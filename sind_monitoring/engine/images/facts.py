"""What callers learn of an image. Importing this does not import docker."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from sind_monitoring.errors import SindError

# Stands for the node image that this version of sind builds.
DEFAULT_IMAGE = "sind-node:latest"
MPI_IMAGE = "sind-node:mpi"
# What a cluster file calls each of our node images.
NODE_IMAGES = {"node": DEFAULT_IMAGE, "mpi": MPI_IMAGE}


class RegistryUnreachable(SindError):
    """An image is absent, and sind is offline or gets no answer from its registry."""


@dataclass(frozen=True)
class NodeImage:
    """An image that nodes are to run.

    `requested` is its name in the cluster file, and `reference` the one to create containers from.
    `slurm_version` is empty if it has no Slurm. `plugins` holds file stems, such as `metrics_openmetrics`.
    `programs` holds what it has of those that images/probe.sh looks for.
    `users` maps each name in its /etc/passwd to a uid and a gid.
    """

    requested: str
    reference: str
    slurm_version: str = ""
    plugins: frozenset[str] = frozenset()
    programs: frozenset[str] = frozenset()
    users: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def has_mpi(self) -> bool:
        """Whether a job can compile an MPI program, and launch it."""
        return {"mpicc", "mpirun"} <= self.programs


def offline_by_default() -> bool:
    return os.environ.get("SIND_OFFLINE", "").strip().lower() not in ("", "0", "false", "no", "off")
