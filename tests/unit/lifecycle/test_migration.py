"""When the nodes of another version get this one's scripts, and where their states are scraped meanwhile."""

import json

import pytest

from tests.doubles.fake_docker import refusal
from tests.support.fake_realm import MONITORED, OTHER, PLAIN, new_release, realm_after, sind

FOLDER = "/usr/local/lib/sind"


def old_scripts(docker):
    new_release(docker)
    for node in ("controller", "worker-0"):
        docker.write(docker.find(f"lab-dev-{node}"), f"{FOLDER}/incidents", b"old")
    docker.write(docker.find("lab-dev-controller"), "/var/lib/sind/jobs/runs.jsonl", b"a job")


def read(docker, container, path):
    (content,) = docker.read(docker.find(f"lab-{container}"), path).values()
    return content


def updated(docker):
    (agreed,) = {
        read(docker, f"dev-{node}", f"{FOLDER}/incidents") != b"old" for node in ("controller", "worker-0")
    }
    return agreed


def states_path(docker):
    targets = json.loads(read(docker, "prometheus", "/sind/state/live/prometheus/own.json"))
    (path,) = (
        target["labels"]["__metrics_path__"]
        for target in targets
        if target["labels"]["instance"] == "controller.dev.lab.sind:9342"
    )
    return path


@pytest.mark.parametrize("change", ["upgrade monitoring", "create worker dev", OTHER])
def test_the_scripts_and_the_target_change_with_the_exporter_and_once(change):
    docker = realm_after(MONITORED, old_scripts).copy()
    assert "Updating sind's scripts" in sind(docker, change).stderr
    assert (updated(docker), states_path(docker)) == (True, "/states")
    assert read(docker, "dev-controller", "/var/lib/sind/jobs/runs.jsonl") == b"a job"
    assert "Updating" not in sind(docker, "upgrade monitoring").stderr


@pytest.mark.parametrize("change", ["power cut worker-0.dev", "power reboot worker-0.dev"])
def test_beside_the_old_exporter_the_old_scripts_go_on_serving(change):
    docker = realm_after(MONITORED, old_scripts, change)
    assert (updated(docker), states_path(docker)) == (False, "/metrics")


def test_a_cluster_without_monitoring_needs_no_exporter():
    assert updated(realm_after(PLAIN, old_scripts, "power reboot worker-0.dev"))


def test_a_node_that_is_off_is_updated_and_a_frozen_one_is_waited_for():
    docker = realm_after(MONITORED, old_scripts, "power freeze worker-0.dev", "upgrade monitoring").copy()
    assert (updated(docker), states_path(docker)) == (False, "/metrics")
    sind(docker, "power cut worker-0.dev")
    sind(docker, "upgrade monitoring")
    assert (updated(docker), states_path(docker)) == (True, "/states")


def test_an_update_that_fails_is_a_warning_and_is_made_by_the_next_change():
    docker = realm_after(MONITORED, old_scripts).copy()
    passing = docker.intercept

    def refuse_worker(called, arguments, perform):
        if called == "put_archive" and arguments[0] == docker.find("lab-dev-worker-0").id:
            raise refusal(500, "the injected fault")
        return perform()

    docker.intercept = refuse_worker
    assert "keeps old scripts until the next change" in sind(docker, "upgrade monitoring").stderr
    docker.intercept = passing
    sind(docker, "upgrade monitoring")
    assert (updated(docker), states_path(docker)) == (True, "/states")
