"""`sind export` and `sind open`."""

import sys
from pathlib import Path

import click

from sind_monitoring import saving
from sind_monitoring.cli.common import App, Duration, cluster_argument, pass_app, wait_option
from sind_monitoring.console import log
from sind_monitoring.errors import InputError


@click.command()
@cluster_argument()
@click.option(
    "--out", metavar="FILE", default="run.tar.gz", show_default=True, help="Where to write, or - for a pipe."
)
@click.option(
    "--wait",
    type=Duration(),
    help="How long to wait for the next scrapes, which later rules on metrics need [default: 35s].",
)
@pass_app
def export(app: App, cluster: str, out: str, wait: float | None) -> None:
    """Save a cluster's metrics, logs, jobs, verdict, configs and report in one file, without its secrets.

    Of a broken realm it saves what it can, and warns of what is missing. `sind open` brings the run back.
    """
    from sind_monitoring.archive import export as archive
    from sind_monitoring.config.values import check_name

    check_name("cluster", cluster)
    if out != "-":
        saving.check_destination(out, "--out")
    elif sys.stdout.isatty():
        raise InputError(
            "an archive is no use on a terminal", "redirect the output, or name a file with --out"
        )
    archive.export(app.realm(), app.images(), cluster, sys.stdout.buffer if out == "-" else Path(out), wait)
    if Path(out).is_file() and out != "-":
        log.info("Wrote %s (%.1f MB)", out, Path(out).stat().st_size / 1e6)


@click.command("open")
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@click.option(
    "--max-size",
    metavar="SIZE",
    help="The most that the archive may unpack to, such as 20g [default: 200 times its size, 256m to 16g].",
)
@wait_option
@pass_app
def open_archive(app: App, file: Path, max_size: str | None, wait: float) -> None:
    """Bring back a run that `sind export` saved, in a realm of its own, and print that realm's name.

    There `query`, `get logs`, `job`, `verify`, `report` and `dashboard` answer as they did at the export,
    which is "now" in that realm. Its name comes from the archive unless --realm gives one; SIND_REALM has
    no say.

    \b
    export SIND_REALM=$(sind open run.tar.gz)
    sind dashboard
    sind delete cluster --all
    """
    from sind_monitoring.archive import reader, restore
    from sind_monitoring.config.values import parse_size

    with reader.opened(file, None if max_size is None else parse_size(max_size)) as archive:
        name = app.realm_name(restore.realm_name(archive))
        restore.check(archive)
        restore.restore(app.realm(name), app.images(), archive, wait)
    click.echo(name)
    named = "" if archive.manifest.cluster == "default" else f" {archive.manifest.cluster}"
    log.info("See it with sind dashboard%s --realm %s", named, name)
    log.info("Remove it with sind delete cluster --all --realm %s", name)
