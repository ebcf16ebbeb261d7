"""Jobs of known size, and their records."""

import shlex
from datetime import datetime

from tests.support.schemas import conforming

MIB = 2**20

# Holds memory, uses CPU time, and prints what the kernel says that it has used.
_SIZED = """
import resource, sys, time
held = b"x" * (int(sys.argv[1]) << 20)
while time.process_time() < float(sys.argv[2]):
    pass
time.sleep(float(sys.argv[3]))
print(time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def sized(mib, cpu_seconds, rest=0):
    """A command that prints a line with its own CPU time and peak memory."""
    return f"python3 -c {shlex.quote(_SIZED)} {mib} {cpu_seconds} {rest}"


def truth(sind, job):
    """The sums of what a job's `sized` commands printed: seconds and bytes."""
    lines = (sind.folder / job["output_file"].removeprefix("/data/")).read_text().splitlines()
    return tuple(map(sum, zip(*(map(float, line.split()) for line in lines), strict=True)))


def submit_all(sind, jobs, **where):
    """`jobs` maps a name to a script and then sbatch's options. Returns the ids by name."""
    lines = [
        shlex.join(["sbatch", "--parsable", *options, "--wrap", script]) for script, *options in jobs.values()
    ]
    return dict(zip(jobs, sind.sh("\n".join(lines), **where).split(), strict=True))


def submit(sind, script, *options, **where):
    return submit_all(sind, {"job": (script, *options)}, **where)["job"]


def record(sind, job_id, *options, verb="status", code=0):
    (job,) = conforming("job", sind.json("job", verb, job_id, *options, code=code))["jobs"]
    return job


def waited(sind, job_id, *options, code=0):
    return record(sind, job_id, "--timeout", "8m", *options, verb="wait", code=code)


def by_id(history):
    return {job["id"]: job for job in history["jobs"]}


def epoch(stamp):
    return datetime.fromisoformat(stamp).timestamp()
