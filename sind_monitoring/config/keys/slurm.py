"""`slurm`. Whether Slurm knows a setting is for Slurm to say, when it starts."""

import re

from sind_monitoring.config.document import Field
from sind_monitoring.config.model import NodeSpec, Section, SlurmSections
from sind_monitoring.text import quoted

SECTIONS = SlurmSections.__struct_fields__
MAX_FRAGMENTS = 100

# The name becomes a file name in an Include line, where a blank, "#", "*" or "%" has a meaning.
_FRAGMENT_NAME = re.compile(r"\w[\w.+-]{0,63}", re.ASCII)
_LINES = 'lines of text after "|"'


def read_slurm(field: Field, nodes: tuple[NodeSpec, ...]) -> SlurmSections:
    keys = field.fields(*SECTIONS)
    sections = {name: _section(key) for name, key in keys.items()}
    managed = {node.role for node in nodes if node.managed}
    for name, section in sections.items():
        if section and "controller" not in managed:
            keys[name].fail(
                "sind writes no Slurm files for an unmanaged cluster",
                'remove this section, or "managed: false" from the controller',
            )
    if sections["slurmdbd"] and "db" not in managed:
        keys["slurmdbd"].fail(
            "the cluster has no managed db node", 'add "db" to the nodes, or remove this section'
        )
    return SlurmSections(**sections)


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
            'use up to 64 letters, digits, "_", "-" and ".", such as 10-scheduler',
        )
    word = field.word(_LINES)
    if not re.search(r"[\s=#]", word):
        field.fail(
            "a key here names a fragment, not a setting",
            f"write {quoted(f'{name}={word}')} as a line of the section's text",
        )
    return field.text()
