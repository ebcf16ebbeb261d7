"""The folders, files and devices that a node makes at each boot, because Slurm's settings name them."""

import posixpath
from collections.abc import Iterator

from sind_monitoring.cluster import gres
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.config.roles import Role

# For each role: the section, the owner, the keys that name a file, and those that name a folder.
_WRITTEN: dict[Role, tuple[str, str, tuple[str, ...], tuple[str, ...]]] = {
    "controller": (
        slurmconf.MAIN,
        "slurm",
        (
            "slurmctldlogfile",
            "slurmschedlogfile",
        ),
        ("statesavelocation",),
    ),
    "worker": (slurmconf.MAIN, "root", ("slurmdlogfile",), ("slurmdspooldir", "tmpfs")),
    "db": ("slurm.slurmdbd", "slurm", ("logfile",), ("archivedir",)),
}
_USUAL_JOB_LOG = slurmconf.Setting("JobCompLoc", "/var/log/slurm_jobcomp.log", "")


def listing(spec: ClusterSpec, node: NodeSpec) -> str:
    """What paths.sh reads: a kind, an owner and a path on each line."""
    return "".join(f"{kind} {owner} {path}\n" for kind, owner, path in _paths(spec, node))


def _paths(spec: ClusterSpec, node: NodeSpec) -> Iterator[tuple[str, str, str]]:
    if node.role not in _WRITTEN:
        return
    section, owner, files, folders = _WRITTEN[node.role]
    settings = slurmconf.effective(spec.slurm, section)
    if slurmconf.listed(settings, "jobcomptype") == ["jobcomp/filetxt"] and node.role == "controller":
        settings = {"jobcomploc": _USUAL_JOB_LOG, **settings}
        files = (*files, "jobcomploc")
    for key in (*folders, *files):
        if key in settings and settings[key].value.startswith("/"):
            path = posixpath.normpath(settings[key].value.replace("%n", node.name).replace("%h", node.name))
            yield "shared" if key == "tmpfs" else "folder" if key in folders else "file", owner, path
    if node.role == "worker":
        yield from (("device", owner, path) for path in gres.device_files(spec, node))
