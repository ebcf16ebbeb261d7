"""Submits a workload's jobs at their times and as their users, and watches them until they have ended.

The client sends this file's text along, so that it runs in a node of any role and age. So it imports nothing
of sind. Its input is a line of JSON with the fields of `Settings`, and then a `Submission` as a list for
each job. It answers with a line for each event. When its input ends, it cancels the jobs and ends too.
"""

from __future__ import annotations

import json
import math
import os
import pwd
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

# Slurm queues jobs in the order of their arrival, so a job waits for the answer to the one before. It stops
# waiting once it is this late, if sbatch takes longer than SLOW_SECONDS.
GRACE_SECONDS = 0.5
SLOW_SECONDS = 0.1
# How long before a job is due its sbatch is started.
LEAD_SECONDS = 0.2
# slurmctld looks at new batch jobs on each whole second, so a run starts this long before one.
BEFORE_TICK_SECONDS = 0.4
POLL_SECONDS = 0.5
# Slurm's commands wait 30 s for a takeover.
COMMAND_SECONDS = 45
LAST_ANSWER_SECONDS = 5
# For one call of scancel.
MOST_IDS = 2000

# No end of another job cures these reasons for a wait.
_HOPELESS = re.compile(
    r"Partition(NodeLimit|TimeLimit|Config)|BadConstraints|DependencyNever|JobHeld|JobHold"
    r"|Invalid|\w+NotAllowed|QOSMin|(QOS|Assoc)Max\w+Per(Job|Node)|MaxMemPerLimit|.*requeued.held"
)
# These may only follow from the wait of another job.
_BEHIND = ("Priority", "Dependency", "None")
# Slurm gives these for nodes that are out of service, and for those that it keeps for another job.
_NO_WORKER = ("ReqNodeNotAvail", "Nodes required")
_ACTIVE = ("RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING", "STAGE_OUT")
_NO_ANSWER = re.compile("timed out|Zero Bytes|receive failure|Connection reset", re.IGNORECASE)
_MARK = "\x1f"
_QUEUE = ("squeue", "--all", "--noheader", "--format=" + _MARK.join(("%F", "%i", "%T", "%r", "%k")))


class Settings(NamedTuple):
    """`mark` starts each job's comment, and `overlap` is the most calls of sbatch at a time.

    Without `watch` it only submits. The rest are seconds: how long jobs may wait on an idle cluster, and
    those whose reason is hopeless, and how long slurmctld may be silent.
    """

    jobs: int
    mark: str
    watch: bool = True
    overlap: int = 32
    patience: float = 70
    short_patience: float = 3
    silence: float = 300


class Submission(NamedTuple):
    """`due` counts the seconds from the run's start, and `options` are sbatch's."""

    due: float
    user: str
    options: Sequence[str]
    script: str
    environment: dict[str, str]


class Queued(NamedTuple):
    """`number` is what sbatch answered, which the tasks of an array share."""

    number: str
    id: str
    state: str
    reason: str
    comment: str


def stuck(
    own: Sequence[Queued],
    idle: float,
    settings: Settings,
    *,
    all_sent: bool,
    others_run: bool,
    workers_out: Callable[[], bool],
) -> list[Queued]:
    """The jobs to give up, after `idle` seconds in which none of the workload's ran, came or went."""
    waiting = [job for job in own if job.state != "COMPLETING" and job.reason != "BeginTime"]
    hopeless = [job for job in waiting if _HOPELESS.match(job.reason)]
    if hopeless and all_sent and idle >= settings.short_patience:
        return hopeless
    if idle < settings.patience or any(job.reason == "BeginTime" for job in own):
        return []
    if others_run:
        unplaced = [job for job in waiting if job.reason.startswith(_NO_WORKER)]
        return unplaced if unplaced and workers_out() else []
    return [job for job in waiting if job.reason not in _BEHIND] or waiting


def start_time(now: float) -> float:
    """When a run can start, so that its first job neither is late nor waits long for the scheduler."""
    return math.ceil(now + LEAD_SECONDS + BEFORE_TICK_SECONDS) - BEFORE_TICK_SECONDS


