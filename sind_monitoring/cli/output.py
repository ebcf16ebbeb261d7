"""How data and progress are printed."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import click

from sind_monitoring.console import log
from sind_monitoring.text import json_text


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
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # The Ctrl-C that starts a rollback may have ended the reader of our output too.
        with suppress(OSError):
            click.echo(prefix + record.getMessage(), err=True)


def show_progress(*, verbose: bool, quiet: bool) -> None:
    log.handlers = [_Stderr()]
    log.propagate = False
    log.setLevel(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)
