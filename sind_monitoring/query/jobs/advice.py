"""One line on what to ask for next time. Advice that rests on a lower bound says so."""

import math

from sind_monitoring.exporter.history_lines import MIB
from sind_monitoring.query.jobs.model import Job

HEADROOM = 1.25
WASTEFUL = 0.5
TIGHT = 0.9
# Below this, launching the job outweighs what it did.
SHORTEST_SECONDS = 1
LEAST_MIB = 32


def advise(job: Job) -> str | None:
    if not job.finished or job.elapsed_seconds is None or job.explanation:
        return None
    asked = job.memory_per_node_bytes
    if job.killed_by == "job_memory_limit":
        return (
            f"it needs more memory; try {_mem(2 * asked)}" if asked else "it needs more memory; raise --mem"
        )
    if job.killed_by == "node_memory":
        return "the node ran out of memory; give the workers more memory, or the job less to hold"
    if job.killed_by == "time_limit":
        minutes = math.ceil((job.time_limit_seconds or job.elapsed_seconds) / 30)
        return f"it needs more time; try --time={minutes}"
    if job.state != "COMPLETED":
        return "it did not complete, so its use says little about its needs"
    if job.elapsed_seconds < SHORTEST_SECONDS:
        return "it was too short to be sized"
    if changes := [change for change in (_cpus(job), _memory(job)) if change]:
        return "; ".join(changes)
    if job.cpu_time is None or job.cpu_time.lower_bound:
        return "its use was not measured in full, so it cannot be sized"
    if job.peak_memory is None:
        return "its CPUs fit; its memory was not measured"
    if job.peak_memory.lower_bound:
        return "its CPUs fit; its memory fits if what was seen was its peak"
    return "the request fits"


def _cpus(job: Job) -> str | None:
    if not (job.cpus and job.cpu_time) or job.cpu_efficiency is None:
        return None
    busy = job.cpu_efficiency * job.cpus
    if busy > job.cpus * HEADROOM:
        return f"it kept {busy:.1f} CPUs busy but asked for {job.cpus}: ask for {math.ceil(busy - 0.1)}"
    enough = max(len(job.nodes), math.ceil(busy - 0.1), 1)
    if job.cpu_efficiency <= WASTEFUL * 1.1 and enough < job.cpus and not job.cpu_time.lower_bound:
        return f"it kept {busy:.1f} of {job.cpus} CPUs busy: ask for {enough}"
    return None


def _memory(job: Job) -> str | None:
    peak, asked, held = job.peak_memory, job.memory_per_node_bytes, job.peak_unreclaimable_memory
    if not (peak and asked):
        return None
    share, fitting = peak.value / asked, _mem(peak.value * HEADROOM)
    if share > TIGHT and peak.measure == "charged":
        # File cache fills whatever limit there is, and gives way before anything is killed.
        if held is None:
            return "it filled its memory, but that counts file cache: raise --mem only if it is slow"
        share, fitting = held.value / asked, _mem(held.value * HEADROOM)
        if share <= TIGHT:
            return f"it filled its memory, but only {share:.0%} was seen to be more than file cache"
    least = "at least " if peak.lower_bound else ""
    if share > 1:
        cause = "it used more memory than it asked for, which an enforced limit would stop"
        return f"{cause}: ask for {least}{fitting}"
    if share > TIGHT:
        return f"it used {least}{share:.0%} of its memory: ask for {least}{fitting}"
    if share < WASTEFUL and asked > 2 * LEAST_MIB * MIB:
        if peak.lower_bound:
            return f"it was seen to use {share:.0%} of its memory: if that was its peak, {fitting} is enough"
        return f"it used {share:.0%} of its memory: {fitting} is enough"
    return None


def _mem(size: float) -> str:
    return f"--mem={max(LEAST_MIB, math.ceil(size / MIB / 16) * 16)}M"
