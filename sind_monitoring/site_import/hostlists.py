"""Bounds the work of expanding all of a site's hostlist expressions."""

import re
from collections.abc import Sequence

from sind_monitoring.config import slurmconf
from sind_monitoring.config.files import place
from sind_monitoring.site_import.changes import Place

MAX_NAMES = 2_000_000
LONGEST_NAME = 255


class Hostlists:
    def __init__(self) -> None:
        self._names = 0

    def expand(self, key: str, expression: str, where: Place) -> Sequence[str]:
        if max(map(len, re.split(r"[\s,]", re.sub(r"\[[0-9,-]*+\]", "0", expression)))) > LONGEST_NAME:
            where.refuse(f"a name in {key} is longer than {LONGEST_NAME} characters", "shorten it")
        names = slurmconf.hostlist(slurmconf.Setting(key, expression, place(where.path, where.line)))
        self.spend(len(names), where)
        return names

    def spend(self, names: int, where: Place) -> None:
        self._names += names
        if self._names > MAX_NAMES:
            where.refuse(f"the site's lists name more than {MAX_NAMES:,} nodes in all", "import a part")
