"""The command line, where it needs no Docker."""

import json
import subprocess
import sys

import click
import pytest

from scripts import command_reference
from sind_monitoring import __version__
from sind_monitoring.cli import main
from sind_monitoring.cli.common import App
from tests.support.sind import Sind

NO_DOCKER = {"DOCKER_HOST": "unix:///no/such/docker.sock"}


@pytest.fixture
def offline(tmp_path):
    return Sind(tmp_path, env=NO_DOCKER)


def test_every_command_loads_and_says_what_it_does():
    found = command_reference.leaves(main.sind, click.Context(main.sind, info_name="sind"))
    commands = {ctx.command_path: command for command, ctx in found}
    assert {"sind create cluster", "sind power cycle", "sind get munge-key"} <= commands.keys()
    assert [path for path, command in commands.items() if not command.help] == []
    gets = [command for path, command in commands.items() if path.startswith("sind get ")]
    assert all("output" in [param.name for param in command.params] for command in gets)


def test_the_reference_is_current():
    assert command_reference.PAGE.read_text() == command_reference.page(), (
        "run python -m scripts.command_reference"
    )


def test_help_imports_nothing_heavy():
    program = "import sys; from sind_monitoring.cli.main import run; run(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "click" in loaded
    assert {"docker", "requests", "jinja2", "yaml", "msgspec", "rich"}.isdisjoint(loaded)


def test_version(offline):
    assert offline.run("version").stdout == f"sind-monitoring {__version__}\n"
    found = offline.json("version")
    assert found["version"] == __version__
    assert found["platform"] in ("linux/amd64", "linux/arm64")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("create cluster", "cannot reach Docker at unix:///no/such/docker.sock"),
        ("create cluster My_Cluster", 'cluster name "My_Cluster"'),
        ("--realm= get clusters", 'realm name ""'),
        ("create cluster --config missing.yaml", "missing.yaml"),
        ("create cluster --wait soon", '"soon" is not a duration'),
        ("create cluster --monitoring=perhaps", "--monitoring takes true or false"),
        ("create cluster --stack lite", "add --monitoring"),
        ("creat cluster", 'did you mean "create"?'),
        ("get clusters -o yaml", "'yaml' is not one of 'human', 'json'"),
        ("exec sinfo -N", "a command goes after --"),
        ("exec dev", "write it after --"),
        ("delete cluster dev --all", "give a name or --all"),
    ],
)
def test_bad_input_gets_one_line(offline, arguments, words):
    result = offline.run(*arguments.split(), code=1)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert words in result.stderr


def test_an_unknown_docker_context_is_not_taken_for_the_local_engine(offline):
    assert "no context" in offline.error(
        "get", "clusters", env={"DOCKER_HOST": "", "DOCKER_CONTEXT": "no-such"}
    )


def test_doctor_without_docker_fails_with_the_fix(offline):
    (check,) = json.loads(offline.run("doctor", "-o", "json", code=1).stdout)
    assert (check["name"], check["status"]) == ("engine", "failed")
    assert "start Docker" in check["remediation"]


@pytest.mark.parametrize(
    ("flag", "key", "variable", "expected"),
    [("a", "b", "c", "a"), (None, "b", "c", "b"), (None, "", "c", "c"), (None, None, "", "sind")],
)
def test_realm_precedence(monkeypatch, flag, key, variable, expected):
    monkeypatch.setenv("SIND_REALM", variable)
    app = App()
    app.realm_flag = flag
    assert app.realm_name(key) == expected