@cache
def _identity(user: str) -> tuple[dict[str, str], dict[str, Any]]:
    """The user's environment, and the arguments of Popen that make a process the user's."""
    entry = pwd.getpwnam(user)
    environment = {**os.environ, "USER": user, "LOGNAME": user, "HOME": entry.pw_dir}
    if entry.pw_uid == os.getuid():
        return environment, {}
    groups = os.getgrouplist(user, entry.pw_gid)
    return environment, {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": groups}


def _refusal(errors: str) -> str:
    """sbatch names the limit or gives a plugin's words on the lines before its general message."""
    lines = re.findall(r"^sbatch: (?:error: )?(?:Batch job submission failed: )?(.+)", errors, re.MULTILINE)
    return "; ".join(list(dict.fromkeys(lines))[-2:])[:300] or errors.strip()[-300:] or "sbatch failed"


class Submitter:
    def __init__(self, settings: Settings, lines: Sequence[bytes]) -> None:
        self.settings, self.lines = settings, lines
        self.stop, self.sent = threading.Event(), threading.Event()
        self.changed = threading.Condition()
        self.speaking = threading.Lock()
        # By the job's place in the workload: when each call began, and its process.
        self.calls: dict[int, float] = {}
        self.processes: dict[int, subprocess.Popen[str]] = {}
        self.numbers: set[str] = set()
        # By the job's comment: its place, and how late its call ended.
        self.unanswered: dict[str, tuple[int, float]] = {}
        self.last_call_seconds = 0.0

    def tell(self, event: str, **fields: object) -> None:
        try:
            with self.speaking:
                os.write(1, json.dumps({"event": event, "time": time.time(), **fields}).encode() + b"\n")
        except OSError:
            self.stop.set()

    def submit_all(self) -> None:
        start = start_time(time.time())
        zero = time.monotonic() + start - time.time()
        self.tell("start", time=start)
        for index, line in enumerate(self.lines):
            job = Submission(*json.loads(line))
            due = zero + job.due
            if self.stop.wait(max(0, due - LEAD_SECONDS - time.monotonic())):
                return
            try:
                process = self.start_sbatch(index, job)
            except (OSError, KeyError, ValueError) as error:
                self.tell("refused", index=index, reason=f"cannot run sbatch as {job.user}: {error}")
                continue
            self.stop.wait(max(0, due - time.monotonic()))
            with self.changed:
                while not (self.stop.is_set() or self.may_call(due)):
                    self.changed.wait(0.02)
                if self.stop.is_set():
                    process.kill()
                    return
                self.calls[index], self.processes[index] = time.monotonic(), process
            threading.Thread(target=self.submit, args=(index, due, job.script), daemon=True).start()
        with self.changed:
            self.changed.wait_for(lambda: not self.calls)
        self.sent.set()

    def may_call(self, due: float) -> bool:
        if not self.calls:
            return True
        now = time.monotonic()
        slow = max(self.last_call_seconds, now - min(self.calls.values())) > SLOW_SECONDS
        return slow and now > due + GRACE_SECONDS and len(self.calls) < self.settings.overlap

    def start_sbatch(self, index: int, job: Submission) -> subprocess.Popen[str]:
        """It loads its plugins while the job before is submitted, and then waits for its script."""
        marked = [f"--comment={self.settings.mark}{index + 1}"] if self.settings.mark else []
        environment, identity = _identity(job.user)
        return subprocess.Popen(
            ["sbatch", "--parsable", *marked, *job.options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env={**environment, **job.environment},
            **identity,
        )

    def submit(self, index: int, due: float, script: str) -> None:
        answer, errors = self.processes[index].communicate(script)
        now = time.monotonic()
        if found := re.search(r"^([0-9]+)(;.*)?$", answer, re.MULTILINE):
            self.numbers.add(found[1])
            self.tell("submitted", index=index, id=int(found[1]), late=now - due)
        else:
            if not self.stop.is_set():
                self.tell("refused", index=index, reason=_refusal(errors))
            if self.stop.is_set() or _NO_ANSWER.search(errors):
                self.unanswered[f"{self.settings.mark}{index + 1}"] = index, now - due
        with self.changed:
            self.last_call_seconds = now - self.calls.pop(index)
            self.processes.pop(index, None)
            self.changed.notify_all()

    def adopt(self) -> None:
        """Finds the jobs that Slurm took although sbatch got no answer. They may have ended already."""
        for job in _listed("--states=all") if self.unanswered else ():
            if job.comment in self.unanswered:
                index, late = self.unanswered.pop(job.comment)
                self.numbers.add(job.number)
                self.tell("submitted", index=index, id=int(job.number), late=late)

    def queue(self) -> tuple[list[Queued], bool]:
        """The workload's jobs that have not ended, and whether any other job runs."""
        self.adopt()
        own, others_run = [], False
        for job in _listed():
            if job.number in self.numbers or job.comment.startswith(self.settings.mark):
                own.append(job)
            else:
                others_run = others_run or job.state in _ACTIVE
        return own, others_run

    def watch(self) -> bool:
        """Returns True once all jobs have ended, and False if it has to stop before."""
        answered = moved = time.monotonic()
        settings, pause = self.settings, POLL_SECONDS
        before: set[str] = set()
        while not self.stop.wait(pause):
            sent, began = self.sent.is_set(), time.monotonic()
            try:
                own, others_run = self.queue()
            except OSError as error:
                if began - answered > settings.silence:
                    self.tell("failed", reason=str(error))
                    return False
                moved = time.monotonic()
                continue
            answered = time.monotonic()
            # A long queue is asked for less often, so that watching does not slow the scheduler.
            pause = min(max(POLL_SECONDS, 20 * (answered - began)), 2 + len(own) / 1000)
            running = sum(job.state in _ACTIVE for job in own)
            present = {job.id for job in own}
            if running:
                settings = self.settings
            if running or present != before:
                moved, before = answered, present
            waiting = sum(job.state != "COMPLETING" for job in own) - running
            self.tell("queue", running=running, waiting=waiting, others=others_run)
            idle = answered - moved
            if (
                sent
                and all(job.state == "COMPLETING" for job in own)
                and (not own or idle > settings.patience)
            ):
                return True
            given_up = stuck(
                own, idle, settings, all_sent=sent, others_run=others_run, workers_out=_workers_out
            )
            if given_up and self.cancel(given_up):
                for job in given_up:
                    self.tell("stuck", id=int(job.number), reason=job.reason)
                if idle >= settings.patience:  # The cancel makes the scheduler look at the next at once.
                    settings = settings._replace(patience=min(settings.patience, 5 * settings.short_patience))
                moved = time.monotonic()
        return False

    def cancel(self, jobs: Sequence[Queued]) -> bool:
        """Says whether Slurm took it."""
        try:
            # Those that wait go first, or they would start on the CPUs that the others free.
            for active in (False, True):
                ids = [re.sub(r"%[0-9]+", "", job.id) for job in jobs if (job.state in _ACTIVE) == active]
                for at in range(0, len(ids), MOST_IDS):
                    _run("scancel", "--quiet", *ids[at : at + MOST_IDS])
        except OSError:
            return False
        return True

    def cancel_all(self) -> None:
        with self.changed:
            self.changed.wait_for(lambda: not self.calls, LAST_ANSWER_SECONDS)
            for process in list(self.processes.values()):
                process.kill()
            self.changed.wait_for(lambda: not self.calls, LAST_ANSWER_SECONDS)
        with suppress(OSError):  # The client then tries it, and tells the user if that fails too.
            own, _ = self.queue()
            if self.cancel(own):
                self.tell("cancelled", jobs=len(own))

    def run(self) -> None:
        if not self.settings.watch:
            self.submit_all()
            return
        threading.Thread(target=self.await_end_of_input, daemon=True).start()
        threading.Thread(target=self.submit_all, daemon=True).start()
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: threading.Thread(target=self.stop.set).start())
        if self.watch():
            self.tell("done")
        else:
            self.stop.set()
            self.cancel_all()

    def await_end_of_input(self) -> None:
        while os.read(0, 4096):
            pass
        self.stop.set()


def _run(*command: str) -> str:
    environment = {**os.environ, "SLURM_BITSTR_LEN": "0"}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=COMMAND_SECONDS,
            env=environment,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"{command[0]} got no answer within {COMMAND_SECONDS}s") from None
    if done.returncode:
        raise OSError(done.stderr.strip().rpartition("\n")[2] or f"{command[0]} failed")
    return done.stdout


def _listed(*options: str) -> list[Queued]:
    rows = (line.split(_MARK, 4) for line in _run(*_QUEUE, *options).split("\n"))
    return [Queued(*cells) for cells in rows if len(cells) == 5]


def _workers_out() -> bool:
    try:
        return bool(_run("sinfo", "--all", "--noheader", "--list-reasons").strip())
    except OSError:
        return False


def main() -> None:
    settings = Settings(**json.loads(sys.stdin.buffer.readline()))
    lines = [sys.stdin.buffer.readline() for _ in range(settings.jobs)]
    if all(line.endswith(b"\n") for line in lines):  # or else the client has died
        Submitter(settings, lines).run()


if __name__ == "__main__":
    main()
