"""`sind logs`: one node's own journal, which needs no monitoring."""

import re

import click

from sind_monitoring.cli.common import App, pass_app
from sind_monitoring.errors import InputError


@click.command()
@click.argument("node", metavar="NODE[.CLUSTER]")
@click.argument("service", required=False)
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@pass_app
def logs(app: App, node: str, service: str | None, follow: bool) -> None:
    """Show a node's journal, or that of one service on it, earlier runs included."""
    from sind_monitoring.cli import terminal
    from sind_monitoring.cluster import access, selection

    if service is not None and not re.fullmatch(r"[\w:.@*\\-]+", service, re.ASCII):
        raise InputError(
            f'"{service}" is not the name of a unit', "write one such as slurmd or munge.service"
        )
    realm = app.realm()
    found = selection.one(realm.inventory(), node)
    options = ["--no-pager", "--quiet", "--output=short-iso-precise"]
    options += [f"--unit={service}"] if service else []
    if service and service.removesuffix(".service") == "slurmd":
        options.append("--unit=*slurmstepd.scope")
    options += ["--follow", "--lines=all"] if follow else []
    with access.journal_reader(realm, app.images(), found, options) as process:
        click.get_current_context().exit(terminal.connect(process, stdin=False, tty=False))
