"""`sind version`, `sind help` and `sind completion`."""

import platform
import sys

import click
from click.shell_completion import get_completion_class

from sind_monitoring import __version__
from sind_monitoring.cli.common import output_option
from sind_monitoring.cli.help import Command
from sind_monitoring.cli.output import print_json

DOCKER_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@click.command(cls=Command)
@output_option
@click.option("--json", "as_json", is_flag=True, help="The same as -o json.")
def version(output: str, as_json: bool) -> None:
    """Print the version.

    $ sind version
    """
    if as_json or output == "json":
        machine = platform.machine()
        host = f"{sys.platform}/{DOCKER_ARCHITECTURES.get(machine, machine)}"
        python = platform.python_version()
        print_json({"name": "sind-monitoring", "version": __version__, "python": python, "platform": host})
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


@click.command("help", cls=Command)
@click.argument("words", metavar="[COMMAND]...", nargs=-1)
@click.pass_context
def show_help(ctx: click.Context, words: tuple[str, ...]) -> None:
    """Show a command's help.

    $ sind help job wait
    """
    ctx = ctx.find_root()
    for word in words:
        if not isinstance(ctx.command, click.Group) or word.startswith("-"):
            ctx.fail(f'no command "{word}"')
        _, command, _ = ctx.command.resolve_command(ctx, [word])
        assert command is not None
        ctx = click.Context(command, ctx, word)
    click.echo(ctx.get_help())
