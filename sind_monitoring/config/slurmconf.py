"""Reads the lines of slurm.conf, cgroup.conf and slurmdbd.conf as Slurm's parser does."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NoReturn

from sind_monitoring.config.files import pasted
from sind_monitoring.config.model import Section, SlurmSections
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted

MAIN = "slurm.main"
FOLDER = "/etc/slurm"
MOST_NAMES = 65536

# One section's text, or a cluster's sections with the files that they may include.
Source = Section | SlurmSections

# Keys that start a record. The rest of their line describes that record, not the cluster.
_RECORDS = frozenset(
    {"nodename", "partitionname", "nodeset", "downnodes", "poweraction"}
    | {"name", "switchname", "blockname", "ringname"}  # of gres.conf and topology.conf
)

# Slurm notes an operator such as "+=", but in a file it sets the value just as "=" does.
_PAIR = re.compile(r'\s*+([A-Za-z0-9_.]++)\s*+[-*+/]?=\s*+(?:"([^"]*+)"|(\S++))(?=\s|\Z)', re.ASCII)
_INCLUDE = re.compile(r"include\s++(\S*+)", re.ASCII | re.IGNORECASE)
_BEFORE_COMMENT = re.compile(r"(?:[^\\#]++|\\.?)*+", re.DOTALL)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_RANGES = r"\[[0-9]{1,9}(?:-[0-9]{1,9})?(?:,[0-9]{1,9}(?:-[0-9]{1,9})?)*\]"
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

    @property
    def key(self) -> str:
        """The first key, in lower case."""
        return self.settings[0].key.lower() if self.settings else ""

    @property
    def by_key(self) -> dict[str, Setting]:
        """By the keys in lower case."""
        return {setting.key.lower(): setting for setting in self.settings}

    @property
    def paste_remedy(self) -> str:
        """Slurm takes a no-break space or a curly quote for a part of a value, and mostly says nothing."""
        return pasted(re.sub(r'"[^"]*"', "", self.text))


def lines(section: Source, name: str = MAIN) -> Iterator[Line]:
    """The lines that are not blank, in the order in which Slurm meets them.

    Of a cluster's sections, `name` picks one, and an Include is followed by the lines of its `slurm.files`.
    """
    if isinstance(section, SlurmSections):
        own = lines(getattr(section, name.removeprefix("slurm.")), name)
        yield from _with_includes(own, section, set())
    elif isinstance(section, str):
        yield from _parse(section, name)
    else:
        for key in sorted(section):
            yield from _parse(section[key], f'{name} fragment "{key}"')


def _with_includes(own: Iterator[Line], sections: SlurmSections, seen: set[str]) -> Iterator[Line]:
    """Reads each file once, so that files which include each other come to an end."""
    for line in own:
        yield line
        if (path := within_folder(line.include or "")) in sections.files and path not in seen:
            seen.add(path)
            yield from _with_includes(
                lines(sections.files[path].text, f'slurm.files "{path}"'), sections, seen
            )


def included(sections: SlurmSections, name: str = MAIN) -> list[str]:
    """Those of `slurm.files` that a section includes."""
    paths = (within_folder(line.include) for line in lines(sections, name) if line.include)
    return [path for path in dict.fromkeys(paths) if path in sections.files]


def includes_unread(sections: SlurmSections) -> bool:
    """Whether slurm.main includes a file that only the nodes have."""
    return any(within_folder(line.include) not in sections.files for line in lines(sections) if line.include)


def within_folder(path: str) -> str:
    """A path as Slurm's files name it, from /etc/slurm on. Empty for one that lies elsewhere."""
    whole = posixpath.normpath(posixpath.join(FOLDER, path))
    return whole.removeprefix(f"{FOLDER}/") if whole.startswith(f"{FOLDER}/") else ""


