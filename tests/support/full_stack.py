"""What must also hold on the full stack. tests/full runs it on real programs, and tests/docker on doubles."""

import json

import yaml

from sind_monitoring.boards import load
from sind_monitoring.stack import loki
from sind_monitoring.stack.checks import Checks
from sind_monitoring.waiting import Deadline
from tests.support.sind import eventually
from tests.support.stack_contract import (
    NODES,
    StackContract,
    accounts_for_every_line,
    arrived,
    errors,
    mark,
    reach,
    rotate_away,
    status,
    stopped,
)


def shipped(engine, sind, text):
    """The streams in which Loki itself holds the text, once there are any."""
    checks, query = Checks(reach(engine, sind), 30), {"query": f'{{cluster="default"}} |= "{text}"'}
    Deadline(60).poll("loki", lambda: checks.ready("loki"))  # the test may have just started it
    return eventually(lambda: checks.json("loki", "/loki/api/v1/query_range", query)["data"]["result"])


class FullStackContract(StackContract):
    def test_all_five_services_run(self, stack):
        found = status(stack)
        assert [(each["name"], each["status"]) for each in found["services"]] == [
            (name, "running") for name in ("grafana", "prometheus", "loki", "alloy", "exporter")
        ]
        assert (found["stack"], found["errors"]) == ("full", [])
        rows = [line.split() for line in stack.run("get", "monitoring").stdout.splitlines()]
        assert [rows[0], rows[1][:3]] == [
            ["SERVICE", "CONTAINER", "ADDRESS", "STATUS"],
            ["grafana", f"{stack.realm}-grafana", f"http://grafana.{stack.realm}.sind:3000"],
        ]
        version = found["clusters"][0]["slurm_version"]
        assert rows[6:] == [[], ["CLUSTERS"], ["NAME", "NODES", "SLURM"], ["default", "2", version]]
        assert not any(
            stack.container(each["name"])["HostConfig"]["PortBindings"] for each in found["services"]
        )

    def test_loki_gets_a_line_from_each_node_with_its_labels(self, stack, engine):
        for node, role in zip(NODES, ("controller", "worker"), strict=True):
            (found,) = shipped(engine, stack, mark(stack, node, "error: "))
            found["stream"].pop("unit", None)
            place = {"realm": stack.realm, "cluster": "default", "node": node, "role": role}
            assert (found["stream"], len(found["values"])) == ({**place, "level": "err"}, 1)

    def test_no_job_can_delete_lines(self, stack, engine):
        wanted = {"query": '{cluster="default"}', "start": 1_700_000_000}
        assert reach(engine, stack).post("loki", "/loki/api/v1/delete", wanted).status == 403

    def test_lines_that_alloy_held_while_loki_was_away_are_shown(self, stack, engine):
        with stopped(engine, stack, "loki"):
            text = mark(stack, "controller")
            retries = "loki_write_batch_retries_total"
            eventually(
                lambda: any(one[2] for one in reach(engine, stack).get("alloy", "/metrics").samples(retries))
            )
            engine.stop(f"{stack.realm}-alloy")
            assert "loki is stopped" in stack.run("get", "logs", "-n", 1).stderr
        engine.start(f"{stack.realm}-alloy")
        shipped(engine, stack, mark(stack, "controller"))
        assert len(stack.logs("--grep", text)) == 1
        assert accounts_for_every_line(stack, "controller") == 0

    def test_loki_gives_what_the_journal_has_dropped(self, stack, engine):
        text = mark(stack, "worker-0")
        shipped(engine, stack, text)
        rotate_away(stack, "worker-0")
        assert len(stack.logs("--grep", text)) == 1
        with stack.start("get", "logs", "--grep", "marker", "--node", "worker-0", "--follow") as following:
            try:
                assert any(text in line for line in following.stdout)
                later = mark(stack, "worker-0")
                assert later in following.stdout.readline()
            finally:
                following.terminate()

    def test_grafana_has_our_dashboards_in_their_folder(self, stack, engine):
        grafana = reach(engine, stack)

        def folders():
            found = grafana.get("grafana", "/api/search", {"type": "dash-db"}).json()
            return {board["uid"]: board["folderTitle"] for board in found}

        ours = {board.uid: "sind" for board in load.builtin()}
        eventually(lambda: ours.items() <= folders().items())

    def test_shipping_outlives_a_journal_file_that_is_cut_short(self, stack, engine):
        before = mark(stack, "worker-0")
        shipped(engine, stack, before)
        stack.sh(
            "truncate -s 4096 /var/log/journal/*/system.journal; systemctl restart systemd-journald",
            node="worker-0",
        )
        shipped(engine, stack, mark(stack, "worker-0"))
        assert len(arrived(stack, before)) == 1

    def test_status_says_why_loki_refuses_logs_and_none_is_lost(self, stack, engine):
        def restart_loki(config):
            engine.put_files(f"{stack.realm}-loki", {"/etc/loki/loki.yml": config})
            engine.stop(f"{stack.realm}-loki")
            engine.start(f"{stack.realm}-loki")

        strict = yaml.safe_load(loki.config())
        strict["ingester"]["wal"]["disk_full_threshold"] = 0.0001
        restart_loki(json.dumps(strict))
        texts = []

        def refused():
            texts.append(mark(stack, "controller"))
            return any("loki is refusing logs (its disk is" in error for error in errors(stack))

        try:
            eventually(refused)
        finally:
            restart_loki(loki.config())
        eventually(lambda: not errors(stack))
        assert len(shipped(engine, stack, texts[-1])) == 1

    def test_an_upgrade_puts_back_a_datasource_that_a_visitor_deleted(self, stack, engine):
        path = "/api/datasources/uid/sind-loki"
        assert reach(engine, stack).request("grafana", "DELETE", path).ok
        stack.run("upgrade", "monitoring")
        assert reach(engine, stack).get("grafana", f"{path}/health").json()["status"] == "OK"
