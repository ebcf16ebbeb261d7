"""Workloads and comparisons. The code behind them is imported on first use, as most tests need none of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from sind_monitoring.api.arguments import (
    Document,
    Duration,
    check_choice,
    cluster_spec,
    optional_seconds,
    readiness_seconds,
)
from sind_monitoring.api.commands import Commands
from sind_monitoring.cluster.create import DEFAULT_WAIT
from sind_monitoring.config.values import check_name
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.facts import offline_by_default
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError
from sind_monitoring.realm.names import DEFAULT_REALM
from sind_monitoring.realm.realm import Realm
from sind_monitoring.services import StackChoice

if TYPE_CHECKING:
    from sind_monitoring.experiments.model import Comparison, WorkloadResult
    from sind_monitoring.experiments.sources import Observed


class WorkloadCommands(Commands):
    def run_workload(
        self,
        workload: Document,
        *,
        speed: float = 1,
        limit: int | None = None,
        seed: int | None = None,
        timeout: Duration | None = None,
    ) -> WorkloadResult:
        """As `sind workload run`, of a file or a mapping. After a timeout, `workload.complete` is false."""
        from sind_monitoring.experiments import replay
        from sind_monitoring.experiments.workloads import reading

        load = reading.read(workload, limit=limit, seed=seed)
        return replay.run_workload(
            self._realm, self.name, load, speed=speed, timeout=optional_seconds(timeout)
        )


def compare(
    *sides: Commands | Document,
    workload: Document | None = None,
    repeat: int = 1,
    speed: float = 1,
    limit: int | None = None,
    seed: int | None = None,
    serial: bool = False,
    stack: StackChoice = "auto",
    wait: Duration = DEFAULT_WAIT,
    fail_if: str | Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    markdown: str | os.PathLike[str] | None = None,
    realm: str | None = None,
) -> Comparison:
    """As `sind compare`. The result's `passed` tells whether the conditions of `fail_if` let it pass.

    Each side is a Cluster, the name of one in `realm`, or an export. With `workload`, each is a cluster
    file, or a mapping of the same form.
    """
    from sind_monitoring.experiments import sources
    from sind_monitoring.experiments.compare import Comparer, Load, locate
    from sind_monitoring.experiments.trial import Entrant

    check_choice("stack", stack, StackChoice)
    home = check_name("realm", realm or os.environ.get("SIND_REALM") or DEFAULT_REALM)
    engine = cache(Engine.connect)
    page, summary = (None if path is None else os.fspath(path) for path in (out, markdown))
    conditions = [fail_if] if isinstance(fail_if, str) else list(fail_if)
    comparer = Comparer(len(sides), repeat=repeat, fail_if=conditions, out=page, markdown=summary)
    comparer.protect(*sides, workload)

    def reader(side: Commands | Document) -> Callable[[], Observed]:
        if isinstance(side, Commands):
            return partial(sources.of_cluster, Realm(engine(), side.realm), side.name)
        if isinstance(side, Mapping):
            raise InputError("a cluster's config can be compared only under a workload", "give one")
        return locate(os.fspath(side), lambda: Realm(engine(), home))

    def entrant(side: Commands | Document) -> Entrant:
        if isinstance(side, Commands):
            raise InputError("with a workload, each side is a cluster file", "use run_workload on a Cluster")
        spec = cluster_spec(side)
        return Entrant(spec.name if isinstance(side, Mapping) else Path(side).stem, spec)

    if workload is None:
        if (speed, limit, seed, serial) != (1, None, None, False):
            raise InputError("speed, limit, seed and serial go only with a workload", "leave them out")
        return comparer.existing(list(map(reader, sides)))
    load = Load(workload, speed, limit, seed, serial, stack, readiness_seconds(wait))
    entrants = list(map(entrant, sides))
    return comparer.created(entrants, load, lambda: Images(engine(), offline=offline_by_default()), home)
