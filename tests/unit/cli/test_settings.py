"""The SIND_* variables, the options that they stand for, and the spellings of the Go program sind."""

import json
import math
import re

import click
import pytest

from scripts.command_reference import leaves
from sind_monitoring import __version__, console
from sind_monitoring.api import Cluster
from sind_monitoring.cli import main
from sind_monitoring.cli.common import Duration
from sind_monitoring.cluster import power
from tests.support.fake_realm import PLAIN, make_repeatable, realm_after, sind

COMMANDS = {
    ctx.command_path.removeprefix("sind "): command
    for command, ctx in leaves(main.sind, click.Context(main.sind, info_name="sind"))
}


@pytest.fixture
def docker(monkeypatch, tmp_path):
    make_repeatable(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(console, "style", "auto")
    return realm_after(PLAIN).copy()


def parsed(path, *words):
    """The values that a command would get. Required ones may be left out."""
    return COMMANDS[path].make_context(path, list(words), resilient_parsing=True).params


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("OUTPUT", "yaml"), ("VERBOSE", "loud"), ("VERBOSE", "-1"), ("WAIT", "soon"), ("PULL", "perhaps")),
        *(("PROGRESS", "fancy"), ("PROGRESS_LOG", "no/such/folder"), ("LOG_TIMESTAMPS", "perhaps")),
    ],
)
def test_a_bad_variable_is_named_and_an_empty_one_is_unset(docker, monkeypatch, name, value):
    line = "get clusters" if name == "OUTPUT" else "create worker"
    monkeypatch.setenv(f"SIND_{name}", value)
    (said,) = sind(docker, line, code=1).stderr.splitlines()
    assert f"SIND_{name}" in said
    assert "Usage:" in sind(docker, f"{line} --help").stdout
    monkeypatch.setenv(f"SIND_{name}", "")
    sind(docker, line)


def test_the_output_format(docker, monkeypatch):
    as_json = sind(docker, "get clusters -o json").stdout
    assert json.loads(as_json)[0]["name"] == "dev"
    assert sind(docker, "get -o json clusters").stdout == as_json
    monkeypatch.setenv("SIND_OUTPUT", "json")
    assert sind(docker, "get clusters").stdout == as_json
    for line in ("get clusters -o human", "get -o human clusters", "get -o json clusters -o human"):
        assert sind(docker, line).stdout.startswith("NAME")
    assert [path for path in COMMANDS if parsed(path).get("output") == "human"] == ["report"]


def test_only_waits_for_readiness_take_the_variable_and_have_no_limit_at_0(monkeypatch):
    waiting = [path for path, command in COMMANDS.items() if "wait" in [one.name for one in command.params]]
    others = ["query", "verify", "export", "rollout", "validate"]
    assert (parsed("create cluster")["wait"], parsed("power unfreeze")["wait"]) == (300, None)
    monkeypatch.setenv("SIND_WAIT", "10M")
    for path in waiting:
        expected = (None, 0) if path in others else (600, math.inf)
        assert (parsed(path)["wait"], parsed(path, "--wait", "0")["wait"]) == expected, path
    assert Cluster(wait=0)._options.wait == math.inf


def test_every_duration_takes_slurm_s_forms_in_any_case():
    for path, command in COMMANDS.items():
        for option in command.params:
            if option.name in ("wait", "since", "deadline", "step") or str(option.name).endswith("timeout"):
                assert isinstance(option.type, Duration), path
            if isinstance(option.type, Duration):
                for text, seconds in (("01:30:00", 5400), ("2-00:00:00", 172800), ("1H30M", 5400)):
                    assert parsed(path, option.opts[0], text)[option.name] == seconds


def test_offline_the_variable_for_pulls_is_ignored_and_the_flag_refused(docker, monkeypatch):
    monkeypatch.setenv("SIND_PULL", "1")
    monkeypatch.setenv("SIND_OFFLINE", "0")
    assert parsed("create cluster")["pull"]
    sind(docker, "create worker --offline")
    assert "offline" in sind(docker, "create worker --offline --pull", code=1).stderr


def test_verbosity(docker, monkeypatch):
    def level(options):
        sind(docker, f"get clusters {options}")
        return console.log.handlers[0].level

    assert [level(options) for options in ("-vv", "", "-q", "--progress none")] == [10, 20, 30, 30]
    monkeypatch.setenv("SIND_PROGRESS", "none")
    assert [level(""), level("--progress plain")] == [30, 20]
    monkeypatch.setenv("SIND_VERBOSE", "2")
    assert [level(""), level("-q")] == [10, 30]
    monkeypatch.setenv("SIND_VERBOSE", "0")
    assert level("") == 30


def test_the_progress_log_gets_what_quiet_hides(docker, monkeypatch, tmp_path):
    assert sind(docker, "render --out out -q --progress-log log").stderr == ""
    monkeypatch.setenv("SIND_PROGRESS_LOG", "log")
    monkeypatch.setenv("SIND_LOG_TIMESTAMPS", "1")
    said = sind(docker, "render --out out").stderr
    first, second = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (first["level"], first["message"][:5]) == ("info", "Wrote")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", second["time"])
    assert said == f"{second['time']} {second['message']}\n"


def test_other_spellings(docker):
    assert sind(docker, "--version").stdout == sind(docker, "version").stdout
    assert json.loads(sind(docker, "version --json").stdout)["version"] == __version__
    for words in ("", "job", "job wait", "exec"):
        assert sind(docker, f"help {words}").stdout == sind(docker, f"{words} --help").stdout
    assert 'did you mean "wait"' in sind(docker, "help job wiat", code=1).stderr
    assert 'no command "more"' in sind(docker, "help status more", code=1).stderr
    sind(docker, "power off worker-0.dev")
    assert [one.name for one in docker.all_containers.values() if one.state != "running"] == [
        "lab-dev-worker-0"
    ]
    sind(docker, "delete realm")
    assert [*docker.all_containers, *docker.all_volumes, *docker.all_networks] == []


@pytest.mark.parametrize(
    ("word", "instead"), [("ssh", "sind enter"), ("mcp", "-o json"), ("ui", "dashboard")]
)
def test_a_missing_command_names_what_to_use(docker, word, instead):
    (said,) = sind(docker, f"{word} start --port 1", code=1).stderr.splitlines()
    assert instead in said


@pytest.mark.parametrize(("option", "awaited"), [("", []), ("--wait 1m", [{"worker-0"}])])
def test_unfreeze_waits_only_when_asked(docker, monkeypatch, option, awaited):
    seen = []
    monkeypatch.setattr(power, "_bring_up", lambda change, cluster, names: seen.append(names))
    sind(docker, "power freeze worker-0.dev")
    sind(docker, f"power unfreeze worker-0 {option}")
    assert seen == awaited
    assert {one.state for one in docker.all_containers.values()} == {"running"}
