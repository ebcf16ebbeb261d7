"""The product's Loki configuration on a real Loki."""

import re
import subprocess
import time
from dataclasses import replace

from sind_monitoring.errors import NotReadyError
from sind_monitoring.exporter.journal_scan import MAX_MESSAGE
from sind_monitoring.query.model import SECOND, LogFilter
from sind_monitoring.stack.checks import Checks
from sind_monitoring.stack.loki import config
from sind_monitoring.stack.shipping import loki_cause
from sind_monitoring.waiting import Deadline
from tests.support.loki import program, running_loki
from tests.support.sind import eventually


def verify(path):
    command = [program(), f"-config.file={path}", "-verify-config"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_loki_accepts_the_file_as_it_is_shipped(tmp_path):
    path = tmp_path / "loki.yml"
    path.write_text(config())
    assert verify(path).returncode == 0, verify(path).stderr
    path.write_text(config() + "\nretention: 7d\n")
    assert verify(path).returncode == 1


def test_the_documented_queries(loki, line):
    def of(cluster, at, level, unit="slurmctld.service"):
        return replace(line(at, f"{level} {at}", "controller", unit, level), cluster=cluster)

    loki.push([of("dev", 0, "err"), of("dev", 1, "info"), of("dev", 2, "err", "munge.service")])
    loki.push([of("default", n, ("crit", "err", "info")[n % 3]) for n in range(300)])

    def ask(query):
        fields = {"query": query, "limit": 5000, "start": f"{int(time.time()) - 3600}000000000"}
        return loki.get("loki", "/loki/api/v1/query_range", fields).json()["data"]["result"]

    [stream] = ask('{cluster="dev", unit="slurmctld.service", level="err"}')
    assert [value[1] for value in stream["values"]] == ["err 0"]
    assert set(stream["stream"]) == {"realm", "cluster", "node", "role", "unit", "level"}
    assert sum(len(stream["values"]) for stream in ask('{cluster="default", level=~"crit|err"}')) == 200


def test_readiness_sees_a_node_s_line_from_its_start_on(loki, cluster, line):
    checks, sent = Checks(loki, 30), line(0, "Journal started")
    started = sent.time / SECOND - 1
    assert not checks.loki_has_line(cluster, "worker-0", started)
    loki.push([sent])
    assert checks.loki_has_line(cluster, "worker-0", started)
    assert not checks.loki_has_line(cluster, "worker-1", started)
    assert not checks.loki_has_line(cluster, "worker-0", started + 2)


def test_no_job_can_delete_lines_and_queries_still_answer(loki, cluster, line):
    sent = line(0, "evidence")
    loki.push([sent])
    wanted = {"query": f'{{cluster="{cluster}"}}', "start": sent.time // SECOND - 60}
    assert loki.post("loki", "/loki/api/v1/delete", wanted).status == 403
    assert (list(loki.logs().lines(LogFilter(cluster))), loki.logs().count(LogFilter(cluster))) == ([sent], 1)


def test_a_huge_line_is_cut_where_the_lite_stack_cuts_it(loki, cluster, line):
    loki.push([line(0, "x" * 300_000)])
    assert [len(one.message) for one in loki.logs().lines(LogFilter(cluster))] == [MAX_MESSAGE]


def test_lines_outlive_a_crash(tmp_path, cluster, line):
    sent = [line(n, f"line {n}") for n in range(100)]
    with running_loki(tmp_path) as loki:
        loki.push(sent)
    with running_loki(tmp_path) as loki:
        assert list(loki.logs().lines(LogFilter(cluster))) == sent


def test_a_fairly_full_disk_takes_lines(tmp_path, cluster, line):
    """Loki's own threshold refuses lines while it says that it is ready. Ours is switched off."""

    def lower_threshold(settings):
        assert settings["ingester"]["wal"]["disk_full_threshold"] == 0
        settings["ingester"]["wal"]["disk_full_threshold"] = 0.000001

    def refused():
        reply = loki.offer([line(0, "refused")])
        if reply.ok:
            raise NotReadyError("lines are still taken")
        return reply

    with running_loki(tmp_path, lower_threshold) as loki:
        assert "shutting down" in Deadline(30).poll("the disk check", refused).text
        Checks(loki, 30).ready("loki")
        # Loki buffers its own log, so this is read while it runs.
        cause = r"its disk is [\d.]+% full, and it stops at 0.00%"
        eventually(lambda: re.fullmatch(cause, loki_cause((tmp_path / "loki.log").read_text())), timeout=30)
    with running_loki(tmp_path) as loki:
        loki.push([line(SECOND, "taken")])
        assert [one.message for one in loki.logs().lines(LogFilter(cluster, text="taken"))] == ["taken"]
