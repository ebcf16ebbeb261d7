"""`sind get monitoring`."""

import click

from sind_monitoring.cli.common import App, output_option, pass_app
from sind_monitoring.cli.output import print_json, print_table
from sind_monitoring.console import log


@click.command()
@output_option
@pass_app
def monitoring(app: App, output: str) -> None:
    """Show the realm's monitoring stack and the clusters it collects.

    STATUS is the container's state; "not ready" when it runs but fails its readiness check, "unchecked" when
    it runs but cannot be asked, or "missing". Each fault is told in a warning, or under "errors" in JSON.
    """

    from sind_monitoring.stack.status import status

    found = status(app.realm())
    if output == "json":
        print_json(found)
        return
    print_table(
        ("SERVICE", "CONTAINER", "ADDRESS", "STATUS"),
        [(each.name, each.container, each.address or "-", each.status) for each in found.services],
    )
    click.echo("\nCLUSTERS")
    print_table(
        ("NAME", "NODES", "SLURM"),
        [(each.name, each.nodes, each.slurm_version or "-") for each in found.clusters],
    )
    for error in found.errors:
        log.warning("%s", error)
