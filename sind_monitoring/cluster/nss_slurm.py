"""Gives the workers that lack the cluster's users the library through which a job learns of its own."""

import json
from collections.abc import Sequence

from sind_monitoring import bundled
from sind_monitoring.cluster import identity, slurm_settings
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.engine.types import File
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import each

# A shell command that succeeds where Slurm's own library is.
HAS_LIBRARY = "ls /usr/lib*/libnss_slurm.so.2 /usr/lib/*/libnss_slurm.so.2 2> /dev/null | grep -q ."
_LIBRARY = "/usr/lib/libnss_slurm.so.2"


def install(daemons: Daemons, nodes: Sequence[NodeSpec]) -> None:
    """For the new workers among `nodes`, which run. Each image without one compiles a stand-in."""
    spec = daemons.context.spec
    workers = [node for node in nodes if node.role == "worker" and not identity.has_users(spec, node)]
    own = slurmconf.effective(spec.slurm).get("slurmdspooldir")
    for image in dict.fromkeys(worker.hardware.image for worker in workers):
        alike = [worker for worker in workers if worker.hardware.image == image]
        _install(daemons, alike, own.value if own else slurm_settings.SPOOL_FOLDER)


def _install(daemons: Daemons, workers: Sequence[NodeSpec], spool: str) -> None:
    def spool_of(name: str) -> str:
        return spool.replace("%n", name).replace("%h", name)

    library = {}
    if daemons.run(workers[0], ["sh", "-c", HAS_LIBRARY]).code:
        source = f"#define SPOOL {json.dumps(spool_of('*'))}\n{bundled.text('machine/nss-slurm.c')}"
        built = daemons.run(workers[0], ["sh", "-c", bundled.text("jobs/compile.sh")], source.encode())
        if built.code:
            raise SindError(f"cannot compile nss_slurm on {workers[0].name}: {built.complaint}")
        library[_LIBRARY] = File(built.stdout)

    def put(worker: NodeSpec) -> None:
        config = File(f"NodeName={worker.name}\nSlurmdSpoolDir={spool_of(worker.name)}\n")
        daemons.engine.put_files(daemons.container(worker), {**library, "/etc/nss_slurm.conf": config})

    each(put, workers)
