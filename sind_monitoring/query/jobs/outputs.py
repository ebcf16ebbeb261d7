"""Reads the end of a job's files where no step kept it: the node died, or has no plugin."""

import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from sind_monitoring import parallel
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import EngineError
from sind_monitoring.query.jobs.model import Job, seconds
from sind_monitoring.realm.inventory import Node

# As in templates/jobs/output.c.
TAIL_BYTES = 4096
MOST_JOBS = 20
# Slurm records a job that it kills before the job has written its last lines.
DYING_SECONDS = 2
# A file that was written after $2 may be another job's by now.
_TAIL = (
    f'[ -f "$1" ] && [ "$(date -r "$1" +%s)" -le "$2" ] && exec timeout 5 tail -c {TAIL_BYTES + 1} -- "$1"'
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def plain(text: str | None) -> str | None:
    """Without colours, which would hide a secret's name from the redactor."""
    return text and _COLOUR.sub("", text)


def with_tails(engine: Engine, nodes: Sequence[Node], jobs: Sequence[Job]) -> list[Job]:
    """The same jobs. Of the last whose latest output is missing though it did not complete, that is read."""
    running = [node for node in nodes if node.container.running]

    def tail(run: Job, path: str | None) -> str | None:
        # Any other node has the file only if it is in a shared folder.
        node = min(running, key=lambda node: node.name != run.nodes[0])
        until = int(seconds(run.end_time or "")) + DYING_SECONDS * (run.state not in ("FAILED", "NODE_FAIL"))
        with suppress(EngineError):
            command = ["sh", "-c", _TAIL, "sh", path or "", str(until)]
            if not (read := engine.run(node.container.id, command, user=run.user)).code:
                text = read.stdout
                if len(text) > TAIL_BYTES:
                    text = text[text.find(b"\n", 0, -1) + 1 or text.find(b" ", 0, -1) + 1 or 1 :]
                return plain(text.decode(errors="replace"))
        return None

    def completed(job: Job) -> Job:
        run = job.last_started
        errors = tail(run, run.error_file) if run.error_file != run.output_file else None
        read = replace(run, output_tail=tail(run, run.output_file), error_tail=errors)
        earlier = tuple(read if one is run else one for one in job.earlier_runs)
        return read if run is job else replace(job, earlier_runs=earlier)

    lacking = [job for job in jobs if running and _lacks_output(job.last_started)][-MOST_JOBS:]
    filled = dict(zip(map(id, lacking), parallel.each(completed, lacking), strict=True))
    return [filled.get(id(job), job) for job in jobs]


def _lacks_output(run: Job) -> bool:
    # A run that Slurm could not launch has neither.
    launched = run.killed_by or run.exit_code is not None
    failed = run.finished and run.state != "COMPLETED" and run.output_file and launched
    return bool(failed and run.output_tail is None and run.error_tail is None)
