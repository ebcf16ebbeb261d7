"""Joins every source on a cluster's jobs."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from sind_monitoring import parallel
from sind_monitoring.config import slurmconf
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.exporter.history_lines import ENDED, Run
from sind_monitoring.query.jobs import recorded, samples
from sind_monitoring.query.jobs.describe import Setting, describe
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.model import History, Job
from sind_monitoring.query.jobs.recorded import Recorded
from sind_monitoring.query.jobs.samples import Sampled
from sind_monitoring.query.jobs.slurm import Accounted, accounting, queue
from sind_monitoring.query.prometheus import PrometheusMetrics
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.slurm.client import Slurm, SlurmSilentError

T = TypeVar("T")

# Slurm may start a job again that ended so.
MAY_RUN_AGAIN = frozenset({"REQUEUED", "NODE_FAIL", "PREEMPTED"})
# Samples tell a job's runs apart only by time, so each requeued job costs a query.
MOST_REQUEUED = 20
SLURM_SECONDS = 30


def history(realm: Realm, cluster: str, inventory: Inventory | None = None) -> History:
    """Every job of the cluster, oldest first. `msgspec.to_builtins` makes JSON values of it.

    A source that does not answer becomes a note, so this works on a cluster that is broken or off.
    """
    return Jobs(realm, cluster, inventory).history()


class Jobs:
    """The jobs of one cluster."""

    def __init__(
        self,
        realm: Realm,
        cluster: str,
        inventory: Inventory | None = None,
        record: ClusterRecord | None = None,
    ) -> None:
        self.realm, self.cluster = realm, cluster
        self.inventory = inventory or realm.inventory()
        self.nodes = self.inventory.cluster(cluster)
        self.record = record or realm.record(cluster, self.inventory)
        self.monitored = self.record.spec.monitoring is not None
        self.slurm = Slurm(realm, cluster, seconds=SLURM_SECONDS)

    def history(
        self, wanted: Sequence[JobId] = (), *, refresh: bool = True, missing_ok: bool = False
    ) -> History:
        """All jobs, or the `wanted` ones. Without `refresh`, a final record spares asking slurmctld."""
        notes: list[str] = []
        numbers = sorted({one.number for one in wanted})
        queued: list[Run] = []
        kept, accounted = Recorded(), Accounted()
        seen: dict[int, Sampled] = {}

        def ask_controller() -> None:
            nonlocal queued, kept
            if not refresh:
                kept = self._recorded()
            if refresh or not _settled(wanted, kept.runs):
                # Slurm comes first: a job that ends in between is then in both, not in neither.
                queued = _or_note(lambda: self.queue(numbers), [], notes, "jobs that have not ended")
                kept = self._recorded()

        def ask_database() -> None:
            nonlocal accounted
            if self.record.spec.managed_nodes("db"):
                missing = "sacct's figures"
                accounted = _or_note(lambda: accounting(self.slurm, numbers), accounted, notes, missing)

        def ask_prometheus() -> None:
            seen.update(self._sampled(self.record.created, time.time()))

        parallel.together(ask_controller, ask_database, ask_prometheus)
        gap = None if kept.hooked else self._why_unrecorded()
        by_job = runs_by_job(kept.runs, queued, accounted.runs)
        if wanted:
            by_job = self._chosen(by_job, wanted, notes, gap, missing_ok)
        self._sample_requeued(by_job, seen)
        setting = self._setting()
        jobs = [_job(runs, setting, kept, accounted, seen.get(number)) for number, runs in by_job.items()]
        jobs.sort(
            key=lambda job: (
                job.array_job_id or job.job_id,
                job.array_task_id is None,
                job.array_task_id or 0,
            )
        )
        if kept.damaged:
            notes.append(f"{kept.damaged} lines of the job history cannot be read, and are left out")
        return History(
            cluster=self.cluster,
            recorded=not gap,
            notes=(*filter(None, [gap]), *sorted(notes)),
            jobs=tuple(jobs),
        )

    def queue(self, numbers: Sequence[int], *, ended: bool = True) -> list[Run]:
        return queue(self.slurm, numbers, ended=ended)

    def settled(self, wanted: Sequence[JobId]) -> bool:
        """Whether the records alone prove that these jobs have ended for good."""
        return _settled(wanted, self._recorded().runs)

    def _recorded(self) -> Recorded:
        return recorded.parse(
            recorded.fetch(self.realm, self.inventory, self.cluster) if self.monitored else {}
        )

    def _sampled(self, start: float, end: float, numbers: Iterable[int] = ()) -> dict[int, Sampled]:
        if self.monitored:
            with suppress(SindError):  # A figure that only Prometheus has is then shown as not measured.
                metrics = PrometheusMetrics(self.realm.service_client(self.inventory))
                return samples.sampled(metrics, self.cluster, start, end, numbers)
        return {}

    def _sample_requeued(self, by_job: dict[int, list[Run]], seen: dict[int, Sampled]) -> None:
        """Leaves of each requeued job only the samples of its latest run."""
        latest = [runs[-1] for runs in by_job.values() if len(runs) > 1 or runs[-1].restarts]
        started = [(run, run.start) for run in latest if seen.pop(run.job_id, None) and run.start]
        for run, start in started[-MOST_REQUEUED:]:
            seen.update(self._sampled(start, run.end + 1 if run.end else time.time(), [run.job_id]))

    def _chosen(
        self,
        by_job: dict[int, list[Run]],
        wanted: Sequence[JobId],
        notes: Sequence[str],
        gap: str | None,
        missing_ok: bool,
    ) -> dict[int, list[Run]]:
        latest, numbers = [runs[-1] for runs in by_job.values()], set()
        for one in wanted:
            if not (picked := one.pick(latest)) and not missing_ok:
                unknown = f'no job {one} in cluster "{self.cluster}"'
                if notes:
                    raise SlurmSilentError(f"{unknown} has been recorded", min(notes))
                raise InputError(unknown, gap or "see sind job list")
            numbers |= picked
        return {number: by_job[number] for number in numbers}

    def _setting(self) -> Setting:
        sections = self.record.spec.slurm
        main, cgroup = slurmconf.effective(sections.main), slurmconf.effective(sections.cgroup)
        unified = self.realm.engine.host.cgroup_version == 2
        plugin, limit, gather = (
            main.get("taskplugin"),
            cgroup.get("constrainramspace"),
            main.get("jobacctgatherparams"),
        )
        return Setting(
            now=time.time(),
            job_cgroups=unified,
            cgroup_limit=unified
            and (plugin is None or "cgroup" in plugin.value)
            and (limit is None or limit.value.lower() in ("yes", "true", "1")),
            polled_limit=gather is not None and "overmemorykill" in gather.value.lower(),
        )

    def _why_unrecorded(self) -> str:
        spec = self.record.spec
        if not self.monitored:
            cause = "is not monitored"
        elif not spec.managed:
            cause = "has a controller that sind does not manage"
        elif "jobcomptype" in slurmconf.effective(spec.slurm.main):
            cause = "sets its own JobCompType"
        else:
            cause = "has a controller without Slurm's jobcomp/lua plugin"
        memory = (
            "has in its database" if spec.managed_nodes("db") else "still remembers (5 minutes by default)"
        )
        return f'cluster "{self.cluster}" {cause}, so only the jobs that Slurm {memory} are known'


def _or_note(ask: Callable[[], T], otherwise: T, notes: list[str], missing: str) -> T:
    try:
        return ask()
    except SlurmSilentError as error:
        notes.append(f"Slurm does not answer ({error.cause}), so {missing} are missing; see sind status")
        return otherwise


def _settled(wanted: Sequence[JobId], runs: list[Run]) -> bool:
    """The records cannot tell whether an array or a heterogeneous job has further parts."""
    latest = [each[-1] for each in runs_by_job(runs).values()]
    for one in wanted:
        picked = one.pick(latest)
        own = [run for run in latest if run.job_id in picked]
        if len(own) != 1 or own[0].state in MAY_RUN_AGAIN or own[0].het_job_id:
            return False
        if own[0].array_job_id and (one.task is None or own[0].array_tasks):
            return False
    return bool(wanted)


def runs_by_job(*sources: Iterable[Run]) -> dict[int, list[Run]]:
    """Each job id's runs in order. The first source that has seen a run end is believed."""
    runs: dict[tuple[int, float, int], Run] = {}
    for source in sources:
        for run in source:
            known = runs.setdefault((run.job_id, run.submit, run.restarts), run)
            if known.state not in ENDED and run.state in ENDED:
                runs[run.job_id, run.submit, run.restarts] = run
            elif isinstance(run.array_tasks, str) and isinstance(known.array_tasks, int):
                known.array_tasks = run.array_tasks
    by_job: dict[int, list[Run]] = {}
    for key in sorted(runs):
        by_job.setdefault(key[0], []).append(runs[key])
    return by_job


def _job(
    runs: list[Run], setting: Setting, kept: Recorded, accounted: Accounted, seen: Sampled | None
) -> Job:
    number = runs[0].job_id
    steps, rows = kept.steps.get(number, ()), accounted.steps.get(number, ())
    earlier = tuple(describe(run, setting, steps, rows) for run in runs[:-1] if run.state in ENDED)
    return describe(runs[-1], setting, steps, rows, seen, earlier)
