"""Finds what differs between the configs of runs."""

import re
from collections.abc import Iterator, Sequence

from sind_monitoring.archive import format
from sind_monitoring.config import slurmconf
from sind_monitoring.experiments.model import Setting
from sind_monitoring.experiments.sources import Observed

_RECORDS = ("nodename", "partitionname", "nodeset", "switchname", "blockname", "downnodes", "name")
# Files that Slurm reads line by line with its usual parser. Others, such as scripts, are compared as text.
_PARSED = re.compile(r"(?!plugstack)([\w-]+\.conf)(\.d/.*)?")
# The columns that name a row of each of sacctmgr's listings.
_LISTINGS = {"qos": ("Name",), "associations": ("Account", "User", "Partition")}
_MOST = 200


def differences(sides: Sequence[Observed]) -> list[Setting]:
    """Comments, the order of keys and their case, and the cluster's name make no difference."""
    if not all(side.files for side in sides):
        return []
    spelled: dict[str, str] = {}
    tables = []
    for side in sides:
        table = {spelled.setdefault(key.lower(), key): value for key, value in _settings(side)}
        tables.append(table)
    found = (Setting(key, tuple(table.get(key) for table in tables)) for key in spelled.values())
    return [one for one in found if len(set(one.values)) > 1 and one.key.lower() != "clustername"][:_MOST]


def _settings(side: Observed) -> Iterator[tuple[str, str]]:
    yield "Slurm's version", side.slurm_version
    # slurm.conf includes sind-nodes.conf before the user's lines, and the last line for a key wins.
    for path in sorted(side.files, key=lambda path: (not path.endswith("/sind-nodes.conf"), path)):
        name, text = path.partition("/")[2], side.files[path]
        if path.startswith(format.SCHEDULER):
            yield from _listed(name.removesuffix(".txt"), text)
        elif parsed := _PARSED.fullmatch(name):
            yield from _parsed(
                "" if parsed[1] in ("slurm.conf", "sind-nodes.conf") else f"{parsed[1]}: ", text
            )
        else:
            lines = (line.strip() for line in text.splitlines())
            yield from ((f"{name}: {line}", "yes") for line in lines if line and not line.startswith("#"))


def _parsed(prefix: str, text: str) -> Iterator[tuple[str, str]]:
    for line in slurmconf.lines(text):
        if not line.settings:
            continue
        first = line.settings[0]
        if first.key.lower() not in _RECORDS:
            yield f"{prefix}{first.key}", f"{first.value} {line.rest}".strip()
        elif prefix:
            yield f"{prefix}{line.text}", "yes"
        else:
            attributes = sorted(f"{one.key}={one.value}" for one in line.settings[1:])
            yield f"{first.key}={first.value}", " ".join(attributes)


def _listed(name: str, text: str) -> Iterator[tuple[str, str]]:
    header, *rows = [line.split("|") for line in text.splitlines()] or [[]]
    for cells in rows if name in _LISTINGS else ():
        row = dict(zip(header, cells, strict=False))
        title = "/".join(filter(None, (row.pop(column, "") for column in _LISTINGS[name])))
        given = (f"{column}={value}" for column, value in row.items() if value and column != "Cluster")
        yield f"{name.removesuffix('s') if name != 'qos' else 'QOS'} {title}", " ".join(given)
