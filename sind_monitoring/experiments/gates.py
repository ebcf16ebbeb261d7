"""The conditions of `--fail-if`."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sind_monitoring.config.values import parse_duration
from sind_monitoring.errors import InputError
from sind_monitoring.experiments import noise
from sind_monitoring.experiments.figures import Sample
from sind_monitoring.experiments.model import Gate
from sind_monitoring.experiments.noise import FIGURES, Figure
from sind_monitoring.experiments.units import shown, signed
from sind_monitoring.query.jobs.selection import matcher
from sind_monitoring.text import one_line, quoted, remedy
from sind_monitoring.verify.model import Outcome

_FORM = re.compile(r"([^\s<>=]+) ?([<>]=?) ?([-+]?) ?([0-9.][0-9A-Za-z.: -]*?) ?(%?)")
_EXAMPLE = "write it like 'wait_seconds.p95 > +10%', 'makespan_seconds > +30s' or 'utilization < 0.8'"
_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Condition:
    """With `is_change`, `limit` is a distance from the baseline: with `is_relative`, a share of that."""

    text: str
    figure: Figure
    operator: str
    limit: float
    is_change: bool
    is_relative: bool

    def judge(self, name: str, baseline: Sequence[Sample], other: Sequence[Sample], obstacle: str) -> Gate:
        """A change that is within the noise never fails. With an `obstacle`, none passes."""
        change, unit = noise.change(self.figure, baseline, other), self.figure.unit
        compared = change.change if self.is_change else change.value
        if compared is None:
            return Gate(self.text, name, "unknown", f"{self.figure.name} was not measured")
        summary = f"{self.figure.name} is {shown(change.value, unit)}"
        if self.is_change:
            share = "" if change.relative is None else f" ({change.relative:+.1%})"
            summary += f" against {shown(change.baseline, unit)}: {signed(compared, unit)}{share}"
        limit = self.limit * (change.baseline or 0) if self.is_relative else self.limit
        outcome: Outcome = "fail" if _OPERATORS[self.operator](compared, round(limit, 6)) else "pass"
        # A condition that no change at all meets asks for a gain, and noise is none.
        if self.is_change and change.result == "noise":
            unchanged: Outcome = "fail" if _OPERATORS[self.operator](0, self.limit) else "pass"
            if outcome != unchanged:
                outcome = unchanged
                summary += f", which is within the noise of {signed(change.noise, unit)[1:]}"
        if outcome == "pass" and obstacle:
            return Gate(self.text, name, "unknown", f"{summary}, but {obstacle}")
        return Gate(self.text, name, outcome, summary)


def parse(text: str) -> Condition:
    text = one_line(text)
    if not (found := _FORM.fullmatch(text)):
        raise InputError(f"{quoted(text)} is not a condition", _EXAMPLE)
    name, comparison, sign, amount, percent = found.groups()
    if not (figure := noise.figure(name)):
        raise InputError(f"no figure {quoted(name)}", remedy(name, [one.name for one in FIGURES]))
    if name.startswith("outcomes."):
        matcher([name.removeprefix("outcomes.")])
    if percent and not sign and figure.unit != "ratio":
        raise InputError(
            f"{quoted(text)} does not say of what", f"write +{amount}% or -{amount}% for a change"
        )
    try:
        limit = parse_duration(amount) if figure.unit == "seconds" and not percent else float(amount)
    except (ValueError, InputError):
        limit = math.nan
    if not math.isfinite(limit):
        raise InputError(f"{quoted(amount)} is no value for {name}", _EXAMPLE)
    limit *= (-1 if sign == "-" else 1) / (100 if percent else 1)
    return Condition(text, figure, comparison, limit, bool(sign), bool(sign and percent))
