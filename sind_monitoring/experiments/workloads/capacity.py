"""What a cluster offers to jobs, as its Slurm tells it."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.errors import InputError
from sind_monitoring.exporter.history_rows import seconds
from sind_monitoring.parallel import each
from sind_monitoring.records.gres import parse_gres
from sind_monitoring.records.nodes import LIST_NODES, SlurmNode, parse_nodes
from sind_monitoring.slurm.client import Slurm

_LISTINGS = (
    LIST_NODES,
    ("scontrol", "--all", "--oneliner", "show", "partitions"),
    ("scontrol", "show", "config"),
    ("getent", "passwd"),
)
_ASSOCIATIONS = ("sacctmgr", "--noheader", "--parsable2", "show", "associations", "format=user,account,qos")
# Slurm's defaults, in seconds.
_MAIN_INTERVAL, _BACKFILL_INTERVAL, _MIN_JOB_AGE = 60, 30, 300


@dataclass(frozen=True)
class Worker:
    """`memory` is MiB, and `gres` has the count of each name."""

    cpus: int
    memory: int
    gres: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Partition:
    """`workers` are those in service, the largest first. `max_time` is in seconds."""

    workers: Sequence[Worker]
    max_time: float = math.inf
    max_nodes: int | None = None
    is_default: bool = False


@dataclass(frozen=True)
class Capacity:
    """`users` are those of the cluster file, and `logins` all that the nodes know.

    `accounts` has the QOSs that each user may use in each account. The intervals are the schedulers', in
    seconds, and that of backfill is None where it is off. Slurm remembers a job for `min_job_age` seconds.
    """

    partitions: Mapping[str, Partition]
    users: Sequence[str] = ()
    logins: Sequence[str] = ("root",)
    accounts: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    cpus: int = 0
    main_interval: int = _MAIN_INTERVAL
    backfill_interval: int | None = _BACKFILL_INTERVAL
    min_job_age: int = _MIN_JOB_AGE


def read(slurm: Slurm, spec: ClusterSpec) -> Capacity:
    if not spec.managed:
        raise InputError(
            f'sind runs no Slurm in cluster "{spec.name}"', "use one whose controller is managed"
        )
    commands = [*_LISTINGS, *([_ASSOCIATIONS] if spec.managed_nodes("db") else [])]
    return parse([user.name for user in spec.users], *each(lambda command: slurm.ask(*command), commands))


def parse(
    users: Sequence[str], nodes: str, partitions: str, config: str, passwd: str, associations: str = ""
) -> Capacity:
    """Reads the output of the listings."""
    members: dict[str, list[Worker]] = {}
    cpus = 0
    for node in parse_nodes(nodes).values():
        worker = Worker(int(node.fields["CPUTot"]), int(node.fields["RealMemory"]), _gres(node))
        if node.schedulable:
            cpus += worker.cpus
            for partition in node.partitions:
                members.setdefault(partition, []).append(worker)
    offered = {}
    for line in partitions.splitlines():
        keys = dict(re.findall(r"(?:^| )(\w+)=(\S*)", line))
        if name := keys.get("PartitionName", ""):
            offered[name] = Partition(
                sorted(members.get(name, ()), key=lambda worker: -worker.cpus),
                seconds(keys["MaxTime"]) or math.inf,
                int(keys["MaxNodes"]) if keys["MaxNodes"].isdecimal() else None,
                keys["Default"] == "YES",
            )
    accounts: dict[str, dict[str, Sequence[str]]] = {}
    for user, account, qos in (line.split("|") for line in associations.splitlines()):
        accounts.setdefault(user, {})[account] = qos.split(",")
    logins = [line.partition(":")[0] for line in passwd.splitlines()]
    backfill = _parameter(config, "bf_interval", _BACKFILL_INTERVAL)
    backfills = backfill > 0 and re.search(r"^SchedulerType\s*= sched/backfill", config, re.MULTILINE)
    age = re.search(r"^MinJobAge\s*= ([1-9][0-9]*)", config, re.MULTILINE)
    return Capacity(
        *(offered, users, logins, accounts, cpus),
        main_interval=max(0, _parameter(config, "sched_interval", _MAIN_INTERVAL)),
        backfill_interval=backfill if backfills else None,
        min_job_age=int(age[1]) if age else _MIN_JOB_AGE,
    )


def _parameter(config: str, name: str, default: int) -> int:
    found = re.search(rf"^SchedulerParameters\s*=.*\b{name}=(-?[0-9]+)", config, re.MULTILINE | re.IGNORECASE)
    return int(found[1]) if found else default


def _gres(node: SlurmNode) -> Counter[str]:
    counts: Counter[str] = Counter()
    for (name, _), count in parse_gres(node.fields.get("Gres", "")).items():
        counts[name] += count
    return counts
