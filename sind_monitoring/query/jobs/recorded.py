"""Reads what the hooks have left in the realm's state volume."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TypeVar

from sind_monitoring.engine import wire
from sind_monitoring.engine.types import EngineError
from sind_monitoring.exporter import history_lines, history_rows
from sind_monitoring.exporter.history_lines import (
    CONTROLLERS,
    FOLDER,
    OUTPUTS,
    RUNS,
    STEPS,
    Output,
    Run,
    Step,
)
from sind_monitoring.query.jobs import workloads
from sind_monitoring.query.jobs.workloads import WORKLOADS, WorkloadRun
from sind_monitoring.realm import node_dirs
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.realm import Realm

T = TypeVar("T")

# tar exits with 1 if a file grew while it was read.
_PACK = f'cd "$1" && {{ tar -c --ignore-failed-read -- */{FOLDER}/*; [ $? -le 1 ]; }}'


@dataclass
class Recorded:
    """`runs` are the hook's, and `rows` those that squeue showed. `steps` and `outputs` are by job id.

    `hooked` says that the hook keeps a history, which may be empty so far, and `polled` that squeue is asked.
    """

    runs: list[Run] = field(default_factory=list)
    rows: list[Run] = field(default_factory=list)
    steps: dict[int, list[Step]] = field(default_factory=dict)
    outputs: dict[int, list[Output]] = field(default_factory=dict)
    workloads: list[WorkloadRun] = field(default_factory=list)
    damaged: int = 0
    hooked: bool = False
    polled: bool = False


def fetch(realm: Realm, inventory: Inventory, cluster: str) -> dict[str, bytes]:
    """Works while the cluster and the stack are off, too, but then copies the nodes' other records along."""
    engine, folder = realm.engine, f"{STATE_MOUNT}/{node_dirs.folder(cluster)}"
    holders = [inventory.services[name] for name in ("dns", "exporter") if name in inventory.services]
    for holder in holders:
        if holder.state == "running":
            with suppress(EngineError):
                packed = engine.run(holder.id, ["sh", "-c", _PACK, "sh", folder], user="0")
                if not packed.code:
                    return wire.unpack([packed.stdout])
    if holders:
        files = engine.get_files(holders[0].id, folder)
    else:
        with realm.sidecar(inventory.nodes[0].container.image_id, [realm.state_mount()]) as reader:
            files = engine.get_files(reader, folder)
    return {path.partition("/")[2]: content for path, content in files.items()}


def parse(files: Mapping[str, bytes]) -> Recorded:
    """`files` is by path, from the node's name on. Only a controller can say how a job ended."""
    recorded = Recorded()

    def whole(lines: Iterable[T | None]) -> Iterator[T]:
        for line in lines:
            if line is None:
                recorded.damaged += 1
            else:
                yield line

    for path, content in files.items():
        node, *rest = PurePosixPath(path).parts
        if rest == [FOLDER, RUNS] and node in CONTROLLERS:
            recorded.hooked = True
            recorded.runs += whole(history_lines.runs(content))
        elif rest == [FOLDER, history_rows.ROWS] and node in CONTROLLERS:
            recorded.polled = True
            recorded.rows += whole(history_rows.kept_runs(content))
        elif rest == [FOLDER, WORKLOADS] and node in CONTROLLERS:
            recorded.workloads += whole(workloads.parse(content))
        elif rest == [FOLDER, STEPS]:
            for step in whole(history_lines.steps(node, content)):
                recorded.steps.setdefault(step.job_id, []).append(step)
        elif rest == [FOLDER, OUTPUTS]:
            for output in whole(history_lines.outputs(content)):
                recorded.outputs.setdefault(output.job_id, []).append(output)
    return recorded
