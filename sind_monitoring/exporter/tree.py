"""Finds a container's cgroup from its id alone, and in it the units, the jobs and their processes."""

import re
from dataclasses import dataclass, field

from sind_monitoring.exporter import files

_CONTAINER = re.compile(r"([a-z-]+-)?[0-9a-f]{64}(\.scope)?")
# A rootless engine's are the deepest: user.slice/user-N.slice/user@N.service/user.slice/docker-ID.scope.
_SEARCH_DEPTH = 7
_UNIT = re.compile(r"_?([A-Za-z0-9:_.@\\-]+\.(?:service|scope|socket|mount|swap))")
# Each scrape of Slurm's states and each periodic check is a unit with a new name, and would leave series.
_PASSING = ("sind-states@", "sind-check@")
# A job's folder is named by its id with CgroupJobIdPaths, and by its SLUID without.
_JOB = re.compile(r"job_([0-9]+)|s[0-9A-HJKMNP-TV-Z]{13}")
# Slurm's own tree is six deep. A node's root user could make one that has no end.
_DEPTH = 24


class Hierarchy:
    """One mounted cgroup tree."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._places: set[tuple[str, str]] = set()

    @property
    def shows_containers(self) -> bool:
        """Whether the last `find` had anywhere to look. If not, its None says nothing about the container."""
        return bool(self._places)

    def find(self, container_id: str) -> str | None:
        # The exporter is a container of the same engine, so the first search finds where they all go.
        if not self._places:
            self._search(self._root, _SEARCH_DEPTH)
        for before, after in self._places:
            path = before + container_id + after
            if files.is_folder(path):
                return path
        return None

    def _search(self, folder: str, depth: int) -> None:
        for name in files.folders(folder):
            if match := _CONTAINER.fullmatch(name):
                self._places.add((f"{folder}/{match[1] or ''}", match[2] or ""))
            elif depth > 1:
                self._search(f"{folder}/{name}", depth - 1)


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
