"""Creates that are refused, fail or are killed. tests/unit/lifecycle tries every step, on a fake engine."""

import json
import re
import signal

from tests.support.images import derived, with_other_programs
from tests.support.sind import eventually

CREATE = ("create", "cluster", "--monitoring", "--stack", "lite")


def refusal(sind, config, *flags):
    return sind.error(*CREATE, *flags, "--config", "-", input=json.dumps({"kind": "Cluster", **config}))


def test_an_old_slurm_is_refused_before_any_node_exists(sind, images):
    image = with_other_programs(images)
    error = refusal(sind, {"nodes": ["controller", "worker", {"role": "worker", "image": image}]})
    assert error.startswith(f"image {image} cannot serve monitoring: Slurm 24.11.")
    assert error.endswith("is older than 26.05, which monitoring needs")
    assert sind.resources() == []


def test_a_config_that_slurm_refuses_fails_at_once_in_its_words(sind):
    error = refusal(sind, {"slurm": {"main": "KillWait=5\nNoSuchKey=1\nMinJobAge=50"}})
    assert error.startswith('slurm.main line 2: "NoSuchKey=1" has the key ')
    error = refusal(sind, {"slurm": {"cgroup": "NoSuchKey=1"}}, "--wait", "24h")
    assert re.match(r"slurm(ctl)?d failed on \S+: error: .*NoSuchKey", error)
    assert error.endswith("correct slurm.cgroup line 1")
    assert sind.resources() == []


def test_what_failed_can_be_kept_and_then_deleted(sind):
    (sind.folder / "hidden.conf").write_text("PrivateData=jobs\n")
    error = refusal(sind, {"slurm": {"main": "Include /data/hidden.conf"}}, "--keep-on-failure")
    assert error.startswith("slurmctld answers a request for its metrics with status 4")
    assert sind.sh("sinfo -h -o %T") == "idle"
    sind.run("delete", "cluster")
    assert sind.resources() == []


def test_a_timeout_names_what_was_not_ready(sind):
    # On a busy host all else may be ready at its first look, however short the wait.
    (sind.folder / "hang").mkdir()
    (sind.folder / "hang/hang.conf").write_text("[Service]\nExecStartPre=/bin/sleep infinity\n")
    mounts = ["./hang:/usr/local/lib/systemd/system/slurmd.service.d:ro"]
    error = refusal(sind, {"mounts": mounts}, "--wait", "100ms")
    assert re.fullmatch(
        r"(Slurm|slurmctld|slurmd|prometheus|blackbox|exporter) .* after 0.1s: .+; raise --wait .*", error
    )
    assert sind.resources() == []


def test_a_node_whose_systemd_exits_fails_the_create_and_names_the_sysctl(sind, images):
    broken = derived(
        images,
        "node",
        r"RUN rm /sbin/init && printf '#!/bin/sh\nexit 255\n' > /sbin/init && chmod +x /sbin/init",
    )
    config = {"kind": "Cluster", "nodes": ["controller", {"role": "worker", "image": broken}]}
    error = sind.error("create", "cluster", "--wait", "24h", "--config", "-", input=json.dumps(config))
    assert error.startswith("node worker-0 stopped with exit code 255")
    assert "fs.inotify.max_user_instances" in error
    assert sind.resources() == []


def interrupt(engine, sind, number):
    """Signals a create while its nodes boot."""

    def booting():
        return any(one.running for one in engine.containers(name=f"{sind.realm}-default-worker-0"))

    with sind.start(*CREATE) as create:
        eventually(lambda: create.poll() is not None or booting(), timeout=300, every=0.03)
        create.send_signal(number)
        said = create.communicate()[1]
    return create.returncode, said


def test_a_signal_rolls_back(sind, engine):
    code, said = interrupt(engine, sind, signal.SIGTERM)
    assert (code, sind.resources()) == (128 + signal.SIGTERM, []), said
    assert "Traceback" not in said


def test_after_sigkill_the_lock_is_free_and_delete_leaves_nothing(sind, engine):
    assert interrupt(engine, sind, signal.SIGKILL)[0] == -signal.SIGKILL
    sind.run("delete", "cluster")
    assert sind.resources() == []
