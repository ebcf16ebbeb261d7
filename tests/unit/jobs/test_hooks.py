"""Where the hooks go, and when they give way."""

from types import SimpleNamespace

from msgspec.structs import replace

from sind_monitoring.cluster import job_hooks, slurm_files
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import (
    ClusterSpec,
    Hardware,
    Monitoring,
    NodeSpec,
    SlurmPorts,
    SlurmSections,
)
from sind_monitoring.engine.images.facts import DEFAULT_IMAGE, NodeImage

SPEC = ClusterSpec(monitoring=Monitoring())
OURS = NodeImage(DEFAULT_IMAGE, "", plugins=frozenset({"jobcomp_lua"}), users={"slurm": (64030, 64030)})
RUNS = "/var/lib/sind/jobs/runs.jsonl"


def hooked(spec, *images):
    """The setting, the script and the file come together: slurmctld dies without the script."""
    (agreed,) = {
        bool(job_hooks.settings(spec, images)),
        "jobcomp.lua" in job_hooks.slurm_files(spec, images),
        RUNS in job_hooks.node_files(spec, spec.nodes[0], images[0]),
    }
    return agreed


def test_only_a_monitored_cluster_has_hooks():
    assert hooked(SPEC, OURS)
    assert not hooked(ClusterSpec(), OURS)
    assert job_hooks.plugstack(ClusterSpec()) == ""


def test_a_users_own_completion_plugin_wins():
    assert not hooked(replace(SPEC, slurm=SlurmSections({"own": "jobcomptype = jobcomp/filetxt"})), OURS)


def test_no_completion_plugin_gives_way_to_the_hook():
    spec = replace(SPEC, slurm=SlurmSections("KillWait=5\nJobCompType=\\\n  jobcomp/none\nMinJobAge=9"))
    assert hooked(spec, OURS)
    host = SimpleNamespace(cgroup_version=1)
    written = slurm_files.files(spec, SlurmPorts(), host, {DEFAULT_IMAGE: OURS})["slurm.conf"]
    settings = [line.text for line in slurmconf.lines(written)]
    assert [text for text in settings if "jobcomp" in text.lower()] == ["JobCompType=jobcomp/lua"]
    assert settings[-3:-1] == ["KillWait=5", "MinJobAge=9"]


def test_only_the_controllers_image_needs_lua():
    assert not hooked(SPEC, NodeImage(DEFAULT_IMAGE, "", users=OURS.users))
    mixed = replace(SPEC, nodes=(SPEC.nodes[0], NodeSpec("worker-0", "worker", Hardware("bare"))))
    assert hooked(mixed, OURS, NodeImage("bare", ""))


def test_a_worker_that_is_made_again_keeps_its_lines():
    folders = job_hooks.node_files(SPEC, SPEC.nodes[1], OURS).values()
    assert [(folder.content, folder.mode, folder.uid) for folder in folders] == [(None, 0o755, 0)] * 2