def effective(section: Source, name: str = MAIN) -> Mapping[str, Setting]:
    """The last setting of each key that is about the whole cluster, by the key in lower case."""
    firsts = (line.settings[0] for line in lines(section, name) if line.settings)
    return {setting.key.lower(): setting for setting in firsts if setting.key.lower() not in _RECORDS}


def without(section: Section, *keys: str) -> Section:
    """The same text, in which the lines that set one of `keys`, given in lower case, are comments."""
    if not isinstance(section, str):
        return {name: str(without(content, *keys)) for name, content in section.items()}
    physical = section.split("\n")
    joined = [*_joined_lines(section), (len(physical) + 1, "")]
    for (first, text), (following, _) in pairwise(joined):
        if _parse_line(text, "").key in keys:
            physical[first - 1 : following - 1] = (
                f"# {line}" for line in physical[first - 1 : following - 1]
            )
    return "\n".join(physical)


def listed(settings: Mapping[str, Setting], key: str) -> list[str]:
    """The items of a setting that is a list, in lower case."""
    return settings[key].value.lower().split(",") if key in settings else []


def hostlist(setting: Setting) -> tuple[str, ...]:
    """The names in a value such as `worker-[0-3],db` or `/dev/nvidia[0-1]`."""
    names = _expanded(setting.value)
    if names is None:
        refuse(setting, f"is not a list of up to {MOST_NAMES} names", "write ranges like [0-3,7]")
    return names


@lru_cache(maxsize=512)
def _expanded(value: str) -> tuple[str, ...] | None:
    """Follows Slurm's notation, which unlike ClusterShell's has no operators and keeps the order."""
    if re.search(r"[][]", re.sub(_RANGES, "", value)):
        return None
    found: list[str] = []
    for item in re.findall(rf"(?:{_RANGES}|[^,\s])+", value):
        names = [""]
        for index, part in enumerate(re.split(r"[][]", item)):
            bounds = [(piece.split("-")[0], piece.split("-")[-1]) for piece in part.split(",")]
            spans = [(range(int(low), int(high) + 1), len(low)) for low, high in bounds] if index % 2 else []
            if len(found) + len(names) * sum(len(span) for span, _ in spans) > MOST_NAMES:
                return None
            ends = [f"{number:0{width}}" for span, width in spans for number in span] if spans else [part]
            names = [name + end for name in names for end in ends]
        found += names
    return tuple(found)


def refuse(setting: Setting, complaint: str, remedy: str) -> NoReturn:
    raise InputError(f"{_cited(setting)} {complaint}", remedy)


def warning(setting: Setting, complaint: str, remedy: str) -> str:
    """The words of `refuse`, for a setting with which Slurm starts."""
    return f"{_cited(setting)} {complaint}; {remedy}"


def _cited(setting: Setting) -> str:
    return f"{setting.where}: {quoted(f'{setting.key}={setting.value}')}"


def is_true(value: str) -> bool:
    return value.lower() in ("yes", "up", "true", "1")


def has_completion_plugin(section: Source) -> bool:
    """Slurm takes any JobCompType with "none" in it for no plugin."""
    return any("none" not in name for name in listed(effective(section), "jobcomptype"))


def defines_partition(section: Source, name: str) -> bool:
    return any(partition == name for partition, _ in _partitions(section))


def has_default_partition(section: Source) -> bool:
    return any(is_default for _, is_default in _partitions(section))


def _partitions(section: Source) -> Iterator[tuple[str, bool]]:
    """Each partition's name, and whether it asks to be the default one."""
    inherited = "no"
    for line in lines(section):
        if line.key != "partitionname":
            continue
        name = line.settings[0].value
        default = {setting.key.lower(): setting.value for setting in line.settings}.get("default", inherited)
        if name.lower() == "default":
            inherited = default
        else:
            yield name, is_true(default)


@lru_cache(maxsize=512)
def _parse(content: str, file: str) -> tuple[Line, ...]:
    numbered = _joined_lines(content)
    return tuple(_parse_line(text, f"{file} line {at}") for at, text in numbered if text.strip(_BLANKS))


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
