"""Which images there are, what ours are made of, and the tags that follow from that."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from sind_monitoring import bundled
from sind_monitoring.engine.images.facts import NODE_IMAGES
from sind_monitoring.services import SERVICES

# Our images, parents first, with the packages whose versions each one records in a label.
BUILT_IMAGES: dict[str, tuple[str, ...]] = {
    "tools": ("dnsmasq-base", "python3", "systemd"),
    "node": ("slurmctld", "mariadb-server", "munge", "python3", "systemd"),
    "exporter": (),
    **{name: service.packages for name, service in SERVICES.items() if service.packages},
}
# Those that stand on the node image, and are built only when somebody names them.
VARIANTS: dict[str, tuple[str, ...]] = {"mpi": (*BUILT_IMAGES["node"], "openmpi-bin")}
BUILDABLE = BUILT_IMAGES | VARIANTS

UPSTREAM_IMAGES = {
    name: service.upstream_image for name, service in SERVICES.items() if service.upstream_image
}


@dataclass(frozen=True)
class Definition:
    """A build context. One without a parent stands on Debian's base, whichever way that was got."""

    name: str
    files: Mapping[str, bytes]
    parent: "Definition | None" = None
    packages: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.parent.digest.encode() if self.parent else b"")
        for path, content in sorted(self.files.items()):
            digest.update(f"{path}\0{len(content)}\0".encode() + content)
        return digest.hexdigest()[:12]

    @property
    def reference(self) -> str:
        return f"{tag_prefix(self.name)}{self.digest}"


def tag_prefix(name: str) -> str:
    """An image's reference up to the hash."""
    return f"sind-node:{name}-" if name in VARIANTS else f"sind-{name}:"


def short_tag(name: str, release: str = "") -> str:
    """A node image's tag without a hash. Which release of Slurm it holds is known only once it is built."""
    variant = name if name in VARIANTS else ""
    return "sind-node:" + ("-".join(filter(None, [release, variant])) or "latest")


def parse_short_tag(reference: str) -> tuple[str, str] | None:
    """The name and release that `short_tag` makes this reference from, if any."""
    release = match[1] if (match := re.match(r"sind-node:([0-9]{2}\.[0-9]{2})", reference)) else ""
    return next(((name, release) for name in NODE_IMAGES if short_tag(name, release) == reference), None)


@cache
def definition(name: str) -> Definition:
    files = read_folder(bundled.folder("images") / name)
    if name == "exporter":
        files["sind_monitoring/__init__.py"] = b""
        for package in ("exporter", "records"):
            for path, content in read_folder(bundled.PACKAGE / package).items():
                files[f"sind_monitoring/{package}/{path}"] = content
    parent = None if name == "tools" else definition("node" if name in VARIANTS else "tools")
    return Definition(name, files, parent, BUILDABLE[name])


def is_built(reference: str) -> bool:
    """Whether this or another version of sind gives such a tag to an image that it builds."""
    return built_name(reference) is not None


def built_name(reference: str) -> str | None:
    """Which of our images has such a tag, in this or another version of sind."""
    names, variants = "|".join(BUILT_IMAGES), "|".join(VARIANTS)
    match = re.fullmatch(rf"sind-({names}):(?:[0-9.]+-)?(?:({variants})-)?[0-9a-f]{{12}}", reference)
    return (match[2] or match[1]) if match else None


def read_folder(folder: Path) -> dict[str, bytes]:
    """Leaves out what Python and editors drop into a folder, so that all installations agree on tags."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        path.as_posix(): (folder / path).read_bytes()
        for path in paths
        if not any(part == "__pycache__" or part.startswith(".") or part.endswith("~") for part in path.parts)
    }
