"""A real run is exported, broken, exported again, deleted and opened."""

import base64
import json
import re
from types import SimpleNamespace
from urllib.request import urlopen

import pytest

from sind_monitoring.api import Cluster
from tests.support import archives
from tests.support.schemas import conforming
from tests.support.sind import eventually

PASSWORD = "Tr0ub4dor-horse"
CLUSTER = {
    "name": "dev",
    "monitoring": {"interval": "1s", "dashboards": ["own.yaml"]},
    "nodes": ["controller", "db", "api", "worker"],
    "users": [{"name": "alice", "accounts": ["physics"]}],
    "validation": {"checks": [{"name": "disk", "run": f"echo lost {PASSWORD}; false"}]},
    "slurm": {"slurmdbd": f"StoragePass={PASSWORD}"},
}
DASHBOARD = """
title: Own
panels:
  - {title: Nodes that run, type: stat, query: 'sum(last_over_time(sind_node_up{$scope}[1m]))'}
"""
RUNNING = '{__name__=~"sind_job_.*", __name__!~"sind_job_record_.*"}'
# On a busy host the last scrape may have failed.
NODES_UP = "sum(last_over_time(sind_node_up[1m]))"
LEAKS = f"""
logger -t leak "munge $(base64 -w0 /etc/munge/munge.key)"
base64 /etc/munge/munge.key | logger -t leak
logger -t leak -p err "jwt $(od -An -v -tx1 /etc/slurm/jwt_hs256.key | tr -d ' \\n')"
logger -t leak -p err "error: cannot log in with {PASSWORD}"
logger -t leak "$(scontrol token)"
logger -t leak "the last leak"
"""
RULES = """
allow: [cannot log in]
metrics:
  - {name: nothing runs, query: slurm_jobs_running, expect: 0}
  - {name: nodes are up, query: sind_node_up, expect: 1}
logs: [{name: it starts, message: Running as primary controller, count: 1}]
jobs: [{name: jobs end well, state: COMPLETED}]
"""


def ask(sind, promql):
    return sorted(sind.json("query", promql)["result"], key=json.dumps)


@pytest.fixture(scope="module")
def stack():
    return "lite"


@pytest.fixture(scope="module")
def run(module_realm, engine, stack):
    """What the cluster answered, and its two archives. The cluster itself is gone."""
    sind = module_realm()
    (sind.folder / "own.yaml").write_text(DASHBOARD)
    sind.create(CLUSTER, "--stack", stack)
    eventually(lambda: sind.values("slurm_nodes_idle"))
    sind.sh(f"sbatch -J {PASSWORD} --wrap 'echo use {PASSWORD}; sleep 600'", cluster="dev")
    eventually(lambda: sind.values(RUNNING) and sind.values("slurm_jobs_running > 0"))
    sind.sh("scancel 1", cluster="dev")
    eventually(lambda: sind.values(f"sind_node_up unless on () {RUNNING}"))
    sind.run("validate", "dev", "--wait", "1m", code=1)
    sind.sh(LEAKS, cluster="dev", node="controller")
    eventually(lambda: sind.logs("--grep", "the last leak"))
    keys = [
        next(iter(engine.get_files(f"{sind.realm}-dev-controller", path).values()))
        for path in ("/etc/munge/munge.key", "/etc/slurm/jwt_hs256.key")
    ]
    found = SimpleNamespace(
        sind=sind, keys=keys, lines=sind.logs(), jobs=sind.json("job", "list", "--cluster", "dev")
    )
    found.monitoring, found.clusters = sind.json("get", "monitoring"), sind.json("get", "clusters")
    (sind.folder / "rules.yaml").write_text(RULES)
    found.verdict = sind.json("verify", "dev", "--rules", "rules.yaml", code=1)

    found.said = sind.run("export", "dev", "--wait", "8s", env={"SIND_RELAY": "1"}).stderr
    found.files = archives.unpack(sind.folder / "run.tar.gz")
    found.manifest = json.loads(found.files["manifest.json"])
    # A scrape lasts at most its interval, so the samples until then had all arrived.
    found.settled = found.manifest["end"] - 2
    found.queries = [
        f'{{__name__=~"sind_node_.*|slurm_jobs.*|up|probe_success"}}[1h] @ {found.settled}',
        f"count({RUNNING})[10m:500ms] @ {found.settled}",
    ]
    found.answers = [ask(sind, promql) for promql in found.queries]

    for container in engine.containers({"sind.realm": sind.realm}):
        if container.labels.get("sind.service") != "dns":
            engine.kill(container.id)
    before = sind.resources()
    broken = sind.run("export", "dev", "--out", "-", input=b"")
    assert sind.resources() == before
    (sind.folder / "broken.tar.gz").write_bytes(broken.stdout)
    found.broken, found.broken_said = archives.unpack(sind.folder / "broken.tar.gz"), broken.stderr.decode()
    sind.destroy()
    return found


