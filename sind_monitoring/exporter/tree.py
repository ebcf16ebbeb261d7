"""The units and jobs inside a node's cgroup, and the processes of each."""

import re
from dataclasses import dataclass, field

from sind_monitoring.exporter import files

_UNIT = re.compile(r"_?([A-Za-z0-9:_.@\\-]+\.(?:service|scope|socket|mount|swap))")
# Each scrape of Slurm's states and each periodic check is a unit with a new name, and would leave series.
_PASSING = ("sind-states@", "sind-check@")
# A job's folder is named by its id with CgroupJobIdPaths, and by its SLUID without.
_JOB = re.compile(r"job_([0-9]+)|s[0-9A-HJKMNP-TV-Z]{13}")
# Slurm's own tree is six deep. A node's root user could make one that has no end.
_DEPTH = 24


@dataclass
class Group:
    """A cgroup with the processes in and below it. A process of a foreign PID namespace is listed as 0."""

    path: str
    pids: list[int]


@dataclass
class JobGroup(Group):
    """`job_id` is None in a folder named by SLUID. `daemons` are its slurmstepd processes."""

    name: str
    job_id: str | None
    daemons: list[int]


@dataclass
class Tree:
    """A node's cgroups. Units and jobs without a process are left out."""

    pids: list[int] = field(default_factory=list)
    units: dict[str, Group] = field(default_factory=dict)
    jobs: list[JobGroup] = field(default_factory=list)


def walk(cgroup: str) -> Tree:
    tree = Tree()
    _walk_slice(tree, cgroup, _DEPTH)
    return tree


def _walk_slice(tree: Tree, folder: str, depth: int) -> None:
    """Only slices hold units. What a unit keeps below itself, such as a user's own systemd, is its own."""
    tree.pids += _own(folder)
    for name in sorted(files.folders(folder)) if depth else ():
        path = f"{folder}/{name}"
        if name.endswith(".slice"):
            _walk_slice(tree, path, depth - 1)
            continue
        pids = _walk_scope(tree, path) if name.endswith("slurmstepd.scope") else _all(path, depth - 1)
        tree.pids += pids
        if pids and (unit := _UNIT.fullmatch(name)) and not name.startswith(_PASSING):
            tree.units.setdefault(unit[1], Group(path, pids))


def _walk_scope(tree: Tree, scope: str) -> list[int]:
    everything = _own(scope)
    for name in sorted(files.folders(scope)):
        path = f"{scope}/{name}"
        pids = _all(path, _DEPTH)
        everything += pids
        if pids and (job := _JOB.fullmatch(name)):
            steps = [] if job[1] else files.folders(path)
            daemons = [pid for step in steps for pid in _own(f"{path}/{step}/slurm")]
            tree.jobs.append(JobGroup(path, pids, name, job[1], daemons))
    return everything


def _own(folder: str) -> list[int]:
    return [int(pid) for pid in files.words(f"{folder}/cgroup.procs")]


def _all(folder: str, depth: int) -> list[int]:
    pids = _own(folder)
    for name in files.folders(folder) if depth else ():
        pids += _all(f"{folder}/{name}", depth - 1)
    return pids
