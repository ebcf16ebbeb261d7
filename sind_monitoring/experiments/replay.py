"""`sind workload run`: replays a workload on a cluster, and records the run there."""

import math
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import PurePath

import msgspec

from sind_monitoring.agent.submitter import Settings
from sind_monitoring.cluster import access
from sind_monitoring.cluster.job_hooks import FOLDER
from sind_monitoring.console import activity, log, redraws
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.experiments import figures, sdiag, sources
from sind_monitoring.experiments.model import WorkloadResult
from sind_monitoring.experiments.submitting import Progress, submitting
from sind_monitoring.experiments.units import duration
from sind_monitoring.experiments.workloads import capacity, plan
from sind_monitoring.experiments.workloads.model import Workload
from sind_monitoring.experiments.workloads.plan import Plan
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.query.jobs.history import BRIEF_SECONDS, Jobs
from sind_monitoring.query.jobs.model import Job
from sind_monitoring.query.jobs.workloads import WORKLOADS, Lateness, Reason, WorkloadRun, id_list
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.slurm.client import SECONDS, Slurm
from sind_monitoring.text import counted, printable_line
from sind_monitoring.waiting import CancelledError, Deadline

# On top of the schedulers' longest period, for which a job may wait on an idle cluster.
SPARE_SECONDS = 10
# Without a terminal, progress is logged after these pauses, which double from the first to the second.
NEWS_SECONDS = (3, 60)


def run_workload(
    realm: Realm, cluster: str, workload: Workload, *, speed: float = 1, timeout: float | None = None
) -> WorkloadResult:
    """Returns the figures once the jobs have ended, or have been cancelled at the `timeout`."""
    replay = Replay(realm, cluster)
    planned = plan.make(workload, replay.capacity, speed)
    with activity(announcement(planned)) as tell:
        record = replay.run(planned, Deadline(math.inf if timeout is None else timeout), tell)
    observed = sources.of_cluster(realm, cluster, jobs_only=True, remembered=replay.remembered.values())
    (own,) = (one for one in observed.history.workloads if one.id == record.id)
    sample = figures.sample(observed, own)
    return WorkloadResult(**msgspec.structs.asdict(sample.run), warnings=tuple(sample.warnings))


def announcement(planned: Plan) -> str:
    jobs, last = counted(len(planned.submissions), "job"), planned.submissions[-1].due
    over = f" over {duration(last)}" if last else ""
    least = f"; they need at least {duration(planned.least_seconds)}" if planned.least_seconds > last else ""
    return f"Submitting {jobs}{over}{least}"


