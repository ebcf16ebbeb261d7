"""What the built images hold and do."""

import json
import secrets

import pytest
from click.testing import CliRunner

from sind_monitoring.cli.main import sind
from sind_monitoring.engine.images import local, probe
from sind_monitoring.engine.images.definitions import BUILT_IMAGES, UPSTREAM_IMAGES, definition
from sind_monitoring.engine.images.facts import DEFAULT_IMAGE
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.sidecar import sidecar
from sind_monitoring.engine.types import ContainerSpec, File
from sind_monitoring.errors import NotReadyError
from sind_monitoring.waiting import Deadline
from tests.support.images import with_other_programs

BOOT = (
    "umount -R /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup"
    " && exec setpriv --bounding-set -sys_admin /sbin/init"
)
DAEMONS = ("slurmctld", "slurmd", "slurmdbd", "slurmrestd")
# What MariaDB needs in any container. A cluster's db node gets these among its settings.
MARIADB = b"[mariadbd]\ninnodb_use_native_aio = OFF\ntable_open_cache_instances = 1\n"
PLUGIN = "#include <slurm/spank.h>\nSPANK_PLUGIN(demo, 1);\n"


@pytest.fixture(scope="module")
def built(engine):
    images = Images(engine, offline=True)
    images.build_all(tuple(BUILT_IMAGES))
    return {name: images.own(name) for name in BUILT_IMAGES}


def shell(engine, image, script):
    with sidecar(engine, ContainerSpec("", image)) as container:
        outcome = engine.run(container, ["sh", "-ec", script])
    assert outcome.code == 0, outcome.stderr
    return outcome.text


def test_the_recorded_facts_are_what_a_probe_finds(engine, built, monkeypatch):
    image = local.inspect(engine, built["node"])
    probed = probe.facts(probe.report(engine, image.id, "node"), DEFAULT_IMAGE, built["node"])
    monkeypatch.setattr(probe, "run", lambda *_: pytest.fail("probed our own image"))
    facts = Images(engine, offline=True).node(DEFAULT_IMAGE)
    assert facts == probed
    assert tuple(map(int, facts.slurm_version.split(".")[:2])) >= (26, 5)
    assert facts.plugins >= {"metrics_openmetrics", "http_parser_llhttp_parser", "auth_jwt", "mpi_pmi2"}
    assert facts.programs == {"init", "munged", "mariadbd", "setpriv", "su", *DAEMONS}
    assert facts.users.keys() >= {"slurm", "munge", "mysql", "slurmrestd"}
    assert {"sind-node:latest", f"sind-node:{facts.slurm_version[:5]}"} <= set(image.tags)


def test_the_probe_reads_a_real_old_slurm(images):
    facts = images.node(with_other_programs(images))
    assert facts.slurm_version.startswith("24.11.")
    assert "auth_munge" in facts.plugins
    assert "metrics_openmetrics" not in facts.plugins


def test_a_node_has_no_identity_and_builds_a_plugin(engine, built):
    script = (
        f"printf '{PLUGIN}' | gcc -x c -shared -fPIC -o /tmp/demo.so - && grep -c plugin_name /tmp/demo.so;"
        "ls /etc/munge; cat /etc/machine-id; command -v sshd || true"
    )
    assert shell(engine, built["node"], script).strip().isdigit()


def test_a_node_has_pip_and_leaves_mariadbs_settings_to_the_cluster(engine, built):
    """The build itself makes a virtual environment. pip refuses a managed Python even for a dry run."""
    script = "pip install --dry-run --no-index pip; my_print_defaults --mariadbd"
    said = shell(engine, built["node"], script)
    assert "Requirement already satisfied: pip" in said
    assert "--basedir" in said
    assert "innodb" not in said


