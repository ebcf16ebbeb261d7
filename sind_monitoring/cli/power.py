"""`sind power` and `sind restart`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import App, global_options, pass_app, wait_option

if TYPE_CHECKING:
    from sind_monitoring.cluster.power import Action

NOTATION = (
    "NODES is in Slurm's notation, such as worker-[0-3].dev or controller,db. '*.dev' is all of a cluster."
)


@click.group(epilog=NOTATION)
@global_options
def power() -> None:
    """Switch nodes on and off, reboot or freeze them."""


def _add(action: Action, summary: str, *, waits: bool) -> None:
    @click.argument("nodes", nargs=-1, required=True)
    @pass_app
    def command(app: App, nodes: tuple[str, ...], wait: float = 0) -> None:
        from sind_monitoring.cluster.power import power as switch

        switch(app.realm(), app.images(), action, ",".join(nodes), wait=wait)

    power.command(action, help=summary, epilog=NOTATION)(wait_option(command) if waits else command)


_add("on", "Start nodes, and the mesh and the stack if they are stopped.", waits=True)
_add("shutdown", "Stop nodes in good order.", waits=False)
_add("cut", "Stop nodes at once, as a power cut does.", waits=False)
_add("reboot", "Shut nodes down and start them again.", waits=True)
_add("cycle", "Cut the nodes' power and start them again.", waits=True)
_add("freeze", "Suspend every process of the nodes.", waits=False)
_add("unfreeze", "Let frozen nodes go on.", waits=False)


@click.command(epilog=NOTATION)
@click.argument("nodes")
@click.argument("service")
@wait_option
@pass_app
def restart(app: App, nodes: str, service: str, wait: float) -> None:
    """Restart a service of nodes, such as slurmctld or munge, in a way that sind verify expects."""
    from sind_monitoring.cluster.restart import restart as restart_service

    restart_service(app.realm(), app.images(), nodes, service, wait=wait)
