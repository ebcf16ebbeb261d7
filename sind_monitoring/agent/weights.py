"""Puts the lemons' weight into the text of sind-nodes.conf, and takes it out again.

Slurm forgets a weight that `scontrol update` set whenever it reads its files, so the file holds it too.
"""

from __future__ import annotations

import re
from collections.abc import Collection

# Slurm fills the lightest nodes first. This is near the most that it takes, and so above a user's weights.
LEMON = 4_000_000_000
DEFAULT = 1
# A slurmd that has not read the file since would otherwise be an error each time that it registers.
NO_HASH = "DebugFlags=NO_CONF_HASH # sind changes weights here without a reconfigure"

_NODE = re.compile(r"NodeName=(worker-\d+)(?=\s|$)")
_WEIGHT = re.compile(r"\s+Weight=(\d+)", re.IGNORECASE)
_WEIGHED = re.compile(rf".* Weight={LEMON} # a lemon; otherwise: (.*)")


def workers(text: str) -> dict[str, int]:
    """Each worker, and the weight that it has while it is no lemon."""
    found = {}
    for line in map(_unweighed, text.splitlines()):
        if node := _NODE.match(line):
            own = _WEIGHT.search(line.partition("#")[0])
            found[node[1]] = int(own[1]) if own else DEFAULT
    return found


def lemons(text: str) -> set[str]:
    return {node[1] for line in text.splitlines() if (node := _NODE.match(line)) and _WEIGHED.match(line)}


def weighed(text: str, chosen: Collection[str], *, no_hash: bool = False) -> str:
    """The text in which these workers, and no others, are lemons."""
    lines = []
    for line in map(_unweighed, text.splitlines()):
        if (node := _NODE.match(line)) and node[1] in chosen:
            settings = _WEIGHT.sub("", line.partition("#")[0]).rstrip()
            lines.append(f"{settings} Weight={LEMON} # a lemon; otherwise: {line}")
        else:
            lines.append(line)
    if no_hash and NO_HASH not in lines:
        lines.append(NO_HASH)
    return "".join(f"{line}\n" for line in lines)


def carried_over(old: str, new: str, made: str | None = None) -> str:
    """A new text with the lemons of the old one, and the workers' lines as the user has edited them there.

    `made` is the old text as sind wrote it. A worker whose line has changed since gets the new one.
    """
    edited, before = _lines(old), _lines(new if made is None else made)
    lines = [
        edited.get(node[1], line) if (node := _NODE.match(line)) and before.get(node[1]) == line else line
        for line in new.splitlines()
    ]
    kept = lemons(old) & set(workers(new))
    return weighed("\n".join(lines), kept, no_hash=bool(kept) and NO_HASH in old)


def _lines(text: str) -> dict[str, str]:
    return {node[1]: line for line in map(_unweighed, text.splitlines()) if (node := _NODE.match(line))}


def _unweighed(line: str) -> str:
    return found[1] if (found := _WEIGHED.match(line)) else line
