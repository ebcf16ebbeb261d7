"""The images that the engine holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import tolerating, translated
from sind_monitoring.engine.images.definitions import built_name, tag_prefix
from sind_monitoring.engine.types import EngineError
from sind_monitoring.errors import InputError
from sind_monitoring.waiting import Deadline

_HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_PART = r"[a-z0-9]+(?:(?:[.]|__?|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?:{_HOST}/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@[a-z0-9]+:[0-9a-f]{{32,}})?", re.ASCII
)


@dataclass(frozen=True)
class Image:
    id: str
    tags: tuple[str, ...]
    size: int
    created: str
    labels: Mapping[str, str]


def checked(reference: str, origin: str = "") -> str:
    """Returns a reference if it is valid. It becomes part of a URL, so the engine must not see a bad one."""
    if len(reference) > 512 or not _REFERENCE.fullmatch(reference):
        raise InputError(
            f"{reference[:80]!r}{f' in {origin}' if origin else ''} is not an image reference",
            "write [REGISTRY/]NAME[:TAG], with the name in lower case",
        )
    return reference


def inspect(engine: Engine, reference: str) -> Image | None:
    with tolerating(404), translated(f"inspect image {reference}"):
        row = engine.api.inspect_image(checked(reference))
        config = row.get("Config") or {}
        return Image(
            id=row["Id"],
            tags=tuple(row.get("RepoTags") or ()),
            size=row.get("Size") or 0,
            created=row.get("Created") or "",
            labels=config.get("Labels") or {},
        )
    return None


def versions(engine: Engine, name: str) -> list[str]:
    """The tags of one of our images that any version of sind has built, newest first."""
    with translated("list images"):
        rows = engine.api.images(name=tag_prefix(name).partition(":")[0])
    rows.sort(key=lambda row: row["Created"], reverse=True)
    return [tag for row in rows for tag in row.get("RepoTags") or () if built_name(tag) == name]


def tag(engine: Engine, image: str, reference: str) -> None:
    with translated(f"tag image {reference}"):
        repository, _, name = reference.rpartition(":")
        engine.api.tag(image, repository, name, force=True)


def remove(engine: Engine, reference: str) -> None:
    """Removes an image, and the untagged images below it that nothing else needs."""
    with tolerating(404), translated(f"remove image {reference}"):
        engine.api.remove_image(reference)


def discard(engine: Engine, reference: str) -> None:
    """Removes a build's remains if it can. The engine ends a cancelled build's container in its own time."""
    for _ in Deadline(10).tries():
        try:
            return remove(engine, reference)
        except EngineError as error:
            if error.status != 409 or "container" not in error.reply:
                return None
    return None
