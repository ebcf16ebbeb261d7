import re
import shutil

import pytest

from sind_monitoring import bundled
from sind_monitoring.engine.images import local
from sind_monitoring.engine.images.definitions import (
    BUILDABLE,
    BUILT_IMAGES,
    UPSTREAM_IMAGES,
    built_name,
    definition,
)
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError
from sind_monitoring.services import STACKS


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(bundled.folder("images"), tmp_path / "images")
    shutil.copytree(bundled.PACKAGE / "exporter", tmp_path / "sind_monitoring/exporter")
    monkeypatch.setattr(bundled, "PACKAGE", tmp_path / "sind_monitoring")
    yield tmp_path
    definition.cache_clear()


def references():
    definition.cache_clear()
    return {name: definition(name).reference for name in BUILDABLE}


@pytest.mark.parametrize(
    ("path", "rebuilt"),
    [
        ("images/tools/install-packages", set(BUILDABLE)),
        ("images/node/set-up", {"node", "mpi"}),
        ("images/mpi/install", {"mpi"}),
        ("images/blackbox/Dockerfile", {"blackbox"}),
        ("sind_monitoring/exporter/added.py", {"exporter"}),
        ("sind_monitoring/exporter/__pycache__/added.cpython-311.pyc", set()),
        ("images/node/.set-up.swp", set()),
        ("images/probe.sh", set()),
    ],
)
def test_a_change_renames_the_images_that_it_reaches(checkout, path, rebuilt):
    before = references()
    (checkout / path).parent.mkdir(exist_ok=True)
    with (checkout / path).open("a") as file:
        file.write("# more\n")
    assert {name for name, reference in references().items() if reference != before[name]} == rebuilt


def test_tags():
    assert re.fullmatch(r"sind-node:[0-9a-f]{12}", definition("node").reference)
    assert re.fullmatch(r"sind-node:mpi-[0-9a-f]{12}", definition("mpi").reference)
    assert re.fullmatch(r"sind-tools:[0-9a-f]{12}", definition("tools").reference)


def test_a_tag_tells_which_image_it_is_and_mpi_is_not_built_unasked():
    assert [built_name(definition(name).reference) for name in BUILDABLE] == list(BUILDABLE)
    assert {built_name(tag) for tag in ("sind-node:26.05", "sind-node:26.05-mpi", "sind-node:mine")} == {None}
    assert [built_name(f"sind-node:26.05-{kind}{'0' * 12}") for kind in ("", "mpi-")] == ["node", "mpi"]
    assert "mpi" not in BUILT_IMAGES


@pytest.mark.parametrize("name", sorted(BUILDABLE.keys() - {"exporter"}))
def test_an_image_that_installs_packages_takes_the_chosen_mirror(name):
    after_from = definition(name).files["Dockerfile"].decode().partition("\nFROM ")[2]
    assert after_from.splitlines()[1] == "ARG SIND_DEBIAN_MIRROR"


def test_pinned_needs_no_engine_and_follows_overrides(monkeypatch):
    images = Images(None, offline=True)
    monkeypatch.setenv("SIND_IMAGE_PROMETHEUS", "")
    assert images.pinned("full", "prometheus") == UPSTREAM_IMAGES["prometheus"]
    assert images.pinned("lite", "prometheus") == definition("prometheus").reference
    monkeypatch.setenv("SIND_IMAGE_PROMETHEUS", "mine:1")
    assert {images.pinned(stack, "prometheus") for stack in STACKS} == {"mine:1"}
    monkeypatch.setenv("SIND_IMAGE_PROMETHEUS", "not one")
    with pytest.raises(InputError, match="'not one' in SIND_IMAGE_PROMETHEUS is not an image reference"):
        images.pinned("full", "prometheus")


@pytest.mark.parametrize(
    "reference",
    [
        "a",
        "a/b-c_d:V1.0",
        "Host.example:5000/a/b",
        "[::1]:5000/a",
        "sha256:" + "0" * 64,
        "a:1@sha256:" + "f" * 64,
    ],
)
def test_a_reference_passes(reference):
    assert local.checked(reference) == reference


@pytest.mark.parametrize(
    "reference", ["", "Upper", "a b", "a:", "../containers/x", "a?x=1", "a\n", "a" * 600]
)
def test_other_text_is_no_reference(reference):
    with pytest.raises(InputError, match="is not an image reference"):
        local.checked(reference)
