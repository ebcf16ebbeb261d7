"""What a row of the role table or the service table needs beside it."""

import re
from importlib import import_module
from typing import get_args

import pytest

from sind_monitoring import bundled
from sind_monitoring.cluster.startup import split_before
from sind_monitoring.config.model import NodeSpec, SlurmPorts
from sind_monitoring.config.roles import ROLES, Role
from sind_monitoring.engine.images.definitions import BUILT_IMAGES
from sind_monitoring.engine.types import Host
from sind_monitoring.realm.names import Names
from sind_monitoring.services import LOGS, METRICS, SERVICES, collectors, pipeline
from sind_monitoring.stack.plan import StackPlan


def test_the_role_type_names_the_rows():
    assert get_args(Role) == tuple(ROLES)


@pytest.mark.parametrize("role", ROLES)
def test_the_image_probe_looks_for_a_roles_programs(role):
    script = (bundled.folder("images") / "probe.sh").read_text()
    assert set(ROLES[role].programs) <= set(re.search(r"for program in (munged .*); do", script)[1].split())


@pytest.mark.parametrize("role", [name for name, role in ROLES.items() if role.probes])
def test_a_probed_role_has_a_daemon_with_a_port(role):
    assert SlurmPorts().of(ROLES[role].daemon) == ROLES[role].port > 0


def test_a_moved_port_wins_and_a_socket_has_none():
    assert [SlurmPorts(slurmd=7000).of(unit) for unit in ("slurmd", "munge")] == [7000, 0]


def test_the_database_starts_before_the_controller_and_that_before_the_rest():
    nodes = [NodeSpec(role, role) for role in ROLES]
    assert [node.role for node in split_before(nodes, "controller")[0]] == ["db"]
    assert [node.role for node in split_before(nodes, "worker")[0]] == ["controller", "db"]


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name, service in SERVICES.items() for kind in service.stacks]
)
def test_a_service_has_its_module_and_an_image_for_each_of_its_stacks(name, kind):
    module = import_module(f"sind_monitoring.stack.{name}")
    assert module.service(StackPlan(Names("r"), kind, Host())).name == name
    if not (kind == "full" and SERVICES[name].upstream_image):
        assert name in BUILT_IMAGES
        assert (bundled.folder("images") / name / "Dockerfile").is_file()


def test_who_collects_and_keeps_what():
    assert collectors("lite", "endpoints", "probes") == ("prometheus", "blackbox")
    assert pipeline("lite", *METRICS) == ("prometheus", "blackbox", "exporter")
    assert pipeline("full", *METRICS) == ("prometheus", "alloy", "exporter")
    assert (pipeline("lite", *LOGS), pipeline("full", *LOGS)) == ((), ("loki", "alloy"))
    assert collectors("archive", *METRICS, *LOGS) == ()
