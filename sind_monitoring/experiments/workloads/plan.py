"""Turns a workload into the calls of sbatch that replay it on a cluster."""

import hashlib
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from sind_monitoring.agent.submitter import Submission
from sind_monitoring.errors import InputError
from sind_monitoring.experiments.units import duration
from sind_monitoring.experiments.workloads import scaling
from sind_monitoring.experiments.workloads.capacity import Capacity
from sind_monitoring.experiments.workloads.model import LONGEST_SECONDS, Request, Workload
from sind_monitoring.experiments.workloads.scaling import Fitted
from sind_monitoring.query.jobs.workloads import Distortion
from sind_monitoring.text import quoted, remedy

SLOWEST, FASTEST = 0.001, 1e6
# Slurm needs about this long to fill a CPU again.
TURNOVER_SECONDS = 1


@dataclass(frozen=True)
class Plan:
    """`least_seconds` is how long the run takes if no CPU is ever idle."""

    workload: Workload
    speed: float
    submissions: Sequence[Submission]
    fitted: Fitted
    distortion: Distortion
    least_seconds: float

    @property
    def digest(self) -> str:
        """The same for two plans that submit the same jobs at the same times."""
        return hashlib.sha256(msgspec.json.encode(self.submissions)).hexdigest()[:12]

    @property
    def notes(self) -> list[str]:
        return [*self.fitted.notes, *(_distortions(self.distortion, self.speed) if self.speed != 1 else ())]


def check_speed(speed: float) -> None:
    if not SLOWEST <= speed <= FASTEST:
        raise InputError(f"cannot replay at a speed of {speed:g}", f"use {SLOWEST:g} to {FASTEST:.0f}")


def make(workload: Workload, capacity: Capacity, speed: float = 1, *, like: Capacity | None = None) -> Plan:
    """Job classes are written for the cluster, so they are checked against it.

    A trace is fitted to it, or to the partitions of the cluster that it is to be `like`.
    """
    check_speed(speed)
    if workload.format == "yaml":
        _check_names(workload, capacity)
        fitted = Fitted(workload.requests)
    else:
        fitted = scaling.fit(
            workload.requests, replace(capacity, partitions=(like or capacity).partitions), speed
        )
    jobs = fitted.requests
    submissions = [_submission(job, speed) for job in jobs]
    work = sum((job.cpus or job.nodes or 1) * (job.runtime or 0) for job in jobs) / max(capacity.cpus, 1)
    least = max(work, *(job.submit + (job.runtime or 0) for job in jobs)) / speed
    return Plan(workload, speed, submissions, fitted, _distortion(jobs, capacity, speed), least)


def _check_names(workload: Workload, capacity: Capacity) -> None:
    for (key, name), where in workload.places.items():
        if key == "user" and name not in capacity.logins:
            advice = remedy(name, [*capacity.users, "root"])
            raise InputError(f"{where}: the cluster has no user {quoted(name)}", advice)
        for part in name.split(",") if key == "partition" else ():
            if part not in capacity.partitions:
                advice = remedy(part, capacity.partitions) if capacity.partitions else "leave it out"
                raise InputError(f"{where}: the cluster has no partition {quoted(part)}", advice)


def _minutes(seconds: float) -> int:
    return max(1, math.ceil(round(min(seconds, LONGEST_SECONDS) / 60, 6)))


def _submission(job: Request, speed: float) -> Submission:
    values = {
        "job-name": job.name,
        "output": "/tmp/slurm-%j.out" if job.command else "/dev/null",
        "time": job.time_limit and _minutes(job.time_limit / speed),
        "ntasks": job.cpus,
        "nodes": job.nodes,
        "mem": None if job.memory_per_node is None else max(1, math.ceil(job.memory_per_node)),
        "mem-per-cpu": job.memory_per_cpu and math.floor(job.memory_per_cpu),
        "gres": job.gres,
        "partition": job.partition,
        "qos": job.qos,
        "account": job.account,
    }
    options = (*(f"--{name}={value}" for name, value in values.items() if value), *job.options)
    seconds = f"{(job.runtime or 0) / speed:.3f}".rstrip("0").rstrip(".")
    script = (
        job.command if job.command.startswith("#!") else f"#!/bin/sh\n{job.command or f'sleep {seconds}'}\n"
    )
    environment = {"SIND_RUNTIME": seconds} if job.command and job.runtime is not None else {}
    return Submission(round(job.submit / speed, 3), job.user or "root", options, script, environment)


def _distortion(jobs: Sequence[Request], capacity: Capacity, speed: float) -> Distortion:
    limits = [job.time_limit / speed for job in jobs if job.time_limit]
    factors = [_minutes(limit) * 60 / limit for limit in limits]
    runtimes = [job.runtime / speed for job in jobs if job.runtime is not None]
    return Distortion(
        limits_rounded=sum(factor > 1.001 for factor in factors),
        limit_factor=round(statistics.median(factors), 2) if factors else None,
        median_runtime_seconds=round(statistics.median(runtimes), 3) if runtimes else None,
        short_jobs=sum(runtime < 10 * TURNOVER_SECONDS for runtime in runtimes),
        main_interval_seconds=capacity.main_interval,
        backfill_interval_seconds=capacity.backfill_interval,
    )


def _distortions(found: Distortion, speed: float) -> Iterator[str]:
    at = f"at speed {speed:g},"
    if found.limits_rounded:
        yield (
            f"{at} the time limits of {found.limits_rounded} jobs are rounded up to whole minutes; the "
            f"median limit is {found.limit_factor:g} times what it should be, which backfill plans with"
        )
    periods = {"main": found.main_interval_seconds, "backfill": found.backfill_interval_seconds}
    stretched = [
        f"the {name} scheduler's period of {duration(period)} stands for {duration(period * speed)}"
        for name, period in periods.items()
        if period
    ]
    if found.median_runtime_seconds is not None:
        stretched.append(f"the median job runs for {duration(found.median_runtime_seconds)}")
    if stretched:
        yield f"{at} {', and '.join(stretched)}"
    if found.short_jobs:
        yield (
            f"{at} {found.short_jobs} jobs run for under {10 * TURNOVER_SECONDS}s, so the second that Slurm "
            "needs to fill a CPU again adds more than a tenth to them"
        )
