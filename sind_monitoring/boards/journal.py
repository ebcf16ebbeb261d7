"""Answers a report's log panels from a bounded number of lines."""

import json
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from sind_monitoring.boards.model import LogSelection
from sind_monitoring.boards.result import Line
from sind_monitoring.boards.sampling import Axis, Sampled, Scope
from sind_monitoring.errors import SindError
from sind_monitoring.query.model import SECOND, LogFilter, LogLine, Logs

MOST_COUNTED = 50_000
MOST_SHOWN = 10_000
LONGEST_MESSAGE = 4_000
# The bytes that the lines of all panels may add to the page. They give up to a third to large charts.
PAGE_BUDGET = 3_000_000
LEAST_BUDGET = 2_000_000
SHARED_BUDGET = 5_500_000


def budget(taken: int) -> int:
    """Returns the bytes that are left for log lines in a page whose other panels have `taken` so many."""
    return max(LEAST_BUDGET, min(PAGE_BUDGET, SHARED_BUDGET - taken))


def shortened(line: LogLine) -> Line:
    message = line.message if len(line.message) <= LONGEST_MESSAGE else f"{line.message[:LONGEST_MESSAGE]}…"
    return Line(line.time, line.node, line.unit, line.level, message)


@dataclass(frozen=True)
class Reading:
    """The newest lines of a selection, newest first. `cut` says that there are more."""

    lines: list[LogLine]
    cut: bool

    @property
    def note(self) -> str | None:
        if not self.cut:
            return None
        since = clock(self.lines[-1].time / SECOND)
        return f"Counts only the newest {len(self.lines):,} lines, since {since}; there are more."

    def totals(self, by: tuple[str, ...]) -> list[Sampled]:
        counts = Counter(tuple(getattr(line, label) for label in by) for line in self.lines)
        if not by:
            return [Sampled({}, [len(self.lines)])]
        return [Sampled(dict(zip(by, key, strict=True)), [count]) for key, count in counts.items()]

    def over(self, by: tuple[str, ...], axis: Axis) -> list[Sampled]:
        """Counts the lines for each step of a chart. A moment gets those of the step that leads up to it."""
        counts: defaultdict[tuple[str, ...], Counter[int]] = defaultdict(Counter)
        for line in self.lines:
            steps_back = int(max(0, axis.end - line.time / SECOND) // axis.step)
            counts[tuple(getattr(line, label) for label in by)][max(0, axis.count - 1 - steps_back)] += 1
        # Before the oldest line that was read, nothing is known.
        known = min(min(steps) for steps in counts.values()) if self.cut else 0
        return [
            Sampled(
                dict(zip(by, key, strict=True)),
                [steps[index] if index >= known else None for index in range(axis.count)],
            )
            for key, steps in counts.items()
        ]

    def shown(self, budget: int) -> tuple[list[Line], str | None]:
        """The newest lines that fit into `budget` bytes of the page, and what was left out."""
        lines, any_shortened = [], False
        for line in self.lines[:MOST_SHOWN]:
            # The page writes each `<` as an escape of six bytes.
            text = f"{line.node}{line.unit}{line.message[:LONGEST_MESSAGE]}"
            budget -= 90 + len(json.dumps(text)) + 5 * text.count("<")
            if budget < 0:
                break
            any_shortened |= len(line.message) > LONGEST_MESSAGE
            lines.append(shortened(line))
        notes = []
        if self.cut or len(lines) < len(self.lines):
            total = f"{'more than ' if self.cut else ''}{len(self.lines):,}"
            notes.append(f"Cut to the newest {len(lines):,} of {total} lines.")
        if any_shortened:
            notes.append(f"Lines are cut after {LONGEST_MESSAGE:,} characters.")
        return lines, " ".join([*notes, "`sind get logs` has all of them."]) if notes else None


class Journal:
    """Reads each selection once. Safe to share between threads."""

    def __init__(self, logs: Logs, scope: Scope) -> None:
        self._logs = logs
        self._scope = scope
        self._lock = threading.RLock()
        self._readings: dict[LogSelection, Reading | SindError] = {}

    def read(self, selection: LogSelection) -> Reading:
        with self._lock:
            if selection not in self._readings:
                try:
                    self._readings[selection] = self._read(selection)
                except SindError as error:
                    self._readings[selection] = error
            found = self._readings[selection]
        if isinstance(found, SindError):
            raise SindError(str(found))
        return found

    def gaps(self) -> list[str]:
        return [
            f"{gap.node} lost {gap.entries:,} log lines to rotation before {clock(gap.until / SECOND)}"
            for gap in self._logs.gaps(self._filter(LogSelection()))
        ]

    def _read(self, selection: LogSelection) -> Reading:
        if selection != LogSelection():
            everything = self.read(LogSelection())
            if not everything.cut:
                return Reading([line for line in everything.lines if _selects(selection, line)], cut=False)
        lines = list(self._logs.lines(self._filter(selection), limit=MOST_COUNTED + 1, newest_first=True))
        return Reading(lines[:MOST_COUNTED], cut=len(lines) > MOST_COUNTED)

    def _filter(self, selection: LogSelection) -> LogFilter:
        return LogFilter(
            cluster=self._scope.cluster,
            nodes=selection.nodes,
            units=selection.units,
            levels=selection.levels,
            text=selection.text,
            start=int(self._scope.start * SECOND),
            end=int(self._scope.end * SECOND),
        )


def _selects(selection: LogSelection, line: LogLine) -> bool:
    pairs = ((selection.nodes, line.node), (selection.units, line.unit), (selection.levels, line.level))
    named = all(not wanted or value in wanted for wanted, value in pairs)
    return named and selection.text.lower() in line.message.lower()


def clock(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC"
