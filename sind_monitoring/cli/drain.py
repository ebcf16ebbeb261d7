"""`sind drain`, `sind undrain`, `sind maintenance` and `sind rollout`."""

import sys
from contextlib import suppress

import click

from sind_monitoring.cli.common import App, Duration, pass_app
from sind_monitoring.cli.execute import TakesCommand

NOTATION = "NODES are workers in Slurm's notation, such as worker-[0-3].dev. '*.dev' is all of a cluster's."

nodes_argument = click.argument("nodes", nargs=-1, required=True)
reason_option = click.option("--reason", metavar="TEXT", help="Why, for sinfo and sind status.")
deadline_option = click.option(
    "--deadline",
    type=Duration(),
    help="Requeue what still runs after this long, such as 30m; 0 is at once [default: stop nothing].",
)


@click.command(epilog=NOTATION)
@nodes_argument
@deadline_option
@reason_option
@pass_app
def drain(app: App, nodes: tuple[str, ...], deadline: float | None, reason: str | None) -> None:
    """Give workers no new jobs, and at a deadline requeue those that still run.

    The controller keeps the deadline after this command has exited, and a second drain replaces it.
    A job that cannot be requeued is named now, and is never cancelled.
    """
    from sind_monitoring.operations.drain import drain as run

    run(app.realm(), ",".join(nodes), deadline=deadline, reason=reason)


@click.command(epilog=NOTATION)
@nodes_argument
@pass_app
def undrain(app: App, nodes: tuple[str, ...]) -> None:
    """Cancel the workers' deadline, run the quick check, and put those that pass back in service."""
    from sind_monitoring.operations.undrain import undrain as run

    run(app.realm(), ",".join(nodes))


@click.command(epilog=NOTATION)
@nodes_argument
@click.argument("switch", type=click.Choice(["on", "off"]), metavar="on|off")
@reason_option
@pass_app
def maintenance(app: App, nodes: tuple[str, ...], switch: str, reason: str | None) -> None:
    """Keep workers away from new jobs, checks, the watchdog and alerts, or end that.

    Jobs that run are not stopped. With off, the workers that pass the quick check go back in service.
    """
    from sind_monitoring.operations.drain import begin_maintenance
    from sind_monitoring.operations.undrain import end_maintenance

    if switch == "on":
        begin_maintenance(app.realm(), app.images(), ",".join(nodes), reason=reason)
    elif reason is not None:
        raise click.UsageError("--reason goes only with on", click.get_current_context())
    else:
        end_maintenance(app.realm(), app.images(), ",".join(nodes))


@click.command(cls=TakesCommand, epilog=NOTATION)
@nodes_argument
@click.option(
    "--batch", type=click.IntRange(1), default=1, show_default=True, metavar="N", help="Workers at a time."
)
@deadline_option
@reason_option
@click.option(
    "--wait", type=Duration(), help="How long a batch's jobs may take to leave [default: no limit]."
)
@pass_app
def rollout(
    app: App,
    nodes: tuple[str, ...],
    batch: int,
    deadline: float | None,
    reason: str | None,
    wait: float | None,
) -> None:
    """Drain workers a few at a time, run a command on each as root, and undrain them.

    It stops at the first command or check that fails, leaves that worker drained, and says how far it got.
    No job is cancelled.
    """
    from sind_monitoring.operations import rollout as rolling

    ctx = click.get_current_context()
    if not ctx.meta["command"]:
        ctx.fail("no command is given; write it after --, as in sind rollout worker-0 -- hostname")
    plan = rolling.Plan(ctx.meta["command"], batch, deadline, reason, wait)
    rolling.rollout(app.realm(), app.images(), ",".join(nodes), plan, _show)


def _show(node: str, line: bytes, is_error: bool) -> None:
    output = sys.stderr.buffer if is_error else sys.stdout.buffer
    with suppress(OSError):  # a reader that has gone is no reason to leave a worker half changed
        output.write(b"%s: %s\n" % (node.encode(), line))
        output.flush()
