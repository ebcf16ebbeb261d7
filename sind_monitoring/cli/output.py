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


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Left-aligned columns, three spaces apart."""
    from tabulate import simple_separated_format, tabulate

    cells = [headers, *([str(cell) for cell in row] for row in rows)]
    click.echo(tabulate(cells, tablefmt=simple_separated_format("   "), disable_numparse=True))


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
