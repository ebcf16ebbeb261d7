"""Several clusters in a realm, and several realms on an engine."""

import json

from sind_monitoring.realm.lock import locked
from sind_monitoring.realm.realm import Realm
from tests.doubles.tcp_engine_double import tcp_engine_double
from tests.support.sind import eventually

EXAMPLE = "kind: Cluster\nname: dev\nmonitoring: true\nnodes: [controller, db, worker: 2]\n"


def collected(sind):
    return {one["cluster"] for one, _ in sind.series("sind_node_up")}


def test_clusters_side_by_side_share_one_stack_until_the_last_goes(sind, engine):
    (sind.folder / "cluster.yaml").write_text(EXAMPLE)
    sind.run("create", "cluster", "zeta")
    assert sind.error("get", "monitoring") == f'no monitoring stack in realm "{sind.realm}"'
    assert f"volume {sind.realm}-journal" not in sind.resources()
    sind.run("create", "cluster", "--config", "cluster.yaml", "--monitoring=false")
    assert sind.sh("sacct --noheader; sacctmgr -nP show cluster format=cluster", cluster="dev") == "dev"
    assert [(one["name"], one["nodes"]) for one in sind.json("get", "monitoring")["clusters"]] == [("dev", 4)]
    eventually(lambda: collected(sind) == {"dev"})
    assert sind.error("get", "logs", "zeta").endswith("sind logs controller.zeta")
    assert "sind upgrade monitoring --stack" in sind.error(
        "create",
        "cluster",
        "--monitoring",
        "--stack",
        {"lite": "full", "full": "lite"}[sind.json("get", "monitoring")["stack"]],
    )

    # zeta has no worker-1 and no db, and must not find dev's.
    addresses = {node["fqdn"].rsplit(".", 2)[0]: node["ip"] for node in sind.json("get", "nodes")}
    lookup = (
        "for name in controller worker-0 worker-1 db; do getent hosts $name || true; done | cut -d' ' -f1"
    )
    assert sind.sh(lookup, cluster="zeta", node="worker-0").split() == [
        addresses["controller.zeta"],
        addresses["worker-0.zeta"],
    ]

    prometheus = sind.container("prometheus")["Id"]
    sind.sh("echo first life | systemd-cat; journalctl --sync", cluster="dev")
    eventually(lambda: sind.logs("dev", "--grep", "first life"))
    sind.run("delete", "cluster", "dev")
    assert [name for name in sind.resources() if "-dev-" in name] == []
    assert sind.json("get", "monitoring")["clusters"] == []
    assert len(sind.values('max_over_time(sind_node_up{cluster="dev"}[1h])')) == 4
    assert [line["cluster"] for line in sind.logs("dev", "--grep", "first life")] == ["dev"]

    sind.run("create", "cluster", "dev", "--monitoring")
    assert sind.container("prometheus")["Id"] == prometheus
    assert "first life" not in sind.run("logs", "controller.dev").stdout
    assert len(sind.logs("dev", "--grep", "first life")) == 1

    # With its containers pruned, zeta is still a cluster of the realm, and has its volumes.
    for node in ("controller", "worker-0"):
        engine.remove(f"{sind.realm}-zeta-{node}")
    sind.run("delete", "cluster", "dev")
    assert {f"volume {sind.realm}-zeta-config", f"container {sind.realm}-prometheus"} <= {*sind.resources()}
    sind.run("delete", "cluster", "zeta")
    assert sind.resources() == []


def test_unmanaged_db_and_api_nodes_on_an_engine_that_is_reached_over_tcp(new_realm, engine):
    with tcp_engine_double(engine) as address:
        sind = new_realm()
        local, sind.env = sind.env, sind.env | {"DOCKER_HOST": address}
        nodes = ["controller", "worker", *({"role": role, "managed": False} for role in ("db", "api"))]
        try:
            sind.create({"monitoring": {"interval": "3s"}, "nodes": nodes}, "--stack", "lite")
            assert sind.json("get", "cluster")["mounts"][2]["type"] == "volume"
            assert sind.run("exec", "--", "srun", "cat", input="through\n").stdout == "through\n"
            assert sind.sh("pgrep -c 'slurm|mariadb' || true", node="db") == "0"
            eventually(lambda: len(sind.values("sind_node_memory_bytes")) == 4)
            eventually(
                lambda: {one["node"] for one, _ in sind.series("probe_success")} == {"controller", "worker-0"}
            )
            assert {line["node"] for line in sind.logs()} == {"controller", "worker-0", "db", "api"}
            sind.run("delete", "cluster")
        finally:
            sind.env = local
    assert sind.resources() == []


def test_four_creates_at_once_give_one_stack_that_knows_them_all(sind):
    names = ["a", "b", "c", "d"]
    creates = [sind.start("create", "cluster", name, "--monitoring", "--stack", "lite") for name in names]
    outputs = [create.communicate()[1] for create in creates]
    assert [create.returncode for create in creates] == [0] * 4, outputs
    found = sind.json("get", "monitoring")
    assert ([one["name"] for one in found["clusters"]], found["errors"]) == (names, [])
    eventually(lambda: collected(sind) == set(names))
    sind.run("delete", "cluster", "--all")
    assert sind.resources() == []


def test_a_locked_realm_holds_up_no_other_and_their_names_cannot_clash(new_realm, engine, images):
    """Realm R with cluster x-y has the Docker names of realm R-x with cluster y."""
    short = new_realm()
    long = new_realm(realm=f"{short.realm}-x")
    unmanaged = {"nodes": [{"role": "controller", "managed": False}, "worker"]}
    with locked(Realm(engine, short.realm), images.own("tools")):
        waiting = short.start("create", "cluster", "x-y")
        assert "Waiting for" in waiting.stderr.readline()
        long.create({"name": "y", **unmanaged})
        assert waiting.poll() is None
    theirs = long.resources()
    assert f'belongs to cluster "y" of realm "{long.realm}"' in waiting.communicate()[1]
    short.run("delete", "cluster", "x-y")
    assert (waiting.returncode, short.resources(), long.resources()) == (1, [], theirs)

    # sind writes nothing for an unmanaged cluster, and leaves /etc/slurm to the user.
    assert (
        long.sh("ls -A /etc/slurm; touch /etc/slurm/slurm.conf; pgrep -c slurm || true", cluster="y") == "0"
    )
    text = json.dumps({"kind": "Cluster", **unmanaged})
    assert "unmanaged" in long.error("create", "cluster", "--monitoring", "--config", "-", input=text)
