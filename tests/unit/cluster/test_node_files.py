"""The plain scripts and units agree with each other, and with the Python that reads what they write."""

import io
import re
import shlex
import subprocess
import zipfile

import pytest

from sind_monitoring import bundled
from sind_monitoring.cluster import job_hooks, node_files, node_spec, probes
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.config.model import BACKUP_CONTROLLER, SlurmPorts
from sind_monitoring.engine.types import Host
from sind_monitoring.exporter import history_lines, job_metrics
from sind_monitoring.realm.names import JOURNAL_MOUNT, STATE_MOUNT, Names
from sind_monitoring.records import incident_log
from sind_monitoring.records.jobs import MARK
from sind_monitoring.records.nodes import LIST_NODES
from sind_monitoring.stack import containers
from sind_monitoring.stack.targets import STATES_PORT
from tests.unit.config.reading import read

SPEC = read(
    "monitoring: true\nwatchdog: true\nvalidation: {periodic: {every: 10m}}\n"
    "nodes: [controller, db, api, submitter, worker]"
)
EVERY_NODE = pytest.mark.parametrize("node", SPEC.nodes, ids=lambda node: node.name)
# What the shell and systemd set.
ENVIRONMENT = {"PATH", "HOSTNAME", "SERVICE_RESULT", "EXIT_STATUS", "INVOCATION_ID"}


def programs(node):
    return node_spec.programs(ClusterContext(Names("r"), Host(), SPEC, SlurmPorts()), node)


def text(node):
    return "".join(containers.texts("", programs(node)).values())


@EVERY_NODE
def test_a_node_has_each_file_that_its_scripts_and_units_name(node):
    named = set(re.findall(rf"{node_files.SCRIPT_FOLDER}/[\w.-]+", text(node)))
    elsewhere = {f"{node_files.SCRIPT_FOLDER}/{name}" for name in ("hosts", "no-http")}
    assert {path for path in named - elsewhere if not path.endswith(".so")} <= programs(node).keys()


@EVERY_NODE
def test_a_node_has_each_setting_that_its_scripts_read(node):
    given = set(re.findall(r"^(\w+)=", programs(node)[node_files.SETTINGS], re.MULTILINE))
    assert set(re.findall(r"(?:\$\{?|<= )([A-Z][A-Z_]+)\b", text(node))) - ENVIRONMENT <= given


def test_a_setting_stays_text():
    value = "a 'b' $(false) \\ \"c\"\nd"
    script = node_files.settings(VALUE=value)[node_files.SETTINGS] + 'printf %s "$VALUE"'
    assert subprocess.check_output(["sh", "-c", script], text=True) == value


def test_the_program_has_each_module_that_is_run():
    run = set(re.findall(rf"{node_files.AGENT_ARCHIVE} ([\w.]+)", "".join(map(text, SPEC.nodes))))
    archive = zipfile.ZipFile(io.BytesIO(node_files.agent_files()[node_files.AGENT_ARCHIVE].content))
    programs = {
        name.split("/", 2)[-1].removesuffix(".py").replace("/", ".")
        for name in archive.namelist()
        if b'__name__ == "__main__"' in archive.read(name)
    }
    assert len(run) == 4
    assert run <= programs


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("states/probes.sh", [probes.NO_HTTP_FILE, f"KILL {probes.PROBE_SECONDS} "]),
        ("states/serve.sh", [shlex.join(LIST_NODES), f":{MARK},}}:{MARK}", BACKUP_CONTROLLER]),
        ("states/sind-states.socket", [f":{STATES_PORT}\n"]),
        ("slurm/without-primary.sh", [f"({BACKUP_CONTROLLER})"]),
        ("realm/journals.sh", [f"cd {JOURNAL_MOUNT}\n"]),
        ("realm/write.sh", [f"cd {STATE_MOUNT}\n"]),
        (
            "realm/node-dirs.sh",
            [f"cd {STATE_MOUNT}\n", f"{incident_log.NAME}/{incident_log.MARKS}/$node.{incident_log.CREATED}"],
        ),
        ("watchdog/watchdog.sh", [probes.MAINTENANCE_FILE]),
        ("watchdog/sind-watchdog.service", [f"!{probes.MAINTENANCE_FILE}\n"]),
        ("incidents/sind-review.path", [f"={incident_log.MOUNT}/{incident_log.DUE}\n"]),
        (
            "incidents/controller.sh",
            [incident_log.MOUNT, incident_log.DUE, incident_log.REVIEW, incident_log.NO_PYTHON],
        ),
        (
            "incidents/worker.sh",
            [incident_log.MOUNT, f"/{incident_log.MARKS}/", f"/{incident_log.INCIDENTS}/"],
        ),
        ("incidents/worker.sh", [probes.MAINTENANCE_FILE, incident_log.FROZEN, incident_log.NO_PYTHON]),
        ("incidents/power.sh", [f'$marks.{mark}"' for mark in (*incident_log.DAEMONS, incident_log.FROZEN)]),
        ("jobs/jobcomp.lua", [f"{job_hooks.FOLDER}/{history_lines.RUNS}", f"\":{history_lines.FORMAT}'"]),
        ("jobs/steps.c", [f"{job_hooks.FOLDER}/{history_lines.STEPS}", f'":{history_lines.FORMAT}"']),
        ("jobs/metrics.c", [f'"{job_hooks.METRICS}"', f"KEPT_SECONDS {job_metrics.KEPT_SECONDS}\n"]),
    ],
)
def test_a_plain_file_agrees_with_pythons_constants(source, words):
    assert [word for word in words if word not in bundled.text(source)] == []
