"""`sind validate`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import App, Duration, cluster_argument, cluster_of, output_option, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json, print_table

if TYPE_CHECKING:
    from sind_monitoring.agent.checks.model import Pair, Suite, Validation

# More good pairs than this are listed only with -v.
MOST_PAIRS = 15


@click.command(cls=Command)
@cluster_argument()
@click.option(
    "--suite",
    type=click.Choice(["quick", "network", "acceptance"]),
    default="quick",
    show_default=True,
    help="Which checks to run.",
)
@click.option("--nodes", multiple=True, metavar="NODES", help="Only these workers.")
@click.option(
    "--wait",
    type=Duration(),
    is_flag=False,
    flag_value="5m",
    metavar="[DURATION]",
    help="Wait for busy workers; 5m without a duration.",
)
@output_option
@pass_app
def validate(
    app: App, cluster: str | None, suite: Suite, nodes: tuple[str, ...], wait: float | None, output: str
) -> None:
    """Check workers. Exits with 0 for a pass, 1 for a failure, and 3 if it cannot tell.

    The quick suite checks daemons, munge, CPUs, memory and disk, and runs the cluster file's checks. The
    network suite measures node pairs and an all-reduce. The acceptance suite runs both and a short load. Jobs
    preempt checks.

    $ sind validate --suite network
    """
    from sind_monitoring.agent.checks.model import SCHEMA_VERSION
    from sind_monitoring.engine.types import EngineError
    from sind_monitoring.operations.validate import run_suite
    from sind_monitoring.verify.model import EXIT_CODES

    ctx = click.get_current_context()
    try:
        result = run_suite(
            app.realm(), app.cluster(cluster_of(nodes, cluster)), suite, nodes or None, wait=wait or 0
        )
    except EngineError as error:  # which is no node's failure
        click.echo(f"Error: {error}", err=True)
        ctx.exit(EXIT_CODES["unknown"])
    if output == "json":
        print_json({"schema_version": SCHEMA_VERSION, "outcome": result.outcome, **asdict(result)})
    else:
        _show(result, everything=app.verbose)
        if result.lines("abandoned") and result.outcome == "unknown":
            click.echo(f"Try again with {'a longer ' if wait else ''}--wait, which waits for jobs.", err=True)
    ctx.exit(EXIT_CODES[result.outcome])


def _show(result: Validation, *, everything: bool) -> None:
    rows = []
    for node in result.nodes:
        passed = [check for check in node.checks if check.status == "passed" and not everything]
        if passed:
            rows.append((node.node, "passed", ", ".join(check.name for check in passed)))
        rows += [
            (node.node, check.status, ": ".join(filter(None, (check.name, check.detail))))
            for check in node.checks
            if check not in passed
        ]
    print_table(("NODE", "RESULT", "CHECKS"), rows)
    if pairs := [
        pair for pair in result.pairs if pair.problem or everything or len(result.pairs) <= MOST_PAIRS
    ]:
        click.echo()
        print_table(("FROM", "TO", "LOSS", "RETRANSMITTED", "ROUND TRIP", "MB/S", "RESULT"), map(_row, pairs))
    click.echo(f"\n{result.summary}")


def _row(pair: Pair) -> list[str]:
    figures = (
        (pair.loss, 100, "{:.1f}%"),
        (pair.retransmitted, 100, "{:.1f}%"),
        (pair.round_trip_seconds, 1000, "{:.3f} ms"),
        (pair.bytes_per_second, 1e-6, "{:.1f}"),
    )
    shown = ["-" if value is None else form.format(value * scale) for value, scale, form in figures]
    return [pair.source, pair.target, *shown, pair.problem or "good"]
