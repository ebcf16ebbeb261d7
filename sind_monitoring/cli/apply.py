"""`sind apply`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import click

from sind_monitoring.cli import cluster_file
from sind_monitoring.cli.common import App, cluster_argument, output_option, pass_app, wait_option
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json
from sind_monitoring.console import log

if TYPE_CHECKING:
    from sind_monitoring.operations.apply.model import Difference


@click.command(cls=Command)
@cluster_argument(cluster_file.FILE_NAME)
@click.option("--config", metavar="FILE", required=True, help="The cluster file, or - for standard input.")
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@wait_option
@output_option
@pass_app
def apply(app: App, cluster: str | None, config: str, dry_run: bool, wait: float, output: str) -> None:
    """Apply a changed cluster file's Slurm settings, files, QOS and accounts.

    Jobs keep running. A change that Slurm refuses is rolled back.

    $ sind apply --config cluster.yaml --dry-run
    """
    from sind_monitoring.operations.apply import run

    started = time.monotonic()
    spec = cluster_file.read(cluster, config, False, "auto")
    found: list[Difference] = []

    def show(difference: Difference) -> None:
        found.append(difference)
        if output == "human" and (text := str(difference)):
            click.echo(text)

    try:
        found.append(
            run.apply(app.realm(spec.realm), app.images(), spec, dry_run=dry_run, wait=wait, show=show)
        )
    finally:
        if output == "json" and found:
            print_json(found[-1])
    if found[-1].applied:
        log.info('Cluster "%s" has the new settings after %.1fs', spec.name, time.monotonic() - started)
