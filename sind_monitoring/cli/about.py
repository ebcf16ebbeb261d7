"""`sind version` and `sind completion`."""

import platform

import click
from click.shell_completion import get_completion_class

from sind_monitoring import __version__
from sind_monitoring.cli.common import output_option
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json


@click.command(cls=Command)
@output_option
def version(output: str) -> None:
    """Print the version.

    $ sind version
    """
    if output == "json":
        print_json({"name": "sind-monitoring", "version": __version__, "python": platform.python_version()})
    else:
        click.echo(f"sind-monitoring {__version__}")


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the shell completion script, for a line in ~/.bashrc or the like.

    $ eval "$(sind completion bash)"
    """
    root = ctx.find_root()
    program = root.info_name or "sind"
    writer = get_completion_class(shell)
    assert writer is not None
    variable = f"_{program}_COMPLETE".replace("-", "_").replace(".", "_").upper()
    click.echo(writer(root.command, {}, program, variable).source())
