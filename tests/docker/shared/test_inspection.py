"""`sind get`, `sind doctor` and the ways to reach the stack."""

import base64
import json
import urllib.request

import dns.message
import dns.query
import dns.rcode

NODES = ["controller", "db", "submitter", "worker-0", "worker-1"]


def test_clusters_and_realms(shared):
    (found,) = shared.json("get", "clusters")
    assert found.pop("slurm_version") == shared.sh("sinfo -V").split()[1]
    counts = {"nodes": 5, "submitters": 1, "controllers": 1, "dbs": 1, "apis": 0, "workers": 2}
    assert found == {"name": "default", "status": "running", **counts, "monitoring": True}
    assert {"name": shared.realm, "clusters": 1} in shared.json("get", "realms")
    assert shared.run("get", "clusters").stdout.splitlines()[1].split()[:3] == ["default", "5", "(1/1/2)"]


def test_a_cluster_shows_its_stack_and_its_journal(shared):
    realm, found = shared.realm, shared.json("get", "cluster")
    assert list(found)[:6] == ["name", "slurm_version", "status", "nodes", "network", "mounts"]
    assert {node["name"]: node["health"]["services"] for node in found["nodes"]} == {
        "controller.default": {"munge": True, "slurmctld": True},
        "db.default": {"munge": True, "mariadb": True, "slurmdbd": True},
        "submitter.default": {"munge": True},
        "worker-0.default": {"munge": True, "slurmd": True},
        "worker-1.default": {"munge": True, "slurmd": True},
    }
    assert list(found["network"]) == [
        *(f"mesh_{key}" for key in ("ok", "name", "driver", "subnet", "gateway")),
        *("dns_ok", "dns_name"),
        *(f"cluster_{key}" for key in ("ok", "name", "driver", "subnet", "gateway")),
        *("prometheus_ok", "blackbox_ok", "exporter_ok"),
    ]
    assert all(found["network"].values())
    assert [tuple(mount.values()) for mount in found["mounts"]] == [
        ("/etc/slurm", f"{realm}-default-config", "volume", True, ""),
        ("/etc/munge", f"{realm}-default-munge", "volume", True, ""),
        ("/data", str(shared.folder), "hostPath", True, ""),
        ("/home", f"{realm}-default-home", "volume", True, ""),
        ("/var/log/journal", f"{realm}-journal", "volume", True, "default/controller"),
    ]
    sections = {part.split("\n")[0]: part for part in shared.run("get", "cluster").stdout.split("\n\n")}
    assert f"{realm}-prometheus" in sections["MESH SERVICES"]
    assert f"{realm}-journal" in sections["MOUNTS"]


def test_nodes(shared):
    found = shared.json("get", "nodes")
    assert [node["fqdn"] for node in found] == [f"{name}.default.{shared.realm}.sind" for name in NODES]
    assert found[3] == {
        "container": f"{shared.realm}-default-worker-0",
        "cluster": "default",
        "role": "worker",
        "fqdn": f"worker-0.default.{shared.realm}.sind",
        "ip": shared.sh("hostname -i", node="worker-0"),
        "status": "running",
    }
    assert shared.json("get", "node", "worker-0.default") == found[3] | {
        "managed": True,
        "services": {"munge": True, "slurmd": True},
        "slurm": {"state": "idle", "reason": "", "registered": True},
    }
    assert shared.error("get", "nodes", "unknown").startswith('no cluster "unknown"')
    assert shared.error("get", "cluster", "unknown").startswith('no cluster "unknown"')
    assert shared.error("get", "node", found[3]["fqdn"]).endswith("write worker-0.default")


def test_the_stack_s_json_has_slurm_s_counts(shared):
    held = shared.sh("sbatch --parsable --hold --array=1-3 --output=/dev/null --wrap true")
    try:
        (cluster,) = shared.json("get", "monitoring")["clusters"]
    finally:
        shared.sh(f"scancel {held}")
    nodes = {"nodes": 2, "nodes_down": 0, "nodes_drain": 0}
    assert cluster["slurm"] == {**nodes, "jobs_running": 0, "jobs_pending": 3}


