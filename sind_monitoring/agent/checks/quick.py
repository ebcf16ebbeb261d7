"""The built-in checks of the quick suite. They only look, so they take nothing from a job."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sind_monitoring.agent import commands
from sind_monitoring.agent.checks.model import Check

MIB = 1024**2
# A file system is full below both of these.
LEAST_FREE, LEAST_SHARE = 64 * MIB, 0.1
RESTART_SECONDS = 1
CGROUP = Path("/sys/fs/cgroup")


def run(settings: Mapping[str, Any], credential: str | None, limits: Mapping[str, float]) -> list[Check]:
    """`credential` is the controller's, if slurmctld answers there. `limits` are Docker's, if known."""
    munge = _munge(credential)
    slurmd = _slurmd(munge.status == "passed")
    known: Mapping[str, str] = {}
    if credential is None or munge.status != "passed":
        why = "it does not answer on the controller" if credential is None else "it takes munge"
        slurmctld = Check("slurmctld", "skipped", why)
    else:
        try:
            node = commands.nodes(settings["node"]).get(settings["node"])
            known = node.fields if node else {}
            slurmctld = Check("slurmctld", "passed", "answers this node")
        except commands.CommandError as refusal:
            # It may have stopped since the controller asked it.
            slurmctld = Check("slurmctld", "failed", f"does not answer this node: {refusal}")
    limits = {**cgroup_limits(CGROUP), **limits}
    usable = min(len(os.sched_getaffinity(0)), limits.get("cpus") or float("inf"))
    return [
        munge,
        slurmd,
        slurmctld,
        cpus(settings["cpus"], settings["real_cpus"], known.get("CPUTot"), usable),
        memory(settings["memory"], known.get("RealMemory"), limits.get("memory")),
        space(settings["own_folders"], settings["shared_folders"]),
    ]


def _munge(credential: str | None) -> Check:
    problem = _unit_problem("munge")
    try:
        if not problem:
            commands.run("unmunge", stdin=commands.run("munge", "--no-input"))
    except commands.CommandError as refusal:
        problem = f"cannot read its own credential: {refusal}"
    try:
        if credential and not problem:
            commands.run("unmunge", stdin=credential)
    except commands.CommandError as refusal:
        problem = f"refuses the controller's credential: {refusal}"
    return Check.judged("munge", problem, "takes the controller's credential" if credential else "works")


def _slurmd(can_ask: bool) -> Check:
    problem = _unit_problem("slurmd")
    if not (problem or can_ask):
        return Check("slurmd", "skipped", "asking it takes munge")
    try:
        if not problem:
            commands.insist("scontrol", "show", "slurmd")
    except commands.CommandError as refusal:
        problem = f"does not answer: {refusal}"
    return Check.judged("slurmd", problem, "answers")


def _unit_problem(unit: str) -> str:
    """Looks twice, as a restart is no fault."""
    if not _unit_state(unit):
        return ""
    time.sleep(RESTART_SECONDS)
    return _unit_state(unit)


def _unit_state(unit: str) -> str:
    try:
        shown = commands.run("systemctl", "show", "--property=ActiveState,MainPID", f"{unit}.service")
    except commands.CommandError:
        return ""  # The daemon is asked next, and its word counts for more than systemd's.
    facts = dict(line.split("=", 1) for line in shown.splitlines())
    if facts["ActiveState"] in ("inactive", "failed", "deactivating"):
        return f"its unit is {facts['ActiveState']}"
    with suppress(OSError):
        if Path(f"/proc/{facts['MainPID']}/stat").read_text().rpartition(") ")[2].startswith("T"):
            return "its process is suspended"
    return ""


def cgroup_limits(folder: Path) -> dict[str, float]:
    """A node on a hybrid host sees none."""
    limits: dict[str, float] = {}
    with suppress(OSError, ValueError):
        limits["memory"] = int((folder / "memory.max").read_text())
    with suppress(OSError, ValueError):
        quota, period = map(int, (folder / "cpu.max").read_text().split())
        limits["cpus"] = quota / period
    return limits


def cpus(configured: int, real: int, in_slurm: str | None, usable: float) -> Check:
    """`real` is as many of the configured ones as the host could give."""
    problem = ""
    if in_slurm not in (None, str(configured)):
        problem = f"Slurm counts {in_slurm}, but the node was made with {configured}"
    elif usable < real:
        problem = f"it can use {usable:g}, but was made with {real}"
    return Check.judged("cpus", problem, str(configured) + (f", on {real} of the host" * (real < configured)))


def memory(configured: int, in_slurm: str | None, limit: float | None) -> Check:
    wanted, problem = configured // MIB, ""
    if in_slurm not in (None, str(wanted)):
        problem = f"Slurm counts {in_slurm} MiB, but the node was made with {wanted}"
    elif limit and limit // MIB < wanted:
        problem = f"it is limited to {limit // MIB:.0f} MiB, but was made with {wanted}"
    return Check.judged("memory", problem, f"{wanted} MiB")


def space(own: Sequence[str], shared: Sequence[str]) -> Check:
    """A folder on the host's disk fills up for all nodes at once, which is the fault of none."""
    looks = {folder: _room(folder) for folder in (*own, *shared)}
    full = [folder for folder, (enough, _) in looks.items() if not enough]
    detail = "; ".join(f"{folder} {looks[folder][1]}" for folder in full or looks)
    return Check("space", "failed" if full else "passed", detail, any(folder in own for folder in full))


def _room(folder: str) -> tuple[bool, str]:
    try:
        facts = os.statvfs(folder)
    except OSError as problem:
        return False, f"cannot be used: {problem.strerror}"
    free, size = facts.f_bavail * facts.f_frsize, facts.f_blocks * facts.f_frsize
    if facts.f_files and not facts.f_favail:
        return False, "has no free inode"
    return free >= min(LEAST_FREE, size * LEAST_SHARE), f"has {free // MIB} of {size // MIB} MiB free"
