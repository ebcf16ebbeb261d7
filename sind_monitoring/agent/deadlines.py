"""Keeps the drains' deadlines on a controller.

`deadlines arm` sets a timer for the next one, or none. `deadlines keep` is what that timer and a boot run:
it requeues what is due, and arms again. Every controller does so, and only the one in control acts.
"""

from __future__ import annotations

import os
import re
import socket
import sys
import time
from collections.abc import Sequence

from sind_monitoring.agent import commands
from sind_monitoring.agent.commands import CommandError
from sind_monitoring.records.jobs import QueuedJob
from sind_monitoring.records.nodes import LIST_NODES, parse_nodes

UNIT = "sind-deadline"
# These keep systemd from logging each start and end.
PROPERTIES = (f"SyslogIdentifier={UNIT}", "SyslogLevel=notice", "LogLevelMax=notice")

LOCK = f"/run/{UNIT}.lock"
RETRY_SECONDS = 5
# By then Slurm lets a requeued job start of its own accord.
REQUEUE_DELAY = 120


def step(*, act: bool) -> tuple[float | None, list[QueuedJob]]:
    """With `act`, requeues what is due. Returns when to look again, if ever, and the requeued jobs."""
    moved: list[QueuedJob] = []
    try:
        workers = parse_nodes(commands.run(*LIST_NODES))
        now = time.time()
        deadlines = {name: one.deadline for name, one in workers.items() if one.deadline is not None}
        later: list[float] = [deadline for deadline in deadlines.values() if deadline > now]
        due = [name for name, deadline in deadlines.items() if deadline <= now]
        jobs = [job for job in commands.jobs(f"--nodelist={','.join(due)}") if job.movable] if due else []
        if jobs and act and in_control(commands.run("sh", "-c", "scontrol ping; true"), socket.gethostname()):
            moved = requeue(jobs)
    except CommandError:
        return time.time() + RETRY_SECONDS, moved
    if any(job not in moved for job in jobs):
        later.append(now + RETRY_SECONDS if act else now)
    return min(later, default=None), moved


def in_control(ping: str, host: str) -> bool:
    """Reads `scontrol ping`. If both controllers acted, they could requeue a job that has just moved."""
    listed = re.findall(r" at (\S+) is (\w+)", ping)
    first_up = next((name for name, state in listed if state == "UP"), None)
    return first_up == host or all(name != host for name, _ in listed)


def requeue(jobs: Sequence[QueuedJob]) -> list[QueuedJob]:
    moved: list[QueuedJob] = []
    everything = commands.jobs("--states=RUNNING,SUSPENDED")
    for whole in dict.fromkeys(job.whole for job in jobs):
        parts = {job.number: job for job in (*everything, *jobs) if job.whole == whole}.values()
        for job in parts:
            print(f"a drain's deadline requeues job {job.id} from {job.nodes}", flush=True)
        try:
            # Without `incomplete`, a job that has just finished would run a second time.
            commands.run("scontrol", "requeue", "incomplete", whole)
        except CommandError as error:
            print(f"<4>warning: job {whole} was not requeued, and will be tried again: {error}", flush=True)
        else:
            moved += parts
    return moved


def release(jobs: Sequence[QueuedJob]) -> None:
    """Lifts the delay that Slurm gives each requeued job once its nodes have cleaned up."""
    waiting, end = {job.id for job in jobs}, time.monotonic() + REQUEUE_DELAY
    while waiting and time.monotonic() < end:
        try:
            states = {job.id: job.state for job in commands.jobs()}
        except CommandError:
            states = dict.fromkeys(waiting, "COMPLETING")
        # slurmd refuses a launch in the second in which it ended the job's last run.
        time.sleep(1)
        for job in sorted(waiting):
            if states.get(job) != "COMPLETING":
                waiting.remove(job)
            if states.get(job) == "PENDING":
                try:
                    commands.run("scontrol", "update", f"jobid={job}", "starttime=now")
                except CommandError as error:
                    print(f"job {job} keeps its start time: {error}", flush=True)


def arm(when: float | None) -> None:
    commands.run("systemctl", "stop", f"{UNIT}-*.timer")
    if when is None:
        return
    # The first also goes off if the time passes meanwhile, and the second after the host has slept.
    left = max(when - time.time(), 0.001)
    triggers = [f"--on-active={left:.3f}s", *([f"--on-calendar=@{when:.0f}"] if left > 60 else [])]
    commands.run(
        "systemd-run",
        "--quiet",
        "--collect",
        f"--unit={UNIT}-{time.time_ns()}",
        "--description=Requeue the jobs of drained workers at their deadline",
        "--timer-property=AccuracySec=100ms",
        f"--setenv=PATH={os.environ['PATH']}",
        *(f"--property={setting}" for setting in PROPERTIES),
        *triggers,
        *(sys.executable, "-I", sys.path[0], "deadlines", "keep"),
    )


def main(arguments: Sequence[str]) -> None:
    if list(arguments) not in (["arm"], ["keep"]):
        raise CommandError("expected: arm, or: keep")
    commands.extend_path()
    with commands.locked(LOCK):
        when, moved = step(act=arguments[0] == "keep")
        arm(when)
    release(moved)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (CommandError, OSError) as problem:
        sys.exit(f"cannot set the timer for a drain's deadline: {problem}")
