import json
from dataclasses import replace

import pytest

from sind_monitoring.config.model import ExtraTarget, Monitoring
from sind_monitoring.stack.containers import live_files
from sind_monitoring.stack.targets import GROUPS, targets
from tests.support.plans import AWKWARD, EVERY_ROLE, SMALL, alloy_components, plan

STATES = "controller.dev.lab.sind:9342"


def of(cluster, group):
    return [target for target in targets(plan("lite", cluster)) if target.group == group]


def test_default_scrapes_and_their_intervals():
    assert [(t.labels["job"], t.address, t.path, t.params, t.interval) for t in of(SMALL, "own")] == [
        ("sind-exporter", "lab-exporter.lab-mesh:9341", "/metrics", {"cluster": "dev"}, 15),
        ("slurm-jobs", "controller.dev.lab.sind:6817", "/metrics/jobs", {}, 30),
        ("slurm-nodes", "controller.dev.lab.sind:6817", "/metrics/nodes", {}, 30),
        ("slurm-partitions", "controller.dev.lab.sind:6817", "/metrics/partitions", {}, 30),
        ("slurm-scheduler", "controller.dev.lab.sind:6817", "/metrics/scheduler", {}, 30),
        ("slurm-users", "controller.dev.lab.sind:6817", "/metrics/jobs-users-accts", {}, 60),
        ("sind-states", STATES, "/states", {"target": STATES}, 15),
    ]
    assert {target.interval for target in of(SMALL, "probes")} == {15}


def test_managed_daemons_are_probed_on_their_ports_even_while_switched_off():
    assert [
        (t.labels["service"], t.labels["check"], t.module, t.probed) for t in of(EVERY_ROLE, "probes")
    ] == [
        ("slurmctld", "livez", "http", "http://controller.1-big.lab.sind:7001/livez"),
        ("slurmctld", "readyz", "http", "http://controller.1-big.lab.sind:7001/readyz"),
        ("slurmctld", "livez", "http", "http://controller-backup.1-big.lab.sind:7001/livez"),
        ("slurmctld", "readyz", "http", "http://controller-backup.1-big.lab.sind:7001/readyz"),
        ("slurmdbd", "tcp", "tcp", "db.1-big.lab.sind:7003"),
        ("slurmrestd", "tcp", "tcp", "api.1-big.lab.sind:7004"),
        ("slurmd", "readyz", "http", "http://worker-0.1-big.lab.sind:7002/readyz"),
    ]


def test_every_target_is_placed_and_has_labels_of_its_own():
    found = targets(plan("lite", SMALL, EVERY_ROLE))
    assert all(t.labels[name] for t in found for name in ("realm", "cluster", "node", "role", "instance"))
    assert len({frozenset(target.labels.items()) for target in found}) == len(found)


@pytest.mark.parametrize(("interval", "timeout"), [(1, "1s"), (10, "10s"), (300, "10s")])
def test_an_interval_rules_all_scrapes_of_its_cluster_and_no_other(interval, timeout):
    chosen = replace(EVERY_ROLE, monitoring=Monitoring(interval, EVERY_ROLE.monitoring.targets))
    found = targets(plan("lite", SMALL, chosen))
    own = [t for t in found if t.labels["cluster"] == chosen.name]
    assert {t.interval for t in own if t.labels["job"] == "sind-states"} == {max(interval, 10)}
    timings = {tuple(t.timing.values()) for t in own if t.labels["job"] != "sind-states"}
    assert timings == {(f"{interval}s", timeout)}
    assert [t for t in found if t.labels["cluster"] == "dev"] == targets(plan("lite", SMALL))


def test_extra_targets_are_chosen_by_role_or_name_on_unmanaged_nodes_too():
    custom = of(EVERY_ROLE, "custom")
    assert [t.labels["node"] for t in custom if t.labels["job"] == "app"] == ["db", "worker-0", "worker-1"]
    assert sum(t.labels["job"] == "everywhere" for t in custom) == len(EVERY_ROLE.nodes)
    one = replace(EVERY_ROLE, monitoring=Monitoring(targets=(ExtraTarget("x", 1, nodes=("worker-1",)),)))
    assert [target.address for target in of(one, "custom")] == ["worker-1.1-big.lab.sind:1"]


def test_a_target_on_a_host_is_scraped_once_for_the_cluster():
    monitoring = Monitoring(5, (ExtraTarget("nic", 9100, host="gpu-7"),))
    (target,) = of(replace(EVERY_ROLE, monitoring=monitoring), "custom")
    assert (target.address, target.path, target.interval) == ("gpu-7:9100", "/metrics", 5)
    assert target.labels == {
        "realm": "lab",
        "cluster": "1-big",
        "node": "gpu-7",
        "role": "host",
        "job": "nic",
        "instance": "gpu-7:9100",
    }


@pytest.mark.parametrize("group", GROUPS)
def test_both_collectors_get_the_same_targets(group):
    entries = json.loads(live_files(plan("lite", SMALL, EVERY_ROLE))[f"prometheus/{group}.json"])
    lite = [{"__address__": entry["targets"][0], **entry["labels"]} for entry in entries]
    full = alloy_components(plan("full", SMALL, EVERY_ROLE))[f"discovery.relabel.{group}"].attributes[
        "targets"
    ]
    assert len({target.pop("sind_alloy_scrape") for target in full}) == len(full)
    if group == "probes":
        for target in lite:
            assert (target.pop("__address__"), target.pop("__metrics_path__")) == (
                "lab-blackbox.lab-mesh:9115",
                "/probe",
            )
            target.update(address=target.pop("__param_target"), module=target.pop("__param_module"))
            target.update(name=target["service"], __tmp_instance=target["instance"])
    if group == "custom":
        assert f"/{AWKWARD}" in {target["__metrics_path__"] for target in full}
    assert full
    assert full == lite


@pytest.mark.parametrize(
    ("unmigrated", "url"), [(False, "lab-exporter.lab-mesh:9341/states"), (True, f"{STATES}/metrics")]
)
def test_states_come_through_the_exporter_once_the_nodes_are_migrated(unmigrated, url):
    own = [target.scraped() for target in of(replace(SMALL, unmigrated=unmigrated), "own")]
    (states,) = [labels for labels in own if labels["job"] == "sind-states"]
    assert (states["__address__"] + states["__metrics_path__"], states["instance"]) == (url, STATES)
