"""`sind export` and `sind open`."""

import sys
from pathlib import Path

import click

from sind_monitoring import saving
from sind_monitoring.cli.common import App, Duration, cluster_argument, pass_app, wait_option
from sind_monitoring.cli.help import Command
from sind_monitoring.console import log
from sind_monitoring.errors import InputError


@click.command(cls=Command)
@cluster_argument()
@click.option(
    "--out", metavar="FILE", default="run.tar.gz", show_default=True, help="Where to write, or - for a pipe."
)
@click.option(
    "--wait",
    type=Duration(),
    help="How long to wait for a last scrape [default: 35s].",
)
@pass_app
def export(app: App, cluster: str | None, out: str, wait: float | None) -> None:
    """Save a cluster's metrics, logs, jobs, verdict, configs and report in one file, without secrets.

    If the realm is broken, it saves what it can and warns of the rest.

    $ sind export --out nightly.tar.gz
    """
    from sind_monitoring.archive import export as archive
    from sind_monitoring.config.values import check_name

    if cluster is not None:
        check_name("cluster", cluster)
    if out != "-":
        saving.check_destination(out, "--out")
    elif sys.stdout.isatty():
        raise InputError(
            "an archive is no use on a terminal", "redirect the output, or name a file with --out"
        )
    destination = sys.stdout.buffer if out == "-" else Path(out)
    archive.export(app.realm(), app.images(), app.cluster(cluster), destination, wait)
    if Path(out).is_file() and out != "-":
        log.info("Wrote %s (%.1f MB)", out, Path(out).stat().st_size / 1e6)


@click.command("open", cls=Command)
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@click.option(
    "--max-size",
    metavar="SIZE",
    help="The largest unpacked size [default: 200 times its size, 256m to 16g].",
)
@wait_option
@pass_app
def open_archive(app: App, file: Path, max_size: str | None, wait: float) -> None:
    """Open an exported run in a new realm, and print that realm's name.

    There query, get logs, job, verify, report and dashboard answer as they did at the export. --realm chooses
    the name; SIND_REALM is ignored.

    $ export SIND_REALM=$(sind open run.tar.gz)
    """
    from sind_monitoring.archive import reader, restore
    from sind_monitoring.config.values import parse_size

    with reader.opened(file, None if max_size is None else parse_size(max_size)) as archive:
        name = app.realm_name(restore.realm_name(archive))
        restore.check(archive)
        realm = app.realm(name)
        restore.restore(realm, app.images(), archive, wait)
    click.echo(name)
    log.info("See it with sind dashboard %s --realm %s", archive.manifest.cluster, name)
    log.info("Remove it with %s", realm.names.deletion("cluster --all"))
