"""`sind health`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import App, check_same_cluster, cluster_option, output_option, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json, print_table
from sind_monitoring.console import log

if TYPE_CHECKING:
    from sind_monitoring.operations.health.model import Health, WorkerHealth


@click.command(cls=Command)
@click.argument("node", required=False)
@cluster_option()
@output_option
@pass_app
def health(app: App, node: str | None, cluster: str | None, output: str) -> None:
    """Count the workers by state, and name the lemons: workers that fail far more than their peers.

    With a NODE, show its incidents. A cluster's name works there too. It exits with 0 whatever it finds.

    $ sind health worker-0
    """

    from sind_monitoring.archive.health import health as read

    cluster, worker = _subject(app, node, cluster)
    found = read(app.realm(), cluster, worker)
    for note in found.notes:
        log.warning("%s", note)
    if output == "json":
        print_json(found)
    elif worker:
        show_worker(found.nodes[0])
    else:
        show_cluster(found)


def _subject(app: App, word: str | None, cluster: str | None) -> tuple[str, str | None]:
    """The cluster and the worker that a command line means."""
    from sind_monitoring.cluster import selection

    if word is None:
        return app.cluster(cluster), None
    inventory = app.realm().inventory()
    if run := app.realm().run(inventory, cluster):
        name, _, home = app.node(word, cluster).partition(".")
        return home, None if word == run.cluster.name else name
    if word in inventory.clusters:
        check_same_cluster(word, cluster or word)
        return word, None
    node = selection.one(inventory, app.node(word, cluster))
    return node.cluster, node.name


def show_cluster(found: Health) -> None:
    from sind_monitoring.text import visible

    counts = ", ".join(f"{count} {state}" for state, count in found.states.items() if count)
    click.echo(f"Workers: {counts or 'none'}\nLemons: {', '.join(found.lemons) or 'none'}")
    if rows := [row for row in found.nodes if row.history or row.state != "ready"]:
        click.echo()
        print_table(
            ("NODE", "STATE", "INCIDENTS", "OPEN", "REASON"),
            [(r.name, r.state, r.incidents, r.open_incidents, visible(r.reason or "-")) for r in rows],
        )
    for row in found.nodes:
        if row.lemon:
            click.echo(f"\n{row.name} is a lemon, with {visible(row.summary)}.")
            _advise(row)


def show_worker(row: WorkerHealth) -> None:
    from sind_monitoring.text import visible

    click.echo(f"{row.name}: {row.state}" + (f" ({visible(row.reason)})" if row.reason else ""))
    click.echo(f"{'A lemon' if row.lemon else 'Not a lemon'}, with {visible(row.summary)}.")
    _advise(row)
    if row.history:
        click.echo()
        print_table(
            ("OPENED", "CLOSED", "CAUSE", "EVIDENCE"),
            [
                (one.opened, one.closed or "open", ", ".join((one.cause, *one.also)), one.evidence)
                for one in row.history
            ],
        )


def _advise(row: WorkerHealth) -> None:
    for sentence in row.advice.removesuffix(".").split(". ") if row.advice else ():
        click.echo(f"- {sentence}.")
