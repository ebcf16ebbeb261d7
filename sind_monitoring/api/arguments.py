"""Reads the forms in which the API takes its arguments."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from sind_monitoring.config.load import load, parse
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.config.values import parse_duration
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted, remedy

# A YAML file, or a mapping of the same form.
Document = str | os.PathLike[str] | Mapping[str, Any]
# Seconds, or a text such as "10m".
Duration = float | str


def command_words(command: str | Sequence[str]) -> list[str]:
    if not command:
        raise InputError("no command is given", "pass a script, or a program and its arguments")
    return ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))


def cluster_spec(config: Document | None) -> ClusterSpec:
    if isinstance(config, Mapping):
        return parse({"kind": "Cluster", **config}, origin="config", base=Path())
    return load(None if config is None else os.fspath(config))


def in_seconds(duration: Duration) -> float:
    return parse_duration(duration if isinstance(duration, str) else f"{duration:f}")


def readiness_seconds(wait: Duration) -> float:
    """How long to wait for readiness, where 0 is no limit."""
    return in_seconds(wait) or math.inf


def optional_seconds(duration: Duration | None) -> float | None:
    return None if duration is None else in_seconds(duration)


def check_choice(kind: str, word: str, choices: object) -> None:
    if word not in get_args(choices):
        raise InputError(f"unknown {kind} {quoted(str(word))}", f"{remedy(str(word), get_args(choices))}")
