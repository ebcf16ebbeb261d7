"""`sind port-forward`."""

import threading

import click

from sind_monitoring.cli.common import App, pass_app
from sind_monitoring.console import log


@click.command("port-forward")
@click.argument("service")
@click.argument("port", required=False, type=click.IntRange(0, 65535))
@pass_app
def port_forward(app: App, service: str, port: int | None) -> None:
    """Reach a service of the stack on a port of 127.0.0.1, until Ctrl-C. Prints its address.

    PORT is the service's own by default, or any free one if that is taken.
    """
    from sind_monitoring.realm.forward import LOOPBACK, forwarded

    with forwarded(app.realm(), service, port) as local:
        click.echo(f"http://{LOOPBACK}:{local}")
        log.info("Forwarding to %s; stop with Ctrl-C", service)
        threading.Event().wait()
