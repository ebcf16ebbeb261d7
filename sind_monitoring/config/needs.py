"""The files and plugins that a site's settings need, and where a node would have to find them."""

import fnmatch
import glob
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import SECTIONS, ClusterSpec, DataStorage
from sind_monitoring.config.roles import Role
from sind_monitoring.config.slurmconf import FOLDER, Line
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted, visible

JWT_KEY = "jwt_hs256.key"

_PROGRAMS: dict[Role, str] = {
    "worker": "prolog epilog taskprolog taskepilog healthcheckprogram unkillablestepprogram rebootprogram",
    "controller": """prologslurmctld epilogslurmctld resvprolog resvepilog mailprog srunprolog srunepilog
        suspendprogram resumeprogram resumefailprogram slurmctldprimaryonprog slurmctldprimaryoffprog""",
}
# slurmctld does not start without these. Slurm looks for any other program only when it is to run.
_NEEDED_AT_START = ("prologslurmctld", "epilogslurmctld", "jobcomploc")
# Each key that names plugins, and how their files' names start.
_PLUGINS = {
    "acctgatherprofiletype": "acct_gather_profile",
    "burstbuffertype": "burst_buffer",
    "certgentype": "certgen",
    "certmgrtype": "certmgr",
    "clifilterplugins": "cli_filter",
    "hashplugin": "hash",
    "jobacctgathertype": "jobacct_gather",
    "jobcomptype": "jobcomp",
    "jobsubmitplugins": "job_submit",
    "mcsplugin": "mcs",
    "mpidefault": "mpi",
    "nodefeaturesplugins": "node_features",
    "preempttype": "preempt",
    "prepplugins": "prep",
    "prioritysitefactorplugin": "site_factor",
    "prioritytype": "priority",
    "proctracktype": "proctrack",
    "schedulertype": "sched",
    "selecttype": "select",
    "taskplugin": "task",
    "tlstype": "tls",
    "topologyplugin": "topology",
}
_ON_WORKERS = ("jobacct_gather", "mpi", "proctrack", "task")
# The files in /etc/slurm without one of which a plugin does not start.
_PLUGIN_FILES = {
    **{f"{kind}_lua": (f"{kind}.lua",) for kind in ("job_submit", "cli_filter", "burst_buffer", "jobcomp")},
    **{f"topology_{kind}": ("topology.conf", "topology.yaml") for kind in ("tree", "block", "ring")},
    "node_features_helpers": ("helpers.conf",),
}


@dataclass(frozen=True)
class Need:
    """`name` is a path, which may be a glob, or the stem of a plugin's file."""

    line: Line
    role: Role
    name: str
    is_program: bool = False

    def refusal(self, complaint: str, remedy: str) -> InputError:
        return InputError(f"{self.line.where}: {quoted(self.line.text)} {complaint}", remedy)

    def missing(self, complaint: str, remedy: str) -> str:
        """A warning if Slurm starts without the file, which may come later. Else it raises a refusal."""
        error = self.refusal(complaint, remedy)
        if self.name == "cli_filter_lua" or (self.is_program and self.line.key not in _NEEDED_AT_START):
            return str(error)
        raise error


def plugins(spec: ClusterSpec) -> Iterator[Need]:
    last = slurmconf.effective(spec.slurm)
    for line in slurmconf.lines(spec.slurm):
        if (kind := _PLUGINS.get(line.key)) and last[line.key] == line.settings[0]:
            for item in filter(None, line.settings[0].value.split(",")):
                if not re.search(r"(?i)none|openmpi|topology/default|\Adefault\Z", item):
                    stem = f"{kind}_{item.removeprefix(f'{kind}/')}"
                    yield Need(line, "worker" if kind in _ON_WORKERS else "controller", stem)


