"""`sind get alerts`."""

import click

from sind_monitoring.cli.common import App, Duration, cluster_argument, output_option, pass_app
from sind_monitoring.cli.output import print_json, print_table
from sind_monitoring.console import log
from sind_monitoring.query.model import SECOND
from sind_monitoring.text import one_line, timestamp


@click.command()
@cluster_argument(None)
@click.option("--since", type=Duration(), help="Also show those that were resolved in this time, such as 1h.")
@output_option
@pass_app
def alerts(app: App, cluster: str | None, since: float | None, output: str) -> None:
    """Show the alerts of a cluster, or of the whole realm.

    STATE is "pending" until the condition has held for long enough, then "firing", and at last "resolved".
    In an opened export, the present is the end of its run. If no alert is found while a rule fails or a
    collector is down, that is an error.
    """

    from sind_monitoring.stack import alert_list

    found = alert_list.read(app.realm(), cluster, since)
    if output == "json":
        print_json(found)
    elif not found.alerts:
        more = ", and none was resolved in that time." if since else "; --since 1h adds the resolved ones."
        click.echo(f"No alert is firing or pending{more}")
    else:
        rows = (
            [
                *(_line(cell) for cell in (one.name, one.state, one.severity, one.cluster, one.node)),
                *(_time(moment) for moment in ([one.since, one.until] if since else [one.since])),
                _line(one.summary),
            ]
            for one in found.alerts
        )
        times = ["SINCE", "UNTIL"] if since else ["SINCE"]
        print_table(["NAME", "STATE", "SEVERITY", "CLUSTER", "NODE", *times, "SUMMARY"], rows)
        if advice := dict.fromkeys((one.name, one.advice) for one in found.alerts if one.advice):
            click.echo("\nADVICE")
            click.echo("\n".join(f"{_line(name)}: {_line(text)}" for name, text in advice))
    for warning in found.warnings:
        log.warning("%s", warning)


def _line(text: str) -> str:
    """A job chooses some of the labels."""
    return one_line(text) or "-"


def _time(seconds: float | None) -> str:
    return "-" if seconds is None else timestamp(round(seconds) * SECOND, 0)
