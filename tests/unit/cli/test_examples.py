"""Every command's help ends with examples that can be typed as they stand."""

import re
import shlex
from itertools import takewhile

import click
import pytest

from scripts.command_reference import walk
from sind_monitoring.cli.main import sind

COMMANDS = {ctx.command_path: ctx for ctx in walk(click.Context(sind, info_name="sind"))}


def parse(example):
    """Parses the example's sind command without running it, and returns that command's path."""
    line = shlex.split(re.search(r"\bsind\b[^)]*", example)[0])
    name, *words = takewhile(lambda word: word not in ("|", ">", ">>"), line)
    ctx = sind.make_context(name, words)
    while isinstance(ctx.command, click.Group):
        name, command, words = ctx.command.resolve_command(ctx, [*ctx._protected_args, *ctx.args])
        ctx = command.make_context(name, words, ctx)
    return ctx.command_path


@pytest.mark.parametrize("path", COMMANDS)
def test_help_ends_with_examples_that_parse(path):
    _, _, text = COMMANDS[path].get_help().partition("\n\nExamples:\n")
    examples = text.splitlines()
    assert examples, 'give it cls=Command, and end its docstring with a line such as "$ sind ..."'
    for example in examples:
        assert re.fullmatch(r"  \S.{,77}", example)
        assert f"{parse(example)} ".startswith(f"{path} ")


@pytest.mark.parametrize("example", ["sind job lst", "sind job list --status failed", "sind drain"])
def test_a_wrong_example_is_noticed(example):
    with pytest.raises(click.UsageError):
        parse(example)
