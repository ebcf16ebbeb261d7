"""Every command finds its cluster in the same way. The engine is a fake."""

import click
import pytest

from scripts.command_reference import leaves
from sind_monitoring.api import Cluster
from sind_monitoring.archive import export
from sind_monitoring.cli import main
from sind_monitoring.engine.client import Engine
from sind_monitoring.errors import InputError
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.state import Run, Watched
from tests.support.fake_realm import MONITORED, OTHER, REALM, make_repeatable, realm_after, sind

ONLY = (MONITORED,)
SEVERAL = (MONITORED, OTHER)
WITH_DEFAULT = (MONITORED, MONITORED.replace("dev", "default"))

# In these command lines, "@" is where CLUSTER may stand, and "%" where .CLUSTER may.
GUESSING = [
    "create worker @",
    "enter @",
    "exec @ --node worker-0% -- true",
    "export @",
    "get cluster @",
    "get auth-key @",
    "get munge-key @",
    "get node worker-0%",
    "health @",
    "health worker-0%",
    "job list",
    "job logs 1",
    "job status 1",
    "job wait 1",
    "logs worker-0%",
    "maintenance worker-0% off",
    "power on worker-0%",
    "power unfreeze worker-0%",
    "report @",
    "status @",
    "undrain worker-0%",
    "validate @ --nodes worker-0%",
    "verify @",
    "workload run trace.swf",
]
STOPPING = [
    "delete worker worker-0%",
    "drain worker-0%",
    "job cancel 1",
    "maintenance worker-0% on",
    "power cut *%",
    "power cycle worker-0%",
    "power freeze worker-0%",
    "power off worker-0%",
    "power reboot worker-0%",
    "power shutdown worker-[0]%",
    "restart worker-0% slurmd",
    "rollout worker-0% -- true",
]
# Those with a default of their own, which have tests below.
OWN_DEFAULT = [
    *("apply @ --config named.yaml", "create cluster @", "render @ --out out", "demo @", "dashboard @"),
    *("delete cluster @", "get nodes @", "get logs @ --node worker-0%", "get alerts @"),
]


@pytest.fixture(autouse=True)
def files(monkeypatch, tmp_path):
    make_repeatable(monkeypatch)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trace.swf").write_text("1 0 0 5 1 -1 -1 1 10 -1 1 1 1 1 1 1 -1 -1\n")
    (tmp_path / "named.yaml").write_text("kind: Cluster\nname: named\n")


def spell(line, *, argument="", suffix="", flag=""):
    line = line.replace("@", argument).replace("%", suffix and f".{suffix}")
    before, dashes, after = line.partition(" -- ")
    return f"{before} {flag and f'--cluster {flag}'}{dashes}{after}"


class Reached(BaseException):
    """Ends a command once it has chosen its cluster."""


