"""Fits the jobs of a trace, which ran on another machine, to a cluster."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from sind_monitoring.errors import InputError
from sind_monitoring.experiments.workloads.capacity import Capacity, Partition, Worker
from sind_monitoring.experiments.workloads.model import Request

# A shell and its sleep must fit where cgroups enforce the request.
LEAST_MEMORY = 16
# From a job's start until its script runs. A sleep as long as its limit would be killed.
LAUNCH_SECONDS = 2


@dataclass
class Fitted:
    """`shrunk` and `changed` count jobs by reason, and `notes` state the rules that applied."""

    requests: list[Request] = field(default_factory=list)
    shrunk: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def fit(requests: Sequence[Request], capacity: Capacity, speed: float) -> Fitted:
    """The times stay the trace's. `speed` is needed to hold them against the partitions' limits."""
    fitted = Fitted()
    usable = {name: one for name, one in capacity.partitions.items() if one.workers and one.max_nodes != 0}
    if not usable:
        raise InputError("no partition has a worker in service", "see sind status")
    fallback = max(usable, key=lambda name: (usable[name].is_default, _cpus(usable[name].workers)))
    if unsized := sum(job.cpus is None for job in requests):
        fitted.changed["it has no count of CPUs, so it gets one on each node"] = unsized
        requests = [replace(job, cpus=job.cpus or job.nodes or 1) for job in requests]
    by_partition: dict[str, list[Request]] = {}
    for job in requests:
        by_partition.setdefault(job.partition if job.partition in usable else fallback, []).append(job)
    sizes = {name: _Size(name, usable[name], jobs, fitted) for name, jobs in by_partition.items()}
    owners = _Owners(requests, capacity, fitted)
    for job in requests:
        name = job.partition if job.partition in usable else fallback
        if job.partition not in ("", name):
            fitted.changed[f"its partition is not in the cluster, so it goes to {name}"] += 1
        timed = _timed(job, usable[name].max_time * speed, LAUNCH_SECONDS * speed, fitted)
        placed = replace(sizes[name].fit(timed), partition="" if usable[name].is_default else name)
        fitted.requests.append(owners.fit(placed))
    return fitted


def _cpus(workers: Iterable[Worker]) -> int:
    return sum(worker.cpus for worker in workers)


def _timed(job: Request, max_time: float, launch: float, fitted: Fitted) -> Request:
    runtime, limit = job.runtime or 0, job.time_limit
    if limit is None:
        fitted.changed["it has no time limit, so its run time is taken"] += 1
    elif limit < runtime:
        fitted.changed["it ran past its time limit, which is raised"] += 1
    limit = max(limit or 0, runtime + launch)
    if runtime + launch > max_time:
        fitted.shrunk["its run time is cut to the partition's MaxTime"] += 1
    elif max_time < limit < math.inf:
        fitted.shrunk["its time limit is cut to the partition's MaxTime"] += 1
    return replace(
        job,
        runtime=min(runtime, max_time - launch),
        time_limit=None if limit == math.inf else min(limit, max_time),
    )


class _Shape(NamedTuple):
    """What a job may have, why that is less than it asked for, and whether its memory fits beside that."""

    cpus: int
    nodes: int | None
    gres: str
    reasons: Sequence[str]
    holds_memory: bool


class _Size:
    """Scales the jobs of one partition."""

    def __init__(self, name: str, partition: Partition, jobs: Sequence[Request], fitted: Fitted) -> None:
        self.fitted, self.workers, self.max_nodes = fitted, partition.workers, partition.max_nodes
        self.room = _cpus(self.workers[: self.max_nodes])
        self.widest = max(self.room, *(job.cpus or 1 for job in jobs))
        if self.widest > self.room:
            fitted.notes.append(
                f"the widest job has {self.widest} CPUs and partition {name} can give {self.room}, so each "
                f"job's CPUs are multiplied by {self.room}/{self.widest} and rounded up"
            )
        self.shapes = {_asks(job): self._shape(job) for job in {_asks(job): job for job in jobs}.values()}
        fits = all(shape.holds_memory for shape in self.shapes.values())
        self.most_memory = math.inf if fits else min(one.memory // one.cpus for one in self.workers)

    def fit(self, job: Request) -> Request:
        shape = self.shapes[_asks(job)]
        self.fitted.shrunk.update(shape.reasons)
        memory = job.memory_per_cpu and max(job.memory_per_cpu, LEAST_MEMORY)
        if memory and memory > self.most_memory:
            self.fitted.shrunk["its memory is cut to the workers' share for each CPU"] += 1
            memory = self.most_memory
        return replace(job, cpus=shape.cpus, nodes=shape.nodes, memory_per_cpu=memory, gres=shape.gres)

    def _shape(self, job: Request) -> _Shape:
        reasons, gres, workers = [], [], self.workers
        for name, _, asked in (item.rpartition(":") for item in job.gres.split(",") if item):
            if count := min(int(asked), max(worker.gres.get(name, 0) for worker in workers)):
                gres.append(f"{name}:{count}")
                workers = [worker for worker in workers if worker.gres.get(name, 0) >= count]
            if count < int(asked):
                reasons.append(f"its GRES is {'cut to the most on a worker' if count else 'left out'}")
        workers = workers[: self.max_nodes]
        cpus = min(-(-(job.cpus or 1) * self.room // self.widest), _cpus(workers))
        if cpus < (job.cpus or 1):
            reasons.append("its CPUs are scaled to the cluster's")
        nodes = job.nodes
        if nodes and not (nodes <= min(len(workers), cpus) and cpus <= _cpus(workers[:nodes])):
            reasons.append("its count of nodes does not fit, and is left to Slurm")
            nodes = None
        memory = int(max(job.memory_per_cpu or 0, LEAST_MEMORY))
        # How many of its CPUs each worker has the memory for.
        seats = sorted((min(worker.cpus, worker.memory // memory) for worker in workers), reverse=True)[
            :nodes
        ]
        holds_memory = sum(seats) >= cpus and (not nodes or all(seats))
        return _Shape(cpus, nodes, ",".join(gres), list(dict.fromkeys(reasons)), holds_memory)


def _asks(job: Request) -> tuple[object, ...]:
    return job.cpus, job.nodes, job.gres, job.memory_per_cpu


class _Owners:
    """Maps a trace's users, accounts and QOSs to the cluster's."""

    def __init__(self, jobs: Sequence[Request], capacity: Capacity, fitted: Fitted) -> None:
        self.fitted, self.associations = fitted, capacity.accounts
        counts = Counter(job.user for job in jobs)
        self.users = _dealt(counts, capacity.users or ["root"])
        accounts: dict[str, Counter[str]] = {}
        for job in jobs:
            accounts.setdefault(self.users[job.user], Counter())[job.account] += 1
        self.accounts = {
            user: _dealt(used, list(self.associations.get(user) or [""])) for user, used in accounts.items()
        }
        if strangers := [user for user, mapped in self.users.items() if user not in ("", mapped)]:
            hosts = ", ".join(sorted({self.users[user] for user in strangers}))
            fitted.notes.append(f"the cluster lacks {len(strangers)} of the users; their jobs run as {hosts}")

    def fit(self, job: Request) -> Request:
        user = self.users[job.user]
        account = self.accounts[user][job.account]
        allowed = job.qos in self.associations.get(user, {}).get(account, ())
        if job.qos and not allowed:
            self.fitted.changed["its QOS is not one of its user's, and is left out"] += 1
        return replace(job, user=user, account=account if job.account else "", qos=job.qos if allowed else "")


def _dealt(counts: Counter[str], hosts: Sequence[str]) -> Mapping[str, str]:
    """A name that is among `hosts` stays. The others go, busiest first, to the host with the fewest jobs."""
    mapped = {name: name for name in counts if name in hosts}
    load = {host: counts[host] for host in hosts}
    for name, jobs in counts.most_common():
        if name not in mapped:
            mapped[name] = host = min(load, key=load.__getitem__)
            load[host] += jobs
    return mapped
