"""What Slurm puts into no record of a job, but its daemons log: cancelled tasks, prologs and suspensions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from sind_monitoring.errors import InputError
from sind_monitoring.exporter import history_suspensions as suspensions
from sind_monitoring.exporter.history_lines import CONTROLLERS, Run
from sind_monitoring.query.jobs.ids import JobId, task_set
from sind_monitoring.query.levels import SLURM_PREFIX
from sind_monitoring.query.model import SECOND, LogLine

UNITS = ("slurmctld.service", "slurmd.service")
# Each has one group, which is the job's id. They are in the syntax that Python shares with journalctl.
_KINDS = {
    "began": r"slurm(?:ctl)?d version (\S+) started",
    "started": r"(?:Allocate|(?:sched/)?backfill: _start_job: Started) JobId=(\d+_\d+)",
    "kill": r"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=(\S+) uid",
    "no task": r"job_str_signal\(\d\): invalid JobId=(\S+)",
    "refused": r"\w+: job_str_signal\(\) uid=\d+ JobId=(\S+) sig=\d+ returned: (?!Invalid job id)",
    "suspend": r"_slurm_rpc_suspend\(suspend\) for (\S+) usec",
    "resume": r"_slurm_rpc_suspend\(resume\) for (\S+) usec",
    "prolog": r"error: JobId=(\d+) (?:\S+ )?prolog failed status",
    "launch": r"Could not launch JobId=(\d+) (?:\S+ )?and not able to requeue it",
    "controller's prolog": r"unable to requeue JobId=(\d+): ",
}
# Anchored, because a drain's reason or a job's name may quote such a line.
PATTERN = f"^{SLURM_PREFIX}(?:{'|'.join(_KINDS.values())})"
# In these, an array's number is only that of the one task that has it as its own.
_OF_LAUNCH = ("prolog", "launch", "controller's prolog")


class _Event(NamedTuple):
    time: float
    node: str
    kind: str
    about: JobId


class Logged:
    """`lines` are of the controllers and of some workers, and `controllers` are all that the cluster has."""

    def __init__(self, lines: Iterable[LogLine] = (), controllers: Iterable[str] = CONTROLLERS[:1]) -> None:
        self._controllers = tuple(controllers)
        self._began: dict[str, float] = {}
        self._events: defaultdict[int, list[_Event]] = defaultdict(list)
        pattern, kinds = re.compile(PATTERN), list(_KINDS)
        for line in sorted(lines, key=lambda line: line.time):
            if not (found := pattern.search(line.message)) or not found.lastindex:
                continue
            if (kind := kinds[found.lastindex - 1]) == "began":
                self._began.setdefault(line.node, line.time / SECOND)
                continue
            with suppress(InputError):  # slurmctld logs any word that it is sent.
                about = JobId.parse(found[found.lastindex])
                self._events[about.number].append(_Event(line.time / SECOND, line.node, kind, about))

    def covers(self, run: Run, workers: Iterable[str] = ()) -> bool:
        """Whether the logs reach back to the run. They do not after a rotation, or below the level `info`."""
        until = (run.start or run.submit) + 1
        return all(self._began.get(node, until) < until for node in (*self._controllers, *workers))

    def cancelled_tasks(self, array: int, submit: float, until: float) -> set[int]:
        """The tasks that scancel named, that the array had, and that never started."""
        balance: Counter[int] = Counter()
        started: set[int] = set()
        for event in self._events.get(array, ()):
            tasks = task_set(event.about.tasks) if submit <= event.time < until else set()
            if event.kind == "kill":
                balance.update(tasks)
            elif event.kind in ("no task", "refused"):
                balance.subtract(tasks)
            elif event.kind == "started":
                started |= tasks
        return set(+balance) - started

    def last_cancelled(self, run: Run) -> set[int]:
        """The tasks of the request that ended the record which an array's pending tasks share."""
        end = (run.end or 0) + 1
        kills = [one for one in self._events.get(run.job_id, ()) if one.kind == "kill" and one.time < end]
        named = task_set(kills[-1].about.tasks) if kills else set()
        return named & self.cancelled_tasks(run.job_id, run.submit, end)

    def failed_launch(self, run: Run) -> str | None:
        """Why Slurm itself cancelled the run. A user's scancel ends a prolog too, but then comes first."""
        cause = "slurmd could not launch it"
        for event in self._during(run):
            if event.kind == "kill":
                break
            if event.kind == "prolog":
                cause = "its prolog failed"
            elif event.kind == "launch":
                return f"{cause} on {event.node}"
            elif event.kind == "controller's prolog":
                return "its PrologSlurmctld failed"
        return None

    def used(self, run: Run) -> int | None:
        """The seconds for which a run that has ended was not suspended, if it ever was."""
        requests = (
            suspensions.Request(int(event.time), event.kind == "suspend", event.about.number, "")
            for event in self._during(run)
            if event.kind in ("suspend", "resume")
        )
        return suspensions.used(run, requests)

    def _during(self, run: Run) -> Iterator[_Event]:
        start, end = run.start or 0, (run.end or 0) + 1
        events = (one for number in suspensions.numbers(run) for one in self._events.get(number, ()))
        for event in sorted((one for one in events if start <= one.time < end), key=lambda one: one.time):
            if event.kind in _OF_LAUNCH:
                if event.about.number in (run.job_id, run.het_job_id):
                    yield event
            elif not event.about.tasks or run.array_task_id in task_set(event.about.tasks):
                yield event
