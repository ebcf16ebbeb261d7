"""`sind connect` and `sind disconnect`."""

import click

from sind_monitoring.cli.common import App, global_options, pass_app
from sind_monitoring.cli.help import Group

names_argument = click.argument("names", metavar="NAME...", nargs=-1, required=True)


@click.group(cls=Group)
@global_options
def connect() -> None:
    """Connect your own containers to the realm's networks.

    $ sind connect container my-app
    """


@connect.command("container")
@names_argument
@pass_app
def connect_container(app: App, names: tuple[str, ...]) -> None:
    """Connect your own containers to all the realm's networks, also to those of later clusters.

    They reach a node as NODE.CLUSTER.REALM.sind and a service as SERVICE.REALM.sind, and nodes reach them by
    their names. When a cluster is deleted, they leave its network and keep running.

    $ sind connect container my-app
    """
    from sind_monitoring.cluster import connect

    connect.connect(app.realm(), app.images(), names)


@click.group(cls=Group)
@global_options
def disconnect() -> None:
    """Disconnect your own containers from the realm's networks.

    $ sind disconnect container my-app
    """


@disconnect.command("container")
@names_argument
@pass_app
def disconnect_container(app: App, names: tuple[str, ...]) -> None:
    """Disconnect your own containers from all the realm's networks.

    $ sind disconnect container my-app
    """
    from sind_monitoring.cluster import connect

    connect.disconnect(app.realm(), app.images(), names)
