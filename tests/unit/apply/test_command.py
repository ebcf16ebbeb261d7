"""`sind apply` against the fake engine. tests/docker/test_site.py has it with a real Slurm."""

import json
from dataclasses import replace

import pytest

from sind_monitoring.agent import weights
from sind_monitoring.operations.apply import plan, reload
from tests.doubles import fake_programs
from tests.support.fake_realm import MONITORED, contents, realm_after, sind
from tests.support.schemas import conforming

LIMIT = {"main": "MaxJobCount=500"}
PASSWORDS = ("correct-horse-1", "battery-staple-2")


@pytest.fixture
def docker():
    return realm_after(MONITORED).copy()


@pytest.fixture
def apply(docker, tmp_path):
    def run(flags="", code=0, **keys):
        (tmp_path / "cluster.yaml").write_text(json.dumps({"kind": "Cluster", "name": "dev", **keys}))
        return sind(docker, f"apply --config {tmp_path}/cluster.yaml {flags}", code=code)

    return run


def config(docker):
    return docker.all_volumes["lab-dev-config"]["files"]


def test_a_dry_run_shows_what_a_run_does_and_a_second_run_finds_nothing(docker, apply):
    before = contents(docker)
    planned = json.loads(apply("--dry-run -o json", slurm=LIMIT).stdout)
    conforming("apply", planned)
    assert "\n+MaxJobCount=500\n" in planned["files"][0]["diff"]
    assert (planned["applied"], planned["steps"], contents(docker)) == (False, ["reconfigure"], before)

    assert json.loads(apply("-o json", slurm=LIMIT).stdout) == planned | {"applied": True}
    assert contents(docker)["Slurm's job limit in lab-dev-controller"] == [b"500"]
    volumes = repr(docker.all_volumes)
    assert apply(slurm=LIMIT).stdout == 'Cluster "dev" is as the file says.\n'
    assert repr(docker.all_volumes) == volumes


def test_a_later_worker_gets_the_new_settings_and_then_stays(docker, apply):
    keys = {"defaults": {"features": ["fast"]}, "slurm": LIMIT}
    apply(**keys)
    sind(docker, "create worker dev")
    assert config(docker)["/sind-nodes.conf"].count(b"Features=fast") == 2
    sind(docker, "delete worker worker-0.dev")
    assert apply(**keys).stdout.splitlines() == [
        "Note: worker-1 came with sind create worker, and will stay.",
        "Note: worker-0 went with sind delete worker, and will not come back.",
        'Cluster "dev" is as the file says.',
    ]


def test_a_lemon_keeps_its_weight_and_has_the_new_one_afterwards(docker, apply):
    files = config(docker)
    files["/sind-nodes.conf"] = weights.weighed(files["/sind-nodes.conf"].decode(), ["worker-0"]).encode()
    assert json.loads(apply("-o json").stdout)["files"] == []
    apply(nodes=["controller", {"role": "worker", "weight": 5}])
    text = files["/sind-nodes.conf"].decode()
    assert (weights.lemons(text), weights.workers(text)) == ({"worker-0"}, {"worker-0": 5})


def test_a_file_that_leaves_is_removed_and_one_that_was_put_there_by_hand_stays(docker, apply):
    config(docker)["/plugstack.conf.d/mine.conf"] = b"optional mine.so\n"
    apply(slurm={"main": {"limits": "MaxJobCount=500"}})
    assert "/slurm.conf.d/limits.conf" in config(docker)
    assert "--- slurm.conf.d/limits.conf\n+++ /dev/null" in apply().stdout
    assert [path for path in config(docker) if ".conf.d/" in path] == ["/plugstack.conf.d/mine.conf"]


def test_a_secret_is_not_shown_but_its_change_is(apply, tmp_path):
    for password in PASSWORDS:
        (tmp_path / "site.key").write_text(f"{password}-key")
        said = apply(slurm={"main": f"JobCompPass={password}", "files": {"site.key": "site.key"}})
        assert not any(password in said.stdout + said.stderr for password in PASSWORDS)
    assert "-JobCompPass=[redacted]\n+JobCompPass=[redacted]\n" in said.stdout
    assert "(a key, a private file or a binary one is not shown)" in said.stdout


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (
            {"nodes": ["controller", {"worker": 2}]},
            "the cluster lacks worker-1; first add workers with sind create worker dev",
        ),
        ({"nodes": ["controller", "submitter", "worker"]}, "the cluster lacks submitter; leave it as it was"),
        (
            {"defaults": {"cpus": 2, "tmpSize": "1g"}},
            "cpus and tmpSize of controller, worker-0 cannot change",
        ),
        ({"watchdog": True}, "watchdog cannot change in place"),
        ({"monitoring": {"interval": "5s"}}, "monitoring cannot change in place"),
        ({"users": ["alice"]}, "a cluster cannot get its first user"),
        ({"slurm": {"main": "ClusterName=tiger"}}, "ClusterName cannot change in place"),
        ({"slurm": {"main": "SlurmdPort=7000"}}, "the port of slurmd cannot change in place"),
        ({"slurm": {"main": "TaskPlugin=task/affinity"}}, "the new TaskPlugin needs SYS_NICE"),
    ],
)
@pytest.mark.parametrize("flags", ["", "--dry-run"])
def test_what_cannot_change_in_place_is_named_and_nothing_is_applied(docker, apply, keys, cause, flags):
    before = contents(docker)
    said = apply(f"{flags} -o json", code=1, **{"slurm": LIMIT} | keys)
    assert said.stderr.startswith(f"Error: {cause}")
    assert len(json.loads(said.stdout)["obstacles"]) == 1
    assert contents(docker) == before


