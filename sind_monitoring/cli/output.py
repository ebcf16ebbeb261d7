"""How data and progress are printed."""

import json
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence

import click

from sind_monitoring import console
from sind_monitoring.cli import streams
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.text import json_text, timestamp


def print_json(value: object) -> None:
    """Prints plain values, dataclasses and structs, in UTF-8 whatever the locale."""
    click.echo(json_text(value).encode())


def columns(rows: Iterable[Sequence[object]]) -> str:
    """Left-aligned columns, three spaces apart."""
    cells = [[str(cell) for cell in row] for row in rows]
    layout = "   ".join(f"{{:{max(1, *map(len, column))}}}" for column in zip(*cells, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in cells)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    click.echo(columns([headers, *rows]))


def print_records(output: str, keys: Sequence[str], records: Sequence[Mapping[str, object]]) -> None:
    """The records whole as JSON, or these keys of them as a table."""
    if output == "json":
        print_json(records)
    else:
        rows = (["-" if record[key] == "" else record[key] for key in keys] for record in records)
        print_table([key.upper() for key in keys], rows)


class _Stderr(logging.Handler):
    def __init__(self, level: int, timestamps: bool) -> None:
        super().__init__(level)
        self._timestamps = timestamps

    def emit(self, record: logging.LogRecord) -> None:
        time = f"{_time(record)} " if self._timestamps else ""
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # With err=True, click would write past the stand-in for stderr that keeps a live line in its place.
        click.echo(time + prefix + record.getMessage(), sys.stderr)


class _JsonLines(logging.Handler):
    def __init__(self, path: str) -> None:
        try:
            self._file = streams.appending(path)
        except OSError as error:
            raise InputError(
                f"cannot write the progress log {path}: {error.strerror}",
                "change --progress-log or SIND_PROGRESS_LOG",
            ) from error
        super().__init__()

    def emit(self, record: logging.LogRecord) -> None:
        line = {"time": _time(record), "level": record.levelname.lower(), "message": record.getMessage()}
        self._file.write(f"{json.dumps(line)}\n".encode())

    def close(self) -> None:
        self._file.close()
        super().close()


def _time(record: logging.LogRecord) -> str:
    return timestamp(round(record.created * 1e9), 3)


def show_progress(
    *, verbose: bool = False, style: str = "auto", file: str | None = None, timestamps: bool = False
) -> None:
    """Sends progress to stderr in a `style` of --progress, and whatever the style to `file`."""
    level = logging.DEBUG if verbose else logging.INFO
    silent = style == "none" and not verbose
    for handler in log.handlers:
        handler.close()
    log.handlers = [_Stderr(logging.WARNING if silent else level, timestamps)]
    log.propagate = False
    log.setLevel(level)
    console.style = "plain" if silent or verbose else style
    if file is not None:
        log.addHandler(_JsonLines(file))
