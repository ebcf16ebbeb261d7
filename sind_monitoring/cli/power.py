"""`sind power` and `sind restart`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import (
    DEFAULT_OR_ONLY,
    NO_GUESS,
    App,
    cluster_option,
    global_options,
    pass_app,
    readiness_option,
    wait_option,
)
from sind_monitoring.cli.help import Command, Group

if TYPE_CHECKING:
    from sind_monitoring.cluster.power import Action

NOTATION = (
    "NODES is in Slurm's notation, such as worker-[0-3].dev or controller,db. '*.dev' is all of a cluster."
)


@click.group(cls=Group, epilog=NOTATION)
@global_options
def power() -> None:
    """Switch nodes on and off, reboot or freeze them.

    $ sind power cut worker-0
    $ sind power on worker-0
    """


def _add(
    action: Action, summary: str, example: str, *, name: str = "", waits: bool = False, stops: bool = True
) -> None:
    @click.argument("nodes", nargs=-1, required=True)
    @cluster_option(NO_GUESS if stops else DEFAULT_OR_ONLY)
    @pass_app
    def command(app: App, nodes: tuple[str, ...], cluster: str | None, wait: float = 0) -> None:
        from sind_monitoring.cluster.power import power as switch

        switch(app.realm(), app.images(), action, app.nodes(nodes, cluster, guess=not stops), wait=wait)

    name = name or action
    text = f"{summary}\n\n$ sind power {name} {example}"
    power.command(name, help=text, epilog=NOTATION)(wait_option(command) if waits else command)


_add("on", "Start nodes, and any stopped service of the realm.", "'*'", waits=True, stops=False)
_add("shutdown", "Shut nodes down cleanly.", "worker-0")
_add("shutdown", "Shut nodes down cleanly, as shutdown does.", "worker-0", name="off")
_add("cut", "Stop nodes at once, as a power cut does.", "controller")
_add("reboot", "Shut nodes down, and start them again.", "'worker-[0-3]'", waits=True)
_add("cycle", "Cut the power, and start the nodes again.", "worker-0.dev", waits=True)
_add("freeze", "Suspend every process of the nodes.", "db")


@power.command(epilog=NOTATION)
@click.argument("nodes", nargs=-1, required=True)
@cluster_option()
@readiness_option(None, "Then wait for readiness, as power on does (SIND_WAIT).")
@pass_app
def unfreeze(app: App, nodes: tuple[str, ...], cluster: str | None, wait: float | None) -> None:
    """Resume frozen nodes.

    $ sind power unfreeze db
    """
    from sind_monitoring.cluster.power import power as switch

    chosen = app.nodes(nodes, cluster)
    switch(app.realm(), app.images(), "unfreeze", chosen, wait=0)
    if wait is not None:
        switch(app.realm(), app.images(), "on", chosen, wait=wait)


@click.command(cls=Command, epilog=NOTATION)
@click.argument("nodes")
@click.argument("service")
@cluster_option(NO_GUESS)
@wait_option
@pass_app
def restart(app: App, nodes: str, service: str, cluster: str | None, wait: float) -> None:
    """Restart a daemon. sind verify does not count this as a failure.

    $ sind restart controller slurmctld
    """
    from sind_monitoring.cluster.restart import restart as restart_service

    restart_service(app.realm(), app.images(), app.nodes([nodes], cluster, guess=False), service, wait=wait)
