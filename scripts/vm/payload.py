"""What is carried into the guest: the checkout as it is now, wheels and images."""

import hashlib
import json
import shutil
import sys
import tarfile
import tomllib
from collections.abc import Mapping
from pathlib import Path

from scripts.vm import host
from sind_monitoring.engine.images.definitions import BUILT_IMAGES

_NOT_NEEDED = ("deno", "import-linter", "mypy", "playwright", "ruff", "types-")
_PIP = (sys.executable, "-m", "pip", "--quiet")
# It changes with every edit of the exporter, and its build needs no network.
_BUILT_IN_GUEST = "exporter"
_SIND = (sys.executable, "-m", "sind_monitoring")


def snapshot(work: Path) -> Path:
    """A copy of the working tree, so that the wheel, the images and the tests agree while it is edited."""
    source = work / "source"
    listed = host.run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=host.CHECKOUT
    )
    for name in filter(None, listed.split("\0")):
        if (host.CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(host.CHECKOUT / name, source / name)
    return source


def own_wheel(source: Path, work: Path) -> Path:
    host.run(*_PIP, "wheel", "--no-deps", "--wheel-dir", work / "dist", source)
    return work / "dist"


def requirements(source: Path) -> list[str]:
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["test"]
    return sorted(requirement for requirement in wanted if not requirement.startswith(_NOT_NEEDED))


def fingerprint(wanted: list[str]) -> str:
    return "wheels:" + hashlib.sha256("\n".join(wanted).encode()).hexdigest()


def wheels(wanted: list[str], python_version: str, work: Path) -> Path:
    """Wheels for the guest's Python. A package that publishes none is first built for the host's."""
    built, chosen = work / "host-wheels", work / "wheels"
    host.run(*_PIP, "wheel", "--wheel-dir", built, *wanted)
    for_guest = ("--only-binary=:all:", f"--python-version={python_version}")
    host.run(*_PIP, "download", *for_guest, "--find-links", built, "--dest", chosen, *wanted)
    (chosen / "requirements.txt").write_text("\n".join(wanted) + "\n")
    return chosen


def images(source: Path, more: list[str]) -> dict[str, str]:
    """The ids, by name, of the images that the copy uses and the host has or can build, and of `more`."""
    host.run(
        *_SIND, "images", "build", *(name for name in BUILT_IMAGES if name != _BUILT_IN_GUEST), cwd=source
    )
    listed = json.loads(host.run(*_SIND, "images", "list", "-o", "json", cwd=source))["images"]
    carried = (image for image in listed if image["status"] == "present" and image["name"] != _BUILT_IN_GUEST)
    names = [image["image"] for image in carried] + more
    ids = host.run(host.program("docker", "docker-cli"), "image", "inspect", "--format={{.Id}}", *names)
    return dict(zip(names, ids.split(), strict=True))


def saved_images(references: list[str], work: Path) -> Path:
    """Not `sind images save`, which takes them all: an emulated guest needs minutes to read the node's."""
    host.run(host.program("docker", "docker-cli"), "save", "--output", work / "images.tar", *references)
    return work / "images.tar"


def pack(archive: Path, step: str, parts: Mapping[str, Path]) -> Path:
    """The guest unpacks this and runs `main`, which runs the script called `step`."""
    scripts = {"main": host.GUEST_FILES / "main", "step": host.GUEST_FILES / step}
    with tarfile.open(archive, "w") as tar:
        for name, path in (scripts | dict(parts)).items():
            tar.add(path, name, filter=_owned_by_root)
    return archive


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member
