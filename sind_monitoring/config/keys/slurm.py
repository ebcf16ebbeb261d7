"""`slurm`. Whether Slurm knows a setting is for Slurm to say."""

import re
from pathlib import Path

from sind_monitoring.config import slurmconf
from sind_monitoring.config.document import Field
from sind_monitoring.config.keys.site_files import read_files
from sind_monitoring.config.model import SECTIONS, NodeSpec, Section, SlurmSections
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted

KEYS = (*SECTIONS, "files")
MAX_FRAGMENTS = 100

# The name becomes a file name in an Include line, where a blank, "#", "*" or "%" has a meaning.
_FRAGMENT_NAME = re.compile(r"\w[\w.+-]{0,249}", re.ASCII)
_LINES = 'lines of text after "|"'


def read_slurm(field: Field, base: Path) -> SlurmSections:
    """A file that has the name of a section's, such as gres.conf, is that section's text."""
    keys = field.fields(*KEYS)
    files = read_files(keys["files"], base)
    sections = {name: _section(keys[name]) for name in SECTIONS}
    for name, file in SECTIONS.items():
        if file in files and sections[name]:
            keys[name].fail(f"slurm.files has a {file} too", "keep one of the two")
        if file in files:
            sections[name] = files.pop(file).text
        for key in sections[name] if isinstance(sections[name], dict) else ():
            if (path := f"{file}.d/{key}.conf") in files:
                keys[name].fail(f"slurm.files has a {path} too", "keep one of the two")
    slurm = SlurmSections(**sections, files=files)
    for line in (line for name in SECTIONS for line in slurmconf.lines(slurm, f"slurm.{name}")):
        if remedy := line.paste_remedy:
            raise InputError(f"{line.where}: Slurm would misread {quoted(line.text)}", remedy)
    return slurm


def check_slurm(field: Field, slurm: SlurmSections, nodes: tuple[NodeSpec, ...]) -> None:
    keys = field.fields(*KEYS)
    managed = {node.role for node in nodes if node.managed}
    for key in keys.values():
        if key.item.data and "controller" not in managed:
            key.fail(
                "sind writes no Slurm files for an unmanaged cluster",
                'remove this section, or "managed: false" from the controller',
            )
    if slurm.slurmdbd and "db" not in managed:
        keys["slurmdbd" if keys["slurmdbd"].given else "files"].fail(
            "the cluster has no managed db node", 'add "db" to the nodes, or remove this section'
        )


def _section(field: Field) -> Section:
    if not field.is_map:
        return field.text(f"{_LINES}, or a map of named fragments") if field.given else ""
    fragments = field.pairs("a map")
    if len(fragments) > MAX_FRAGMENTS:
        field.fail(f"there are {len(fragments)} fragments", f"use at most {MAX_FRAGMENTS}")
    return {name: _fragment(name, fragments[name]) for name in sorted(fragments)} or ""


def _fragment(name: str, field: Field) -> str:
    if not _FRAGMENT_NAME.fullmatch(name):
        field.fail(
            f"{quoted(name)} cannot name a fragment's file",
            'use up to 250 letters, digits, "_", "-" and ".", such as 10-scheduler',
        )
    word = field.word(_LINES)
    if not re.search(r"[\s=#]", word):
        field.fail(
            "a key here names a fragment, not a setting",
            f"write {quoted(f'{name}={word}')} as a line of the section's text",
        )
    return field.text()
