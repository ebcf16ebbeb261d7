"""The errors with which slurmstepd tells of what befell a job by its user's doing or by the site's policy."""

import re
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from sind_monitoring.query.jobs.model import Job
from sind_monitoring.query.model import SECOND, Logs
from sind_monitoring.verify.slurm_lines import SlurmError, unstamped
from sind_monitoring.verify.subject import Subject

# A job's processes get KillWait to end, and slurmstepd as long again as UnkillableStepTimeout.
DYING_SECONDS = 120
# How long after a step's error slurmctld may find that the step, or its srun, has hung up.
_HANG_UP_SECONDS = 3
# How long after slurmd's line about a notification, or before it, slurmstepd may log the text.
_NOTIFY_SECONDS = 5
_REORDERED_SECONDS = 0.1

CANCELLED = "the job or its step was cancelled"
NOT_STARTED = "the job asked for a program, file or setting that it cannot have"
OVER_MEMORY = "the job exceeded its memory limit"
NOTIFIED = "the job was sent this message with scontrol notify"

_NOTIFICATION = "send notification to StepId="


@dataclass(frozen=True)
class Cause:
    """An error that is expected for `reason` if the record of the job's run `confirms` it."""

    pattern: str
    reason: str
    confirms: Callable[[Job], bool] = lambda run: run.killed_by != "node_failure"


def _state(*states: str) -> Callable[[Job], bool]:
    return lambda run: run.state in states


def _ended_by(words: str, kind: str = "(JOB|STEP)") -> str:
    return rf"\*\*\* {kind} \S+ ON \S+ CANCELLED AT \S+ DUE (?i:TO) {words} \*\*\*"


# What a user's own path can lead to. A full or broken disk is the cluster's fault.
_BAD_PATH = (
    r"'?(No such file or directory|Permission denied|(Is|Not) a directory|Read-only file system"
    r"|Text file busy|File name too long|Exec format error|Argument list too long|Too many levels of .*)'?"
)
_GONE = r"(Connection (refused|reset by peer)|Broken pipe|Transport endpoint is not connected)"

CAUSES = (
    Cause(_ended_by(r"SIGNAL \w+"), CANCELLED),
    Cause(
        _ended_by("TIME LIMIT"),
        "the job reached its time limit",
        lambda run: run.killed_by in ("time_limit", "deadline"),
    ),
    Cause(_ended_by("TIME LIMIT", "STEP"), "the step reached its time limit"),
    Cause(_ended_by("PREEMPTION"), "the job was preempted", _state("PREEMPTED", "REQUEUED")),
    Cause(_ended_by("JOB REQUEUE"), "the job was requeued", _state("REQUEUED")),
    Cause(_ended_by("TASK FAILURE"), "a task of the job failed"),
    Cause(
        r"\*\*\* (JOB|STEP) \S+ ON \S+ FAILED \(non-zero exit .*",
        "the job failed",
        _state("FAILED", "REQUEUED"),
    ),
    Cause(r"StepId=\S+ exceeded (virtual )?memory limit \(\d+ > \d+\), being killed", OVER_MEMORY),
    Cause(
        r"Detected \d+ oom_kill events? in .*", OVER_MEMORY, lambda run: run.killed_by == "job_memory_limit"
    ),
    Cause(rf"execve\(\): (?!\S+/slurm_script: Permission denied).*: {_BAD_PATH}", NOT_STARTED),
    Cause(rf"couldn't chdir to `.*': {_BAD_PATH}(: going to /tmp instead)?", NOT_STARTED),
    Cause(rf"(\w+: )?Could not open (std(in|out|err)|output|error) file .*: {_BAD_PATH}\.?", NOT_STARTED),
    Cause(
        rf"Unable to create TMPDIR \[.*\]: {_BAD_PATH}|TMPDIR \[.*\] is not (a directory|writeable)",
        NOT_STARTED,
    ),
    Cause(r"(run_command: )?user task_(pro|epi)log .*|--task-prolog failed status=\d+", NOT_STARTED),
    Cause(r"Use of --slurmd-debug is allowed only .*|Can't propagate RLIMIT_\w+ of .*", NOT_STARTED),
    Cause(
        rf"(\w+: )?(Failed to send (MESSAGE_TASK_EXIT|RESPONSE_LAUNCH_TASKS)|connect io): {_GONE}",
        "the job's srun had ended",
    ),
    Cause(
        r"Timed out waiting for \d+ connections to finish, abandoning them now\.",
        "the job's srun had ended",
    ),
)
# Slurm's words for the site's TaskEpilog and for a user's cannot be told apart.
_EPILOG = Cause(r"(TaskEpilog|--task-epilog) failed status=\d+", NOT_STARTED)
# These only follow from an earlier error of the same step.
_SEQUEL = re.compile(
    r"\w+: (IO setup failed|exiting abnormally): Slurmd could not connect IO|Setting TMPDIR to /tmp"
    r"|\*\*\* REASON: .* \*\*\*|(\w+: )?Unable to send \"fail\" to slurmd: .*"
)
_HUNG_UP = re.compile(
    r"slurm_send_node_msg: \[\S+\] slurm_bufs_sendto\(msg_type=\w+\) failed: "
    rf"(Unexpected missing socket error|{_GONE})"
)