@pytest.fixture(scope="module")
def opened(run, module_realm):
    name = run.sind.run("open", "run.tar.gz").stdout.strip()
    assert name.startswith("run-")
    assert run.sind.resources() == []
    return module_realm(realm=name)


def test_a_healthy_cluster_lacks_nothing(run):
    assert run.manifest["missing"] == []
    assert "Warning" not in run.said
    assert {"cluster.json", "dashboards/own.yaml", "slurm/slurm.conf"} < run.files.keys()
    assert run.manifest["versions"]["slurm"].startswith("26.05")
    assert [node["name"] for node in run.manifest["nodes"]] == ["controller", "db", "api", "worker-0"]
    assert sorted(path.name for path in run.sind.folder.iterdir()) == [
        "broken.tar.gz",
        "own.yaml",
        "rules.yaml",
        "run.tar.gz",
        "slurm-1.out",
    ]


def test_no_secret_is_anywhere_in_either_archive(run):
    token = next(line["message"] for line in run.lines if "SLURM_JWT=" in line["message"]).partition("=")[2]
    secrets = [PASSWORD, token, base64.b64encode(run.keys[0]).decode()[:30], run.keys[1].hex()]
    assert all(any(secret in line["message"] for line in run.lines) for secret in secrets)
    assert run.jobs["jobs"][0]["name"] == PASSWORD
    for files in (run.files, run.broken):
        assert b"StoragePass=[redacted]\n" in files["slurm/slurmdbd.conf"]
        for secret in [*run.keys, *map(str.encode, secrets), base64.b64encode(run.keys[0])[80:110]]:
            assert [path for path, content in files.items() if secret in content] == []


def test_a_realm_that_is_off_still_gives_its_configs_lines_samples_and_jobs(run):
    def samples(files):
        return {
            (json.dumps(series["metric"]), *sample)
            for series in archives.rows(files["metrics.jsonl"])
            for sample in zip(series["timestamps"], series["values"], strict=True)
        }

    assert samples(run.files) <= samples(run.broken)
    assert set(run.files["logs.jsonl"].splitlines()) <= set(run.broken["logs.jsonl"].splitlines())
    assert run.broken["slurm/slurm.conf"] == run.files["slurm/slurm.conf"]
    assert [job["state"] for job in json.loads(run.broken["jobs.json"])["jobs"]] == ["CANCELLED"]
    missing = json.loads(run.broken["manifest.json"])["missing"]
    assert {one["part"] for one in missing} == {"jobs", "scheduler"}
    for one in missing:
        assert f"Warning: the archive lacks {one['part']}: {one['reason']}" in run.broken_said
    assert "the node is off" in [one["summary"] for one in json.loads(run.broken["verdict.json"])["findings"]]
    assert json.loads(run.broken["health.json"])["states"]["off"] == 1


def test_it_holds_the_incidents_and_what_slurm_knew_of_its_scheduling(run):
    (worker,) = json.loads(run.files["health.json"])["nodes"]
    assert ["lost [redacted]" in one["evidence"] for one in worker["history"]] == [True]
    assert re.search(rb"Jobs submitted: +1\n", run.files["scheduler/sdiag.txt"])
    for name, row in {
        "sshare": b"physics|alice|",
        "associations": b"physics|alice|",
        "accounts": b"physics|",
    }.items():
        assert row in run.files[f"scheduler/{name}.txt"]
    assert b"\nnormal|" in run.files["scheduler/qos.txt"]


def test_the_verdict_is_the_live_one_also_with_rules_that_the_export_never_saw(run, opened):
    def gist(verdict):
        findings = {(one["check"], one["status"], one["node"], one["summary"]) for one in verdict["findings"]}
        return verdict["realm"], verdict["checks"], verdict["jobs"], findings

    stored = conforming("verify", json.loads(run.files["verdict.json"]))
    assert gist(opened.json("verify", "dev", code=1)) == gist(stored)
    ruled = opened.json("verify", "dev", "--rules", run.sind.folder / "rules.yaml", code=1)
    assert gist(ruled) == gist(run.verdict)
    assert [one["outcome"] for one in ruled["checks"][-4:]] == ["fail", "pass", "pass", "fail"]
    assert stored["end"] == ruled["end"] == run.manifest["end"]


def test_the_cluster_is_listed_as_before_and_the_api_reads_it(run, opened):
    assert opened.json("get", "clusters") == run.clusters
    cluster = Cluster.attach("dev", realm=opened.realm)
    assert cluster.jobs(1)[0].state == "CANCELLED"
    assert [line.node for line in cluster.logs(grep="the last leak", since="1h")] == ["controller"]
    verdict = cluster.verify(since=1)
    assert verdict.end - verdict.start == pytest.approx(1)


def test_health_is_the_one_in_the_archive(run, opened):
    stored = json.loads(run.files["health.json"])
    assert opened.json("health") == opened.json("health", "worker-0") == stored
    assert 'no managed worker "db"' in opened.error("health", "db")