class Replay:
    """Runs workloads on one cluster. `remembered` has the jobs that a cluster without records may forget."""

    def __init__(self, realm: Realm, cluster: str, name: str = "") -> None:
        self.name = name or cluster
        self.realm, self.cluster, inventory = realm, cluster, realm.inventory()
        if realm.run(inventory):
            raise InputError(f'realm "{realm.name}" holds an archived run', "use a cluster that is running")
        self.spec = realm.record(cluster, inventory).spec
        self.slurm = Slurm(realm, cluster)
        self.capacity = capacity.read(self.slurm, self.spec)
        self.remembered: dict[str, Job] = {}

    def run(self, planned: Plan, deadline: Deadline, tell: Callable[[str], None]) -> WorkloadRun:
        """Whatever ends it early cancels the workload's jobs, and records the run as not complete."""
        run_id, progress = secrets.token_hex(3), Progress()
        periods = (self.capacity.main_interval, self.capacity.backfill_interval or 0)
        settings = Settings(
            len(planned.submissions), f"workload {run_id} #", patience=max(periods) + SPARE_SECONDS
        )
        where, before = access.target(self.realm, self.cluster), self._look()
        try:
            with submitting(self.slurm, where, settings, planned.submissions, progress):
                self._wait(progress, settings.jobs, deadline, tell)
        except BaseException:
            if progress.ids:
                with defer_signals(), suppress(SindError):
                    self._record(run_id, planned, progress, before)
            raise
        if not progress.ids:
            raise _nothing_submitted(progress)
        return self._record(run_id, planned, progress, before)

    def _wait(self, progress: Progress, total: int, deadline: Deadline, tell: Callable[[str], None]) -> None:
        forgets = not (self.spec.monitoring or self.spec.managed_nodes("db"))
        said, logged, looked = "", time.monotonic(), time.monotonic()
        pause = math.inf if redraws() else NEWS_SECONDS[0]
        for _ in deadline.tries():
            if progress.over.is_set():
                break
            if (news := progress.news(total)) != said:
                tell(said := news)
            if time.monotonic() > logged + pause:
                log.info("%s: %s", self.name, news)
                logged, pause = time.monotonic(), min(2 * pause, NEWS_SECONDS[1])
            if forgets and time.monotonic() > looked + self.capacity.min_job_age / 2:
                looked = time.monotonic()
                with suppress(SindError):
                    jobs = Jobs(self.realm, self.cluster).history().jobs
                    self.remembered |= {job.id: job for job in jobs if job.finished}
        if deadline.cancelled:
            raise CancelledError
        if progress.failure:
            lacks_python = "python3" in progress.failure and "not found" in progress.failure
            raise SindError(
                f'the workload\'s submitter in cluster "{self.cluster}" ended: {progress.failure}',
                "add python3 to the image" if lacks_python else f"see sind status {self.cluster}",
            )

    def _look(self, seconds: float = SECONDS) -> tuple[str, dict[str, SlurmNode]]:
        slurm = Slurm(self.realm, self.cluster, seconds=seconds)
        return slurm.ask("sdiag"), slurm.nodes()

    def _record(
        self, run_id: str, planned: Plan, progress: Progress, before: tuple[str, Mapping[str, SlurmNode]]
    ) -> WorkloadRun:
        try:
            statistics, nodes = self._look(SECONDS if progress.done else BRIEF_SECONDS)
        except SindError:  # The jobs' figures do not depend on it.
            statistics, nodes = "", {}
        workload, late = planned.workload, sorted(progress.late)
        record = WorkloadRun(
            id=run_id,
            file=printable_line(PurePath(workload.origin).name.encode(errors="replace").decode()),
            format=workload.format,
            digest=planned.digest,
            seed=workload.seed,
            speed=planned.speed,
            start=progress.start,
            end=round(progress.end, 3),
            complete=progress.done,
            planned=len(planned.submissions),
            submitted=len(progress.ids),
            job_ids=id_list(progress.ids.get(index, 0) for index in range(max(progress.ids) + 1)),
            skipped=_reasons(workload.skipped),
            shrunk=_reasons(planned.fitted.shrunk),
            changed=_reasons(planned.fitted.changed),
            refused=_reasons(progress.refused.values()),
            never_started=_reasons(progress.stuck),
            late_seconds=Lateness(*(figures.quantile(late, at) for at in (0.5, 0.99, 1))) if late else None,
            distortion=planned.distortion,
            scheduling=sdiag.scheduling(statistics, before[0]),
            node_cpus=sources.node_cpus({**before[1], **nodes}),
            lemons=tuple(sorted({*sources.lemons(before[1]), *sources.lemons(nodes)})),
            notes=tuple(planned.notes),
        )
        append = ["sh", "-c", 'mkdir -p "$1" && cat >> "$1/$2"', "sh", FOLDER, WORKLOADS]
        # The first newline ends a line that a full disk has cut short.
        line = b"\n" + msgspec.json.encode(record) + b"\n"
        if not (controllers := self.slurm.running()):
            raise SindError(
                "cannot record the workload's run without a controller", f"see sind status {self.cluster}"
            )
        outcome = self.realm.engine.run(controllers[0].container.id, append, stdin=line, user="0")
        if outcome.code:
            raise SindError(f"cannot record the workload's run: {outcome.complaint}", "free some disk space")
        return record


def _reasons(counts: Iterable[str]) -> tuple[Reason, ...]:
    return tuple(Reason(reason, jobs) for reason, jobs in Counter(counts).most_common())


def _nothing_submitted(progress: Progress) -> SindError:
    if not progress.refused:
        return SindError("the time was up before the first job", "raise --timeout")
    first, *others = _reasons(progress.refused.values())
    details = "\n".join(f"also: {one.reason}" for one in others[:10])
    return SindError(f"Slurm refused every job: {first.reason}", "change the workload", details=details)
