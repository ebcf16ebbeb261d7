"""The entries of the cluster file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from sind_monitoring.site_import.changes import Changes
from sind_monitoring.site_import.database import Database
from sind_monitoring.site_import.nodes import Node, Shape
from sind_monitoring.site_import.partitions import Partition
from sind_monitoring.site_import.rules import number
from sind_monitoring.site_import.settings import Settings


def without_empty(**keys: object) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def section(settings: Settings, records: Iterable[str] = ()) -> str:
    lines = (*(f"{key}={value}" for key, value in settings.values.items()), *records)
    return "".join(f"{line}\n" for line in lines)


def accounting(database: Database) -> dict[str, Any]:
    """Every database has the QOS normal and the account root, so they are listed only with limits."""
    return {
        "qos": [_named(name, limits=own) for name, own in database.qos.items() if own or name != "normal"],
        "accounts": [
            _named(name, parent=parent != "root" and parent, limits=own)
            for name, (parent, own) in database.accounts.items()
            if own or name != "root"
        ],
    }


def _named(name: str, **keys: object) -> str | dict[str, Any]:
    return without_empty(name=name, **keys) if any(keys.values()) else name


def workers(
    chosen: Iterable[Node], main: Settings, queues: Sequence[Partition], changes: Changes
) -> list[dict[str, Any]]:
    """A node without RealMemory gets enough for a job with the default memory on each of its CPUs."""
    everywhere = [main.values, *(queue.settings.values for queue in queues)]
    per_cpu, per_node = (
        max(number(values.get(key, "")) or 0 for values in everywhere)
        for key in ("DefMemPerCPU", "DefMemPerNode")
    )
    shapes = []
    for node in chosen:
        shape = node.shape
        if not shape.memory:
            shape = replace(shape, memory=max(shape.cpus * max(per_cpu, 1024), per_node))
            changes.changed(
                node.place, "RealMemory", f"now {shape.memory}, as it is unset or too small to run"
            )
        shapes.append(shape)
    return [_worker(shape, len(list(alike))) for shape, alike in groupby(shapes)]


def _worker(shape: Shape, count: int) -> dict[str, Any]:
    return without_empty(
        role="worker",
        count=count,
        cpus=shape.cpus,
        memory=f"{shape.memory}m",
        sockets=shape.sockets,
        coresPerSocket=shape.cores,
        threadsPerCore=shape.threads,
        gres=list(shape.gres),
        features=list(shape.features),
        parameters=dict(shape.parameters),
    ) | ({} if shape.weight == 1 else {"weight": shape.weight})
