"""`sind create`, `sind delete` and `sind upgrade`."""

import time
from typing import Any

import click

from sind_monitoring.cli import cluster_file
from sind_monitoring.cli.common import (
    NO_GUESS,
    App,
    Duration,
    cluster_argument,
    cluster_option,
    global_options,
    pass_app,
    pull_option,
    wait_option,
)
from sind_monitoring.cli.help import Group
from sind_monitoring.console import log
from sind_monitoring.services import STACK_CHOICES, StackChoice

keep_option = click.option("--keep-on-failure", is_flag=True, help="Do not roll back after a failure.")
flush_option = click.option(
    "--flush-timeout",
    type=Duration(),
    default="30s",
    help="How long unsent metrics and logs may take to forward [default: 30s].",
)


@click.group(cls=Group)
@global_options
def create() -> None:
    """Create a cluster, or add workers to one.

    $ sind create cluster --monitoring
    $ sind create worker --count 2
    """


@create.command("cluster", cls=cluster_file.TakesMonitoring)
@cluster_file.options
@wait_option
@click.option(
    "--data",
    metavar="PATH|volume",
    help="The host folder, or a Docker volume, at /data [default: this folder].",
)
@pull_option
@keep_option
@pass_app
def create_cluster_(
    app: App,
    cluster: str | None,
    config: str | None,
    monitoring: bool,
    stack: StackChoice,
    wait: float,
    data: str | None,
    pull: bool,
    keep_on_failure: bool,
) -> None:
    """Create a cluster, by default of one controller and one worker.

    $ sind create cluster dev --config cluster.yaml --monitoring
    """
    started = time.monotonic()
    spec = cluster_file.read(cluster, config, monitoring, stack)
    if spec.storage and data is not None:
        log.warning("--data is ignored, as the cluster file has a storage key")

    from sind_monitoring.cluster.create import Options, create_cluster
    from sind_monitoring.cluster.preflight import check_spec

    check_spec(spec)  # a bad file is named even where Docker is missing
    realm = app.realm(spec.realm)
    create_cluster(realm, app.images(pull=pull), spec, Options(stack, data, wait, keep_on_failure))
    log.info('Cluster "%s" is ready after %.1fs', spec.name, time.monotonic() - started)


@create.command()
@cluster_argument()
@click.option("--count", type=click.IntRange(1), default=1, help="How many [default: 1].")
@click.option("--image", metavar="IMAGE", help="Their image.")
@click.option("--cpus", type=int, help="CPUs per worker.")
@click.option("--memory", metavar="SIZE", help="Memory per worker.")
@click.option("--tmp-size", metavar="SIZE", help="The size of /tmp.")
@click.option("--unmanaged", is_flag=True, help="Start no slurmd, and leave them out of slurm.conf.")
@click.option("--cap-add", multiple=True, metavar="NAME", help="Add a capability.")
@click.option("--cap-drop", multiple=True, metavar="NAME", help="Drop a capability.")
@click.option("--device", "devices", multiple=True, metavar="PATH", help="Add a host device.")
@click.option("--security-opt", multiple=True, metavar="OPTION", help="Add a Docker security option.")
@click.option("--gres", multiple=True, metavar="GRES", help="Add a GRES.")
@click.option("--features", "--feature", multiple=True, metavar="NAMES", help="Add features.")
@click.option("--sockets", type=int, help="Sockets per worker.")
@click.option("--cores-per-socket", type=int, help="Cores per socket.")
@click.option("--threads-per-core", type=int, help="Threads per core.")
@click.option("--weight", type=int, help="Slurm's scheduling weight.")
@click.option(
    "--parameter", "parameters", multiple=True, metavar="KEY=VALUE", help="Any other node parameter."
)
@wait_option
@pull_option
@keep_option
@pass_app
def worker(
    app: App,
    cluster: str | None,
    count: int,
    unmanaged: bool,
    wait: float,
    pull: bool,
    keep_on_failure: bool,
    **flags: Any,
) -> None:
    """Add workers to a cluster.

    Options override the cluster file's defaults.

    $ sind create worker --count 2 --gres gpu:a100:2
    """
    from sind_monitoring.cluster.workers import create_workers
    from sind_monitoring.config.values import hardware

    for listed in ("cap_add", "cap_drop", "devices"):
        flags[listed] = [item for given in flags[listed] for item in given.split(",")]
    flags["parameters"] = dict(given.partition("=")[::2] for given in flags["parameters"])
    create_workers(
        app.realm(),
        app.images(pull=pull),
        app.cluster(cluster),
        count=count,
        adjust=lambda base: hardware(base, **flags),
        managed=not unmanaged,
        wait=wait,
        keep_on_failure=keep_on_failure,
    )


@click.group(cls=Group)
@global_options
def delete() -> None:
    """Delete a cluster, some workers, or the whole realm.

    $ sind delete cluster dev
    """


@delete.command("cluster")
@cluster_argument(NO_GUESS)
@click.option("--all", "everything", is_flag=True, help="Delete every cluster of the realm.")
@flush_option
@pass_app
def delete_cluster_(app: App, cluster: str | None, everything: bool, flush_timeout: float) -> None:
    """Delete a cluster.

    Deleting the realm's last one also deletes its metrics and logs.

    $ sind delete cluster dev
    """
    if everything and cluster is not None:
        raise click.UsageError("give a name or --all, not both", click.get_current_context())

    from sind_monitoring.cluster.delete import delete_cluster
    from sind_monitoring.config.values import check_name

    name = None if everything else check_name("cluster", app.cluster(cluster, guess=False))
    delete_cluster(app.realm(), app.images(), name, flush=flush_timeout)


@delete.command("realm")
@flush_option
@pass_app
def delete_realm(app: App, flush_timeout: float) -> None:
    """Delete all of the realm's clusters, metrics and logs, as delete cluster --all does.

    $ sind delete realm --realm ci
    """
    from sind_monitoring.cluster.delete import delete_cluster

    delete_cluster(app.realm(), app.images(), None, flush=flush_timeout)


@delete.command("worker")
@click.argument("nodes", nargs=-1, required=True)
@cluster_option(NO_GUESS)
@pass_app
def delete_worker(app: App, nodes: tuple[str, ...], cluster: str | None) -> None:
    """Delete workers, and keep their metrics and logs.

    $ sind delete worker 'worker-[2-5].dev'
    """
    from sind_monitoring.cluster.workers import delete_workers

    delete_workers(app.realm(), app.images(), app.nodes(nodes, cluster, guess=False))


@click.group(cls=Group)
@global_options
def upgrade() -> None:
    """Upgrade or repair the monitoring stack.

    $ sind upgrade monitoring
    """


@upgrade.command()
@click.option("--stack", type=click.Choice(STACK_CHOICES), default="auto", help="Change to this stack.")
@wait_option
@pull_option
@keep_option
@pass_app
def monitoring(app: App, stack: StackChoice, wait: float, pull: bool, keep_on_failure: bool) -> None:
    """Replace outdated monitoring services, and repair broken ones. Their data is kept.

    $ sind upgrade monitoring --stack full
    """
    from sind_monitoring.cluster.upgrade import upgrade_stack

    kind = None if stack == "auto" else stack
    upgrade_stack(app.realm(), app.images(pull=pull), kind, wait=wait, keep_on_failure=keep_on_failure)
