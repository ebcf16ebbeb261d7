"""`sind compare --workload`: makes clusters of cluster files, runs one load on them, and removes them."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import msgspec

from sind_monitoring.cluster import preflight
from sind_monitoring.cluster.create import Options, create_cluster
from sind_monitoring.cluster.delete import delete_cluster
from sind_monitoring.config.model import ClusterSpec, Monitoring
from sind_monitoring.console import activity, log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError
from sind_monitoring.experiments import figures, sources
from sind_monitoring.experiments.figures import Sample
from sind_monitoring.experiments.replay import Replay, announcement
from sind_monitoring.experiments.workloads import plan
from sind_monitoring.experiments.workloads.capacity import Capacity
from sind_monitoring.experiments.workloads.model import Workload
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import each
from sind_monitoring.realm.realm import Realm
from sind_monitoring.waiting import Deadline


@dataclass(frozen=True)
class Entrant:
    """A cluster file, and the name of its side."""

    name: str
    spec: ClusterSpec


class Trial:
    """Each run gets a new cluster in a realm of its own, so that none inherits usage or a timer's phase.

    The realms' names start with `prefix`.
    """

    def __init__(
        self, images: Images, prefix: str, workload: Workload, speed: float, options: Options
    ) -> None:
        self.images, self.prefix = images, prefix
        self.workload, self.speed, self.options = workload, speed, options
        self.first: Capacity | None = None

    def run(self, entrants: Sequence[Entrant], repeats: int, *, serial: bool) -> list[list[Sample]]:
        """Returns the samples of each. Jobs with a command would compete for the host, so they take turns."""
        entrants = [replace(one, spec=_monitored(one.spec)) for one in entrants]
        for one in entrants:
            preflight.check_spec(one.spec)
        for one in entrants:
            preflight.node_images(self.images, one.spec, one.spec.nodes)
        kind = self.images.choose_stack(self.options.stack)
        self.options = replace(self.options, stack="lite" if kind == "lite" else "full")
        serial = serial or any(job.command for job in self.workload.requests)
        rounds = []
        for number in range(1, repeats + 1):
            if repeats > 1:
                log.info("Repeat %d of %d", number, repeats)
            groups = [[one] for one in entrants] if serial else [list(entrants)]
            rounds.append([sample for group in groups for sample in self._side_by_side(group)])
        return [list(samples) for samples in zip(*rounds, strict=True)]

    def _side_by_side(self, entrants: Sequence[Entrant]) -> list[Sample]:
        deadline, places, news = Deadline(), range(len(entrants)), [""] * len(entrants)

        def for_all(step: Callable[[int], object]) -> None:
            def named(at: int) -> None:
                try:
                    step(at)
                except SindError as error:
                    error.add_note(f"That was the cluster of {entrants[at].name}.")
                    raise

            each(named, places, workers=len(entrants), deadline=deadline)

        with self._realms(len(entrants)) as realms:
            for_all(lambda at: create_cluster(realms[at], self.images, entrants[at].spec, self.options))
            replays = each(lambda at: Replay(realms[at], entrants[at].spec.name, entrants[at].name), places)
            # A trace is fitted to the first file's cluster, so that all get the same jobs.
            self.first = self.first or replays[0].capacity
            plans = [plan.make(self.workload, one.capacity, self.speed, like=self.first) for one in replays]
            with activity(announcement(plans[0])) as tell:

                def replay(at: int) -> None:
                    def told(text: str) -> None:
                        news[at] = f"{entrants[at].name}: {text}"
                        tell("; ".join(filter(None, news)))

                    replays[at].run(plans[at], deadline, told)

                for_all(replay)
            observed = each(lambda one: sources.of_cluster(one.realm, one.cluster), replays)
        return [figures.samples(one)[0] for one in observed]

    @contextmanager
    def _realms(self, count: int) -> Iterator[list[Realm]]:
        names = (f"{self.prefix[:24].rstrip('-')}-compare-{secrets.token_hex(3)}" for _ in range(count))
        realms = [Realm(self.images.engine, name) for name in names]
        log.info("Using the realms %s", ", ".join(realm.name for realm in realms))
        try:
            yield realms
        finally:
            with defer_signals():
                log.info("Removing the clusters")
                each(lambda realm: delete_cluster(realm, self.images, None), realms)


def _monitored(spec: ClusterSpec) -> ClusterSpec:
    return msgspec.structs.replace(spec, monitoring=spec.monitoring or Monitoring())
