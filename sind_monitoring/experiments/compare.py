"""`sind compare`, for the command line and the Python API: from its arguments to the files it writes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sind_monitoring import saving
from sind_monitoring.cluster.create import DEFAULT_WAIT, Options
from sind_monitoring.config.values import check_name
from sind_monitoring.console import activity, log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError
from sind_monitoring.experiments import comparison, figures, formats, gates, page, sources
from sind_monitoring.experiments.comparison import Side
from sind_monitoring.experiments.model import Comparison
from sind_monitoring.experiments.sources import Observed
from sind_monitoring.experiments.trial import Entrant, Trial
from sind_monitoring.experiments.workloads import plan, reading
from sind_monitoring.parallel import each
from sind_monitoring.realm.realm import Realm
from sind_monitoring.services import StackChoice
from sind_monitoring.text import visible

MOST_SIDES = 8
MOST_REPEATS = 100


@dataclass(frozen=True)
class Load:
    """What to run on the clusters of cluster files, and how."""

    workload: reading.Source
    speed: float = 1
    limit: int | None = None
    seed: int | None = None
    serial: bool = False
    stack: StackChoice = "auto"
    wait: float = DEFAULT_WAIT


def locate(name: str, realm: Callable[[], Realm]) -> Callable[[], Observed]:
    """The reader of the export at this path, or else of the realm's cluster of this name."""
    if name.endswith((".yaml", ".yml")):
        raise InputError(
            f"{visible(name)} is no cluster and no export", "add --workload FILE for cluster files"
        )
    if os.path.isfile(name) or "." in name or os.sep in name:
        return lambda: sources.of_export(Path(name))
    cluster, home = check_name("cluster", name), realm()
    return lambda: sources.of_cluster(home, cluster)


class Comparer:
    """It checks all its arguments first, as the runs may take hours."""

    def __init__(
        self, count: int, *, repeat: int, fail_if: Sequence[str], out: str | None, markdown: str | None
    ) -> None:
        if not 2 <= count <= MOST_SIDES:
            raise InputError(f"cannot compare {count}", f"name 2 to {MOST_SIDES} clusters, exports or files")
        if not 1 <= repeat <= MOST_REPEATS:
            raise InputError(f"cannot repeat {repeat} times", f"use 1 to {MOST_REPEATS}")
        for flag, path in (("--out", out), ("--markdown", markdown)):
            if path is not None:
                saving.check_destination(path, flag)
        if out and markdown and os.path.realpath(out) == os.path.realpath(markdown):
            raise InputError("--out and --markdown name the same file", "give each its own")
        self.conditions = list(map(gates.parse, fail_if))
        self.repeat, self.out, self.markdown = repeat, out, markdown

    def protect(self, *inputs: object) -> None:
        """Refuses to write over a file that is to be read."""
        read = {os.path.realpath(one) for one in inputs if isinstance(one, str | os.PathLike)}
        for path in filter(None, (self.out, self.markdown)):
            if os.path.isfile(path) and os.path.realpath(path) in read:
                raise InputError(f"{visible(path)} would be read and then overwritten", "name another file")

    def existing(self, readers: Sequence[Callable[[], Observed]]) -> Comparison:
        with activity("Reading the runs"):
            observed = each(lambda read: read(), readers)
        samples = [figures.samples(one, self.repeat) for one in observed]
        return self._finish(comparison.sides([one.name for one in observed], samples))

    def created(
        self, entrants: Sequence[Entrant], load: Load, images: Callable[[], Images], realm: str
    ) -> Comparison:
        """The clusters' realms are named after `realm`."""
        plan.check_speed(load.speed)
        workload = reading.read(load.workload, limit=load.limit, seed=load.seed)
        trial = Trial(images(), realm, workload, load.speed, Options(load.stack, "volume", load.wait))
        samples = trial.run(entrants, self.repeat, serial=load.serial)
        return self._finish(comparison.sides([one.name for one in entrants], samples))

    def _finish(self, sides: Sequence[Side]) -> Comparison:
        compared = comparison.compare(sides, self.conditions)
        if self.markdown:
            saving.save(Path(self.markdown), formats.markdown(compared).encode())
        if self.out:
            saving.save(Path(self.out), page.html(compared, sides).encode())
            log.info("Wrote %s", self.out)
        return compared