def test_networks_volumes_and_the_munge_key(shared):
    def short_names(kind):
        return [one["name"].removeprefix(f"{shared.realm}-") for one in shared.json("get", kind)]

    assert short_names("networks") == ["default-net", "mesh"]
    assert short_names("volumes") == [
        "default-config",
        "default-home",
        "default-munge",
        "journal",
        "prometheus",
        "state",
    ]
    key = shared.run("exec", "--", "cat", "/etc/munge/munge.key", input=b"").stdout
    assert base64.b64decode(shared.json("get", "munge-key")["key"]) == key
    assert base64.b64decode(shared.run("get", "munge-key").stdout) == key


def test_an_empty_realm(sind):
    assert [sind.json("get", kind) for kind in ("clusters", "nodes", "networks", "volumes")] == [[]] * 4
    assert sind.error("get", "mesh") == sind.error("get", "dns")
    assert "nothing to delete" in sind.run("delete", "cluster").stderr
    assert sind.resources() == []


def test_nodes_have_upstreams_labels_and_no_container_is_privileged(shared):
    worker = shared.container("default-worker-1")
    expected = {
        "sind.realm": shared.realm,
        "sind.cluster": "default",
        "sind.role": "worker",
        "sind.data.hostpath": str(shared.folder),
        "com.docker.compose.project": f"{shared.realm}-default",
        "com.docker.compose.service": "worker",
        "com.docker.compose.container-number": "2",
    }
    assert expected.items() <= worker["Config"]["Labels"].items()
    for name in ("dns", "prometheus", "blackbox", "exporter", *(f"default-{node}" for node in NODES)):
        found = shared.container(name)
        assert not found["HostConfig"]["Privileged"]
        assert not found["HostConfig"]["PortBindings"]
        assert not any("docker.sock" in mount["Source"] for mount in found["Mounts"])
    sys_admin = 1 << 21
    assert int(shared.sh("awk '/CapBnd/ {print $2}' /proc/1/status", node="worker-0"), 16) & sys_admin == 0


def test_the_dns_server_answers_for_its_realm_alone(shared):
    server = shared.json("get", "mesh")["dns_ip"]

    def ask(name):
        return dns.query.udp(dns.message.make_query(name, "A"), server, timeout=20)

    records = {one["hostname"]: one["ip"] for one in shared.json("get", "dns")}
    expected = {node["fqdn"]: node["ip"] for node in shared.json("get", "nodes")}
    expected |= {
        f"{one['name']}.{shared.realm}.sind": one["ip"]
        for one in shared.json("get", "monitoring")["services"]
    }
    assert records == expected
    assert {name: ask(name).answer[0][0].address for name in records} == records
    assert ask(f"worker-9.default.{shared.realm}.sind").rcode() == dns.rcode.NXDOMAIN
    assert ask("controller.default.another.sind").rcode() == dns.rcode.REFUSED


def test_a_node_reaches_prometheus_by_name(shared):
    url = f"http://prometheus.{shared.realm}.sind:9090/api/v1/query?query=1"
    assert json.loads(shared.sh(f"curl -sf '{url}'", node="worker-0"))["status"] == "success"


def test_port_forward(shared):
    with shared.start("port-forward", "prometheus", "0") as forward:
        try:
            address = forward.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            for number in (1, 2):
                with urllib.request.urlopen(f"{address}/api/v1/query?query={number}", timeout=60) as reply:
                    assert json.load(reply)["data"]["result"][1] == str(number)
            assert "Address already in use" in shared.error(
                "port-forward", "prometheus", address.split(":")[-1]
            )
        finally:
            forward.terminate()
    assert shared.error("port-forward", "grafana").endswith("it has prometheus, blackbox, exporter")


def test_doctor_passes_here_and_gives_a_fix_for_every_doubt(sind):
    checks = sind.json("doctor")
    assert [one["name"] for one in checks] == ["engine", "cgroups", "inotify", "disk", "images", "host DNS"]
    assert all(bool(one["remediation"]) == (one["status"] != "ok") for one in checks)
