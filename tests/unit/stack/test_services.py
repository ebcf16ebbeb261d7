from pathlib import PurePosixPath

import pytest
import yaml

from sind_monitoring.config.model import MIB
from sind_monitoring.services import STACKS
from sind_monitoring.stack.containers import live_files, services
from sind_monitoring.stack.plan import LIVE
from tests.support.plans import EVERY_ROLE, SMALL, plan, service

both = pytest.mark.parametrize("kind", STACKS)


@both
def test_clusters_change_no_container(kind):
    bare = services(plan(kind))
    assert tuple(each.name for each in bare) == STACKS[kind]
    assert services(plan(kind, SMALL, EVERY_ROLE, user_dashboards={"mine.json": "{}"})) == bare


def test_a_dashboard_of_ours_changes_only_grafana():
    before, after = (services(plan("full", dashboards={"a.json": text})) for text in ("{}", "{ }"))
    assert [new.name for old, new in zip(before, after, strict=True) if old != new] == ["grafana"]


@both
def test_every_watched_folder_is_there_without_clusters(kind):
    def folders(stack_plan):
        return {PurePosixPath(path).parent for path in live_files(stack_plan)}

    assert folders(plan(kind)) == folders(plan(kind, EVERY_ROLE, user_dashboards={"mine.json": "{}"}))
    assert {str(folder) for folder in folders(plan(kind))} <= set(STACKS[kind])


@both
def test_services_have_no_more_rights_than_they_need(kind):
    for each in services(plan(kind)):
        assert each.container.cap_drop == ("ALL",)
        assert each.container.cap_add == (("DAC_OVERRIDE",) if each.name == "alloy" else ())
        writable = [mount.source for mount in each.container.mounts if not mount.read_only]
        assert writable == ([] if each.name in ("exporter", "blackbox") else [f"lab-{each.name}"])


def test_memory_caps():
    caps = {each.name: each.container.memory // MIB for each in services(plan("full"))[:4]}
    assert caps == {"grafana": 1024, "prometheus": 1024, "loki": 1024, "alloy": 512}


def test_prometheus_keeps_its_volume_and_retention_on_both_stacks():
    lite, full = (service(plan(kind), "prometheus").container for kind in ("lite", "full"))
    assert lite.mounts[0] == full.mounts[0]
    retention = {"--storage.tsdb.retention.time=168h", "--storage.tsdb.retention.size=2GB"}
    assert retention <= set(lite.command) & set(full.command)


def test_lite_prometheus_watches_the_files_that_are_written():
    config = yaml.safe_load(service(plan("lite"), "prometheus").files["/etc/prometheus/prometheus.yml"])
    scrapes = {each["job_name"]: each for each in config["scrape_configs"]}
    watched = {each["file_sd_configs"][0]["files"][0] for each in scrapes.values()}
    assert watched == {
        f"{LIVE}/{path}" for path in live_files(plan("lite")) if path.startswith("prometheus/")
    }
    assert not any(each["follow_redirects"] for each in scrapes.values())
    assert [name for name, each in scrapes.items() if each["honor_labels"]] == ["own"]


def test_loki_keeps_a_week_and_takes_lines_on_a_nearly_full_disk():
    config = yaml.safe_load(service(plan("full"), "loki").files["/etc/loki/loki.yml"])
    assert config["compactor"]["retention_enabled"]
    assert config["limits_config"]["retention_period"] == "168h"
    assert config["ingester"]["wal"]["disk_full_threshold"] == 0


def test_grafana_is_provisioned_with_both_datasources_and_both_folders():
    full = plan("full", dashboards={"ours.json": "{}"}, user_dashboards={"mine.json": "[]"})
    grafana = service(full, "grafana")
    sources = yaml.safe_load(grafana.files["/etc/grafana/provisioning/datasources/sind.yml"])["datasources"]
    assert [(each["uid"], each["type"], each["url"], each["editable"]) for each in sources] == [
        ("sind-prometheus", "prometheus", "http://lab-prometheus.lab-mesh:9090", True),
        ("sind-loki", "loki", "http://lab-loki.lab-mesh:3100", True),
    ]
    providers = yaml.safe_load(grafana.files["/etc/grafana/provisioning/dashboards/sind.yml"])["providers"]
    paths = {each["folder"]: each["options"]["path"] for each in providers if not each["allowUiUpdates"]}
    assert grafana.files[f"{paths['sind']}/ours.json"] == "{}"
    assert live_files(full)[f"{paths['custom']}/mine.json".removeprefix(f"{LIVE}/")] == "[]"


def test_grafana_needs_no_login_and_no_internet():
    assert {
        "GF_AUTH_ANONYMOUS_ENABLED": "true",
        "GF_AUTH_ANONYMOUS_ORG_ROLE": "Admin",
        "GF_AUTH_BASIC_ENABLED": "false",
        "GF_PLUGINS_PREINSTALL_DISABLED": "true",
        "GF_ANALYTICS_REPORTING_ENABLED": "false",
        "GF_DASHBOARDS_MIN_REFRESH_INTERVAL": "15s",
        "GF_USERS_HOME_PAGE": "/d/sind-cluster",
    }.items() <= service(plan("full"), "grafana").container.environment.items()