def test_a_node_that_is_off_is_no_obstacle_and_a_frozen_one_is(docker, apply):
    sind(docker, "power freeze worker-0.dev")
    assert "worker-0.dev is frozen; thaw it" in apply(code=1, slurm=LIMIT).stderr
    sind(docker, "power unfreeze worker-0.dev")
    sind(docker, "power cut worker-0.dev")
    assert "Note: what is off reads the files when it boots: worker-0." in apply(slurm=LIMIT).stdout


def test_the_old_file_takes_back_what_a_killed_run_added(docker, apply, tmp_path):
    before, moments = dict(config(docker)), []

    def watch(method, arguments, perform):
        if "reconfigure" in str(arguments):
            moments.append(docker.copy())
        return perform()

    docker.intercept = watch
    apply(slurm={"main": {"limits": "MaxJobCount=500"}}, defaults={"gres": "gpu:1"})
    assert "/slurm.conf.d/limits.conf" in config(moments[0])
    (path := tmp_path / "old.yaml").write_text("{kind: Cluster, name: dev}")
    assert "make folders and devices on worker-0" in sind(moments[0], f"apply --config {path}").stdout
    assert config(moments[0]) == before


def test_a_user_goes_before_another_gets_the_uid(docker, tmp_path):
    file, calls = tmp_path / "cluster.yaml", []
    file.write_text("{kind: Cluster, name: club, users: [bob]}")
    sind(docker, f"create cluster --config {file}")
    docker.intercept = lambda method, arguments, perform: (calls.append(str(arguments)), perform())[1]
    file.write_text("{kind: Cluster, name: club, users: [carol]}")
    sind(docker, f"apply --config {file}")
    steps = [word for call in calls for word in ("userdel", "useradd") if word in call]
    assert steps == ["userdel"] * 2 + ["useradd"] * 2


def test_a_refusal_of_slurmctld_is_told_though_no_slurmd_hears_of_the_files(docker, apply, monkeypatch):
    """A slurmctld that has never been reconfigured keeps a failed reconfigure to itself."""
    run, answers = fake_programs.run, [(1, b"")]

    def refusing(docker, container, command, stdin):
        if "reconfigure" in command and answers:
            return answers.pop()
        if command[-2:-1] == ["slurmctld"] and "journalctl" in command[2]:
            return 0, b"fatal: failed to initialize auth plugin\nResuming operation, reconfigure failed."
        return run(docker, container, command, stdin)

    monkeypatch.setattr(fake_programs, "run", refusing)
    monkeypatch.setattr(reload, "_GRACE_SECONDS", 0)
    said = apply("--wait 5s", code=1, slurm=LIMIT).stderr
    assert "slurmctld on controller refuses the new files: fatal: failed to initialize auth plugin" in said
    assert "The change was rolled back." in said


def test_a_prolog_that_would_be_missing_is_refused_before_a_job_drains_a_worker(apply):
    line, lacking = "Prolog=/etc/slurm/prolog.sh", "needs /etc/slurm/prolog.sh, which the cluster would lack"
    assert lacking in apply(slurm={"main": line}, code=1).stderr
    apply(slurm={"main": line, "files": {"prolog.sh": {"text": "#!/bin/sh\n"}}})
    assert lacking in apply(slurm={"main": line}, code=1).stderr


@pytest.mark.parametrize("line", ["MpiDefault=nope", "HashPlugin=hash/nope", "SchedulerType=sched/nope"])
def test_a_plugin_that_the_image_lacks_is_refused_before_anything_changes(docker, apply, line, monkeypatch):
    def with_plugins(*arguments):
        found = node_images(*arguments).items()
        return {name: replace(image, plugins=image.plugins | {"auth_munge"}) for name, image in found}

    node_images, before = plan.node_images, contents(docker)
    monkeypatch.setattr(plan, "node_images", with_plugins)
    assert "_nope.so, which image" in apply(slurm={"main": line}, code=1).stderr
    assert contents(docker) == before
