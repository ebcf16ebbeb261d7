"""How a journal entry gets its `unit` and `level`.

One table serves both stacks: Alloy is given it as relabel rules, and `classify` evaluates the same rules for
the lite stack. The patterns therefore keep to what RE2 and Python's `re` read alike. Each must match its
whole text, `.` matches a newline, and a later rule overrides an earlier one.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from typing import Literal

from sind_monitoring.errors import InputError
from sind_monitoring.exporter.journal_rules import Classifier

# Worst first. A level's place is its syslog priority.
LEVELS = ("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug")

_ALIASES = {"fatal": "crit", "critical": "crit", "error": "err", "warn": "warning"}


@dataclass(frozen=True)
class RelabelRule:
    """A Prometheus relabel rule that reads journal fields. An absent field reads as empty.

    MESSAGE may only be the last of the fields.
    """

    fields: tuple[str, ...]
    regex: str
    target_label: Literal["unit", "level"]
    replacement: str
    separator: str = ";"
    action: str = "replace"

    @property
    def source_labels(self) -> tuple[str, ...]:
        return tuple(f"__journal_{field.lower()}" for field in self.fields)


# A time stamp in any LogTimeFormat. That of thread_id has a thread's name, such as worker[3].
STAMP = (
    r"\[(?:[0-9]+|[0-9]{4}-[-+0-9T:.Z]*"
    r"|[A-Z][a-z][a-z] +[0-9]+ [0-9:]+(?:\.[0-9]+ +[0-9]+ .{12,15} 0x[0-9a-f]+)?)\]"
)
# The step of a slurmstepd, such as [5.0] or [7.batch stepmgr].
_STEP = r"\[[0-9A-Za-z]+[.+][-\w.+]+(?: stepmgr)?\]"
# What may stand before Slurm's word for a level. Nothing here matches free text, so a job called
# "error: none" does not turn its lines into errors.
SLURM_PREFIX = (
    # A daemon's time stamp, or the name of a command or of munged.
    rf"(?:{STAMP} |[A-Za-z][-\w.]*: )?"
    rf"(?:{_STEP} |slurmscriptd: )?"
    r"(?:sched: )?"
)
# MariaDB's time stamp and thread.
_MARIADB = r"(?:[-0-9]+ +[0-9:]+ +(?:[0-9]+ )?)?"
_MUNGED = r"(?:munged: )?"

# The words that set a level, mildest first.
_WORDS = (
    ("debug", rf"{SLURM_PREFIX}debug[2-5]?:"),
    ("warning", rf"{SLURM_PREFIX}warning:|{_MARIADB}\[Warning\]|{_MUNGED}Warning:"),
    ("err", rf"{SLURM_PREFIX}error:|{_MARIADB}\[ERROR\]|{_MUNGED}Error:"),
    ("crit", rf"{SLURM_PREFIX}fatal:"),
)


def _word_rule(level: str, words: str) -> RelabelRule:
    # A word never makes an entry milder than its priority, but for debug output, which reaches the journal
    # at the default priority.
    milder = "6?" if level == "debug" else f"[{LEVELS.index(level) + 1}-7]?"
    return RelabelRule(("PRIORITY", "MESSAGE"), rf"{milder};(?:{words})(?: .*)?", "level", level)


RELABEL_RULES = (
    # journald finds no unit for a syslog line whose sender has ended, as after slurmd's `fatal:` or a step's
    # last words. A slurmstepd calls itself after its step.
    RelabelRule(("SYSLOG_IDENTIFIER",), "slurmd|slurmstepd", "unit", "slurmd.service"),
    RelabelRule(("MESSAGE",), rf"{_STEP}\[[0-9]+\]: {_STEP} .*", "unit", "slurmd.service"),
    RelabelRule(("_SYSTEMD_UNIT",), "(.+)", "unit", "$1"),
    # systemd speaks from init.scope and names the unit that it means.
    RelabelRule(("_SYSTEMD_UNIT", "UNIT"), r"(?:init\.scope)?;(.+)", "unit", "$1"),
    RelabelRule(("PRIORITY",), ".*", "level", "info"),
    *(
        RelabelRule(("PRIORITY",), str(priority), "level", level)
        for priority, level in enumerate(LEVELS)
        if level != "info"
    ),
    *(_word_rule(level, words) for level, words in _WORDS),
)


@cache
def _classifier() -> Classifier:
    return Classifier(map(asdict, RELABEL_RULES))


def classify(fields: Mapping[str, str]) -> tuple[str, str]:
    """The unit and level of an entry, given its fields by their journal names. The unit may be empty."""
    classifier = _classifier()
    return classifier(tuple(fields.get(name, "") for name in classifier.fields), fields.get("MESSAGE", ""))


def at_least(level: str) -> tuple[str, ...]:
    """That level and all worse ones."""
    name = _ALIASES.get(level.lower(), level.lower())
    if name not in LEVELS:
        raise InputError(f"{level!r} is not a log level", f"use one of {', '.join(LEVELS)}")
    return LEVELS[: LEVELS.index(name) + 1]
