"""Carries images between engines, in the format of `docker save`."""

import gzip
import hashlib
import json
import lzma
import os
import posixpath
import re
import secrets
import tarfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import translated
from sind_monitoring.engine.images import streams
from sind_monitoring.engine.images.progress import activity
from sind_monitoring.errors import InputError, SindError

CHUNK = 1 << 20
_NAMED_BY_CONTENT = re.compile(r"blobs/sha256/([0-9a-f]{64})|([0-9a-f]{64})\.json")


def with_tag(reference: str) -> str:
    """Adds the default tag to a bare name, of which Docker would otherwise export every tag."""
    return reference if ":" in reference.rpartition("/")[2] else f"{reference}:latest"


def check_target(path: Path) -> None:
    """Refuses a bad destination early, since builds may come before the first byte is written."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file", "name the archive to write, such as images.tar")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK) or not path.resolve().parent.is_dir():
        raise InputError(f"cannot write into {path.parent}", "name a file in a folder that you can write to")


def save(engine: Engine, references: Sequence[str], path: Path) -> None:
    """Exports images to a file, whole or not at all. A name that ends in .gz or .tgz is compressed."""
    check_target(path)
    if by_digest := [reference for reference in references if "@" in reference]:
        raise InputError(
            f"an archive does not keep the digest in {by_digest[0]}",
            "run docker tag on it, and use that name",
        )
    target = path.resolve()
    partial = target.with_name(f".sind-{secrets.token_hex(4)}.partial")
    try:
        with activity(f"saving {path}", path.name) as news, partial.open("xb") as file:
            with ExitStack() as stack, translated("save the images"):
                output: Any = file
                if path.suffix in (".gz", ".tgz"):
                    output = stack.enter_context(gzip.GzipFile("", "wb", 1, file))
                export = streams.request(engine, "GET", "/images/get", params={"names": list(references)})
                for chunk in stack.enter_context(export).iter_content(CHUNK):
                    output.write(chunk)
                    news(f"{file.tell() // 10**6} MB")
            file.flush()
            os.fsync(file.fileno())
            # An engine that fails halfway has sent status 200 already.
            news("checking")
            verify(partial)
        partial.replace(target)
    except Damaged as error:
        raise SindError(f"cannot save the images: {error}", error.remedy) from error
    except OSError as error:
        raise SindError(f"cannot write {path}: {error.strerror}", "choose another place") from error
    finally:
        partial.unlink(missing_ok=True)


def load(engine: Engine, path: Path) -> list[str]:
    """Returns the tags. The whole file is checked first, because Docker keeps what comes before a fault."""
    try:
        with activity(f"loading {path}", path.name) as news:
            if path.exists() and not path.is_file():
                raise Damaged("it is not a regular file")
            news("checking")
            tags = verify(path)
            with path.open("rb") as file, translated(f"load {path}"):
                news("sending it to Docker")
                with streams.request(engine, "POST", "/images/load", data=file) as response:
                    for event in streams.events(response):
                        if cause := streams.failure(event) or _unpacking_failure(event):
                            raise SindError(f"cannot load {path}: {cause}", "check Docker's free disk")
    except Damaged as error:
        raise InputError(
            f"{path} is not a sound image archive: {error}",
            "copy it again, or write it with sind images save",
        ) from error
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}", "name a file from sind images save"
        ) from error
    return tags


def _unpacking_failure(event: Mapping[str, Any]) -> str:
    """The containerd image store reports this one as progress."""
    text = " ".join(str(event.get("stream") or "").split())
    return text if text.startswith("Error unpacking image") else ""


class Damaged(Exception):
    """Says what is wrong with an archive. `remedy` is for the one who has just written it."""

    remedy = "check Docker's free disk"


class _Incomplete(Damaged):
    """The containerd image store exports no content for an image of which it lacks a layer's blob."""

    remedy = "remove that image and those that share its layers, and pull or build them again"


def verify(path: Path) -> list[str]:
    """Compares every part of the archive with its checksum, and returns the tags."""
    try:
        with tarfile.open(path) as archive:
            digests, documents = _digest_members(archive)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise Damaged("it is cut short, or is no tar file") from error
    for name, digest in digests.items():
        if (match := _NAMED_BY_CONTENT.fullmatch(name)) and digest not in match.groups():
            raise Damaged(f"the checksum of {name} is wrong")
    if "manifest.json" not in documents:
        raise Damaged("it has no manifest.json")
    tags = []
    try:
        for image in json.loads(documents["manifest.json"]):
            if image["Config"] not in digests or not all(name in digests for name in image["Layers"]):
                raise _Incomplete(f"a part of {', '.join(image['RepoTags'] or ['an image'])} is missing")
            expected = json.loads(documents[image["Config"]])["rootfs"]["diff_ids"]
            for name, diff_id in zip(image["Layers"], expected, strict=True):
                # A blob may be compressed, and has been checked against its name.
                if f"sha256:{digests[name]}" != diff_id and not name.startswith("blobs/"):
                    raise Damaged(f"the checksum of {name} is wrong")
            tags += [str(tag) for tag in image["RepoTags"] or ()]
    except (KeyError, TypeError, ValueError) as error:
        raise Damaged("its manifest.json does not match its content") from error
    return tags


def _digest_members(archive: tarfile.TarFile) -> tuple[dict[str, str], dict[str, bytes]]:
    """Reads front to back, which a compressed file needs. Keeps the small JSON documents."""
    digests: dict[str, str] = {}
    documents: dict[str, bytes] = {}
    links = {}
    for member in archive:
        name = posixpath.normpath(member.name)
        if member.issym():
            links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), member.linkname))
        elif member.isfile():
            content: IO[bytes] | None = archive.extractfile(member)
            assert content is not None
            head = content.read(CHUNK)
            digest = hashlib.sha256(head)
            while chunk := content.read(CHUNK):
                digest.update(chunk)
            digests[name] = digest.hexdigest()
            if member.size <= CHUNK and head.lstrip().startswith((b"{", b"[")):
                documents[name] = head
    digests.update({name: digests[target] for name, target in links.items() if target in digests})
    return digests, documents
