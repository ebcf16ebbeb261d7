"""Reads Slurm's lists of generic resources, such as `gpu:a100:2(S:0-1),bandwidth:no_consume:4G`."""

from __future__ import annotations

import re
from collections import Counter

# Sockets, indexes or the shares of each device. They hold commas and colons of their own.
_DETAILS = re.compile(r"\([^()]*\)")
_COUNT = re.compile(r"([0-9]{1,20})([KMGTP]?)", re.IGNORECASE)
_SUFFIXES = ("", "K", "M", "G", "T", "P")


def parse_gres(text: str) -> Counter[tuple[str, str]]:
    """The count of each name and type. The type is empty where there is none."""
    counts: Counter[tuple[str, str]] = Counter()
    for item in _DETAILS.sub("", text).split(","):
        name, *rest = item.replace(":no_consume", "").split(":")
        count = 1
        if rest and (number := _COUNT.fullmatch(rest[-1])):
            count = int(number[1]) * 1024 ** _SUFFIXES.index(number[2].upper())
            rest.pop()
        if name:
            counts[name, ":".join(rest)] += count
    return counts
