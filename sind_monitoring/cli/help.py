"""The classes of all commands and groups, which lay out their help."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click

PROMPT = "$ "

# A command's name: `module:attribute` within this package, and its line in the help.
Table = Mapping[str, tuple[str, str]]


class Command(click.Command):
    """Takes the lines of its docstring that start with "$ " as examples, and ends its help with them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        lines = inspect.cleandoc(self.help or "").splitlines()
        self.examples = [line.removeprefix(PROMPT) for line in lines if line.startswith(PROMPT)]
        self.help = "\n".join(line for line in lines if not line.startswith(PROMPT)).strip()

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_epilog(ctx, formatter)
        with formatter.section("Examples"):
            for example in self.examples:  # never wrapped, so that they can be pasted
                formatter.write(f"{'':{formatter.current_indent}}{example}\n")


class Group(Command, click.Group):
    command_class = Command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (args[0].startswith("-") or ctx.resilient_parsing or self.get_command(ctx, args[0])):
            ctx.fail(self.unknown(ctx, args[0]))
        return super().resolve_command(ctx, args)

    def unknown(self, ctx: click.Context, word: str) -> str:
        from sind_monitoring.text import nearest

        guess = f' (did you mean "{name}"?)' if (name := nearest(word, self.list_commands(ctx))) else ""
        return f'no command "{word}"{guess}'

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Gives each command's first sentence whole, where click would cut it at the end of the line."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, one.get_short_help_str(200)) for name, one in self.commands.items()])


class LazyGroup(Group):
    """Imports a command only when it is used. `sections` has a table of commands for each heading.

    `instead` says what to use for commands that a user may expect and that do not exist.
    """

    def __init__(
        self, *args: Any, sections: Mapping[str, Table], instead: Mapping[str, str] = {}, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.sections = sections
        self.instead = instead
        self.table = {name: row for table in sections.values() for name, row in table.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.table)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.table:
            return None
        module, attribute = self.table[cmd_name][0].split(":")
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), attribute)
        return command

    def unknown(self, ctx: click.Context, word: str) -> str:
        if word in self.instead:
            return f'no command "{word}"; {self.instead[word]}'
        return super().unknown(ctx, word)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.table))
        for heading, table in self.sections.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), line) for name, (_, line) in table.items()])