def paths(spec: ClusterSpec) -> Iterator[Need]:
    is_script = slurmconf.listed(slurmconf.effective(spec.slurm), "jobcomptype") == ["jobcomp/script"]
    roles: dict[str, Role] = {"slurmdbd": "db", "main": "controller", "topology": "controller"}
    for section in SECTIONS:
        role = roles.get(section, "worker")
        for line in slurmconf.lines(spec.slurm, f"slurm.{section}"):
            value = line.settings[0].value if line.settings else ""
            if section == "plugstack":
                yield from (Need(line, role, path) for path in re.findall(r"\Arequired\s+(/\S+)", line.text))
            elif line.include and "%" not in line.include:
                yield Need(line, role, posixpath.join(FOLDER, line.include))
            elif line.key == "authaltparameters":
                yield from (Need(line, role, key) for key in re.findall(r"(?:jwt_key|jwks)=(/[^,]+)", value))
            elif line.key == "plugindir":
                yield from (Need(line, role, folder) for folder in value.split(":") if folder.startswith("/"))
            elif line.key == "jobcomploc" and is_script:
                yield Need(line, role, value, is_program=True)
            for runner, keys in _PROGRAMS.items():
                if line.key in keys.split() and value.strip() and value.lower() != "none":
                    yield Need(line, runner, posixpath.join(FOLDER, value.split()[0]), is_program=True)


def check_own_files(spec: ClusterSpec) -> list[str]:
    """Refuses a setting that needs a file in /etc/slurm which `slurm.files` lacks, or returns warnings."""
    files, warnings = spec.slurm.files, []
    for need in plugins(spec):
        names = _PLUGIN_FILES.get(need.name, ())
        if (
            names
            and files.keys().isdisjoint(names)
            and not (names[0] == "topology.conf" and spec.slurm.topology)
        ):
            warnings.append(need.missing(f"needs {FOLDER}/{names[0]}", f'add {names[0]} to "slurm.files"'))
    for need in paths(spec):
        if not (name := slurmconf.within_folder(need.name)) or name == JWT_KEY:
            continue
        matches = fnmatch.filter(files, f"{name}/*" if need.line.key == "plugindir" else name)
        if name == "sind-nodes.conf":
            raise need.refusal("reads sind's workers a second time", "remove it")
        if need.line.include and "*" in name:
            raise need.refusal("has a wildcard, which Slurm does not expand", "include each file by its name")
        if not (matches or "*" in name):
            warnings.append(
                need.missing(f"needs {visible(need.name)}", f'add {quoted(name)} to "slurm.files"')
            )
        for match in matches:
            if need.is_program and not files[match].mode & 0o100:
                raise need.refusal(f"cannot run {match}, which lacks its run bit", "set it with chmod +x")
            if need.line.include and _includes(spec, match, match, set()):
                raise need.refusal("leads to a file that includes itself", "remove one Include")
    return warnings


def _includes(spec: ClusterSpec, file: str, wanted: str, seen: set[str]) -> bool:
    named = {
        slurmconf.within_folder(line.include or "") for line in slurmconf.lines(spec.slurm.files[file].text)
    }
    new = (named & spec.slurm.files.keys()) - seen
    seen |= new
    return wanted in named or any(_includes(spec, other, wanted, seen) for other in new)


def left_to_images(spec: ClusterSpec, *, remote: bool) -> Iterator[Need]:
    """The paths that only an image can hold. Refuses one in `mounts` that the host lacks.

    What lies in the data folder or in a home may still be put there once the cluster runs.
    """
    shared = (FOLDER, "/home", "/cvmfs", (spec.storage or DataStorage()).mount_path)
    for need in paths(spec):
        path = PurePosixPath(posixpath.normpath(need.name))
        mounts = [mount for mount in spec.mounts if path.is_relative_to(mount.mount_path)]
        if mount := max(mounts, key=lambda one: len(one.mount_path), default=None):
            source = os.path.normpath(os.path.join(mount.host_path, path.relative_to(mount.mount_path)))
            usable = os.access(source, os.X_OK if need.is_program else os.F_OK) or os.path.islink(source)
            if not (remote or usable or glob.has_magic(need.name)):
                kind = "program" if need.is_program else "file"
                raise need.refusal(f"needs the {kind} {visible(source)}", "put it there, or remove the line")
        elif not (any(map(path.is_relative_to, shared)) or glob.has_magic(need.name)):
            yield need
