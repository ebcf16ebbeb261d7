"""The forms that a kept value may have. None of them can hold a host, a path or a secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sind_monitoring.site_import.changes import Changes, Place, unknown_name
from sind_monitoring.text import nearest

UNKNOWN = "Slurm 26.05 does not have it"


@dataclass(frozen=True)
class Form:
    """One value. Another is a mistake, which Slurm would refuse too."""

    pattern: str
    expected: str
    largest: int | None = None

    def keep(self, where: Place, key: str, value: str, changes: Changes) -> str | None:
        fits = re.fullmatch(self.pattern, value, re.IGNORECASE | re.ASCII)
        if not fits or (self.largest and (number(value) or 0) > self.largest):
            where.refuse(f"{key} has a bad value", f"write {self.expected}")
        return value


class Items:
    """A list, or one choice, of which only the known items stay. A word that ends in "=" takes a number.

    `renamed` gives today's items for an old one, `reasons` says why one that Slurm has does not stay, and
    `kind` is what may stand before a plugin's name. It is written there, unless the name is to be `bare`.
    """

    def __init__(
        self,
        words: str,
        *,
        kind: str = "",
        bare: bool = False,
        renamed: Mapping[str, str] | None = None,
        reasons: Mapping[str, str] | None = None,
    ) -> None:
        self._words = set(words.lower().split())
        self._kind = f"{kind}/" if kind else ""
        self._written = "" if bare else self._kind
        self._renamed = renamed or {}
        self._reasons = reasons or {}

    def keep(self, where: Place, key: str, value: str, changes: Changes) -> str | None:
        kept = []
        for item in filter(None, map(str.strip, value.split(","))):
            word = item.lower().removeprefix(self._kind)
            name, equals, argument = word.partition("=")
            if word in self._renamed:
                kept += [self._kind + new for new in self._renamed[word].split(",")]
                changes.changed(where, f"{key}={item}", f"now {self._kind}{self._renamed[word]}")
            elif word in self._words or (name + equals in self._words and re.fullmatch(_ARGUMENT, argument)):
                kept.append(self._written + word if self._kind else item)
            elif start := self._start(name, argument):
                kept.append(start)
                changes.changed(where, f"{key}={name}", f"now {start}, as Slurm reads no further")
            else:
                shown = unknown_name(item.partition("=")[0].removeprefix(self._kind), "")
                reason = self._reasons.get(name, "it is not known to be safe and to work in Slurm 26.05")
                changes.left_out(where, f"{key}={shown}" if shown else f"an item of {key}", reason)
        return ",".join(dict.fromkeys(kept)) or None

    def _start(self, name: str, argument: str) -> str:
        """What Slurm takes of an option such as `bf_interval=30s` or `defer=yes`."""
        if f"{name}=" in self._words and (digits := re.match(_ARGUMENT, argument)):
            return f"{name}={digits[0]}"
        return name if name in self._words and not self._kind else ""


@dataclass(frozen=True)
class LeftOut:
    reason: str

    def keep(self, where: Place, key: str, value: str, changes: Changes) -> str | None:
        changes.left_out(where, key, self.reason)
        return None


Rule = Form | Items | LeftOut


class Table:
    """Rules by key, in any case. Each row is given as its keys, with blanks between them, and their rule."""

    def __init__(self, *rows: tuple[str, Rule]) -> None:
        self._rows = {key.lower(): (key, rule) for keys, rule in rows for key in keys.split()}
        self._guesses: dict[str, str | None] = {}

    def __contains__(self, key: str) -> bool:
        return key.lower() in self._rows

    def rule(self, key: str) -> Rule | None:
        return self._rows[key.lower()][1] if key in self else None

    def name(self, key: str) -> str:
        """The key as Slurm's manual spells it."""
        return self._rows[key.lower()][0] if key in self else unknown_name(key, "a setting")

    def keep(self, where: Place, key: str, value: str, changes: Changes) -> str | None:
        """What stays of the value. Nothing does if the key is in no row."""
        if key in self:
            name, rule = self._rows[key.lower()]
            return rule.keep(where, name, value, changes)
        name = self.name(key)
        if name not in self._guesses:
            self._guesses[name] = nearest(
                name, (k for k, _ in self._rows.values() if abs(len(k) - len(name)) < 2)
            )
        guess = self._guesses[name]
        changes.left_out(where, name, f"{UNKNOWN}; is it {guess}?" if guess else UNKNOWN)
        return None

    def kept(self, where: Place, pairs: Mapping[str, tuple[str, str]], changes: Changes) -> dict[str, str]:
        values = {self.name(key): self.keep(where, key, value, changes) for key, value in pairs.values()}
        return {key: value for key, value in values.items() if value is not None}


def number(value: str) -> int | None:
    """As Slurm reads it: 0x starts hexadecimal, 0 octal, and k multiplies by 1024. None is unlimited."""
    match = re.fullmatch(_DIGITS, value.lower())
    if not match:
        return None
    base = 16 if match[1].startswith("0x") else 8 if match[1].startswith("0") else 10
    return int(match[1], base) * (1024 if match[2] else 1)


_DIGITS = r"\+?(0x[0-9a-f]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19})(k?)"
_ARGUMENT = r"-?[0-9]{1,12}"
_COUNT = rf"{_DIGITS}|unlimited|infinite"

SHORT = Form(_COUNT, "a whole number up to 65535", 0xFFFF)
NUMBER = Form(_COUNT, "a whole number up to 4294967295", 0xFFFFFFFF)
MEGABYTES = Form(_COUNT, "a whole number of megabytes")
DECIMAL = Form(r"-?[0-9]{0,12}\.?[0-9]{1,12}|unlimited|infinite", "a number")
BOOLEAN = Form("yes|no|up|down|true|false|0|1", "YES or NO")
TIME = Form(
    r"(\d{1,9}-)?\d{1,10}(:\d{1,9}){0,2}|\d{1,9}-|-1|unlimited|infinite",
    "minutes, or days-hours:minutes:seconds",
)
# Of a partition, an account, a QOS, a feature or a GRES.
NAME = r"\w[\w.+-]{0,63}"
NAMES = Form(rf",*({NAME}(,+{NAME})*,*)?", "names with commas between them")
