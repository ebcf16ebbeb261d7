"""Reads the lines of slurm.conf, cgroup.conf and slurmdbd.conf as Slurm's parser does."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from sind_monitoring.config.model import Section

MAIN = "slurm.main"

# Keys that start a record. The rest of their line describes that record, not the cluster.
_RECORDS = frozenset({"nodename", "partitionname", "nodeset", "downnodes", "poweraction"})

# Slurm notes an operator such as "+=", but in a file it sets the value just as "=" does.
_PAIR = re.compile(r'\s*+([A-Za-z0-9_.]++)\s*+[-*+/]?=\s*+(?:"([^"]*+)"|(\S++))(?=\s|\Z)', re.ASCII)
_INCLUDE = re.compile(r"include\s++(\S*+)", re.ASCII | re.IGNORECASE)
_BEFORE_COMMENT = re.compile(r"(?:[^\\#]++|\\.?)*+", re.DOTALL)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_BLANKS = " \t\n\r\f\v"


@dataclass(frozen=True)
class Setting:
    """`key` is spelled as the user spelled it. `where` reads like `slurm.main fragment "acct" line 2`."""

    key: str
    value: str
    where: str


@dataclass(frozen=True)
class Line:
    """A line without its comments and escapes, joined with the lines that continue it.

    `settings` has one entry, or on a record's line the record's name and then its attributes.
    `include` is the file that an Include line names. `rest` is what Slurm cannot parse, and stops at.
    """

    text: str
    where: str
    settings: tuple[Setting, ...] = ()
    include: str | None = None
    rest: str = ""


def lines(section: Section, name: str = MAIN) -> Iterator[Line]:
    """The lines that are not blank, in the order in which Slurm meets them. An Include is not followed."""
    if isinstance(section, str):
        files = {name: section}
    else:
        files = {f'{name} fragment "{key}"': section[key] for key in sorted(section)}
    for file, content in files.items():
        for number, text in _joined_lines(content):
            if text.strip(_BLANKS):
                yield _parse_line(text, f"{file} line {number}")


def effective(section: Section, name: str = MAIN) -> Mapping[str, Setting]:
    """The last setting of each key that is about the whole cluster, by the key in lower case."""
    firsts = (line.settings[0] for line in lines(section, name) if line.settings)
    return {setting.key.lower(): setting for setting in firsts if setting.key.lower() not in _RECORDS}


def without(section: Section, key: str) -> Section:
    """The same text, in which the lines that set `key`, given in lower case, are comments."""
    if not isinstance(section, str):
        return {name: str(without(content, key)) for name, content in section.items()}
    physical = section.split("\n")
    joined = [*_joined_lines(section), (len(physical) + 1, "")]
    for (first, text), (following, _) in pairwise(joined):
        if key in effective(text):
            physical[first - 1 : following - 1] = (
                f"# {line}" for line in physical[first - 1 : following - 1]
            )
    return "\n".join(physical)


def listed(settings: Mapping[str, Setting], key: str) -> list[str]:
    """The items of a setting that is a list, in lower case."""
    return settings[key].value.lower().split(",") if key in settings else []


def is_true(value: str) -> bool:
    return value.lower() in ("yes", "up", "true", "1")


def has_completion_plugin(section: Section) -> bool:
    """Slurm takes any JobCompType with "none" in it for no plugin."""
    return any("none" not in name for name in listed(effective(section), "jobcomptype"))


def defines_partition(section: Section, name: str) -> bool:
    return any(partition == name for partition, _ in _partitions(section))


def has_default_partition(section: Section) -> bool:
    return any(is_default for _, is_default in _partitions(section))


def _partitions(section: Section) -> Iterator[tuple[str, bool]]:
    """Each partition's name, and whether it asks to be the default one."""
    inherited = "no"
    for line in lines(section):
        if not line.settings or line.settings[0].key.lower() != "partitionname":
            continue
        name = line.settings[0].value
        default = {setting.key.lower(): setting.value for setting in line.settings}.get("default", inherited)
        if name.lower() == "default":
            inherited = default
        else:
            yield name, is_true(default)


def _joined_lines(content: str) -> Iterator[tuple[int, str]]:
    """A "#" starts a comment even inside quotes, and a backslash before the comment continues the line."""
    parts: list[str] = []
    physical = content.split("\n")
    for number, line in enumerate(physical, 1):
        before_comment = _BEFORE_COMMENT.match(line)
        assert before_comment
        code = before_comment[0]
        stripped = code.rstrip(_BLANKS)
        continued = (len(stripped) - len(stripped.rstrip("\\"))) % 2 == 1
        parts.append(stripped[:-1] if continued else code)
        if not continued or number == len(physical):
            yield number - len(parts) + 1, _ESCAPE.sub(r"\1", "".join(parts))
            parts = []


def _parse_line(text: str, where: str) -> Line:
    if include := _INCLUDE.match(text):
        return Line(text.strip(_BLANKS), where, include=include[1], rest=text[include.end() :].strip(_BLANKS))
    settings: list[Setting] = []
    end = 0
    while pair := _PAIR.match(text, end):
        settings.append(Setting(pair[1], pair[3] if pair[2] is None else pair[2], where))
        end = pair.end()
        if settings[0].key.lower() not in _RECORDS:
            break
    return Line(text.strip(_BLANKS), where, tuple(settings), rest=text[end:].strip(_BLANKS))
