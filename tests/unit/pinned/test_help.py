"""The help of the groups of commands. test_main.py checks that of each command."""

import re

import click

from scripts.command_reference import leaves
from sind_monitoring.cli.main import sind
from tests.support.pinned import assert_pinned, sections


def test_the_groups_help_and_each_command_s_flags():
    commands = list(leaves(sind, click.Context(sind, info_name="sind", terminal_width=100)))
    # click keeps the flags of its help option from the first context that asked, in whichever test.
    groups = {
        ctx.parent.command_path: re.sub(r".*--help .*\n", "", ctx.parent.get_help()) for _, ctx in commands
    }
    flags = (
        " ".join(
            [
                ctx.command_path,
                *sorted(flag for option in command.params for flag in option.opts if flag[0] == "-"),
            ]
        )
        for command, ctx in commands
    )
    assert_pinned("help.txt", sections({**dict(sorted(groups.items())), "flags": "\n".join(flags)}))
