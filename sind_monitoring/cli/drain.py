"""`sind drain`, `sind undrain`, `sind maintenance` and `sind rollout`."""

from contextlib import suppress

import click

from sind_monitoring.cli import streams
from sind_monitoring.cli.common import NO_GUESS, App, Duration, cluster_option, pass_app
from sind_monitoring.cli.execute import TakesCommand
from sind_monitoring.cli.help import Command

NOTATION = "NODES are workers in Slurm's notation, such as worker-[0-3].dev. '*.dev' is all of a cluster's."

nodes_argument = click.argument("nodes", nargs=-1, required=True)
reason_option = click.option("--reason", metavar="TEXT", help="The reason that sinfo shows.")
deadline_option = click.option(
    "--deadline",
    type=Duration(),
    help="Requeue running jobs after this long [default: never].",
)


@click.command(cls=Command, epilog=NOTATION)
@nodes_argument
@cluster_option(NO_GUESS)
@deadline_option
@reason_option
@pass_app
def drain(
    app: App, nodes: tuple[str, ...], cluster: str | None, deadline: float | None, reason: str | None
) -> None:
    """Give workers no new jobs, and requeue their running jobs at a deadline.

    The deadline outlives this command, and a second drain replaces it. Jobs that cannot be requeued are
    listed, and keep running.

    $ sind drain worker-0 --deadline 30m
    """
    from sind_monitoring.operations.drain import drain as run

    run(app.realm(), app.nodes(nodes, cluster, guess=False), deadline=deadline, reason=reason)


@click.command(cls=Command, epilog=NOTATION)
@nodes_argument
@cluster_option()
@pass_app
def undrain(app: App, nodes: tuple[str, ...], cluster: str | None) -> None:
    """Cancel the drain's deadline, run the quick check, and resume the workers that pass.

    $ sind undrain worker-0
    """
    from sind_monitoring.operations.undrain import undrain as run

    run(app.realm(), app.nodes(nodes, cluster))


@click.command(cls=Command, epilog=NOTATION)
@nodes_argument
@cluster_option(NO_GUESS)
@click.argument("switch", type=click.Choice(["on", "off"]), metavar="on|off")
@reason_option
@pass_app
def maintenance(
    app: App, nodes: tuple[str, ...], cluster: str | None, switch: str, reason: str | None
) -> None:
    """Exempt workers from new jobs, checks, the watchdog and alerts.

    Running jobs go on. With off, workers that pass the quick check are resumed.

    $ sind maintenance worker-0 on --reason 'new disk'
    """
    from sind_monitoring.operations.drain import begin_maintenance
    from sind_monitoring.operations.undrain import end_maintenance

    if switch == "on":
        begin_maintenance(app.realm(), app.images(), app.nodes(nodes, cluster, guess=False), reason=reason)
    elif reason is not None:
        raise click.UsageError("--reason goes only with on", click.get_current_context())
    else:
        end_maintenance(app.realm(), app.images(), app.nodes(nodes, cluster))


@click.command(cls=TakesCommand, epilog=NOTATION)
@nodes_argument
@cluster_option(NO_GUESS)
@click.option(
    "--batch", type=click.IntRange(1), default=1, show_default=True, metavar="N", help="Workers at a time."
)
@deadline_option
@reason_option
@click.option("--wait", type=Duration(), help="How long to wait for a batch's jobs [default: no limit].")
@pass_app
def rollout(
    app: App,
    nodes: tuple[str, ...],
    cluster: str | None,
    batch: int,
    deadline: float | None,
    reason: str | None,
    wait: float | None,
) -> None:
    """Drain workers in batches, run a command on each as root, and undrain them.

    It stops at the first failed command or check, and leaves that worker drained. No job is cancelled.

    $ sind rollout 'worker-*' --batch 2 -- /data/upgrade.sh
    """
    from sind_monitoring.operations import rollout as rolling

    ctx = click.get_current_context()
    if not ctx.meta["command"]:
        ctx.fail("no command is given; write it after --, as in sind rollout worker-0 -- hostname")
    plan = rolling.Plan(ctx.meta["command"], batch, deadline, reason, wait)
    rolling.rollout(app.realm(), app.images(), app.nodes(nodes, cluster, guess=False), plan, _show)


def _show(node: str, line: bytes, is_error: bool) -> None:
    with suppress(streams.OutputLostError):  # no reason to leave a worker half changed
        streams.relay(b"%s: %s\n" % (node.encode(), line), to_stderr=is_error)
