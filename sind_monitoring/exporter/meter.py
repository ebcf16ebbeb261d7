"""Measuring a node, on a host with unified cgroups or with hybrid ones."""

import os
from collections.abc import Collection, Iterable, Mapping

from sind_monitoring.exporter import cgroups, files, network
from sind_monitoring.exporter.cgroups import Controllers
from sind_monitoring.exporter.figures import NodeFigures, Usage
from sind_monitoring.exporter.jobs import JobTracker
from sind_monitoring.exporter.processes import Proc, Resident, memory_by_process, oldest_start
from sind_monitoring.exporter.tree import Hierarchy, JobGroup, Tree, walk


class Meter:
    """Measures nodes. It remembers the jobs that it follows through /proc, so it is not thread-safe."""

    def __init__(self, cgroups: str, proc: str) -> None:
        hybrid = os.path.isdir(f"{cgroups}/unified") and not os.path.exists(f"{cgroups}/cgroup.procs")
        self._unified = Hierarchy(f"{cgroups}/unified" if hybrid else cgroups)
        self._controllers = Controllers(cgroups) if hybrid else None
        self._proc = Proc(proc)
        self._proc_root = proc
        self._trackers: dict[str, JobTracker] = {}

    def cgroup(self, container_id: str) -> str | None:
        return self._unified.find(container_id)

    def frozen(self, container_id: str, cgroup: str) -> bool | None:
        frozen = cgroups.frozen(cgroup)
        return frozen or self._controllers.frozen(container_id) if self._controllers else frozen

    def sees(self, container_id: str) -> bool:
        cgroup = self._unified.find(container_id)
        return cgroup is not None and bool(walk(cgroup).pids)

    def forget_all_but(self, container_ids: Collection[str]) -> None:
        self._trackers = {key: tracker for key, tracker in self._trackers.items() if key in container_ids}

    def measure(self, container_id: str) -> NodeFigures:
        cgroup = self._unified.find(container_id)
        tree = walk(cgroup) if cgroup else Tree()
        if not cgroup or not tree.pids:
            self._trackers.pop(container_id, None)
            return NodeFigures(up=False if self._unified.shows_containers else None)
        node = NodeFigures(
            up=True, frozen=self.frozen(container_id, cgroup), usage=self._usage(cgroup, tree.pids)
        )
        if self._controllers:
            self._controllers.add_usage(node.usage, container_id)
        node.units = {name: self._usage(unit.path, unit.pids) for name, unit in tree.units.items()}
        for job in tree.jobs:
            if job_id := self._job_id(job):
                node.jobs.setdefault(job_id, self._usage(job.path, job.pids))
        self._add_from_proc(node, tree, container_id)
        return node

    def _usage(self, cgroup: str, pids: list[int]) -> Usage:
        usage = cgroups.usage(cgroup, controllers=not self._controllers)
        usage.processes = len(pids)
        return usage

    def _job_id(self, job: JobGroup) -> str | None:
        if job.job_id:
            return job.job_id
        if not any(job.pids):
            # No process is visible, so no title is. Slurm's commands take the SLUID as well.
            return job.name
        daemons = self._proc.processes(job.daemons).values()
        return next(filter(None, map(self._proc.step_job, daemons)), None)

    def _add_from_proc(self, node: NodeFigures, tree: Tree, container_id: str) -> None:
        """Start times, the network, and whatever the cgroups do not count."""
        in_jobs = {pid for job in tree.jobs for pid in job.pids}
        tracker = self._trackers.setdefault(container_id, JobTracker(self._proc))
        # Where Slurm makes cgroups they alone say what a job is, and no title can add one.
        has_job_cgroups = any(name.endswith("slurmstepd.scope") for name in tree.units)
        if has_job_cgroups:
            tracker.jobs.clear()
            processes = self._proc.processes(set(tree.pids) - in_jobs)
        else:
            processes = tracker.look(tree.pids)
            in_jobs = {pid for job in tracker.jobs.values() for pid in job.members}

        node.usage.start_time_seconds = oldest_start(processes.values())
        node.network = network.measure(self._proc_root, processes.values())
        for name, unit in tree.units.items():
            own = (processes[pid] for pid in unit.pids if pid in processes and pid not in in_jobs)
            node.units[name].start_time_seconds = oldest_start(own)

        if not self._controllers and not tracker.jobs:
            return
        groups = [set(unit.pids) - in_jobs for unit in tree.units.values()]
        groups += [set(job.members) for job in tracker.jobs.values()]
        memory = memory_by_process(self._proc, processes, groups, self._resident(container_id))
        if self._controllers:
            for name, unit in tree.units.items():
                node.units[name].memory_bytes = _total(memory, unit.pids)
        for job_id, job in tracker.jobs.items():
            node.jobs[job_id] = Usage(
                cpu_seconds_total=job.cpu_seconds,
                memory_bytes=_total(memory, job.members),
                processes=len(job.members.keys() & processes.keys()),
            )

    def _resident(self, container_id: str) -> Resident | None:
        """What the container's processes have in memory, with every page counted once."""
        if self._controllers:
            cgroup, keys = self._controllers.memory.find(container_id), ("total_rss", "total_mapped_file")
        else:
            cgroup, keys = self._unified.find(container_id), ("anon", "file_mapped")
        anonymous, mapped = files.table(f"{cgroup}/memory.stat", *keys) if cgroup else (None, None)
        return None if anonymous is None or mapped is None else Resident(anonymous, mapped)


def _total(memory: Mapping[int, int], pids: Iterable[int]) -> int | None:
    sizes = [memory[pid] for pid in set(pids) if pid in memory]
    return sum(sizes) if sizes else None
