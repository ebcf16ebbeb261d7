"""`sind open`."""

from pathlib import Path

import click

from sind_monitoring.cli.common import App, pass_app, wait_option
from sind_monitoring.console import log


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

    There `query`, `get logs`, `job list`, `report` and `dashboard` answer as they did at the export, which is
    "now" in that realm. Its name comes from the archive unless --realm gives one; SIND_REALM has no say.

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
