"""How a step talks to GitHub's runner: inputs, outputs, the job's environment and annotations."""

import logging
import os
import secrets
import tempfile
from pathlib import Path

from sind_monitoring.config.document import Field, Item
from sind_monitoring.errors import InputError
from sind_monitoring.text import printable

# The runner drops the whole of a step's summary above 1 MiB. The rest is kept for headings.
SUMMARY_BYTES = 1000 * 1024


def given(name: str) -> Field:
    """Reads one of the Action's inputs from the step's `env`."""
    value = os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "")
    return Field(Item(value if value.strip() else None), f"input {name}")


def text(name: str) -> str:
    return given(name).word() if given(name).given else ""


def flag(name: str) -> bool:
    return given(name).given and given(name).flag()


def output(name: str, value: str) -> None:
    _assign("GITHUB_OUTPUT", name, value)


def export(name: str, value: str) -> None:
    """Sets a variable for the job's later steps."""
    _assign("GITHUB_ENV", name, value)


def summarize(markdown: str) -> None:
    """Appends to the step's summary. Of a section that no longer fits, only the first line is written."""
    path = Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))
    if (path.stat().st_size if path.is_file() else 0) + len(markdown.encode()) > SUMMARY_BYTES:
        heading = markdown.partition("\n")[0]
        markdown = f"{heading}\n\nThe details do not fit here; see the step's log or the artifact.\n"
    _append("GITHUB_STEP_SUMMARY", f"{markdown}\n")


def temporary() -> Path:
    """The folder that the runner empties after the job."""
    return Path(os.environ.get("RUNNER_TEMP") or tempfile.gettempdir())


def annotate(level: str, message: str) -> None:
    escaped = printable(message).replace("%", "%25").replace("\n", "%0A")
    print(f"::{level}::{escaped}", flush=True)


def say(words: str) -> None:
    """Prints text in which the runner obeys no command, whatever a cluster has logged."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}\n{printable(words)}\n::{token}::", flush=True)


class Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            annotate("warning", record.getMessage())
        else:
            print(record.getMessage(), flush=True)


def _assign(variable: str, name: str, value: str) -> None:
    end = secrets.token_hex(16)
    _append(variable, f"{name}<<{end}\n{value}\n{end}\n" if "\n" in value else f"{name}={value}\n")


def _append(variable: str, content: str) -> None:
    if not os.environ.get(variable):
        raise InputError(f"{variable} is not set", "run this as a step of the Action")
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(content)
