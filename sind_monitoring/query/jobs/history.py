"""Joins every source on a cluster's jobs."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cache

from msgspec import structs

from sind_monitoring import parallel
from sind_monitoring.config import prerequisites, slurmconf
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.exporter.history_lines import ENDED, Run
from sind_monitoring.exporter.history_runs import by_job, distinct
from sind_monitoring.query.jobs import ids, inferred, lines, logged, outputs, recorded, samples
from sind_monitoring.query.jobs.describe import Setting, describe
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.logged import Logged
from sind_monitoring.query.jobs.model import History, Job
from sind_monitoring.query.jobs.reasons import Reasons
from sind_monitoring.query.jobs.recorded import Recorded
from sind_monitoring.query.jobs.samples import Sampled
from sind_monitoring.query.jobs.slurm import Accounted, accounting, queue
from sind_monitoring.query.logs import open_logs
from sind_monitoring.query.model import SECOND, LogFilter
from sind_monitoring.query.prometheus import PrometheusMetrics
from sind_monitoring.realm import presence
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.slurm.client import Slurm, SlurmSilentError

# Slurm may start a job again that ended so.
MAY_RUN_AGAIN = frozenset({"REQUEUED", "NODE_FAIL", "PREEMPTED"})
# Samples tell the runs of one job id apart only by time, so each such id costs a query.
MOST_SHARED_IDS = 20
SLURM_SECONDS = 30
# How long an answer that the records could give waits for slurmctld.
BRIEF_SECONDS = 3
UNLOGGED_TASKS = (
    "without monitoring, a task that was cancelled while pending is known only from slurmctld's log, which {}"
)


def history(realm: Realm, cluster: str, inventory: Inventory | None = None) -> History:
    """Every job of the cluster, oldest first. `msgspec.to_builtins` makes JSON values of it.

    A source that does not answer becomes a note, so this works on a cluster that is broken or off.
    """
    return Jobs(realm, cluster, inventory).history(read_files=True)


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
        with presence.as_cause(realm, self.inventory, cluster):
            self.record = record or realm.record(cluster, self.inventory)
        self.monitored = self.record.spec.monitoring is not None
        self.slurm = Slurm(realm, cluster, seconds=SLURM_SECONDS)

    def history(
        self,
        wanted: Sequence[JobId] = (),
        *,
        refresh: bool = True,
        missing_ok: bool = False,
        read_files: bool = False,
    ) -> History:
        """All jobs, or the `wanted` ones.

        Without `refresh`, a silent slurmctld is waited for only if a wanted job may not have ended.
        `read_files` looks into the output files of failed jobs whose output no step has kept.
        """
        with self._present():
            return self._history(wanted, refresh=refresh, missing_ok=missing_ok, read_files=read_files)

    def _history(
        self, wanted: Sequence[JobId], *, refresh: bool, missing_ok: bool, read_files: bool
    ) -> History:
        notes: list[str] = []
        numbers, setting = ids.numbers(wanted), self._setting()
        queued: list[Run] | None = None
        kept, accounted = Recorded(), Accounted()
        seen: dict[int, Sampled] = {}

        def ask_controller() -> None:
            nonlocal queued, kept
            # Slurm comes first: a job that ends in between is then in both, not in neither.
            if not refresh:
                with suppress(SlurmSilentError):
                    queued = self._queue(numbers, brief=True)
            if queued is None and (refresh or (wanted and not self.settled(wanted))):
                try:
                    queued = self._queue(numbers)
                except SlurmSilentError as error:
                    notes.append(_silence(self.cluster, error, "jobs that have not ended"))
            kept = self._recorded(workloads=not wanted)

        def ask_database() -> None:
            nonlocal accounted
            try:
                accounted = self._accounted(numbers)
            except SlurmSilentError as error:
                notes.append(_silence(self.cluster, error, "sacct's figures"))

        def ask_prometheus() -> None:
            seen.update(self._sampled(self.record.created, time.time()))

        parallel.together(ask_controller, ask_database, ask_prometheus)
        gap, logs = self._gap(kept), cache(self._logged)
        whole = not gap and not kept.damaged
        every = _assemble(kept, queued, accounted, numbers, setting.now, logs, whole=whole)
        chosen = [
            one for one in every if not wanted or any(id_.may_name(run) for id_ in wanted for run in one)
        ]
        runs = [run for one in chosen for run in one]
        inferred.find_failed_launches(runs, kept.steps, logs, has_prolog=setting.has_prolog)
        inferred.find_suspensions(chosen, logs, gang=setting.gang)
        reasons = Reasons(self._show if queued is not None else lambda *_: "")
        sampled = self._samples_by_job(chosen, every, seen)
        jobs = [
            _job(one, setting, kept, accounted, reasons, each)
            for one, each in zip(chosen, sampled, strict=True)
        ]
        for one in () if missing_ok else wanted:
            if not one.pick(jobs):
                unknown = f'no job {one} in cluster "{self.cluster}"'
                if notes:
                    raise SlurmSilentError(f"{unknown} has been recorded", min(notes))
                hint = "Slurm keeps no record of a task that is cancelled while pending, " * bool(one.tasks)
                raise InputError(unknown, gap or f"{hint}see sind job list --cluster {self.cluster}")
        jobs = sorted(ids.pick_all(wanted, jobs), key=_order)
        if not (kept.hooked or kept.polled) and (tasks := [run for run in runs if run.array_job_id]):
            covered = all(map(logs().covers, tasks))
            notes.append(UNLOGGED_TASKS.format("lacks scancel --ctld" if covered else "is not available"))
        if kept.damaged:
            notes.append(f"{kept.damaged} lines of the job history cannot be read, and are left out")
        return History(
            cluster=self.cluster,
            recorded=kept.hooked or kept.polled,
            notes=(*filter(None, [gap]), *sorted(notes)),
            jobs=tuple(outputs.with_tails(self.realm.engine, self.nodes, jobs) if read_files else jobs),
            workloads=() if wanted else tuple(sorted(kept.workloads, key=lambda run: run.start)),
        )

    def active(self, wanted: Sequence[JobId]) -> list[Job]:
        """Those of these jobs, or of all, that slurmctld has not done with."""
        setting = Setting(time.time())
        with self._present():
            queued = self._queue(ids.numbers(wanted), ended=False)
        return ids.pick_all(wanted, [describe(run, setting) for run in queued])

    def settled(self, wanted: Sequence[JobId]) -> bool:
        """Whether the records alone prove that these jobs have ended for good.

        They cannot tell whether an array or a heterogeneous job has further parts.
        """
        with self._present():
            kept, setting = self._recorded(), self._setting()
        runs = [run for run in distinct(kept.runs, kept.rows) if any(one.may_name(run) for one in wanted)]
        jobs = [describe(one[-1], Setting(0)) for one in by_job(runs)]

        def proven(one: JobId) -> bool:
            picked = one.pick(jobs)
            if len(picked) != 1 or (job := picked[0]).state in MAY_RUN_AGAIN or job.het_job_id:
                return False
            if job.exit_code in setting.requeue_exits:
                return False
            return not job.array_job_id or (one.tasks.isdecimal() and job.array_task_id is not None)

        return bool(wanted) and all(map(proven, wanted))

    def _present(self) -> AbstractContextManager[None]:
        """Slurm is found by the cluster's name, so without this a namesake would answer."""
        return presence.required(self.realm, self.inventory, self.cluster)

    def _logged(self, *workers: str) -> Logged:
        """Reads the logs of the controllers and of these workers, on the nodes if they all run."""
        controllers = [node.name for node in self.record.spec.managed_nodes("controller")]
        names = (*controllers, *workers)
        nodes = [node for node in self.nodes if node.name in names and node.container.running]
        with suppress(SindError):  # What only the logs can tell is then given as unknown.
            if len(nodes) < len(names) and self.monitored:
                start = int(self.record.created * SECOND)
                with open_logs(self.realm, self.inventory) as source:
                    wanted = LogFilter(self.cluster, names, logged.UNITS, start=start)
                    return Logged(source.lines(wanted), controllers)
            options = [*(f"--unit={unit}" for unit in logged.UNITS), f"--grep={logged.PATTERN}"]
            return Logged(lines.from_nodes(self.realm.engine, nodes, *options), controllers)
        return Logged()

    def _queue(self, numbers: Sequence[int], *, ended: bool = True, brief: bool = False) -> list[Run]:
        slurm = Slurm(self.realm, self.cluster, seconds=BRIEF_SECONDS) if brief else self.slurm
        return queue(slurm, numbers, ended=ended)

    def _accounted(self, numbers: Sequence[int]) -> Accounted:
        return accounting(self.slurm, numbers) if self.record.spec.managed_nodes("db") else Accounted()

    def _show(self, *what: str) -> str:
        with suppress(SindError):  # A reason is then given without the cluster's figures.
            return self.slurm.ask("scontrol", "--all", "--oneliner", "show", *what)
        return ""

    def _recorded(self, *, workloads: bool = False) -> Recorded:
        """A cluster that is not monitored has no other records than those of workloads."""
        has_any = self.monitored or workloads
        return recorded.parse(recorded.fetch(self.realm, self.inventory, self.cluster) if has_any else {})

    def _sampled(self, start: float, end: float, numbers: Iterable[int] = ()) -> dict[int, Sampled]:
        if self.monitored:
            with suppress(SindError):  # A figure that only Prometheus has is then shown as not measured.
                metrics = PrometheusMetrics(self.realm.service_client(self.inventory))
                return samples.sampled(metrics, self.cluster, start, end, numbers)
        return {}

    def _samples_by_job(
        self, chosen: Sequence[list[Run]], every: Sequence[list[Run]], seen: dict[int, Sampled]
    ) -> list[Sampled | None]:
        """Those of each chosen job's latest run, where other runs have had its id too."""
        started = Counter(run.job_id for one in every for run in one if run.start or run.restarts)
        latest = [one[-1] for one in chosen]
        alone = [started[run.job_id] == 1 and not run.restarts for run in latest]
        found = [seen.get(run.job_id) if only else None for run, only in zip(latest, alone, strict=True)]
        shared = [at for at, run in enumerate(latest) if not alone[at] and run.start and run.job_id in seen]
        for at in shared[-MOST_SHARED_IDS:]:
            run = latest[at]
            end = run.end + 1 if run.end else time.time()
            found[at] = self._sampled(run.start or 0, end, [run.job_id]).get(run.job_id)
        return found

    def _setting(self) -> Setting:
        spec, unified = self.record.spec, self.realm.engine.host.cgroup_version == 2
        main, cgroup = slurmconf.effective(spec.slurm), slurmconf.effective(spec.slurm, "slurm.cgroup")
        gatherer = slurmconf.listed(main, "jobacctgathertype")
        gathers = "none" not in gatherer[0] if gatherer else bool(spec.managed_nodes("db"))
        exits = [*slurmconf.listed(main, "requeueexit"), *slurmconf.listed(main, "requeueexithold")]
        return Setting(
            now=time.time(),
            job_cgroups=unified,
            cgroup_limit=unified
            and any("cgroup" in name for name in slurmconf.listed(main, "taskplugin") or ["cgroup"])
            and all(map(slurmconf.is_true, slurmconf.listed(cgroup, "constrainramspace"))),
            polled_limit=gathers and "overmemorykill" in slurmconf.listed(main, "jobacctgatherparams"),
            requeue_exits=frozenset(ids.task_set(",".join(exits))),
            has_prolog="prolog" in main or "prologslurmctld" in main,
            gang="gang" in slurmconf.listed(main, "preemptmode"),
        )

    def _gap(self, kept: Recorded) -> str | None:
        """Why jobs that have ended may be missing."""
        spec = self.record.spec
        if kept.hooked or kept.polled:
            return None if kept.hooked else prerequisites.forgetful(spec)
        cause = "is not monitored" if not self.monitored else "has recorded no job history"
        memory = (
            "has in its database" if spec.managed_nodes("db") else "still remembers (5 minutes by default)"
        )
        return f'cluster "{self.cluster}" {cause}, so only the jobs that Slurm {memory} are known'


