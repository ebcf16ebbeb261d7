"""`sind workload` and `sind compare`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import click

from sind_monitoring.cli import cluster_file
from sind_monitoring.cli.common import (
    App,
    Duration,
    F,
    cluster_option,
    global_options,
    output_option,
    pass_app,
    wait_option,
)
from sind_monitoring.cli.help import Command, Group
from sind_monitoring.cli.job import TIMED_OUT
from sind_monitoring.cli.output import columns, print_json
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.services import StackChoice

# The options of compare that say how to run a workload.
_OF_WORKLOAD = ("speed", "limit", "seed", "serial", "stack", "wait")


def _replay_options(function: F) -> F:
    for option in (
        click.option("--seed", type=int, metavar="N", help="The random seed [default: the file's, or 1]."),
        click.option("--limit", type=int, metavar="N", help="Only the first N jobs (at most 100000)."),
        click.option("--speed", type=float, default=1, metavar="N", help="Replay N times as fast."),
    ):
        function = option(function)
    return function


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)


@click.group(cls=Group)
@global_options
def workload() -> None:
    """Replay job classes or a trace on a cluster.

    $ sind workload run jobs.yaml
    """


@workload.command("run")
@click.argument("file")
@cluster_option()
@_replay_options
@click.option(
    "--timeout", type=Duration(), help="After this long, cancel the remaining jobs and exit with 124."
)
@output_option
@pass_app
def run(
    app: App,
    file: str,
    cluster: str | None,
    speed: float,
    limit: int | None,
    seed: int | None,
    timeout: float | None,
    output: str,
) -> None:
    """Submit a workload's jobs on schedule, wait for them, and print the run's figures.

    FILE has job classes in YAML, a Standard Workload Format trace, or the output of sacct -P. It may be
    gzipped, or - for standard input. A trace is scaled to the cluster. Ctrl-C cancels only the workload's
    jobs.

    $ sind workload run trace.swf --speed 60
    """
    from sind_monitoring.experiments import formats, replay
    from sind_monitoring.experiments.workloads import plan, reading

    plan.check_speed(speed)
    load = reading.read(file, limit=limit, seed=seed)
    result = replay.run_workload(app.realm(), app.cluster(cluster), load, speed=speed, timeout=timeout)
    if output == "json":
        print_json(result)
    else:
        waits = (formats.waits([result], by) for by in ("user", "size"))
        tables = [formats.figures([result])[1:], *(rows for rows in waits if rows[2:])]
        click.echo("\n\n".join(["\n".join(formats.load(result)), *map(columns, tables)]))
    _warn(result.warnings)
    if result.workload and not result.workload.complete:
        click.get_current_context().exit(TIMED_OUT)


@click.command(cls=Command)
@click.argument("names", nargs=-1, required=True, metavar="A B...")
@click.option("--workload", "file", metavar="FILE", help="The workload to run on each.")
@click.option("--repeat", type=int, default=1, metavar="N", help="Run it N times, or take the last N runs.")
@_replay_options
@click.option("--serial", is_flag=True, help="Run one cluster at a time (automatic if jobs have commands).")
@cluster_file.stack_option
@wait_option
@click.option(
    "--fail-if",
    multiple=True,
    metavar="CONDITION",
    help="Exit with 1 if a figure changes like this; repeatable.",
)
@click.option("--out", metavar="FILE", help="The HTML page [default: compare.html; none with -o json].")
@click.option("--markdown", metavar="FILE", help="Also write Markdown.")
@output_option
@pass_app
def compare(
    app: App,
    names: tuple[str, ...],
    file: str | None,
    repeat: int,
    speed: float,
    limit: int | None,
    seed: int | None,
    serial: bool,
    stack: StackChoice,
    wait: float,
    fail_if: tuple[str, ...],
    out: str | None,
    markdown: str | None,
    output: str,
) -> None:
    """Compare how clusters scheduled their jobs. The first is the baseline.

    Each argument is a cluster or an export; its last workload counts, or else all its jobs. With --workload
    each is a cluster file, whose cluster is created and deleted for the run. A winner must lead by more than
    the repeats differ.

    $ sind compare fifo.yaml backfill.yaml --workload jobs.yaml --repeat 3
    $ sind compare old.tar.gz new.tar.gz --fail-if 'wait_seconds.p95 > +10%'
    """
    from sind_monitoring.config.load import load
    from sind_monitoring.experiments import formats
    from sind_monitoring.experiments.compare import Comparer, Load, locate
    from sind_monitoring.experiments.trial import Entrant

    ctx = click.get_current_context()
    by_variable = ctx.get_parameter_source("output") is click.core.ParameterSource.DEFAULT
    if out is None and (output != "json" or by_variable):
        out = "compare.html"
    comparer = Comparer(len(names), repeat=repeat, fail_if=fail_if, out=out, markdown=markdown)
    comparer.protect(*names, file)
    if file is None:
        for name in _OF_WORKLOAD:
            if ctx.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
                raise InputError(f"--{name} goes only with --workload", "leave it out")
        compared = comparer.existing([locate(name, app.realm) for name in names])
    else:
        entrants = [Entrant(Path(name).stem, load(name)) for name in names]
        how = Load(file, speed, limit, seed, serial, stack, wait)
        compared = comparer.created(entrants, how, app.images, app.realm_name())
    if output == "json":
        print_json(compared)
    else:
        blocks = [
            "\n".join(formats.loads(compared.runs)),
            columns(formats.config(compared)) if compared.config else "",
            columns(formats.figures(compared.runs, [one.figures for one in compared.differences])),
            "\n".join([compared.conclusion, *formats.gates(compared)]),
        ]
        click.echo("\n\n".join(filter(None, blocks)))
    _warn(compared.warnings)
    ctx.exit(compared.exit_code)
