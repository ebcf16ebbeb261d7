"""`sind status` and `sind doctor`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import App, choose_output, cluster_argument, output_option, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json, print_table

if TYPE_CHECKING:
    from sind_monitoring.status.model import Daemon, Status

MARKS = {"ok": "✓", "warning": "!", "failed": "✗"}


@click.command(cls=Command)
@cluster_argument()
@click.option(
    "-o",
    "--output",
    type=click.Choice(["human", "table", "json"]),
    callback=choose_output,
    help="The format; table is human [default: SIND_OUTPUT, or human].",
)
@pass_app
def status(app: App, cluster: str | None, output: str) -> None:
    """Show the state of a cluster's daemons, what is wrong, and why jobs wait.

    It needs no monitoring, and exits with 0 whatever it finds. An unhealthy daemon runs but does not work. A
    stale row is one that monitoring no longer reports.

    $ sind status
    """

    from sind_monitoring.status import observe

    found = observe.status(app.realm(), app.cluster(cluster))
    if output == "json":
        print_json(found)
    else:
        show(found)


def show(found: Status) -> None:
    from sind_monitoring.text import visible

    control = f"; {found.endpoint.node} is in control" if found.endpoint else ""
    click.echo(f'Cluster "{found.cluster}": {found.phase}{control}')
    # Every node has a munge, which is of interest only when something happened to it.
    rows = [row for row in found.daemons if row.service != "munge" or _remarkable(row, found)]
    if rows:
        click.echo()
        print_table(
            ("NODE", "SERVICE", "PORT", "STATE", "READY", "EXIT", "RESTARTS", "LAST SEEN"),
            [_cells(row) for row in rows],
        )
    click.echo()
    print_table(
        ("NODE", "DOCKER", "SLURM", "REASON"),
        [
            (
                node.name,
                node.container,
                visible(node.slurm_state or "-") + (" (not responding)" if node.responding is False else ""),
                visible(node.reason or "-"),
            )
            for node in found.nodes
        ],
    )
    if found.pending:
        click.echo()
        print_table(
            ("PENDING", "PARTITION", "JOBS", "REASON"),
            [
                (
                    group.jobs,
                    visible(group.partition),
                    visible(",".join(group.job_ids[:3])) + (",..." if group.jobs > 3 else ""),
                    visible(group.reason),
                )
                for group in found.pending
            ],
        )
    if found.errors:
        click.echo("\nPROBLEMS")
        for error in found.errors:
            click.echo(f"- {error}")


def _remarkable(row: Daemon, found: Status) -> bool:
    others = {other.fail_reason for other in found.daemons if other.node == row.node and other is not row}
    return bool(row.restarts or (row.fail_reason and row.fail_reason not in others))


def _cells(row: Daemon) -> tuple[object, ...]:
    ending = f"signal {row.exit_signal}" if row.exit_signal else row.exit_code
    seen = f"{row.last_seen[:19]}Z" if row.last_seen else "-"
    return (
        row.node,
        row.service,
        row.port or "-",
        row.state + (" (gave up)" if row.gave_up else ""),
        {True: "yes", False: "no", None: "-"}[row.http_ready],
        "-" if ending is None else ending,
        "-" if row.restarts is None else row.restarts,
        f"{seen} (stale)".removeprefix("- ") if row.stale else seen,
    )


@click.command(cls=Command)
@output_option
@pass_app
def doctor(app: App, output: str) -> None:
    """Check Docker, cgroups, inotify, disk, images and host DNS. Exits with 1 if no cluster could run.

    $ sind doctor
    """
    from sind_monitoring.status.doctor import examine

    findings = examine(lambda: app.engine, offline=app.offline)
    if output == "json":
        print_json(findings)
    else:
        for finding in findings:
            click.echo(f"{MARKS[finding.status]} {finding.name}: {finding.detail}")
            if finding.remediation:
                click.echo(f"    fix: {finding.remediation}")
    if any(finding.status == "failed" for finding in findings):
        click.get_current_context().exit(1)
