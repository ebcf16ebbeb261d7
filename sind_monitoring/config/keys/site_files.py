"""`slurm.files`."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from sind_monitoring.config.document import Field
from sind_monitoring.config.files import MAX_FILE_SIZE, decode, read_file
from sind_monitoring.config.model import MIB, SECTIONS, SiteFile
from sind_monitoring.config.slurmconf import within_folder
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted, visible

MAX_FILES = 200
MAX_TOTAL_SIZE = 4 * MIB
NODES_FILE = "sind-nodes.conf"

_NAME = re.compile(r"[\w.+@=-]{1,200}(/[\w.+@=-]{1,200}){0,7}", re.ASCII)
_KEY = re.compile(r"\.(key|jwks|p12|keytab)\Z|jwks\.json\Z", re.IGNORECASE)
# Slurm's commands read these as the user who runs them.
_READ_BY_ALL = (".conf", ".lua", ".yaml")


def read_files(field: Field, base: Path) -> dict[str, SiteFile]:
    """A list of paths stands for the files under their own names, and a folder for all the files in it."""
    wanted = "a map such as {job_submit.lua: lua/job_submit.lua}"
    if field.is_map:
        entries = list(field.pairs(wanted).items())
    else:
        entries = [(Path(entry.word("a path")).name, entry) for entry in field.one_or_more(wanted)]
    files: dict[str, SiteFile] = {}
    for key, entry in entries:
        source = _source(entry, base)
        with entry.blamed():
            for name, file in _walk(_checked_name(key), source):
                _check_free(name, files)
                files[name] = file
                if len(files) > MAX_FILES or sum(len(one.content) for one in files.values()) > MAX_TOTAL_SIZE:
                    raise InputError(
                        f"there are over {MAX_FILES} files or {MAX_TOTAL_SIZE // MIB} MiB",
                        'share more with "mounts"',
                    )
    return dict(sorted(files.items()))


def _source(entry: Field, base: Path) -> Path | str:
    """Where a file is, or its text."""
    if not entry.is_map:
        return base / os.path.expanduser(entry.word("a file's path from the cluster file's folder"))
    text = entry.fields("text")["text"]
    return "" if text.item.data == "" else text.text("the file's lines below text: |")


def _checked_name(key: str) -> str:
    if not _NAME.fullmatch(name := within_folder(key.strip())):
        raise InputError(
            f"{quoted(key)} cannot name a file in /etc/slurm",
            'use letters, digits and "_-.", with "/" between folders',
        )
    return name


def _walk(name: str, source: Path | str) -> Iterator[tuple[str, SiteFile]]:
    if isinstance(source, str):
        yield name, _site_file(name, source.encode(), 0o755 if source.startswith("#!") else 0o644)
    elif os.path.isfile(source):
        yield name, _site_file(name, read_file(source), source.stat().st_mode)
    elif os.path.isdir(source):
        try:
            inside = sorted(path for path in source.iterdir() if not path.name.startswith("."))
        except OSError as error:
            raise InputError(
                f"cannot read {visible(str(source))}: {error.strerror}", "make it readable"
            ) from None
        for path in inside:
            yield from _walk(_checked_name(f"{name}/{path.name}"), path)
    else:
        raise InputError(
            f"there is no file {visible(str(source.absolute()))}",
            "give its path from the cluster file's folder",
        )


def _check_free(name: str, files: dict[str, SiteFile]) -> None:
    path, ours = PurePosixPath(name), (NODES_FILE, *(f"{file}.d" for file in SECTIONS.values()))
    if name in ours or (len(path.parts) > 1 and path.parts[0] in (NODES_FILE, *SECTIONS.values())):
        raise InputError(f"sind makes {path.parts[0]} itself", "choose another name")
    for other in files:
        if path.is_relative_to(other) or PurePosixPath(other).is_relative_to(path):
            raise InputError(f"{quoted(name)} collides with {quoted(other)}", "give each its own name")


def _site_file(name: str, content: bytes, mode: int) -> SiteFile:
    """A text loses its byte order mark and its CRLF, which would break a script's first line."""
    if len(content) > MAX_FILE_SIZE:
        raise InputError(f"{name} is larger than {MAX_FILE_SIZE // MIB} MiB", 'share it with "mounts"')
    if _KEY.search(name):
        return SiteFile(content, 0o600)
    with suppress(InputError):
        if "\0" not in (text := decode(content, name)):
            content = text.encode()
    script = content.removeprefix(BOM_UTF8)
    if script.startswith(b"#!") and b"\0" not in script:  # in whichever encoding its comments are
        content = script.replace(b"\r\n", b"\n")
    if mode & 0o100:
        return SiteFile(content, 0o755)
    is_secret = b"PRIVATE KEY-----" in content or not (mode & 0o044 or name.endswith(_READ_BY_ALL))
    return SiteFile(content, 0o600 if is_secret else 0o644)
