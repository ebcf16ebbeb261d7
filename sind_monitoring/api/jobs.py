"""The methods of a cluster that submit, list, await and cancel jobs."""

import re
import shlex
import textwrap
from collections.abc import Iterable, Sequence

from sind_monitoring.api.arguments import Duration, command_words, in_seconds
from sind_monitoring.api.commands import Commands
from sind_monitoring.api.results import CommandError
from sind_monitoring.cluster import job_control
from sind_monitoring.console import log
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.jobs import selection, stored
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.model import History, Job
from sind_monitoring.text import one_line, some, visible

# An id as `sind job` takes it, or a job that an earlier call gave.
JobName = str | int | Job

# What sbatch --parsable prints: the id, and perhaps the cluster.
_SUBMITTED = re.compile(r"^([0-9]+)(?:;.*)?$", re.MULTILINE)


class JobCommands(Commands):
    def submit(
        self, command: str | Sequence[str], *options: str, node: str | None = None, user: str | None = None
    ) -> str:
        """Submits a script, or a program and its arguments, with sbatch's `options`. Returns the job's id.

        If Slurm refuses the job, it raises CommandError with Slurm's reasons.
        """
        words = command_words(command)
        script = command if isinstance(command, str) else shlex.join(words)
        script = textwrap.dedent(script)  # sbatch reads #SBATCH only at the start of a line
        script = script.lstrip() if script.lstrip().startswith("#!") else f"#!/bin/sh\n{script}"
        sbatch = ["sbatch", "--parsable", *options]
        result = self.exec(sbatch, node=node, user=user, input=f"{script}\n", check=False)
        # With --wait the exit code is the job's, so only the id tells that there is one.
        if submitted := _SUBMITTED.search(result.stdout):
            return submitted[1]
        if not result.code:
            raise CommandError("sbatch gave no job id", result, "leave out --quiet and --test-only")
        lines = (re.sub(r"^(sbatch: )?(error: )?", "", line) for line in result.stderr.splitlines())
        reasons = visible(one_line(", ".join(filter(None, lines)))) or f"sbatch exited with {result.code}"
        raise CommandError(f"the job was not submitted: {reasons}", result, "change it, or see sind status")

    def jobs(
        self,
        *ids: JobName,
        state: str | Sequence[str] = (),
        user: str | None = None,
        name: str | None = None,
        partition: str | None = None,
    ) -> list[Job]:
        """As `sind job list`, or with ids as `sind job status`. An array's id gives all its tasks."""
        matches = selection.matcher([state] if isinstance(state, str) else state, user, name, partition)
        history = stored.jobs(self._realm, self.name).history(_parsed(ids), read_files=bool(ids))
        return list(filter(matches, _listed(history)))

    def wait(self, *ids: JobName, timeout: Duration = "10m") -> list[Job]:
        """As `sind job wait`, and without ids for all jobs. It raises on a timeout, not for a failed job."""
        wanted, seconds = _parsed(ids), in_seconds(timeout)
        waited = job_control.wait(Jobs(self._realm, self.name), wanted, seconds)
        jobs = _listed(waited.found)
        if waited.ended:
            return jobs
        if waited.silent:
            raise SindError(f"slurmctld does not answer after {seconds:g}s of waiting", "see sind status")
        late = some(
            f"{job.id} is {job.state}" + (f" ({job.reason})" if job.reason else "")
            for job in jobs
            if not job.finished
        )
        cause = f"not every job has ended after {seconds:g}s" + (f": {late}" if late else "")
        raise SindError(cause, "raise the timeout, or cancel them")

    def cancel(self, *ids: JobName) -> list[Job]:
        """As `sind job cancel`. Returns the jobs as they are afterwards."""
        if not ids:
            raise InputError("no job is given", "name those to cancel")
        return _listed(job_control.cancel(Jobs(self._realm, self.name), _parsed(ids)))


def _parsed(ids: Iterable[JobName]) -> list[JobId]:
    return list(dict.fromkeys(JobId.parse(_name(one) if isinstance(one, Job) else str(one)) for one in ids))


def _name(job: Job) -> str:
    """Slurm may have given the job's number to another since. Tasks that share a record lack SLUIDs."""
    return job.id if job.id.endswith("]") else job.sluid or job.id


def _listed(history: History) -> list[Job]:
    for note in history.notes:
        log.warning("%s", note)
    return list(history.jobs)
