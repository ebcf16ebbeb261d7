"""Progress and warnings. They go through logging, so that a library user decides where they end up."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("sind")

# As --progress: auto, tty, counter or plain.
style = "auto"

_lock = threading.Lock()
_display: Progress | None = None


def redraws() -> bool:
    """Whether work in progress has a line that replaces itself."""
    if style == "auto":
        return sys.stderr.isatty() and log.getEffectiveLevel() == logging.INFO
    return style in ("tty", "counter")


@contextmanager
def activity(title: str) -> Iterator[Callable[[str], None]]:
    """Announces long work, and yields a function that takes news of it. Several may run at once.

    On a terminal the news replaces itself beside the elapsed time. Elsewhere it is logged at debug level.
    """
    global _display

    log.info("%s", title)
    if not redraws():
        yield lambda news: log.debug("%s", news)
        return
    with _lock:
        display = _display = _display or _start_display()
        task = display.add_task(title, news="")
    try:
        yield lambda news: display.update(task, news=news)
    finally:
        with _lock:
            display.remove_task(task)
            if not display.tasks:
                _display = None
                display.stop()


def _start_display() -> Progress:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.table import Column

    text = "{task.description}" if style == "counter" else "{task.fields[news]}"
    cut = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    display = Progress(
        *([] if style == "counter" else [SpinnerColumn()]),
        TimeElapsedColumn(),
        TextColumn(text, style="dim", markup=False, table_column=cut),
        console=Console(stderr=True, force_terminal=True),
        expand=True,
        transient=True,
        redirect_stdout=False,
    )
    display.start()
    return display