def test_a_node_boots_and_starts_mariadb_without_a_warning(engine, built):
    spec = ContainerSpec(
        "",
        built["node"],
        command=("sh", "-c", BOOT),
        network="bridge",
        tmpfs={"/run": "exec,mode=755", "/run/lock": ""},
        cap_add=("SYS_ADMIN",),
        security_opt=("apparmor=unconfined",),
        cgroupns="private",
    )
    node = engine.create(spec)
    try:
        uid, gid = Images(engine, offline=True).node(DEFAULT_IMAGE).users["munge"]
        engine.put_files(node, {"/etc/munge/munge.key": File(secrets.token_bytes(128), 0o400, uid, gid)})
        engine.put_files(node, {"/etc/mysql/mariadb.conf.d/60-test.cnf": File(MARIADB)})
        engine.start(node)

        def state():
            word = engine.run(node, ["systemctl", "is-system-running", "--wait"]).text.strip()
            if word not in ("running", "degraded"):
                raise NotReadyError(word)
            return word

        assert Deadline(60).poll("the node", state) == "running"
        units = ["munge", "mariadb", *DAEMONS]
        assert (
            engine.run(node, ["systemctl", "is-enabled", *units]).text.split()
            == ["enabled"] + ["disabled"] * 5
        )
        assert engine.run(node, ["systemctl", "list-timers", "--no-legend"]).text == ""
        assert (
            engine.run(node, ["sh", "-c", "systemctl start mariadb && mariadb slurm_acct_db -e ''"]).code == 0
        )
        status = "cat /proc/$(systemctl show --value -p MainPID mariadb)/status"
        assert {"Name:\tmariadbd", "THP_enabled:\t0"} < {
            *engine.run(node, ["sh", "-c", status]).text.split("\n")
        }
        entries = [
            json.loads(line) for line in engine.run(node, ["journalctl", "-o", "json"]).text.splitlines()
        ]
    finally:
        engine.remove(node)
    assert any("ready for connections" in entry["MESSAGE"] for entry in entries)
    assert [
        entry["MESSAGE"]
        for entry in entries
        if int(entry["PRIORITY"]) <= 4
        or any(word in entry["MESSAGE"].lower() for word in ("warning", "error"))
    ] == []


def test_tools_has_the_programs_of_a_realm(engine, built):
    script = "which bash tar dnsmasq journalctl; python3 -c 'import http.server, systemd.journal'"
    assert len(shell(engine, built["tools"], script).split()) == 4
    assert Images(engine, offline=True).any_tools() == built["tools"]


def test_any_tools_takes_another_version_when_this_one_is_absent(engine, built, monkeypatch):
    images = Images(engine, offline=True)
    monkeypatch.setattr(images, "present", lambda reference: False)
    assert images.any_tools().startswith("sind-tools:")


def test_the_exporter_is_compiled_and_runs_as_nobody(engine, built):
    script = (
        "id -u; python3 -c 'import os, prometheus_client, sind_monitoring.exporter as e;"
        ' print(os.path.exists(e.__cached__), os.path.getsize(e.__path__[0] + "/../__init__.py"))\''
    )
    assert shell(engine, built["exporter"], script).split() == ["65534", "True", "0"]
    assert tuple(engine.api.inspect_image(built["exporter"])["Config"]["Entrypoint"]) == (
        "python3",
        "-m",
        "sind_monitoring.exporter",
    )


def test_prometheus_has_the_interface_of_its_makers_image(engine, built):
    script = "id -u; pwd; touch written; test -d /etc/prometheus; "
    script += "for name in prometheus promtool; do /bin/$name --version | head -n 1 | cut -d ' ' -f 3; done"
    user, folder, version, promtool = shell(engine, built["prometheus"], script).split()
    assert (user, folder, version[:2], promtool) == ("65534", "/prometheus", "3.", version)
    config = engine.api.inspect_image(built["prometheus"])["Config"]
    assert (config["Entrypoint"], config.get("Volumes")) == (["/bin/prometheus"], None)


def test_blackbox_runs_as_nobody(engine, built):
    [program] = engine.api.inspect_image(built["blackbox"])["Config"]["Entrypoint"]
    said = shell(engine, built["blackbox"], f"id -u; test -d /etc/blackbox; {program} --version 2>&1")
    assert said.startswith("65534\nblackbox_exporter, version")


def test_list_shows_versions_overrides_and_what_is_missing(built, monkeypatch):
    monkeypatch.setenv("SIND_IMAGE_LOKI", "absent/loki:1")
    monkeypatch.delenv("SIND_IMAGE_PROMETHEUS", raising=False)
    listing = json.loads(CliRunner().invoke(sind, ["images", "list", "-o", "json"]).stdout)
    rows = {row["image"]: row for row in listing["images"]}
    assert listing["schema_version"] == 1
    assert rows["absent/loki:1"] == {
        "name": "loki",
        "image": "absent/loki:1",
        "source": "pulled",
        "stacks": ["full"],
        "status": "missing",
        "id": None,
        "size_bytes": None,
        "versions": {},
    }
    node = rows[definition("node").reference]
    assert (node["status"], node["stacks"]) == ("present", ["full", "lite"])
    assert node["versions"].keys() == set(BUILT_IMAGES["node"])
    assert (rows[built["prometheus"]]["stacks"], rows[UPSTREAM_IMAGES["prometheus"]]["stacks"]) == (
        ["lite"],
        ["full"],
    )
    table = CliRunner().invoke(sind, ["images", "list"]).stdout.splitlines()
    assert table[1].split()[:4] == ["node", built["node"], "full,lite", "present"]
