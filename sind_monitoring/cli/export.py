"""`sind export`."""

import sys
from pathlib import Path

import click

from sind_monitoring import saving
from sind_monitoring.cli.common import App, cluster_argument, pass_app
from sind_monitoring.console import log
from sind_monitoring.errors import InputError


@click.command()
@cluster_argument()
@click.option(
    "--out", metavar="FILE", default="run.tar.gz", show_default=True, help="Where to write, or - for a pipe."
)
@pass_app
def export(app: App, cluster: str, out: str) -> None:
    """Save a cluster's metrics, logs, jobs, configs, versions and report in one file, without its secrets.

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
    archive.export(app.realm(), app.images(), cluster, sys.stdout.buffer if out == "-" else Path(out))
    if Path(out).is_file() and out != "-":
        log.info("Wrote %s (%.1f MB)", out, Path(out).stat().st_size / 1e6)
