"""`sind job`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import (
    NO_GUESS,
    App,
    Duration,
    cluster_option,
    global_options,
    output_option,
    pass_app,
    tail_option,
)
from sind_monitoring.cli.help import Group
from sind_monitoring.cli.output import print_json
from sind_monitoring.console import log

if TYPE_CHECKING:
    from sind_monitoring.query.jobs.history import Jobs
    from sind_monitoring.query.jobs.ids import JobId
    from sind_monitoring.query.jobs.model import History

TIMED_OUT = 124

ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...")


@click.group(cls=Group)
@global_options
def job() -> None:
    """List, inspect, await and cancel jobs.

    An ID is any that Slurm prints: 42, 42_7, 42_[3-9], 42+1, 42.0 or a SLUID.

    $ sind job list --state failed
    $ sind job status 42
    """


@job.command("list")
@cluster_option()
@click.option("--state", "states", multiple=True, metavar="STATE", help="Only this state; repeatable.")
@click.option("--user", metavar="NAME", help="Only this user's jobs.")
@click.option("--name", metavar="PATTERN", help="Only this name, with shell wildcards.")
@click.option("--partition", metavar="NAME", help="Only this partition's jobs.")
@tail_option("jobs")
@output_option
@pass_app
def list_jobs(
    app: App,
    cluster: str | None,
    states: tuple[str, ...],
    user: str | None,
    name: str | None,
    partition: str | None,
    tail: int | None,
    output: str,
) -> None:
    """List the jobs, with what they requested and used.

    A monitored cluster also lists those that Slurm has forgotten.

    $ sind job list --state failed
    """
    from msgspec.structs import replace

    from sind_monitoring.cli import job_text
    from sind_monitoring.query.jobs import selection, stored

    matches = selection.matcher(states, user, name, partition)
    found = stored.jobs(app.realm(), app.cluster(cluster)).history()
    jobs, any_job = list(filter(matches, found.jobs)), bool(found.jobs)
    found = replace(found, jobs=tuple(jobs if tail is None else jobs[max(0, len(jobs) - tail) :]))
    _warn(found)
    if output == "json":
        print_json(found)
    elif found.jobs:
        _print("\n".join([job_text.table(found.jobs), *job_text.totals(found.jobs)]))
    else:
        log.info("No jobs match." if any_job else "No jobs.")


@job.command()
@ids_argument
@cluster_option()
@click.option("--refresh", is_flag=True, help="Ask Slurm even about a finished job.")
@output_option
@pass_app
def status(app: App, ids: tuple[str, ...], cluster: str | None, refresh: bool, output: str) -> None:
    """Show how a job ended, what it used, and what to request next time.

    $ sind job status 42
    """
    from sind_monitoring.query.jobs import stored

    wanted = _parse(ids)
    _show(
        stored.jobs(app.realm(), app.cluster(cluster)).history(wanted, refresh=refresh, read_files=True),
        output,
    )


@job.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "every", is_flag=True, help="Wait for all jobs.")
@cluster_option()
@click.option("--timeout", type=Duration(), default="10m", help="How long to wait [default: 10m].")
@output_option
@pass_app
def wait(
    app: App, ids: tuple[str, ...], every: bool, cluster: str | None, timeout: float, output: str
) -> int:
    """Wait for jobs to end, and exit with their highest exit code.

    A signal gives 128 plus its number, any other failure at least 1, and the timeout 124.

    $ sind job wait 42 43
    """
    from sind_monitoring.cluster import job_control

    if every == bool(ids):
        raise click.UsageError("give either job ids or --all")
    wanted = _parse(ids)
    cluster = app.cluster(cluster)
    waited = job_control.wait(_open(app, cluster), wanted, timeout)
    found = waited.found
    _show(found, output)
    if waited.ended:
        return max(map(job_control.exit_code, found.jobs), default=0)
    late = next((one for one in found.jobs if not one.finished), None)
    if late and not waited.silent:
        state = late.state + (f" ({late.reason})" if late.reason else "")
        cause = f"job {late.id} is still {state} after {timeout:g}s; raise --timeout, or cancel it"
    else:
        remedy = (
            f"slurmctld does not answer, see sind status {cluster}" if waited.silent else "raise --timeout"
        )
        jobs = f"job {', '.join(map(str, wanted))}" if wanted else "all jobs"
        cause = f"the end of {jobs} is not confirmed after {timeout:g}s; {remedy}"
    click.echo(f"Error: {cause}", err=True)
    return TIMED_OUT


@job.command()
@ids_argument
@cluster_option(NO_GUESS)
@output_option
@pass_app
def cancel(app: App, ids: tuple[str, ...], cluster: str | None, output: str) -> None:
    """Cancel jobs, unless they have ended.

    $ sind job cancel 42
    """
    from sind_monitoring.cluster import job_control

    wanted = _parse(ids)
    found = job_control.cancel(_open(app, app.cluster(cluster, guess=False)), wanted)
    if output == "json":
        print_json(found)


@job.command()
@click.argument("job_id", metavar="ID")
@cluster_option()
@output_option
@pass_app
def logs(app: App, job_id: str, cluster: str | None, output: str) -> None:
    """Show what the daemons, prologs and epilogs logged about a job, and name its output file.

    $ sind job logs 42
    """
    from sind_monitoring.cli import job_text
    from sind_monitoring.query.jobs import lines, stored
    from sind_monitoring.query.jobs.model import JobLogs

    (wanted,), realm = _parse([job_id]), app.realm()
    cluster = app.cluster(cluster)
    source = stored.jobs(realm, cluster)
    found = source.history([wanted], refresh=False)
    every = source.history(refresh=False).jobs
    logged = lines.about(realm, cluster, found.jobs, every, whole_array=not wanted.tasks)
    _warn(found)
    if output == "json":
        files, shown = map(job_text.file_fields, found.jobs), map(job_text.line_fields, logged)
        print_json(JobLogs(cluster=cluster, jobs=tuple(files), lines=tuple(shown)))
    else:
        _print("\n".join([*job_text.log_lines(logged), *map(job_text.where_output, found.jobs)]))


def _open(app: App, cluster: str) -> Jobs:
    from sind_monitoring.query.jobs.history import Jobs

    return Jobs(app.realm(), cluster)


def _parse(ids: Sequence[str]) -> list[JobId]:
    from sind_monitoring.query.jobs.ids import JobId

    return list(dict.fromkeys(map(JobId.parse, ids)))


def _show(found: History, output: str) -> None:
    from sind_monitoring.cli import job_text

    _warn(found)
    if output == "json":
        print_json(found)
    elif found.jobs:
        _print(job_text.details(found.jobs[0]) if len(found.jobs) == 1 else job_text.summary(found.jobs))


def _warn(found: History) -> None:
    for note in found.notes:
        log.warning("%s", note)


def _print(text: str) -> None:
    # Straight to the bytes, as the locale may not be UTF-8.
    sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
    sys.stdout.buffer.flush()
