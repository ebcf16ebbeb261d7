"""`sind import`."""

from pathlib import Path

import click

from sind_monitoring.cli.common import App, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.console import log


@click.command("import", cls=Command)
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--out", metavar="FILE", help="Where to write [default: standard output].")
@click.option(
    "--workers",
    type=int,
    metavar="N",
    help="The most workers [default: 8, or up to 32 if needed].",
)
@click.option(
    "--dump",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The output of sacctmgr dump [default: one beside slurm.conf].",
)
@click.option("--force", is_flag=True, help="Overwrite the --out file.")
@pass_app
def import_site(
    app: App, path: Path, out: str | None, workers: int | None, dump: Path | None, force: bool
) -> None:
    """Make a cluster file from a site's slurm.conf or its folder, without Docker.

    It keeps the scheduling settings and a few workers of each kind. It drops hosts, paths, programs and
    secrets, and lists each change.

    $ sind import /etc/slurm --out site.yaml
    """
    from sind_monitoring.site_import.convert import convert

    site = convert(path, workers, dump)
    if out in (None, "-"):
        click.echo(site.text().encode(), nl=False)
        log.info("%s", site.summary().rstrip())
    else:
        site.save(str(out), force=force)
        log.info("%s\nStart it with: sind create cluster --config %s --monitoring", site.summary(), out)