def test_queries_answer_as_before_and_now_is_the_end_of_the_run(run, opened):
    assert all(run.answers)
    assert [ask(opened, promql) for promql in run.queries] == run.answers
    assert float(opened.json("query", "time()")["result"][1]) == run.manifest["end"]
    assert opened.values(NODES_UP) == [4]
    assert opened.values(RUNNING) == []
    (series,) = opened.json("query", NODES_UP, "--since", "2s", "--step", "1s")["result"]
    assert series["values"][-1] == [run.manifest["end"], "4"]


def test_lines_and_jobs_answer_as_before(run, opened):
    now = opened.logs()
    for before, after in zip(run.lines, now[: len(run.lines)], strict=True):
        assert after == before | ({"message": after["message"]} if "[redacted]" in after["message"] else {})
    assert [line["message"] for line in opened.logs("dev", "--level", "err", "--grep", "LOG IN")] == [
        "error: cannot log in with [redacted]"
    ]
    assert opened.logs("-n", "3") == now[-3:]
    (job,) = opened.json("job", "status", "1", "--cluster", "dev")["jobs"]
    same = ("id", "state", "start_time", "end_time", "nodes")
    assert job["output_tail"].startswith("use [redacted]\n")
    assert [job[key] for key in same] == [run.jobs["jobs"][0][key] for key in same]


def test_the_report_is_the_one_in_the_archive(run, opened):
    report = opened.json("report", "dev")
    assert report == archives.embedded_report(run.files)
    (panel,) = report["dashboards"][-1]["panels"]
    assert (panel["title"], panel["data"]["figures"][0]["value"]) == ("Nodes that run", 4)


def test_the_dashboard_serves_the_run(run, opened):
    with opened.start("dashboard", "--no-open") as server:
        try:
            page = urlopen(server.stdout.readline().strip(), timeout=300).read()
        finally:
            server.terminate()
    report = archives.embedded_report({"report.html": page})
    assert (report["cluster"], report["end"]) == ("dev", run.manifest["end"])


def test_the_realm_takes_nothing_new_and_outlasts_a_restart(run, opened, engine):
    assert "holds an archived run" in opened.error("create", "cluster")
    assert "holds an archived run" in opened.error("upgrade", "monitoring", "--stack", "lite")
    assert "is in use" in run.sind.error("open", "run.tar.gz")
    assert "it has dev" in opened.run("delete", "cluster", "other").stderr
    engine.kill(f"{opened.realm}-prometheus")
    opened.run("upgrade", "monitoring")
    assert opened.values(NODES_UP) == [4]
    status = opened.json("get", "monitoring")
    without_counts = [cluster | {"slurm": None} for cluster in run.monitoring["clusters"]]
    assert (status["stack"], status["clusters"]) == ("archive", without_counts)


def test_an_archive_of_format_1_opens_however_old_and_goes_with_its_cluster(sind):
    files = archives.unpack(archives.FORMAT_1)
    assert sind.run("open", archives.FORMAT_1, "--realm", sind.realm).stdout == f"{sind.realm}\n"
    assert sind.values(NODES_UP) == [3]
    assert len(sind.logs("--since", "1h")) == len(archives.rows(files["logs.jsonl"]))
    assert [job["state"] for job in sind.json("job", "list")["jobs"]] == ["COMPLETED", "FAILED"]
    assert [(one["name"], one["nodes"]) for one in sind.json("get", "clusters")] == [("default", 3)]
    verdict = sind.json("verify", code=3)
    assert {one["outcome"] for one in verdict["checks"]} == {"unknown"}
    (sind.folder / "rules.yaml").write_text("jobs: [{name: jobs end well, state: COMPLETED}]")
    assert "jobs are not COMPLETED: 2" in sind.run("verify", "--rules", "rules.yaml", code=1).stdout
    assert sind.run("delete", "cluster").stderr == ""
    assert sind.resources() == []


def test_a_long_run_of_years_ago_is_kept_whole_and_a_failure_leaves_nothing(sind):
    start, hours = 1_500_000_000, 24 * 9
    lines = [
        json.dumps({"metric": {"__name__": "old"}, "timestamps": [moment * 1000], "values": [1]}) + "\n"
        for moment in range(start, start + hours * 3600, 3600)
    ]

    def write(*more):
        files = {"manifest.json": archives.unpack(archives.FORMAT_1)["manifest.json"]}
        files["metrics.jsonl"] = "".join([*lines, *more]).encode()
        return archives.pack(
            sind.folder / "old.tar.gz", archives.listed(files, start=start, end=start + hours * 3600)
        )

    from_the_future = json.dumps({"metric": {"__name__": "new"}, "timestamps": [8 * 10**12], "values": [1]})
    assert "prometheus refuses" in sind.error("open", write(from_the_future), "--realm", sind.realm)
    assert sind.resources() == []
    sind.run("open", write(), "--realm", sind.realm)
    assert sind.values("count_over_time(old[10d])") == [hours]
    assert "the archive has no logs" in sind.error("get", "logs")
    assert "cannot be judged" in sind.run("verify", code=3).stderr
