"""A node image with trixie's own Slurm 24.11, which is too old for monitoring."""

from sind_monitoring.engine.images.definitions import Definition, definition
from sind_monitoring.engine.images.store import Images

DOCKERFILE = b"""\
ARG PARENT
FROM ${PARENT}
RUN install-packages munge slurmctld slurmd systemd-sysv
"""


def build(engine) -> str:
    """Returns the image's reference. It is built once and then stays on the engine."""
    old = Definition("test-old-slurm", {"Dockerfile": DOCKERFILE}, definition("tools"))
    Images(engine, offline=True).built(old)
    return old.reference
