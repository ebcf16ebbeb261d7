"""The commands that the alerts advise can be typed as they stand."""

import re

import click
import pytest
import yaml

from sind_monitoring.cli.main import sind
from sind_monitoring.stack.alerts import rule_file, texts

PLACE = {"cluster": "dev", "node": "worker-1"}
ADVICE = {
    texts({"alertname": rule["alert"]} | PLACE | rule["labels"])[1]
    for group in yaml.safe_load(rule_file())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}
COMMANDS = {found for text in ADVICE for found in re.findall(r"\bsind (.+?)(?:,|\.$|\. | for | to )", text)}


def test_the_commands_are_found():
    assert {"status dev", "power on worker-1.dev", "get monitoring"} < COMMANDS


@pytest.mark.parametrize("line", sorted(COMMANDS))
def test_an_advised_command_parses(line):
    command, words = sind, line.split()
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), words.pop(0))
    assert command.make_context(line, words).args == []
