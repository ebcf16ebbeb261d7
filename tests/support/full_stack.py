"""What must hold on the full stack. tests/full runs it on the makers' images, and tests/docker on doubles.

A subclass provides the fixture `full`: a Sind whose cluster `default` was made from CLUSTER.
"""

import json
import secrets

import yaml

from sind_monitoring.boards import load
from sind_monitoring.realm.realm import Realm
from sind_monitoring.stack import loki
from tests.support.sind import eventually

CLUSTER = {
    "monitoring": {
        "interval": "2s",
        "targets": [{"name": "app", "port": 8000, "path": "/app.txt", "nodes": ["worker"]}],
    },
    "nodes": ["controller", "worker"],
}
NODES = ("controller", "worker-0")
SLURM_JOBS = {"slurm-jobs", "slurm-nodes", "slurm-partitions", "slurm-scheduler", "slurm-users"}


def mark(sind, node, prefix=""):
    """Logs a line that is like no other."""
    text = f"{prefix}marker {secrets.token_hex(4)}"
    sind.sh(f"echo '{text}' | systemd-cat", node=node)
    return text


def arrived(sind, text):
    """The lines that hold the text, once there are any."""
    return eventually(lambda: sind.logs("--grep", text))


def status(sind, **options):
    return sind.json("get", "monitoring", **options)


def errors(sind):
    return status(sind)["errors"]


def reach(engine, sind):
    return Realm(engine, sind.realm).service_client()


def serve_app(sind):
    """An endpoint for CLUSTER's extra target, which tries to claim another node."""
    sind.sh(
        "mkdir -p /run/app; echo 'app_answer{node=\"elsewhere\"} 42' > /run/app/app.txt; "
        "systemctl -q is-active app || systemd-run -q -u app python3 -m http.server -d /run/app 8000",
        node="worker-0",
    )


class FullStackContract:
    def test_all_five_services_run(self, full):
        found = status(full)
        assert [(each["name"], each["status"]) for each in found["services"]] == [
            (name, "running") for name in ("grafana", "prometheus", "loki", "alloy", "exporter")
        ]
        assert (found["stack"], found["errors"]) == ("full", [])
        rows = [line.split() for line in full.run("get", "monitoring").stdout.splitlines()]
        assert [rows[0], rows[1][:3]] == [
            ["SERVICE", "CONTAINER", "ADDRESS", "STATUS"],
            ["grafana", f"{full.realm}-grafana", f"http://grafana.{full.realm}.sind:3000"],
        ]
        version = found["clusters"][0]["slurm_version"]
        assert rows[6:] == [[], ["CLUSTERS"], ["NAME", "NODES", "SLURM"], ["default", "2", version]]
        assert not any(
            full.container(each["name"])["HostConfig"]["PortBindings"] for each in found["services"]
        )

    def test_every_target_is_scraped_and_every_series_is_placed(self, full):
        serve_app(full)
        jobs = {*SLURM_JOBS, "sind-exporter", "sind-probe", "sind-states", "app"}
        eventually(lambda: {labels["job"] for labels, _ in full.series("up == 1")} == jobs)
        eventually(lambda: full.values("sum(probe_success)") == [3])
        unplaced = " or ".join(f'{{job=~".+", {name}=""}}' for name in ("realm", "cluster", "node", "role"))
        assert full.series(unplaced) == []

        def places():
            found = full.series('{__name__=~"slurm_node_cpus|slurm_nodes_idle|app_answer"}')
            assert {labels["__name__"]: (labels["node"], labels["role"]) for labels, _ in found} == {
                "slurm_node_cpus": ("worker-0", "worker"),
                "slurm_nodes_idle": ("controller", "controller"),
                "app_answer": ("worker-0", "worker"),
            }
            return found

        eventually(places)

    def test_the_clusters_interval_rules_every_scrape(self, full):
        fewest = 'min(count_over_time(up{job!="sind-states"}[10s]))'  # that one has a floor
        eventually(lambda: (least := full.values(fewest)) and least[0] >= 4)

    def test_a_marker_from_each_node_arrives_once_with_its_labels(self, full, engine):
        for node, role in zip(NODES, ("controller", "worker"), strict=True):
            text = mark(full, node, "error: ")
            assert [(line["node"], line["level"]) for line in arrived(full, text)] == [(node, "err")]
            query = {"query": f'{{cluster="default"}} |= "{text}"'}
            (found,) = (
                reach(engine, full).get("loki", "/loki/api/v1/query_range", query).json()["data"]["result"]
            )
            found["stream"].pop("unit", None)
            place = {"realm": full.realm, "cluster": "default", "node": node, "role": role}
            assert found["stream"] == {**place, "level": "err"}
        assert {line["node"] for line in full.logs("--unit", "slurmctld.service")} == {"controller"}

    def test_grafana_has_our_dashboards_in_their_folder(self, full, engine):
        grafana = reach(engine, full)

        def folders():
            found = grafana.get("grafana", "/api/search", {"type": "dash-db"}).json()
            return {board["uid"]: board["folderTitle"] for board in found}

        ours = {board.uid: "sind" for board in load.builtin()}
        eventually(lambda: ours.items() <= folders().items())

    def test_a_worker_that_is_made_again_is_collected_again(self, full):
        alloy = full.container("alloy")["State"]["StartedAt"]
        before = mark(full, "worker-0")
        arrived(full, before)
        full.run("delete", "worker", "worker-0")
        full.run("create", "worker")
        assert len(arrived(full, mark(full, "worker-0"))) == 1
        assert len(arrived(full, before)) == 1
        assert full.container("alloy")["State"]["StartedAt"] == alloy

    def test_shipping_outlives_a_power_cycle_of_a_node_that_is_logging(self, full):
        before = mark(full, "worker-0")
        arrived(full, before)
        full.sh("systemd-run -q sh -c 'while sleep 0.01; do date +%N; done'", node="worker-0")
        full.run("power", "cycle", "worker-0")
        assert len(arrived(full, mark(full, "worker-0"))) == 1
        assert len(arrived(full, before)) == 1

    def test_shipping_outlives_a_journal_file_that_is_cut_short(self, full):
        before = mark(full, "worker-0")
        arrived(full, before)
        full.sh(
            "truncate -s 4096 /var/log/journal/*/system.journal; systemctl restart systemd-journald",
            node="worker-0",
        )
        assert len(arrived(full, mark(full, "worker-0"))) == 1
        assert len(arrived(full, before)) == 1

    def test_status_says_why_loki_refuses_logs_and_none_is_lost(self, full, engine):
        def restart_loki(config):
            engine.put_files(f"{full.realm}-loki", {"/etc/loki/loki.yml": config})
            engine.stop(f"{full.realm}-loki")
            engine.start(f"{full.realm}-loki")

        strict = yaml.safe_load(loki.config())
        strict["ingester"]["wal"]["disk_full_threshold"] = 0.0001
        restart_loki(json.dumps(strict))
        texts = []

        def refused():
            texts.append(mark(full, "controller"))
            return any("loki is refusing logs (its disk is" in error for error in errors(full))

        try:
            eventually(refused)
        finally:
            restart_loki(loki.config())
        eventually(lambda: not errors(full))
        assert len(arrived(full, texts[-1])) == 1

    def test_an_upgrade_puts_back_a_datasource_that_a_visitor_deleted(self, full, engine):
        path = "/api/datasources/uid/sind-loki"
        assert reach(engine, full).request("grafana", "DELETE", path).ok
        full.run("upgrade", "monitoring")
        assert reach(engine, full).get("grafana", f"{path}/health").json()["status"] == "OK"
