"""Takes a cluster's secrets out of any text."""

import base64
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from sind_monitoring.config.model import UserDashboard
from sind_monitoring.query.model import LogLine
from sind_monitoring.redaction.patterns import MARK, without_credentials
from sind_monitoring.text import printable

# A password this long is not met by chance inside a word, and a shorter one than the second is met anywhere.
_DISTINCT = 8
_SHORTEST = 4
_COMMON = ("slurm", "slurmd", "slurmctld", "slurmdbd", "munge", "mariadb", "mysql", "root", "sind", "systemd")

# What sind itself sets. Replacing a part of one would only break queries.
_OWN_LABELS = frozenset({"__name__", "realm", "cluster", "node", "role", "job", "instance"})

# Every piece of an encoded key that has _GRAM + _STRIDE - 1 characters is found.
_GRAM, _STRIDE = 12, 4
_ENCODED = re.compile(r"[A-Za-z0-9+/_-]{15,}={0,2}")


class Redactor:
    """`names` are words that the run is full of anyway, such as its nodes' and users'.

    A password that is one of them, or is very short, is in `weak`. It is removed only where it is set:
    marking each use of the word would spoil the archive, and give the password away.
    """

    def __init__(self, keys: Iterable[bytes], passwords: Iterable[str], names: Collection[str] = ()) -> None:
        keys, passwords = list(keys), set(filter(None, passwords))
        self.weak = {one for one in passwords if len(one) < _SHORTEST or one in (*_COMMON, *names)}
        self._grams = {
            form[at : at + _GRAM]
            for key in keys
            for form in _encodings(key)
            for at in range(len(form) - _GRAM + 1)
        }
        literals = {form for one in passwords - self.weak for form in _spellings(one)}
        literals.update(piece for key in keys for piece in _as_logged(key))
        patterns = [
            re.escape(one) if len(one) >= _DISTINCT else rf"(?<![^\W_]){re.escape(one)}(?![^\W_])"
            for one in sorted(literals, key=len, reverse=True)
        ]
        self._literals = re.compile("|".join(patterns) or "(?!)")
        self._tag = lru_cache(maxsize=1024)(self.text)  # Most lines share a few tags.

    def text(self, text: str) -> str:
        return without_credentials(self._without_known(text))

    def config(self, text: str) -> str:
        """Redacts a config file, including the value of any key named like a password, in comments too."""
        return without_credentials(self._without_known(text), in_file=True)

    def line(self, line: LogLine) -> LogLine:
        message, tag = self.text(line.message), self._tag(line.tag)
        return line if (message, tag) == (line.message, line.tag) else replace(line, message=message, tag=tag)

    def dashboards(self, boards: Iterable[UserDashboard]) -> list[UserDashboard]:
        return [
            UserDashboard(printable(one.file_name).replace("\\", "_"), self.text(one.text)) for one in boards
        ]

    def labels(self, labels: Mapping[str, str]) -> dict[str, str]:
        return {name: value if name in _OWN_LABELS else self.text(value) for name, value in labels.items()}

    def document(self, value: Any, *, config: bool = False) -> Any:
        """Redacts every string in a value that is made of JSON's types."""
        if isinstance(value, str):
            return self.config(value) if config else self.text(value)
        if isinstance(value, dict):
            return {key: self.document(item, config=config) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.document(item, config=config) for item in value]
        return value

    def _without_known(self, text: str) -> str:
        return _ENCODED.sub(self._unless_key, self._literals.sub(MARK, text))

    def _unless_key(self, match: re.Match[str]) -> str:
        word = match[0]
        starts = range(0, len(word) - _GRAM + 1, _STRIDE)
        return word if self._grams.isdisjoint(word[at : at + _GRAM] for at in starts) else MARK


class Withholder(Redactor):
    """For a cluster whose secrets are no longer known, so that any log line may hold one."""

    WARNING = "the cluster's keys and passwords are no longer known, so the texts of its lines are withheld"

    def line(self, line: LogLine) -> LogLine:
        return replace(line, message="[withheld]", tag="")


def _encodings(key: bytes) -> Iterable[str]:
    yield from (key.hex(), key.hex().upper())
    for skipped in range(3):  # inside a longer text, a key may start anywhere in a group of base64
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(key[skipped:]).decode()


def _as_logged(key: bytes) -> list[str]:
    """What arrives of a key that a program has written to the journal as it is."""
    pieces = (piece.strip() for piece in re.split(rb"[\n\r\0]", key))
    return [piece.decode(errors="replace") for piece in pieces if len(piece) >= 2 * _DISTINCT] + [
        text for text in [key.decode(errors="replace").strip()] if len(text) >= _DISTINCT
    ]


def _spellings(password: str) -> set[str]:
    """As it is, and as slurm.conf, SQL, a URL and base64 write it."""
    escaped = password.replace("\\", "\\\\")
    forms = {password, escaped.replace("#", "\\#"), escaped.replace("'", "''"), escaped.replace("'", "\\'")}
    forms |= {quote(password, safe=""), unquote(password)}
    encoded = base64.b64encode(password.encode()).decode().rstrip("=")
    return forms | ({encoded} if len(encoded) >= _DISTINCT else set())
