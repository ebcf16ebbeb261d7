"""A node image's tags follow the Slurm that Debian had when it was built."""

import pytest

from sind_monitoring.engine.images import build, local, probe, store
from sind_monitoring.engine.images.build import FACTS_LABEL
from sind_monitoring.engine.images.definitions import built_name, definition, parse_short_tag
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError


class Host:
    """An engine's tags. An image's id is the version of its Slurm, and a build takes `forky`."""

    def __init__(self):
        self.forky = "26.11.1"
        self.tags = {definition("tools").reference: "none"}

    def inspect(self, engine, reference):
        if (version := self.tags.get(reference)) is None:
            return None
        return local.Image(version, (), 0, "", {FACTS_LABEL: f"version slurm-wlm {version},end,"})

    def tag(self, engine, image, reference):
        self.tags[reference] = image

    def build(self, engine, wanted, parent, news):
        self.tags[wanted.reference] = self.forky


@pytest.fixture
def host(monkeypatch, tmp_path):
    host = Host()
    monkeypatch.setattr(local, "inspect", host.inspect)
    monkeypatch.setattr(local, "tag", host.tag)
    monkeypatch.setattr(store, "build", host.build)
    monkeypatch.setattr(probe, "report", lambda engine, image, name: f"version slurm-wlm {image}\nend\n")
    monkeypatch.setattr(build, "LOCK_FOLDER", tmp_path)
    return host


@pytest.fixture
def images(host):
    return Images(None, offline=True)


@pytest.mark.parametrize(("version", "release"), [("26.05.5", "26.05"), ("26.11.0-0rc1", "26.11")])
def test_a_build_is_tagged_with_the_release_that_it_holds(host, images, version, release):
    host.forky = version
    images.own("mpi")
    assert {tag for tag in host.tags if not built_name(tag)} == {
        "sind-node:latest",
        "sind-node:mpi",
        f"sind-node:{release}",
        f"sind-node:{release}-mpi",
    }


def test_build_all_takes_back_its_own_tags_and_leaves_another_releases(host, images):
    host.tags |= {definition("node").reference: "26.11.1"}
    host.tags |= {"sind-node:latest": "26.05.5", "sind-node:26.05": "26.05.5", "sind-node:26.11": "26.11.0"}
    images.build_all(["node"])
    assert images.short_tags("node") == ["sind-node:latest", "sind-node:26.11"]
    assert [host.tags[f"sind-node:{tag}"] for tag in ("latest", "26.11", "26.05")] == [
        "26.11.1",
        "26.11.1",
        "26.05.5",
    ]


@pytest.mark.parametrize(
    ("tag", "name"), [("latest", "node"), ("26.11", "node"), ("mpi", "mpi"), ("26.11-mpi", "mpi")]
)
def test_a_short_tag_means_this_versions_build(host, images, tag, name):
    host.tags[f"sind-node:{tag}"] = "26.11.0"
    node = images.node(f"sind-node:{tag}")
    assert (node.requested, node.reference) == (f"sind-node:{tag}", definition(name).reference)
    assert node.slurm_version == "26.11.1"


def test_an_earlier_build_serves_a_release_that_debian_has_left(host, images):
    host.tags["sind-node:26.05"] = "26.05.5"
    node = images.node("sind-node:26.05")
    assert (node.reference, node.slurm_version) == ("sind-node:26.05", "26.05.5")


@pytest.mark.parametrize("tags", [{}, {"sind-node:26.05": "26.11.0"}], ids=["absent", "mislabelled"])
def test_a_release_is_never_served_by_another(host, images, tags):
    host.tags |= tags
    with pytest.raises(
        SindError, match=r"has Slurm 26.11.1; set image to sind-node:26.11 or sind-node:latest"
    ):
        images.node("sind-node:26.05")


@pytest.mark.parametrize("tag", ["mine", "26.05.5", "26.05-mine", "26.05-0123456789ab", "latest-mpi"])
def test_other_tags_are_not_short_ones(tag):
    assert parse_short_tag(f"sind-node:{tag}") is None
