"""The images that this version uses, and which of them the engine holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from sind_monitoring.engine.images import local
from sind_monitoring.engine.images.build import VERSIONS_LABEL
from sind_monitoring.engine.images.definitions import BUILDABLE, VARIANTS, definition
from sind_monitoring.engine.images.store import Images
from sind_monitoring.services import STACKS, StackKind

_LISTED: tuple[StackKind, ...] = ("full", "lite")


@dataclass(frozen=True)
class Entry:
    """`unused` is one of our images that this version, with these overrides, does not run."""

    name: str
    image: str
    source: Literal["built", "pulled"]
    stacks: tuple[str, ...]
    status: Literal["present", "missing", "unused"]
    id: str | None
    size_bytes: int | None
    versions: Mapping[str, str]


def entries(images: Images) -> list[Entry]:
    # No cluster needs a variant unless its file names one, so none counts as missing.
    variants = [name for name in VARIANTS if images.present(definition(name).reference)]
    needed: dict[tuple[str, str], list[str]] = {
        (name, definition(name).reference): [*_LISTED] for name in ("node", *variants, "tools")
    }
    for stack in reversed(_LISTED):
        for service in STACKS[stack]:
            needed.setdefault((service, images.pinned(stack, service)), []).insert(0, stack)
    built = {(name, tag) for name in BUILDABLE for tag in local.versions(images.engine, name)}
    built |= {(name, definition(name).reference) for name in BUILDABLE}
    unused = sorted(built - needed.keys())

    def describe() -> Iterator[Entry]:
        for name, reference in [*needed, *unused]:
            image = local.inspect(images.engine, reference)
            stacks = tuple(needed.get((name, reference), ()))
            ours = (name, reference) in built
            if image or stacks:
                yield Entry(
                    name=name,
                    image=reference,
                    source="built" if ours else "pulled",
                    stacks=stacks,
                    status="missing" if not image else "present" if stacks else "unused",
                    id=image.id if image else None,
                    size_bytes=image.size if image else None,
                    versions=_versions(image) if image and ours else {},
                )

    return list(describe())


def _versions(image: local.Image) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in image.labels.get(VERSIONS_LABEL, "").split())
    return {package: version for package, _, version in pairs}