def _assemble(
    kept: Recorded,
    queued: list[Run] | None,
    accounted: Accounted,
    numbers: Sequence[int],
    asked: float,
    logs: Callable[[], Logged],
    *,
    whole: bool,
) -> list[list[Run]]:
    """The runs of each job. What is missing proves something only if slurmctld answered and `whole` holds."""
    runs = distinct(kept.runs, kept.rows, queued or (), accounted.runs)
    if queued is not None:
        inferred.end_lost(runs, queued, kept.steps, asked)
    every = [inferred.requeued_runs(one[0], kept.steps.get(one[0].job_id, ())) + one for one in by_job(runs)]
    runs = [run for one in every for run in one]
    inferred.name_tasks((run for run in runs if not numbers or run.job_id in numbers), logs)
    if queued is None:
        return every
    arrays = [run for run in runs if not numbers or run.array_job_id in numbers]
    lost = inferred.lost_runs(runs, kept.steps, asked) if whole and kept.hooked else ()
    return [
        *every,
        *([run] for run in inferred.cancelled_tasks(arrays, queued, kept.steps if whole else {}, logs)),
        *([run] for run in lost if not numbers or run.job_id in numbers or run.array_job_id in numbers),
    ]


def _silence(cluster: str, error: SlurmSilentError, missing: str) -> str:
    return f"Slurm does not answer ({error.cause}), so {missing} are missing; see sind status {cluster}"


