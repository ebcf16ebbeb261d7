"""`sind demo`."""

import sys

import click

from sind_monitoring.cli import cluster_file, dashboard, report
from sind_monitoring.cli.common import App, cluster_argument, pass_app, wait_option
from sind_monitoring.cli.help import Command
from sind_monitoring.console import activity, log
from sind_monitoring.services import StackChoice

SINCE = 3600


@click.command(cls=Command)
@cluster_argument('"demo"')
@click.option("--seed", type=int, default=1, show_default=True, help="The random seed.")
@cluster_file.stack_option
@click.option(
    "--out",
    metavar="FILE",
    help="Write a report instead [default without a terminal: demo.html].",
)
@dashboard.browser_options
@wait_option
@pass_app
def demo(
    app: App,
    cluster: str | None,
    seed: int,
    stack: StackChoice,
    out: str | None,
    port: int,
    browse: bool,
    wait: float,
) -> None:
    """Create a cluster with two minutes of jobs, and show its dashboards.

    Jobs hog CPU and memory, queue up and fail, and one node is drained. The cluster stays until you delete
    it.

    $ sind demo
    """
    from sind_monitoring import reporting
    from sind_monitoring.cluster.create import Options, create_cluster
    from sind_monitoring.config.values import check_name
    from sind_monitoring.experiments import demo as show
    from sind_monitoring.realm.choice import named_cluster
    from sind_monitoring.waiting import Deadline

    named = named_cluster(cluster)
    name = "demo" if named is None else check_name("cluster", named)
    spec, workload = show.spec(name), show.workload(seed)
    if out is None and not (port or sys.stderr.isatty()):
        out = "demo.html"  # Nobody is there to end a server.
    if out is not None:
        report.check_destination(out)
    realm = app.realm()
    create_cluster(realm, app.images(), spec, Options(stack, "volume", wait))
    try:
        with activity("Starting the workload"):
            deadline = Deadline(wait)
            show.start(realm, spec, workload, deadline)
            show.wait_until_seen(realm, name, deadline)
        if out is None:
            dashboard.show(realm, name, since=SINCE, refresh=5, port=port, browse=browse)
        else:
            report.save(reporting.build(realm, name, SINCE), out)
    finally:
        where = f" --realm {realm.name}" if app.realm_flag else ""
        log.info("The cluster keeps running: see it with sind dashboard %s%s", name, where)
        log.info("Remove it with %s", realm.names.deletion(f"cluster {name}"))
