"""`sind exec`, `sind enter` and `sind logs`, which join this terminal to a command in a node."""

import os
import re
from collections.abc import Sequence
from contextlib import nullcontext

import click

from sind_monitoring.cli.common import (
    App,
    cluster_argument,
    cluster_of,
    cluster_option,
    pass_app,
    tail_option,
)
from sind_monitoring.cli.help import Command
from sind_monitoring.errors import InputError

node_option = click.option("--node", metavar="NODE", help="The node [default: submitter, else controller].")
user_option = click.option("--user", "-u", metavar="USER", help="The user [default: root].")

SHELL = "command -v bash > /dev/null && exec bash --login; exec sh -l"


class TakesCommand(Command):
    """Keeps what follows `--` apart, so that it is never taken for the cluster's name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[cut + 1 :]
        try:
            return super().parse_args(ctx, args[:cut])
        except click.UsageError as error:
            if "--" in args:
                raise
            raise click.UsageError(
                f"{error.format_message().rstrip('.')} (a command goes after --)", ctx
            ) from error

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND [ARGS]..."]


@click.command("exec", cls=TakesCommand)
@cluster_argument()
@node_option
@user_option
@pass_app
def execute(app: App, cluster: str | None, node: str | None, user: str | None) -> None:
    """Run a command on a node, and exit with its exit code.

    $ sind exec -- srun hostname
    """
    ctx = click.get_current_context()
    if not ctx.meta["command"]:
        ctx.fail("no command is given; write it after --, as in sind exec -- sinfo")
    ctx.exit(_run(app, cluster, node, user, ctx.meta["command"]))


@click.command(cls=Command)
@cluster_argument()
@node_option
@user_option
@pass_app
def enter(app: App, cluster: str | None, node: str | None, user: str | None) -> None:
    """Open a shell on a node.

    $ sind enter --node worker-0
    """
    click.get_current_context().exit(_run(app, cluster, node, user, ["sh", "-c", SHELL]))


def _run(app: App, cluster: str | None, node: str | None, user: str | None, command: Sequence[str]) -> int:
    from sind_monitoring.cli import terminal
    from sind_monitoring.cluster import access

    cluster = app.cluster(cluster_of([node] if node else [], cluster))
    realm = app.realm()
    target = access.target(realm, cluster, node and node.partition(".")[0], user)
    tty = terminal.interactive()
    if tty:
        target.environment["TERM"] = "xterm-256color" if "256color" in os.environ.get("TERM", "") else "xterm"
    with access.started(realm.engine, target, command, stdin=True, tty=tty) as process:
        return terminal.connect(process, stdin=True, tty=tty)


@click.command(cls=Command)
@click.argument("node", metavar="NODE[.CLUSTER]")
@click.argument("service", required=False)
@cluster_option()
@tail_option("lines")
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@pass_app
def logs(
    app: App, node: str, service: str | None, cluster: str | None, tail: int | None, follow: bool
) -> None:
    """Show the journal of a node or of one of its services, including earlier boots.

    $ sind logs controller slurmctld
    """
    from sind_monitoring.cli import streams, terminal
    from sind_monitoring.cluster import access, selection

    if service is not None and not re.fullmatch(r"[\w:.@*\\-]+", service, re.ASCII):
        raise InputError(
            f'"{service}" is not the name of a unit', "write one such as slurmd or munge.service"
        )
    realm = app.realm()
    found = selection.one(realm.inventory(), app.node(node, cluster))
    options = ["--no-pager", "--quiet", "--output=short-iso-precise"]
    options += [f"--unit={service}"] if service else []
    if service and service.removesuffix(".service") == "slurmd":
        options.append("--unit=*slurmstepd.scope")
    options += ["--follow"] if follow else []
    options.append(f"--lines={'all' if tail is None else tail}")
    watched = streams.while_read() if follow else nullcontext()
    with access.journal_reader(realm, app.images(), found, options) as process, watched:
        click.get_current_context().exit(terminal.connect(process, stdin=False, tty=False))
