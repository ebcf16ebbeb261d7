"""The shape of every command's JSON, and the labels of our own series. See tests/support/pinned.py."""

import json
import re

import click
import pytest

from scripts.command_reference import leaves
from sind_monitoring.cli import main
from tests.support.jobs import submit_all
from tests.support.pinned import FOLDER, REMEDY, REPIN, assert_pinned
from tests.support.sind import eventually

# Each command, with the arguments that it needs. JOB is a job that has failed.
COMMANDS = {
    **dict.fromkeys(
        ("doctor", "health", "health worker-0", "images list", "job list", "status", "version"), ""
    ),
    **{
        f"get {kind}": ""
        for kind in ("alerts", "cluster", "clusters", "dns", "mesh", "monitoring", "munge-key")
    },
    **{
        f"get {kind}": "" for kind in ("auth-key", "coredns-config", "networks", "nodes", "realms", "volumes")
    },
    **{f"job {verb}": "JOB" for verb in ("cancel", "logs", "status", "wait")},
    "get logs": "-n 1",
    "get node": "worker-0",
    "query": "sind_node_up",
    "report": "--since 5m",
    "validate": "--nodes worker-1",
    "verify": "--since 1m --wait 1s",
}
# Objects whose keys are data.
MAPS = (".labels", ".metric", ".jobs")
TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "list"}

# Series that depend on the host's cgroups or on an event. tests/unit/pinned has their names.
UNCERTAIN = re.compile(
    r"sind_(node|unit|job)_(cpu_(limit|throttled)|memory_(charged|unreclaimable|peak|limit)|oom|io)_.*"
    r"|.*_skipped_.*|.*_power_action_.*"
)


@pytest.fixture
def ask(shared, monkeypatch, capsys):
    """Gives a command's JSON, whatever its exit code."""
    monkeypatch.setenv("SIND_REALM", shared.realm)

    def call(*arguments):
        main.run([*arguments, "-o", "json"])
        printed = capsys.readouterr()
        assert printed.out, printed.err
        return json.loads(printed.out)

    return call


@pytest.fixture(scope="module")
def failed_job(shared):
    """The id of an array's task that has failed. Meanwhile one job runs, and one waits."""
    jobs = {
        "failed": ("srun sleep 1; exit 3", "--array=1", "--mem=20", "--nodelist=worker-0"),
        "running": ("sleep infinity", "--mem=20", "--nodelist=worker-0"),
        "waiting": ("true", "--hold"),
    }
    ids = submit_all(shared, jobs, user="alice")
    shared.run("job", "wait", ids["failed"], code=3)
    yield f"{ids['failed']}_1"
    shared.sh(f"scancel {ids['running']} {ids['waiting']}")
    eventually(lambda: not shared.sh("squeue -h"))


def shape(value, path):
    """Yields the path and the type of each part that is not null. An object's type is its keys."""
    if isinstance(value, dict):
        is_map = path.endswith(MAPS)
        yield path, "map" if is_map else f"{{{' '.join(sorted(value))}}}"
        for key, part in value.items():
            yield from shape(part, f"{path}.{'*' if is_map else key}")
    elif value is not None:
        yield path, TYPES[type(value)]
        for part in value if isinstance(value, list) else ():
            yield from shape(part, f"{path}[]")


def test_the_labels_of_our_series(ask, failed_job):
    common = {"__name__", "realm", "cluster", "node", "role", "job", "instance"}

    def labels_by_name():
        found = {}
        for series in ask("query", 'last_over_time({__name__=~"sind_.+", cluster="default"}[5m])')["result"]:
            if not UNCERTAIN.fullmatch(name := series["metric"]["__name__"]):
                assert common <= series["metric"].keys()
                found.setdefault(name, set()).update(series["metric"].keys() - common)
        # Only a worker that is out of service has this one.
        found.get("sind_slurm_node_state", set()).discard("reason")
        return found

    def with_the_jobs():
        found = labels_by_name()
        assert found.keys() >= {"sind_job_processes", "sind_slurm_jobs_pending"}
        assert "array_task" in found.get("sind_job_record_memory_peak_bytes", ())
        return found

    lines = (
        f"{name}{{{', '.join(sorted(own))}}}\n" for name, own in sorted(eventually(with_the_jobs).items())
    )
    assert_pinned("series.txt", "".join(lines))


def test_the_shape_of_each_command_s_json(ask, failed_job):
    """Other tests decide which lists are empty and what is null, so only what both sides have is compared."""
    found = {
        fact
        for command, arguments in COMMANDS.items()
        for fact in shape(ask(*command.split(), *arguments.replace("JOB", failed_job).split()), f"{command} ")
    }
    if REPIN:
        assert_pinned("json.txt", "".join(f"{path}: {kind}\n" for path, kind in sorted(found)))
    pinned = {tuple(line.split(": ")) for line in (FOLDER / "json.txt").read_text().splitlines()}
    paths = {path for path, _ in pinned}
    assert {f"{command} " for command in COMMANDS} <= paths, REMEDY
    assert sorted(fact for fact in found - pinned if fact[0] in paths) == [], REMEDY


def test_no_command_with_json_is_left_out():
    commands = leaves(main.sind, click.Context(main.sind, info_name="sind"))
    with_json = {
        ctx.command_path.removeprefix("sind ")
        for command, ctx in commands
        if any(option.name == "output" for option in command.params)
    }
    # These need a file. Their own tests hold them to their schemas.
    assert with_json - COMMANDS.keys() - {"apply", "compare", "workload run"} == set()
