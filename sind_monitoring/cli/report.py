"""`sind report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sind_monitoring import saving
from sind_monitoring.cli.common import FORMATS, App, Duration, cluster_argument, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.console import log
from sind_monitoring.text import json_text

if TYPE_CHECKING:
    from sind_monitoring.boards.result import Report

since_option = click.option(
    "--since", type=Duration(), default="1h", show_default=True, help="How far back to look."
)


@click.command(cls=Command)
@cluster_argument()
@since_option
@click.option(
    "--out",
    metavar="FILE",
    help="Where to write [default: report.html; - for JSON].",
)
@click.option("--no-verdict", is_flag=True, help="Do not run sind verify, which logs a line on each node.")
# Not SIND_OUTPUT, which would take away the page that this command is for.
@click.option("-o", "--output", type=FORMATS, default="human", help="With json, give the figures as JSON.")
@pass_app
def report(
    app: App, cluster: str | None, since: float, out: str | None, no_verdict: bool, output: str
) -> None:
    """Write a cluster's verdict, dashboards and jobs to one HTML page.

    It also works for a deleted cluster while the realm has its data.

    $ sind report --since 30m
    """
    from sind_monitoring import reporting
    from sind_monitoring.boards import live

    if out is None:
        out = "-" if output == "json" else "report.html"
    check_destination(out)
    build = live.build if no_verdict else reporting.build
    save(build(app.realm(), app.cluster(cluster), since), out, as_json=output == "json")


def check_destination(out: str) -> None:
    if out != "-":
        saving.check_destination(out, "--out")


def save(found: Report, out: str, *, as_json: bool = False) -> None:

    from sind_monitoring.boards import page

    for warning in found.warnings:
        log.warning("%s", warning)
    content = (json_text(found) + "\n" if as_json else page.html(found)).encode()
    if out == "-":
        click.echo(content, nl=False)
        return
    saving.save(Path(out), content)
    log.info("Wrote %s (%.1f MB)", out, len(content) / 1e6)
