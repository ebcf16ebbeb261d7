"""What the lite stack collects from a cluster with a database."""

from tests.support.sind import eventually
from tests.support.stack_contract import SLURM_JOBS, status


def test_every_daemon_is_probed_and_every_endpoint_scraped(shared):
    def passing():
        found = shared.series('probe_success{cluster="default"} == 1')
        return {(labels["node"], labels["role"], labels["service"], labels["check"]) for labels, _ in found}

    wanted = {
        ("controller", "controller", "slurmctld", "livez"),
        ("controller", "controller", "slurmctld", "readyz"),
        ("db", "db", "slurmdbd", "tcp"),
        ("worker-0", "worker", "slurmd", "readyz"),
        ("worker-1", "worker", "slurmd", "readyz"),
    }
    eventually(lambda: passing() == wanted)
    jobs = {*SLURM_JOBS, "sind-exporter", "sind-probe", "sind-states"}
    eventually(lambda: {labels["job"] for labels, _ in shared.series("up == 1")} == jobs)


def test_a_healthy_stack_has_no_errors_directly_or_relayed(shared):
    direct, relayed = (status(shared, env={"SIND_RELAY": relay}) for relay in "01")
    assert direct == relayed
    assert [(each["name"], each["status"]) for each in direct["services"]] == [
        ("prometheus", "running"),
        ("blackbox", "running"),
        ("exporter", "running"),
    ]
    assert list(direct) == ["schema_version", "realm", "stack", "services", "clusters", "errors"]
    assert list(direct["services"][0]) == [
        *("name", "container", "address", "ip", "status"),
        *("url", "image", "interface", "ready", "checked"),
    ]
    assert [(each["name"], each["nodes"]) for each in direct["clusters"]] == [("default", 5)]
    assert direct["errors"] == []


def test_probes_make_no_daemon_complain(shared):
    since = shared.sh("date +%s")
    probed = f"min(timestamp(probe_success)) > {int(since) + 3}"
    eventually(lambda: shared.values(probed))
    for node, unit in (("controller", "slurmctld"), ("db", "slurmdbd"), ("worker-0", "slurmd")):
        said = shared.sh(f"journalctl -q -o cat -u {unit} --since @{since}", node=node)
        assert "error" not in said


def test_a_realm_without_a_stack_says_so(sind):
    assert sind.error("get", "monitoring") == f'no monitoring stack in realm "{sind.realm}"'
