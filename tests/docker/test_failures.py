"""Creates that are refused, fail or are killed."""

import json
import re
import signal

import pytest

from sind_monitoring.engine.types import ContainerSpec
from sind_monitoring.realm import labels
from tests.support import old_slurm
from tests.support.images import derived
from tests.support.sind import eventually

CREATE = ("create", "cluster", "--monitoring", "--stack", "lite")


def refusal(sind, config, *flags):
    return sind.error(*CREATE, *flags, "--config", "-", input=json.dumps({"kind": "Cluster", **config}))


def test_an_old_slurm_is_refused_before_any_node_exists(sind, engine):
    image = old_slurm.build(engine)
    error = refusal(sind, {"nodes": ["controller", "worker", {"role": "worker", "image": image}]})
    assert error.startswith(f"image {image} cannot serve monitoring: Slurm 24.11.")
    assert error.endswith("is older than 26.05, which monitoring needs")
    assert sind.resources() == []


def test_a_config_that_slurmctld_refuses_fails_at_once_in_its_words(sind):
    error = refusal(sind, {"slurm": {"main": "NoSuchKey=1"}}, "--wait", "24h")
    assert error.startswith("slurmctld failed on controller: error: ")
    assert "NoSuchKey" in error
    assert sind.resources() == []


def test_what_failed_can_be_kept_and_then_deleted(sind):
    (sind.folder / "hidden.conf").write_text("PrivateData=jobs\n")
    error = refusal(sind, {"slurm": {"main": "Include /data/hidden.conf"}}, "--keep-on-failure")
    assert error.startswith("slurmctld answers a request for its metrics with status 4")
    assert sind.sh("sinfo -h -o %T") == "idle"
    sind.run("delete", "cluster")
    assert sind.resources() == []


def test_a_timeout_names_what_was_not_ready(sind):
    error = sind.error(*CREATE, "--wait", "100ms")
    assert re.fullmatch(
        r"(Slurm|slurmctld|slurmd|prometheus|blackbox|exporter) .* after 0.1s: .+; raise --wait .*", error
    )
    assert sind.resources() == []


def test_a_node_whose_systemd_exits_fails_the_create_and_names_the_sysctl(sind, images):
    broken = derived(
        images,
        "node",
        r"RUN rm /sbin/init && printf '#!/bin/sh\nexit 255\n' > /sbin/init",
        "RUN chmod +x /sbin/init",
    )
    error = refusal(sind, {"nodes": ["controller", {"role": "worker", "image": broken}]}, "--wait", "24h")
    assert error.startswith("node worker-0 stopped with exit code 255")
    assert "fs.inotify.max_user_instances" in error
    assert sind.resources() == []


def reached(engine, sind, step):
    """Whether a create has come as far as this."""
    selector = labels.of_realm(sind.realm)
    found = {one.name.removeprefix(f"{sind.realm}-"): one for one in engine.containers(selector)}
    worker, prometheus = found.get("default-worker-0"), found.get("prometheus")
    return {
        "lock": "lock" in found,
        "network": bool(engine.networks(selector)),
        "containers": worker is not None,
        "boot": bool(worker and worker.running),
        "settle": bool(prometheus and len(prometheus.addresses) > 1),
    }[step]


def interrupt(engine, sind, step, number):
    with sind.start(*CREATE) as create:
        eventually(lambda: create.poll() is not None or reached(engine, sind, step), timeout=300, every=0.03)
        create.send_signal(number)
        said = create.communicate()[1]
    return create.returncode, said


STEPS = ("lock", "network", "containers", "boot", "settle")


@pytest.mark.parametrize(
    ("step", "number"), list(zip(STEPS, [signal.SIGINT, signal.SIGTERM] * 3, strict=False))
)
def test_a_signal_at_any_step_rolls_back(sind, engine, step, number):
    code, said = interrupt(engine, sind, step, number)
    assert (code, sind.resources()) == (128 + number, []), said
    assert "Traceback" not in said


def test_after_sigkill_at_any_step_delete_leaves_nothing_and_a_new_create_works(sind, engine):
    for step in STEPS:
        assert interrupt(engine, sind, step, signal.SIGKILL)[0] == -signal.SIGKILL
        sind.run("delete", "cluster")
        assert sind.resources() == [], step
    interrupt(engine, sind, "network", signal.SIGKILL)
    if sind.json("get", "clusters"):
        sind.run("delete", "cluster")
    sind.run(*CREATE)
    assert sind.sh("srun hostname") == "worker-0"


def test_a_lock_whose_holder_died_before_starting_it_is_recovered(sind, engine, images):
    engine.create(
        ContainerSpec(f"{sind.realm}-lock", images.own("tools"), labels.stamp(sind.realm), command=("true",))
    )
    sind.run("delete", "cluster")
    assert sind.resources() == []
