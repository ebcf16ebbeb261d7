"""The two hooks that record a monitored cluster's jobs: one inside slurmctld, one inside slurmstepd.

The second also gives each job its `$SIND_METRICS_DIR`. At each scrape, squeue adds what the first lacks.
Neither is a Prolog or an Epilog, which would cost a process for each job and drain the node when it fails.
"""

from collections.abc import Iterable, Sequence

from sind_monitoring import bundled
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.console import log
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import File
from sind_monitoring.errors import InputError
from sind_monitoring.exporter import history_lines, history_rows, job_metrics
from sind_monitoring.parallel import each
from sind_monitoring.realm.node_dirs import NODE_DIR

FOLDER = f"{NODE_DIR}/{history_lines.FOLDER}"
METRICS = f"{NODE_DIR}/{job_metrics.FOLDER}"
PLUGIN = "/usr/lib/sind-jobs.so"
# Outside the shared /etc/slurm, so that only a node that has the plugin tries to load it.
PLUGSTACK = "/etc/sind-plugstack.conf"


def settings(spec: ClusterSpec, images: Iterable[NodeImage]) -> dict[str, object]:
    """For slurm.conf. Slurm takes one completion plugin, so the user's own wins."""
    wanted = spec.monitoring and not slurmconf.has_completion_plugin(spec.slurm)
    others = {node.hardware.image for node in spec.nodes} - {
        node.hardware.image for node in spec.managed_nodes("controller")
    }
    if wanted and all("jobcomp_lua" in image.plugins or image.requested in others for image in images):
        return {"JobCompType": "jobcomp/lua"}
    return {}


def check(spec: ClusterSpec) -> None:
    if settings(spec, ()) and "jobcomp.lua" in spec.slurm.files:
        raise InputError(
            "slurm.files has a jobcomp.lua, which Slurm would run in place of the one that records jobs",
            "set JobCompType=jobcomp/lua in slurm.main to use it, or remove it",
        )


def script_settings(spec: ClusterSpec, node: NodeSpec) -> dict[str, object]:
    """The variable that keep.sh reads."""
    polls = spec.monitoring and node.role == "controller"
    return {"JOB_COLUMNS": ",".join(history_rows.COLUMNS)} if polls else {}


def slurm_files(spec: ClusterSpec, images: Iterable[NodeImage]) -> dict[str, str]:
    """By path within /etc/slurm."""
    return {"jobcomp.lua": bundled.text("jobs/jobcomp.lua")} if settings(spec, images) else {}


def plugstack(spec: ClusterSpec) -> str:
    """A glob, as a configless slurmctld waits a minute for an included file that its node lacks."""
    return f"include {PLUGSTACK.replace('.conf', '*.conf')}\n" if spec.monitoring else ""


def node_files(spec: ClusterSpec, node: NodeSpec, image: NodeImage | None) -> dict[str, File]:
    """Only the daemon that runs a hook can write to its folder."""
    if spec.monitoring and node.role == "worker":
        return {FOLDER: File(None, 0o755), METRICS: File(None, 0o755)}
    if spec.monitoring and node.role == "controller" and image:
        owner = image.users["slurm"]
        # The empty file tells a history without jobs from none.
        name = history_lines.RUNS if settings(spec, [image]) else history_rows.ROWS
        return {FOLDER: File(None, 0o755, *owner), f"{FOLDER}/{name}": File("", 0o644, *owner)}
    return {}


def install(daemons: Daemons, nodes: Sequence[NodeSpec]) -> None:
    """Gives the plugin to the new workers among `nodes`, which run. It is compiled once for each image."""
    by_image: dict[str, list[NodeSpec]] = {}
    for node in nodes:
        if daemons.context.spec.monitoring and node.managed and node.role == "worker":
            by_image.setdefault(node.hardware.image, []).append(node)
    for image, workers in by_image.items():
        _install(daemons, image, workers)


def _install(daemons: Daemons, image: str, workers: Sequence[NodeSpec]) -> None:
    source = "".join(bundled.text(f"jobs/{name}.c") for name in ("steps", "metrics", "output"))
    built = daemons.run(workers[0], ["sh", "-c", bundled.text("jobs/compile.sh")], source.encode())
    if built.code:
        log.debug("%s", built.complaint)
        log.warning(
            "image %s cannot compile a SPANK plugin, so the use of short jobs may go unmeasured "
            "and jobs get no SIND_METRICS_DIR; add a C compiler and Slurm's headers to it",
            image,
        )
        return
    files = {PLUGIN: File(built.stdout), PLUGSTACK: File(f"optional {PLUGIN}\n")}
    each(lambda worker: daemons.engine.put_files(daemons.container(worker), files), workers)
