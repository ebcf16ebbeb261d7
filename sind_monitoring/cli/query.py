"""`sind query`."""

import math

import click

from sind_monitoring.cli.common import App, Duration, output_option, pass_app
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json, print_table
from sind_monitoring.console import log
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.formats import table
from sind_monitoring.query.model import MetricData

SHORTEST_STEP = 15
STEPS = 240
MOST_STEPS = 11_000  # Prometheus's limit


@click.command(cls=Command)
@click.argument("promql")
@click.option("--since", type=Duration(), help="Show the values of this past period.")
@click.option("--step", type=Duration(), help="The time between values [default: 15s or more].")
@click.option("--wait", type=Duration(), help="Retry this long while the result is empty, then fail.")
@output_option
@pass_app
def query(
    app: App, promql: str, since: float | None, step: float | None, wait: float | None, output: str
) -> None:
    """Run a PromQL query on the realm's Prometheus.

    To ask about one cluster, match its label: {cluster="dev"}. The JSON is the `data` object of Prometheus's
    API.

    $ sind query --since 10m slurm_jobs_running
    $ sind query --wait 1m 'slurm_nodes_idle == 2'
    """
    from sind_monitoring.query.prometheus import metrics, stopped_collectors, until_found

    if not promql.strip():
        raise InputError("the query is empty", "give one such as slurm_nodes_idle")
    if promql.encode(errors="replace").decode() != promql:
        raise InputError("the query is not UTF-8", "check the terminal's encoding")
    pace = choose_step(since, step)
    realm = app.realm()
    inventory = realm.inventory()
    source = metrics(realm, inventory)
    if inventory.address("prometheus"):
        for sentence in stopped_collectors(inventory):
            log.warning("%s", sentence)

    def ask() -> MetricData:
        if since is None:
            return source.instant(promql)
        # The last step is now, whatever the step.
        end = round(realm.now(inventory) * 1000)
        start = end - int(since * 1000 // round(pace * 1000)) * round(pace * 1000)
        return source.range(promql, start / 1000, end / 1000, pace)

    data = until_found(ask, wait or 0)
    if output == "json":
        print_json(data)
    elif data["result"]:
        print_table(*table(data))
    if data["result"]:
        return
    if wait is not None:
        raise SindError(f"the result is still empty after {wait:g}s", "check the names, or raise --wait")
    log.info("No series match. New samples take up to a scrape interval to arrive; --wait 1m waits for them.")


def choose_step(since: float | None, step: float | None) -> float:
    if since is None:
        if step is not None:
            raise InputError("--step needs a range", "add --since, such as --since 10m")
        return 0
    if since <= 0:
        raise InputError("--since is zero", "give a duration such as 10m, or leave it out for the present")
    if step is None:
        return SHORTEST_STEP * math.ceil(since / SHORTEST_STEP / STEPS)
    least = math.ceil(since / MOST_STEPS * 1000) / 1000
    if step < least:
        raise InputError(f"--step {step:g}s gives more than {MOST_STEPS} values", f"use at least {least:g}s")
    return round(step, 3)
