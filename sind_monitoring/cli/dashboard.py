"""`sind dashboard` and `sind port-forward`, which bring the stack's pages to this host."""

from __future__ import annotations

import os
import sys
import threading
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import click

from sind_monitoring.cli.common import App, Duration, F, cluster_argument, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.report import since_option
from sind_monitoring.console import log
from sind_monitoring.errors import InputError

if TYPE_CHECKING:
    from sind_monitoring.realm.realm import Realm

DEFAULT_REFRESH = 10


def browser_options(function: F) -> F:
    port = click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=0,
        help="The port on 127.0.0.1 [default: a free one].",
    )
    browse = click.option("--open/--no-open", "browse", default=True, help="Whether to start a browser.")
    return port(browse(function))


@click.command(cls=Command)
@cluster_argument('"default", else the first that is monitored')
@since_option
@click.option(
    "--refresh",
    type=Duration(),
    default=f"{DEFAULT_REFRESH}s",
    show_default=True,
    help="The lite stack's refresh interval.",
)
@browser_options
@pass_app
def dashboard(app: App, cluster: str | None, since: float, refresh: float, port: int, browse: bool) -> None:
    """Open the dashboards in a browser, and print their address.

    The lite stack serves them on 127.0.0.1 until Ctrl-C. The full stack's Grafana is forwarded there if this
    host cannot reach it, or with --port.

    $ sind dashboard --since 15m
    """
    if not 1 <= refresh <= 86400:
        raise InputError("--refresh is out of range", "choose from 1s to 24h")
    show(app.realm(), cluster, since=since, refresh=refresh, port=port, browse=browse)


def show(
    realm: Realm,
    cluster: str | None,
    *,
    since: float,
    port: int,
    browse: bool,
    refresh: float = DEFAULT_REFRESH,
) -> None:
    from sind_monitoring.boards import live
    from sind_monitoring.boards.server import Server
    from sind_monitoring.realm.choice import named_cluster
    from sind_monitoring.realm.names import DEFAULT_CLUSTER

    kind = realm.require_stack()
    if (cluster := named_cluster(cluster)) is None:
        monitored = live.monitored(realm)
        cluster = monitored[0] if monitored and DEFAULT_CLUSTER not in monitored else DEFAULT_CLUSTER
    live.subject(realm, cluster, since)  # A wrong name is told here, and not in the browser.
    if kind == "full":
        _grafana(realm, cluster, since, port, browse)
        return
    with Server(
        port,
        build=lambda name: live.build(realm, name, since),
        clusters=lambda: live.monitored(realm),
        default=cluster,
        refresh=refresh,
    ) as server:
        _announce(server.url, browse)
        log.info("Serving the dashboards; stop with Ctrl-C")
        server.serve_forever()


def _grafana(realm: Realm, cluster: str, since: float, port: int, browse: bool) -> None:
    from sind_monitoring.realm.forward import LOOPBACK, forwarded
    from sind_monitoring.services import SERVICES
    from sind_monitoring.stack.grafana import HOME_UID

    choice = {"var-realm": realm.name, "var-cluster": cluster, "from": f"now-{round(since)}s", "to": "now"}
    path = f"/d/{HOME_UID}?{urlencode(choice)}"
    client = realm.service_client()
    client.get("grafana", "/api/health", timeout=10)  # Finds out whether a firewall is in the way.
    if client.direct and not port:
        address = f"{client.inventory.address('grafana')}:{SERVICES['grafana'].port}"
        _announce(f"http://{address}{path}", browse).join(timeout=10)
        return
    with forwarded(realm, "grafana", port or None) as local:
        _announce(f"http://{LOOPBACK}:{local}{path}", browse)
        log.info("Forwarding to Grafana; stop with Ctrl-C")
        threading.Event().wait()


def _announce(url: str, browse: bool) -> threading.Thread:
    """Prints the address and opens it. Some browsers do not return until they are closed."""
    import webbrowser

    def open_browser() -> None:
        # Without a desktop, webbrowser would start a text browser in this terminal.
        desktop = sys.platform != "linux" or any(
            map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
        )
        if browse and not (desktop and webbrowser.open(url)):
            log.info("No browser was found; open the address yourself")

    click.echo(url)
    opener = threading.Thread(target=open_browser, daemon=True)
    opener.start()
    return opener


@click.command("port-forward", cls=Command)
@click.argument("service")
@click.argument("port", required=False, type=click.IntRange(0, 65535))
@pass_app
def port_forward(app: App, service: str, port: int | None) -> None:
    """Forward a port of 127.0.0.1 to a monitoring service until Ctrl-C.

    PORT defaults to the service's own, or else a free one.

    $ sind port-forward prometheus
    """
    from sind_monitoring.realm.forward import LOOPBACK, forwarded

    with forwarded(app.realm(), service, port) as local:
        click.echo(f"http://{LOOPBACK}:{local}")
        log.info("Forwarding to %s; stop with Ctrl-C", service)
        threading.Event().wait()
