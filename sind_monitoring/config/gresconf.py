"""Reads the site's own lines of gres.conf."""

from dataclasses import dataclass

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import SlurmSections
from sind_monitoring.config.node_parameters import parse_gres
from sind_monitoring.config.slurmconf import Line
from sind_monitoring.errors import InputError

NAME = "slurm.gres"


@dataclass(frozen=True)
class Record:
    """A line that describes GRES of one name and type."""

    line: Line
    name: str
    type: str
    files: tuple[str, ...]

    @property
    def count(self) -> int:
        own = self.line.by_key
        if "count" not in own:
            return 1 if "multiplefiles" in own else len(self.files) or 1
        try:
            return parse_gres(f"any:{own['count'].value}").count
        except InputError:
            slurmconf.refuse(own["count"], "is not a count", "write a number such as 4 or 4G")


def records(slurm: SlurmSections, node: str) -> list[Record]:
    """Those that hold on a node."""
    found = []
    for line in slurmconf.lines(slurm, NAME):
        own = line.by_key
        if "name" in own and ("nodename" not in own or node in slurmconf.hostlist(own["nodename"])):
            named = (own[key] for key in ("file", "files", "multiplefiles") if key in own)
            files = tuple(path for setting in named for path in slurmconf.hostlist(setting))
            found.append(Record(line, own["name"].value, own["type"].value if "type" in own else "", files))
    return found
