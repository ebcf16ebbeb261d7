"""The parameters that describe a cluster, which `create cluster` and `render` share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sind_monitoring.cli.common import F, cluster_argument
from sind_monitoring.cli.help import Command
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.services import STACK_CHOICES

if TYPE_CHECKING:
    from sind_monitoring.config.model import ClusterSpec

FILE_NAME = 'the name in the file, else "default"'


class TakesMonitoring(Command):
    """Takes `--monitoring=false` too, while a bare `--monitoring` never swallows the name after it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        plain = []
        for word in args:
            flag, equals, value = word.partition("=")
            if flag != "--monitoring" or not equals:
                plain.append(word)
            elif value.lower() in ("true", "t", "1", "yes", "on"):
                plain.append(flag)
            elif value.lower() not in ("false", "f", "0", "no", "off"):
                ctx.fail(f'--monitoring takes true or false, not "{value}"')
        return super().parse_args(ctx, plain)


stack_option = click.option(
    "--stack",
    type=click.Choice(STACK_CHOICES),
    default="auto",
    help="The monitoring stack, if the realm has none yet.",
)


def options(function: F) -> F:
    for option in (
        stack_option,
        click.option("--monitoring", is_flag=True, help="Collect metrics and logs."),
        click.option(
            "--config",
            metavar="FILE",
            help="The cluster file, or - for standard input [default: piped input].",
        ),
        cluster_argument(FILE_NAME),
    ):
        function = option(function)
    return function


def read(name: str | None, config: str | None, monitoring: bool, stack: str) -> ClusterSpec:
    from msgspec.structs import replace

    from sind_monitoring.config.load import load, load_piped
    from sind_monitoring.config.model import Monitoring
    from sind_monitoring.config.values import check_name
    from sind_monitoring.realm.choice import named_cluster
    from sind_monitoring.realm.names import DEFAULT_CLUSTER

    spec = load_piped() if config is None else load(config)
    if (chosen := named_cluster(name)) is not None:
        if name is None and spec.name not in (chosen, DEFAULT_CLUSTER):
            log.warning(
                'SIND_CLUSTER names the cluster "%s", in place of the file\'s "%s"', chosen, spec.name
            )
        spec = replace(spec, name=check_name("cluster", chosen))
    if monitoring and spec.monitoring is None:
        spec = replace(spec, monitoring=Monitoring())
    if stack != "auto" and spec.monitoring is None:
        raise InputError(f"--stack {stack} is for a monitored cluster", "add --monitoring")
    return spec
