import logging

import pytest

from sind_monitoring.console import log
from sind_monitoring.engine.types import Host
from sind_monitoring.realm import limits
from sind_monitoring.status import doctor


@pytest.fixture(autouse=True)
def default_limit(tmp_path, monkeypatch):
    (tmp_path / "limit").write_text("128\n")
    monkeypatch.setattr(limits, "INOTIFY_FILE", tmp_path / "limit")
    monkeypatch.setattr(log, "propagate", True)


@pytest.mark.parametrize(
    ("host", "nodes", "services", "warns"),
    [(Host(), 13, 6, True), (Host(), 10, 6, True), (Host(), 10, 1, False), (Host(remote=True), 13, 6, False)],
)
def test_a_warning_comes_beforehand_and_counts_the_stack(caplog, host, nodes, services, warns):
    with caplog.at_level(logging.WARNING, "sind"):
        limits.warn_of_inotify(host, nodes, nodes, services)
    assert ("sudo sysctl fs.inotify.max_user_instances=1024" in caplog.text) == warns


def test_doctor_says_how_many_nodes_fit():
    finding = doctor.check_inotify(Host())
    assert (finding.status, finding.remediation) == ("warning", limits.RAISE_INOTIFY)
    assert "about 9 monitored nodes" in finding.detail


def test_doctor_fails_a_host_without_a_cgroup_v2_tree(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "HYBRID_TREE", tmp_path / "missing")
    assert doctor.check_cgroups(Host(cgroup_version=1)).status == "failed"
    assert doctor.check_cgroups(Host()).status == "ok"
