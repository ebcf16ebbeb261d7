"""Runs the steps of both action.yml files, with a double in the runner's place."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from sind_monitoring import __version__
from tests.doubles.runner_double import RunnerDouble
from tests.support.sind import Sind
from tests.support.verdicts import of_the_cluster

ROOT = Path(__file__).parents[2]
CLUSTERS = """\
- kind: Cluster
  monitoring: {interval: 5s}
  nodes: [controller, worker: 2]
"""


@pytest.fixture
def job(engine, tmp_path):
    job = RunnerDouble(tmp_path, tmp_path / "cache")
    yield job
    if realm := job.env.get("SIND_ACTION_REALM"):
        Sind(tmp_path, realm=realm).destroy()


def test_a_job_from_start_to_cleanup(job):
    python = shutil.which("python3", path=job.env["PATH"])
    outputs = job.uses(ROOT, {"clusters": CLUSTERS, "stack": "lite"})
    assert job.ok, job.log
    realm, url = outputs.pop("realm"), outputs.pop("prometheus-url")
    assert outputs == {"clusters": "default", "version": __version__, "grafana-url": "", "loki-url": ""}
    assert job.env["SIND_REALM"] == realm
    assert shutil.which("sind", path=job.env["PATH"]).startswith(str(job.temp))
    assert shutil.which("python3", path=job.env["PATH"]) == python

    job.run("""
        sind get monitoring -o json > stack.json
        sind exec -- srun -N2 systemd-cat echo 'error: <new>'
        sind exec -- systemd-cat echo 'error: known'
    """)
    assert job.ok, job.log
    services = json.loads((job.workspace / "stack.json").read_text())["services"]
    assert [url] == [f"http://{one['ip']}:9090" for one in services if one["name"] == "prometheus"]

    outputs = job.uses(ROOT / "cleanup", {"strict": "true", "allow": "known\n\n", "artifact-name": "results"})
    assert (job.ok, outputs["verdict"]) == (False, "fail"), job.log
    (verdict,) = (json.loads(path.read_text()) for path in job.temp.rglob("default-verdict.json"))
    assert [one["status"] for one in of_the_cluster(verdict)] == ["violation", "violation", "allowed"]
    busy = "" if of_the_cluster(verdict) == verdict["findings"] else "1 expected, "
    assert f'### FAIL: cluster "default", 2 violations, {busy}1 allowed' in job.summary
    assert "&lt;new&gt;" in job.summary
    names = ["junit.xml", "report.html", "run.tar.gz", "verdict.json"]
    assert job.artifacts == {"results": [f"default-{name}" for name in names]}, job.log
    assert Sind(None, realm=realm).resources() == []


def test_the_images_go_into_the_cache_and_come_out_of_it(job):
    """With a node image of the user's and no monitoring, only our smallest image is cached."""
    inputs = {"clusters": "- {kind: Cluster, defaults: {image: mine}}"}
    job.pinned["steps.plan.outputs.lacking"] = "true"
    job.pinned["steps.own.outputs.python"] = shutil.which("true")  # which installs nothing
    job.env["SIND_ACTION_PYTHON"] = sys.executable
    job.uses(ROOT, inputs, until="Create the clusters")
    (cached,) = job.cache.iterdir()
    assert (job.ok, "loading" in job.log) == (True, False), job.log

    job.uses(ROOT, inputs, until="Create the clusters")
    assert (job.ok, "loading" in job.log, "::warning" in job.log) == (True, True, False), job.log

    cached.write_bytes(b"damaged")
    job.uses(ROOT, inputs, until="Create the clusters")
    assert (job.ok, "::warning::the cached images are of no use" in job.log) == (True, True), job.log

    # Cleanup has no verdict to give, and does not fail for that.
    assert (job.uses(ROOT / "cleanup")["verdict"], job.ok) == ("unknown", True), job.log
