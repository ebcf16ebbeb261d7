"""What one look into a node found: the output of templates/states/look.sh, which is untrusted."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

WORKING = ("ready", "live", "up")


class Ending(msgspec.Struct, frozen=True):
    """The watchdog's note on a daemon's last end. `code` and `status` are those of waitid(2)."""

    format: Literal[1]
    invocation: str
    outcome: Literal["restart", "gave-up", "maintenance"]
    result: str
    code: int
    status: int
    hung: bool
    restarts: int


@dataclass
class Unit:
    """`properties` are systemd's. `answer` and `said` are the probe's, and `lines` the daemon's last."""

    properties: dict[str, str] = field(default_factory=dict)
    answer: str = ""
    said: str = ""
    lines: str = ""
    ending: Ending | None = None

    def __getitem__(self, name: str) -> str:
        return self.properties.get(name, "")

    def number(self, name: str) -> int:
        text = self[name]
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 20 else 0


@dataclass
class ProbeOutput:
    """`trouble` says why a running node could not be asked."""

    units: dict[str, Unit] = field(default_factory=dict)
    trouble: str = ""


def parse(output: str) -> ProbeOutput:
    found = ProbeOutput()
    properties: dict[str, dict[str, str]] = {}
    for record in output.split("\x1e")[1:]:
        match record.removesuffix("\n").split("\x1f"):
            case ["property", service, name, value]:
                properties.setdefault(service, {})[name] = value
            case ["daemon", service, answer, said, lines, ending]:
                found.units[service] = Unit(properties.get(service, {}), answer, said, lines, _ending(ending))
    return found


def _ending(text: str) -> Ending | None:
    try:
        return msgspec.json.decode(text, type=Ending)
    except (msgspec.DecodeError, RecursionError):
        return None
