"""How figures read in a table or a sentence."""

from typing import Literal

Unit = Literal["seconds", "ratio", "number"]

_STEPS = ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"))


def duration(seconds: float) -> str:
    for size, name, part, part_name in _STEPS:
        if seconds >= size * (2 if size == 60 else 1):
            whole, rest = divmod(round(seconds / part), size // part)
            return f"{whole}{name}{f'{rest}{part_name}' if rest else ''}"
    if 0 < seconds < 0.1:
        return f"{seconds * 1000:.3g}ms"
    return f"{round(seconds, 2 if seconds < 1 else 1):g}s"


def shown(value: float | None, unit: Unit) -> str:
    if value is None:
        return "-"
    if unit == "ratio":
        return f"{round(value * 100, 1):g}%"
    return duration(value) if unit == "seconds" else f"{round(value, 2):g}"


def signed(change: float, unit: Unit) -> str:
    """A change of a ratio is in points, so that it is not taken for a share of the old value."""
    size = f"{round(abs(change) * 100, 1):g} points" if unit == "ratio" else shown(abs(change), unit)
    return f"{'-' if change < 0 else '+'}{size}"
