"""Reads the end of a job's files where no step kept it: the node died, or has no plugin."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from sind_monitoring import parallel
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import EngineError
from sind_monitoring.query.jobs.model import Job
from sind_monitoring.realm.inventory import Node

# As in templates/jobs/output.c.
TAIL_BYTES = 4096
MOST_JOBS = 20
_TAIL = f'test -f "$1" && exec timeout 5 tail -c {TAIL_BYTES + 1} -- "$1"'


def with_tails(engine: Engine, nodes: Sequence[Node], jobs: Sequence[Job]) -> list[Job]:
    """The same jobs. The last of those that did not complete and lack their output get it."""
    running = [node for node in nodes if node.container.running]

    def tail(job: Job, path: str | None) -> str | None:
        # Any other node has the file only if it is in a shared folder.
        node = min(running, key=lambda node: node.name != job.nodes[0])
        with suppress(EngineError):
            read = engine.run(node.container.id, ["sh", "-c", _TAIL, "sh", path or ""], user=job.user)
            if not read.code:
                text = read.stdout
                if len(text) > TAIL_BYTES:
                    text = text[text.find(b"\n", 0, -1) + 1 or text.find(b" ", 0, -1) + 1 or 1 :]
                return text.decode(errors="replace")
        return None

    def completed(job: Job) -> Job:
        errors = tail(job, job.error_file) if job.error_file != job.output_file else None
        return replace(job, output_tail=tail(job, job.output_file), error_tail=errors)

    lacking = [
        job
        for job in jobs
        if running and job.finished and job.state != "COMPLETED" and job.output_file and job.nodes
        if job.output_tail is None and job.error_tail is None and not job.explanation
    ][-MOST_JOBS:]
    filled = dict(zip(map(id, lacking), parallel.each(completed, lacking), strict=True))
    return [filled.get(id(job), job) for job in jobs]