class JobErrors:
    """Give it the errors in the order of their times."""

    def __init__(self, subject: Subject, logs: Logs) -> None:
        self._subject, self._logs = subject, logs
        self._records = subject.jobs
        self._causes = CAUSES if subject.setting("TaskEpilog") else (*CAUSES, _EPILOG)
        self._by_step: dict[tuple[str, str], str] = {}
        self._latest = (0.0, "")

    def reason(self, error: SlurmError) -> str:
        """Why the error is expected, or nothing."""
        if _HUNG_UP.fullmatch(error.text):
            return self._latest[1] if error.time - self._latest[0] <= _HANG_UP_SECONDS else ""
        if _SEQUEL.fullmatch(error.text):
            return self._by_step.get((error.node, error.step), "")
        runs = self._runs(error)
        reason = next((one.reason for one in self._matching(error) if any(map(one.confirms, runs))), "")
        if reason:
            self._by_step[error.node, error.step] = reason
            self._latest = error.time, reason
        return reason

    def notification(self, error: SlurmError) -> str:
        """slurmstepd logs a notification as an error. Each line of slurmd's about one explains one error.

        Ask this first, as the user's text may be like any other.
        """
        times = self._notifications.get((error.node, error.step), []) if error.step else []
        del times[: bisect(times, error.time - _NOTIFY_SECONDS)]
        # journald stamps the lines of the two processes in the order in which it reads them.
        if not times or times[0] > error.time + _REORDERED_SECONDS:
            return ""
        del times[0]
        # Slurm sends these two by the same way.
        if error.text.startswith("Prolog hung on node "):
            return ""
        return OVER_MEMORY if error.text == "Exceeded job memory limit" else NOTIFIED

    @cached_property
    def _notifications(self) -> dict[tuple[str, str], list[float]]:
        """When slurmd passed on each, by node and step."""
        found: dict[tuple[str, str], list[float]] = {}
        window = replace(self._subject, start=self._subject.start - _NOTIFY_SECONDS)
        for line in self._logs.lines(window.lines(units=("slurmd.service",), text=_NOTIFICATION)):
            step = unstamped(line.message).removeprefix(_NOTIFICATION)
            found.setdefault((line.node, step), []).append(line.time / SECOND)
        return found

    def lacks_record(self, error: SlurmError) -> bool:
        """Whether the error may be harmless, but the record that would say so may be lost."""
        return bool(self._records.lack and self._matching(error) and not self._runs(error))

    def _matching(self, error: SlurmError) -> list[Cause]:
        return [cause for cause in self._causes if error.step and re.fullmatch(cause.pattern, error.text)]

    def _runs(self, error: SlurmError) -> list[Job]:
        if error.job_id is None:
            return []
        runs = self._records.runs(error.time - DYING_SECONDS, error.time, error.job_id)
        return [run for run in runs if error.node in run.nodes]
