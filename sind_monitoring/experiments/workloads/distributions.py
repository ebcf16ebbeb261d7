"""A value in a file of job classes: one for all jobs, or a distribution to draw each job's from."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from statistics import NormalDist
from typing import TypeVar

from sind_monitoring.config.document import Field, Item, read_as

T = TypeVar("T")

# Gives the value at a quantile between 0 and 1. Python keeps only random() the same in every version.
Draw = Callable[[float], T]

_SHAPES = ("uniform", "exponential", "normal", "lognormal", "choice")


def choice(field: Field, read: Callable[[Field], T]) -> Draw[T]:
    """One value, a list of equally likely ones, or `choice` with a list or a weight for each value."""
    if field.is_map:
        field = field.fields("choice")["choice"]
    if field.is_map:
        pairs = field.pairs("a map")
        values = [read(replace(entry, item=Item(key, entry.item.line))) for key, entry in pairs.items()]
        weights = [_at_least(0, entry, "a weight of 0 or more") for entry in pairs.values()]
    else:
        entries = field.entries("a list") if isinstance(field.item.data, list) else [field]
        values, weights = list(map(read, entries)), [1] * len(entries)
    if not any(weights):
        field.fail("there is nothing to choose from", "write at least one value")
    bounds = list(accumulate(weights))
    return lambda quantile: values[bisect_right(bounds, quantile * bounds[-1])]


def number(field: Field, read: Callable[[Field], float], *, whole: bool = False) -> Draw[float]:
    """A choice, or a distribution. With `whole`, both ends of a uniform one are as likely as the rest."""
    if not field.is_map:
        return choice(field, read)
    given = {shape: value for shape, value in field.fields(*_SHAPES).items() if value.given}
    if len(given) != 1:
        field.fail("name one distribution", "such as {uniform: [1, 4]}")
    ((shape, value),) = given.items()
    if shape == "choice":
        return choice(field, read)
    if shape == "exponential":
        mean = read(value)
        return lambda quantile: -mean * math.log1p(-quantile)
    if shape == "uniform":
        low, high = map(read, _pair(value, "[least, most]"))
        if low > high:
            value.fail("the first value is above the second", "write [least, most]")
        margin = 0.4999 if whole else 0
        return lambda quantile: low - margin + quantile * (high - low + 2 * margin)
    if shape == "normal":
        mean, deviation = map(read, _pair(value, "[mean, standard deviation]"))
        return lambda quantile: max(0, mean + deviation * _standard(quantile))
    first, second = _pair(value, "[median, factor]")
    median, factor = read(first), _at_least(1, second, "a factor of 1 or more")
    return lambda quantile: median * math.exp(min(50, math.log(factor) * _standard(quantile)))


def _pair(field: Field, wanted: str) -> list[Field]:
    entries = field.entries(wanted)
    return entries if len(entries) == 2 else field.fail("two values are needed", f"write {wanted}")


def _at_least(least: float, field: Field, wanted: str) -> float:
    value = read_as(field, float)
    return value if least <= value <= 1e18 else field.expected(wanted)


def _standard(quantile: float) -> float:
    return NormalDist().inv_cdf(max(quantile, 1e-12))