def chosen(steps, line, variable="", at=(Inventory, "cluster")):
    """The cluster that a command line goes on to look up."""
    docker = realm_after(*steps).copy()

    def stop(_, name, *rest):
        raise Reached(name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIND_CLUSTER", variable)
        patch.setattr(*at, stop)
        # An export goes on without its cluster, to save what is left.
        patch.setattr(export, "export", lambda realm, images, name, *rest: stop(realm, name))
        try:
            pytest.fail(f"sind {line} chose no cluster: {sind(docker, line, code=None)}")
        except Reached as reached:
            return reached.args[0]


def test_no_command_that_takes_a_cluster_is_left_out():
    lines = [spell(line).split() for line in (*GUESSING, *STOPPING, *OWN_DEFAULT)]
    for command, ctx in leaves(main.sind, click.Context(main.sind, info_name="sind")):
        path = ctx.command_path.split()[1:]
        listed = any(words[: len(path)] == path for words in lines)
        assert listed == any("--cluster" in param.opts for param in command.params), path
        assert listed or {"cluster", "node", "nodes"}.isdisjoint(param.name for param in command.params), path


@pytest.mark.parametrize("line", [*GUESSING, *STOPPING])
def test_the_command_line_then_the_variable_then_default(line):
    assert chosen(WITH_DEFAULT, spell(line)) == "default"
    assert chosen(WITH_DEFAULT, spell(line), "dev") == "dev"
    assert chosen(SEVERAL, spell(line, flag="dev"), "other") == "dev"
    assert chosen(SEVERAL, spell(line, argument="dev", suffix="dev", flag="dev"), "other") == "dev"
    if "@" in line:
        assert chosen(SEVERAL, spell(line, argument="dev"), "other") == "dev"
    if "%" in line:
        assert chosen(SEVERAL, spell(line, suffix="dev"), "other") == "dev"


@pytest.mark.parametrize("line", GUESSING)
def test_the_only_cluster_is_taken_and_several_are_listed(line):
    assert chosen(ONLY, spell(line)) == "dev"
    said = sind(realm_after(*SEVERAL).copy(), spell(line), code=1).stderr
    assert "has the clusters dev, other; choose one with --cluster" in said


@pytest.mark.parametrize("line", [*STOPPING, "delete cluster"])
def test_what_stops_something_never_guesses(line):
    docker = realm_after(*ONLY).copy()
    before = {one.name: one.state for one in docker.all_containers.values()}
    said = sind(docker, spell(line), code=0 if line == "delete cluster" else 1).stderr
    assert 'no cluster "default"' in said
    assert "it has dev" in said
    assert {one.name: one.state for one in docker.all_containers.values()} == before


@pytest.mark.parametrize("line", [one for one in (*GUESSING, *STOPPING, *OWN_DEFAULT) if {"@", "%"} & {*one}])
def test_two_clusters_that_disagree_are_a_usage_error(line):
    said = sind(realm_after(*SEVERAL).copy(), spell(line, argument="dev", suffix="dev", flag="other"), code=1)
    assert all(words in said.stderr for words in ('"dev"', '"other"', "--help"))


def test_a_wildcard_for_the_cluster_is_narrowed_by_the_flag_alone(monkeypatch):
    def frozen(line):
        docker = realm_after(*SEVERAL).copy()
        sind(docker, line)
        return {one.name for one in docker.all_containers.values() if one.state == "paused"}

    assert frozen("power freeze worker-0.* --cluster dev") == {"lab-dev-worker-0"}
    monkeypatch.setenv("SIND_CLUSTER", "dev")
    assert frozen("power freeze worker-0.*") == {"lab-dev-worker-0", "lab-other-worker-0"}


def test_delete_cluster_takes_the_variable(monkeypatch):
    docker = realm_after(*SEVERAL).copy()
    monkeypatch.setenv("SIND_CLUSTER", "dev")
    sind(docker, "delete cluster")
    assert list(Realm(Engine(docker), REALM).inventory().clusters) == ["other"]


@pytest.mark.parametrize(
    ("given", "variable", "expected"), [("", "", None), ("", "dev", "dev"), ("--cluster dev", "other", "dev")]
)
def test_lists_cover_the_whole_realm_unless_a_cluster_is_named(monkeypatch, given, variable, expected):
    from sind_monitoring.query import search
    from sind_monitoring.stack import alert_list

    assert chosen(SEVERAL, f"get alerts {given}", variable, (alert_list, "read")) == expected
    with monkeypatch.context() as patch:
        patch.setattr(search, "unmonitored", lambda inventory, name: inventory.cluster(name or None))
        assert chosen(SEVERAL, f"get logs {given}", variable) == expected
    monkeypatch.setenv("SIND_CLUSTER", variable)
    rows = sind(realm_after(*SEVERAL).copy(), f"get nodes {given}").stdout.splitlines()[1:]
    assert {row.split()[1] for row in rows} == ({expected} if expected else {"dev", "other"})


@pytest.mark.parametrize(
    ("given", "variable", "expected"),
    [("", "", "named"), ("", "dev", "dev"), ("--cluster new", "dev", "new")],
)
def test_the_command_line_then_the_variable_then_the_file(monkeypatch, given, variable, expected):
    from sind_monitoring.cluster import preview

    line = f"--config named.yaml {given}"
    assert chosen(ONLY, f"apply {line}", variable) == expected
    assert chosen((), f"render --out out {line}", variable, (preview, "files")).name == expected
    docker = realm_after().copy()
    monkeypatch.setenv("SIND_CLUSTER", variable)
    said = sind(docker, f"create cluster --data volume {line}").stderr
    assert list(Realm(Engine(docker), REALM).inventory().clusters) == [expected]
    assert ("SIND_CLUSTER" in said) == (expected == variable)


@pytest.mark.parametrize(("variable", "expected"), [("", "dev"), ("other", "other")])
def test_the_dashboard_starts_with_any_monitored_cluster(variable, expected):
    assert chosen(SEVERAL, "dashboard", variable) == expected


def test_an_opened_run_is_the_only_cluster(monkeypatch):
    from sind_monitoring.query.jobs import stored

    run = Run("old", Watched("nightly", (), ""), 0, 1)
    monkeypatch.setattr(Realm, "run", lambda *_: run)
    assert chosen((), "job list", at=(stored, "jobs")) == "nightly"


def test_a_bad_variable_is_named(monkeypatch):
    docker = realm_after(*ONLY).copy()
    monkeypatch.setenv("SIND_CLUSTER", "My_Cluster")
    assert sind(docker, "status", code=1).stderr.startswith('Error: SIND_CLUSTER: cluster name "My_Cluster"')


def test_attach_chooses_as_the_commands_do(monkeypatch):
    def attach(steps, *name):
        docker = realm_after(*steps).copy()
        monkeypatch.setattr(Engine, "connect", lambda: Engine(docker))
        return Cluster.attach(*name, realm=REALM).name

    assert (attach(ONLY), attach(WITH_DEFAULT)) == ("dev", "default")
    with pytest.raises(InputError, match="has the clusters dev, other"):
        attach(SEVERAL)
    monkeypatch.setenv("SIND_CLUSTER", "other")
    assert (attach(SEVERAL), attach(SEVERAL, "dev")) == ("other", "dev")


@pytest.mark.parametrize(
    "nodes",
    [
        *("*!controller", "*.dev^controller.dev", "controller.dev,worker-0.dev!controller"),
        *("worker-0 --cluster dev,controller.dev", "controller --cluster *"),
    ],
)
def test_a_node_that_was_not_meant_is_never_stopped(monkeypatch, nodes):
    monkeypatch.setenv("SIND_CLUSTER", "dev")
    docker = realm_after(*SEVERAL).copy()
    sind(docker, f"power freeze {nodes}", code=1)
    assert "paused" not in {one.state for one in docker.all_containers.values()}


@pytest.mark.parametrize(
    "nodes", ["controller,worker-[0,1]!controller!worker-1", "worker-[0,1].dev&worker-0.dev"]
)
def test_the_operators_of_a_node_set(monkeypatch, nodes):
    monkeypatch.setenv("SIND_CLUSTER", "dev")
    docker = realm_after(*SEVERAL).copy()
    sind(docker, f"power freeze {nodes}")
    assert {one.name for one in docker.all_containers.values() if one.state == "paused"} == {
        "lab-dev-worker-0"
    }


@pytest.mark.parametrize("variable", ["", "prod", "lab"])
def test_a_remedy_deletes_nothing_in_another_realm(monkeypatch, variable):
    monkeypatch.setenv("SIND_REALM", variable)
    said = sind(realm_after(*ONLY).copy(), MONITORED, code=1).stderr
    assert said.endswith("remove it with sind delete cluster dev --realm lab\n")
