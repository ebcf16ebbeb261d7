import logging
import math
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from sind_monitoring import __version__
from sind_monitoring.ci.action import host, install, runner, start
from sind_monitoring.engine.client import Engine
from sind_monitoring.errors import InputError
from sind_monitoring.realm import limits
from sind_monitoring.status import doctor
from tests.doubles.fake_docker import FakeDocker
from tests.doubles.runner_double import RunnerDouble, sudo_double

ROOT = Path(__file__).parents[3]
ACTIONS = ["action.yml", "cleanup/action.yml"]


def actionlint(*arguments, text=None):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on the PATH; conda-forge has it")
    ended = subprocess.run(["actionlint", *arguments], cwd=ROOT, input=text, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


def test_actionlint_accepts_the_workflows_and_their_use_of_the_actions():
    actionlint(*map(str, (ROOT / ".github/workflows").iterdir()))


@pytest.mark.parametrize("path", ACTIONS)
def test_actionlint_accepts_the_steps(path):
    """It does not look into a composite action's steps, so they are given to it as a job."""
    action = yaml.safe_load((ROOT / path).read_text())
    job = {
        "runs-on": "ubuntu-latest",
        "outputs": {name: one["value"] for name, one in action["outputs"].items()},
        "steps": action["runs"]["steps"],
    }
    call = {"inputs": {name: {"type": "string"} for name in action["inputs"]}}
    actionlint("-", text=yaml.safe_dump({"on": {"workflow_call": call}, "jobs": {"action": job}}))


def test_actionlint_accepts_the_manuals_workflow():
    example = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/guides/ci.md").read_text(), re.DOTALL)[-1]
    actionlint("-", text=re.sub(r"OWNER/sind-monitoring/?(\w*)@\S+", r"./\1", example))


@pytest.mark.parametrize("path", ACTIONS)
def test_no_input_becomes_a_part_of_a_script(path):
    steps = yaml.safe_load((ROOT / path).read_text())["runs"]["steps"]
    assert [step["name"] for step in steps if "${{" in step.get("run", "")] == []


@pytest.mark.parametrize("path", ACTIONS)
def test_python_takes_the_shells_place_so_that_a_cancel_reaches_it(path):
    steps = yaml.safe_load((ROOT / path).read_text())["runs"]["steps"]
    lasts = [step["run"].splitlines()[-1] for step in steps if 'PYTHON"' in step.get("run", "")]
    assert {line.split()[0] for line in lasts} == {"exec"}


def test_a_python_that_does_not_start_is_named_with_the_remedy(tmp_path):
    job = RunnerDouble(tmp_path, tmp_path / "cache")
    job.pinned["steps.own.outputs.python"] = shutil.which("false")
    job.uses(ROOT)
    assert (job.ok, "run actions/setup-python before" in job.log) == (False, True)


def test_cleanup_leaves_a_realm_alone_that_the_action_did_not_use(tmp_path):
    job = RunnerDouble(tmp_path, tmp_path / "cache", {"SIND_REALM": "mine"})
    job.uses(ROOT / "cleanup")
    assert (job.ok, job.log, job.artifacts) == (True, "", {})


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a b.yaml").write_text("kind: Cluster\nname: file\nrealm: filed\n")

    def read(**given):
        for name, value in given.items():
            monkeypatch.setenv(f"INPUT_{name.upper()}", value)
        return start.read_inputs()

    return read


def test_clusters_are_paths_maps_or_texts(read):
    given = read(clusters="- a b.yaml\n- kind: Cluster\n  name: map\n- |\n  kind: Cluster\n  name: text\n")
    assert [spec.name for spec in given.clusters] == ["file", "map", "text"]
    assert (given.realm, given.stack, given.pull) == ("filed", "full", False)
    assert read(clusters="a b.yaml", realm=" mine ", pull="True").realm == "mine"


def test_how_long_a_cluster_is_waited_for(read):
    assert [read(wait=text).wait for text in ("", "10m", "0")] == [300, 600, math.inf]


def test_the_inputs_of_upstream_s_action_are_known():
    known = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    assert known.keys() >= {"clusters", "realm", "version", "pull", "wait", "verify", "token"}


@pytest.fixture
def engine(caplog, monkeypatch):
    """Only a double of sudo can be found from here on."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(host, "log", logging.getLogger("action"))
    caplog.set_level(logging.INFO, "action")
    return Engine(FakeDocker())


@pytest.mark.parametrize(
    ("limit", "sudo_code", "asked", "said"),
    [
        (128, 0, True, ["Raised fs.inotify.max_user_instances from 128 to 8192"]),
        (128, 1, True, ["fs.inotify.max_user_instances stays at 128, as sudo cannot raise it"]),
        (128, None, False, ["fs.inotify.max_user_instances stays at 128, as sudo cannot raise it"]),
        (8192, 0, False, []),
        (None, 0, False, []),
    ],
)
def test_a_low_inotify_limit_is_raised_if_sudo_allows(
    engine, tmp_path, monkeypatch, caplog, limit, sudo_code, asked, said
):
    calls = tmp_path / "absent" if sudo_code is None else sudo_double(tmp_path, sudo_code)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(limits, "inotify_limit", lambda _: limit)
    host.raise_inotify_limit(engine)
    assert (calls.exists(), caplog.messages) == (asked, said)
    assert not asked or calls.read_text() == "-n sysctl -w fs.inotify.max_user_instances=8192\n"


def test_only_a_failed_check_of_the_host_is_an_annotation(engine, monkeypatch, caplog):
    findings = [doctor.Finding("disk", status, "1 GiB", "free some") for status in ("warning", "failed")]
    monkeypatch.setattr(doctor, "examine", lambda connect, offline: findings)
    host.report(engine)
    assert [record.levelname for record in caplog.records] == ["INFO", "WARNING"]
    assert caplog.messages == ["disk: 1 GiB; free some"] * 2


def test_the_default_realm_is_unique(read):
    assert read().clusters == ()
    assert read().realm != read().realm


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"clusters": "- absent.yaml"}, "cannot read absent.yaml"),
        ({"clusters": "- kind: Cluster\n  nodez: []"}, 'input clusters:2: [0]: unknown key "nodez"'),
        ({"clusters": "- kind: Cluster\n- kind: Cluster"}, 'another cluster is called "default"'),
        ({"clusters": "- a b.yaml\n- {kind: Cluster, realm: other}"}, "the realms filed and other"),
        ({"realm": "a\nB=c"}, "is not a DNS label"),
        ({"stack": "ful"}, 'input stack: unknown stack "ful"'),
        ({"pull": "maybe"}, "write true or false"),
        ({"wait": "soon"}, 'input wait: "soon" is not a duration'),
    ],
)
def test_bad_inputs(read, given, complaint):
    with pytest.raises(InputError, match=re.escape(complaint)):
        read(**given)


def test_which_version_is_installed():
    assert {install.requirement(one, "", "") for one in ("", "latest", f"v{__version__}")} == {str(ROOT)}
    assert install.requirement("9.1", "o/r", "https://example.org") == "git+https://example.org/o/r@v9.1"
    for version, repository in [("9.1", ""), ("--pre", "o/r")]:
        with pytest.raises(ValueError, match="leave"):
            install.requirement(version, repository, "")


def test_an_annotation_is_one_line(capsys):
    runner.annotate("error", "100%\n::notice::x\r")
    assert capsys.readouterr().out == "::error::100%25%0A::notice::x\\r\n"


def test_the_summary_of_many_clusters_stays_within_the_runners_limit_and_has_each_heading(
    tmp_path, monkeypatch
):
    summary = tmp_path / "summary"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    for number in range(5):
        runner.summarize(f"### FAIL {number}\n\n{'é' * 150_000}\n")
    text = summary.read_text(encoding="utf-8")
    assert summary.stat().st_size <= 1024 * 1024
    assert re.findall(r"^### FAIL (\d)$", text, re.MULTILINE) == list("01234")
    assert (text.count("é"), text.count("do not fit")) == (450_000, 2)
