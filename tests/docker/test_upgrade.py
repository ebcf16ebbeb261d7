"""Replacing, repairing and switching a realm's stack."""

import re
import shutil
from pathlib import Path

import pytest

from sind_monitoring.services import STACKS
from tests.support.doubles import full_stack_environment
from tests.support.images import derived
from tests.support.sind import eventually


@pytest.fixture(scope="module")
def realm(module_realm):
    sind = module_realm()
    sind.create({"monitoring": {"interval": "3s"}}, "--stack", "lite")
    sind.sh("echo from the start | systemd-cat")
    eventually(lambda: first_sample(sind))
    return sind


def first_sample(sind):
    return sind.values("min(min_over_time(timestamp(sind_node_up)[1h:1s]))")


def ids(sind, stack="lite"):
    return {name: sind.container(name)["Id"] for name in STACKS[stack]}


def healthy(sind):
    found = sind.json("get", "monitoring")
    return {one["status"] for one in found["services"]} == {"running"} and not found["errors"]


def test_a_new_image_replaces_its_container_alone_at_the_next_monitored_create(realm, images):
    before, since = ids(realm), first_sample(realm)
    newer = {"SIND_IMAGE_PROMETHEUS": derived(images, "prometheus", "ENV NEWER=1")}
    realm.run("power", "on", "worker-0", env=newer)
    assert ids(realm) == before
    realm.run("create", "worker", env=newer)
    assert [name for name, new in ids(realm).items() if new != before[name]] == ["prometheus"]
    assert first_sample(realm) == since
    realm.run("delete", "worker", "worker-1")
    realm.env |= newer


def test_a_replacement_that_does_not_start_is_undone(realm, images):
    before = ids(realm), realm.resources()
    broken = derived(images, "blackbox", 'ENTRYPOINT ["sh", "-c", "echo my last words; exit 3"]')
    result = realm.run("upgrade", "monitoring", env={"SIND_IMAGE_BLACKBOX": broken}, code=1)
    assert re.search(r"^Error: blackbox failed the check .* exited with code 3", result.stderr, re.M)
    assert "my last words" in result.stderr
    assert (ids(realm), realm.resources()) == before
    eventually(lambda: healthy(realm))


def test_services_that_were_killed_paused_or_removed_are_named_and_repaired(realm, engine):
    since = first_sample(realm)
    engine.kill(f"{realm.realm}-blackbox")
    engine.pause(f"{realm.realm}-prometheus")
    engine.remove(f"{realm.realm}-exporter")
    engine.remove(f"{realm.realm}-dns")
    found = realm.json("get", "monitoring")
    assert [one["status"] for one in found["services"]] == ["paused", "exited", "missing"]
    assert len(found["errors"]) == 3
    assert re.fullmatch(r"prometheus is paused .*sind upgrade monitoring", realm.error("query", "up"))
    realm.run("upgrade", "monitoring")
    assert healthy(realm)
    assert first_sample(realm) == since
    assert realm.json("get", "mesh")["dns_ip"]


def test_a_full_stack_that_does_not_start_leaves_its_evidence_and_the_lite_one(realm, images):
    before = ids(realm), realm.resources()
    broken = derived(images, "tools", 'ENTRYPOINT ["sh", "-c", "echo no loki here; exit 1"]')
    env = full_stack_environment() | {"SIND_IMAGE_LOKI": broken}
    said = realm.run("upgrade", "monitoring", "--stack", "full", env=env, code=1).stderr
    assert "--stack lite" in said
    assert "--keep-on-failure" in said
    folder = Path(re.search(r"logs and configs are in (\S+)\.$", said, re.M)[1])
    assert "no loki here" in (folder / "loki/output.log").read_text()
    assert "loki.source.journal" in (folder / "live/alloy/clusters.alloy").read_text()
    shutil.rmtree(folder)
    assert (ids(realm), realm.resources()) == before
    eventually(lambda: healthy(realm))


def test_from_lite_to_full_on_test_doubles_with_metrics_and_logs_kept(realm):
    since = first_sample(realm)
    realm.run("upgrade", "monitoring", "--stack", "full", env=full_stack_environment())
    assert realm.json("get", "monitoring")["stack"] == "full"
    assert healthy(realm)
    assert f"container {realm.realm}-blackbox" not in realm.resources()
    assert first_sample(realm) == since
    eventually(lambda: len(realm.logs("--grep", "from the start")) == 1)


def test_deleting_needs_no_healthy_stack(realm, engine):
    running = [one["name"] for one in realm.json("get", "monitoring")["services"]]
    engine.pause(f"{realm.realm}-{running[0]}")
    engine.remove(f"{realm.realm}-{running[1]}")
    realm.run("power", "freeze", "worker-0")
    realm.run("delete", "cluster")
    assert realm.resources() == []