def _order(job: Job) -> tuple[str, int, bool, int]:
    first = job.runs[0].submit_time
    return first, job.array_job_id or job.job_id, job.array_task_id is None, job.array_task_id or 0


def _job(
    runs: list[Run],
    setting: Setting,
    kept: Recorded,
    accounted: Accounted,
    reasons: Reasons,
    seen: Sampled | None,
) -> Job:
    number, latest = runs[0].job_id, runs[-1]
    steps, rows = kept.steps.get(number, ()), accounted.steps.get(number, ())
    tails = kept.outputs.get(number, ())

    def requeued(run: Run) -> Job:
        """The hook records a run before RequeueExit sends it back, and sacct afterwards."""
        code = (run.status or 0) >> 8
        if (run.source, run.state) == ("sacct", "REQUEUED") and code and code in setting.requeue_exits:
            run = replace(run, state="FAILED")
        why = reasons.explain(run) if run.start else None
        job = describe(run, setting, steps, rows, outputs=tails, explanation=why)
        if job.exit_code not in setting.requeue_exits or job.state in (*MAY_RUN_AGAIN, "CANCELLED"):
            return job
        cause = f"RequeueExit or RequeueExitHold has its exit code {job.exit_code}"
        return structs.replace(job, state="REQUEUED", explanation="; ".join(filter(None, [cause, why])))

    earlier = tuple(requeued(run) for run in runs[:-1] if run.state in ENDED)
    return describe(latest, setting, steps, rows, seen, earlier, tails, reasons.explain(latest))
