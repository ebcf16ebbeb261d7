"""Names the winner of a comparison, or says why there is none."""

from collections.abc import Mapping, Sequence
from itertools import permutations

from sind_monitoring.experiments import noise
from sind_monitoring.experiments.figures import Sample
from sind_monitoring.experiments.model import Change
from sind_monitoring.experiments.noise import FIGURES, Figure
from sind_monitoring.experiments.units import shown
from sind_monitoring.text import listed

Leads = list[tuple[Figure, Change]]

_MOST_TOLD = 6


def conclude(sides: Mapping[str, Sequence[Sample]], obstacle: str) -> tuple[str | None, str]:
    """A winner is better than each other side in a deciding figure, and worse in none.

    An `obstacle` says why the sides cannot be compared.
    """
    if obstacle:
        return None, f"No winner, as {obstacle}."
    leads = {(name, rival): _leads(sides[name], sides[rival]) for name, rival in permutations(sides, 2)}
    told = [
        f"{name} leads {rival} in {listed((figure.label.lower() for figure, _ in own), 'and')}"
        for (name, rival), own in leads.items()
        if own
    ][:_MOST_TOLD]
    if (repeats := min(map(len, sides.values()))) < 2:
        seen = f"In one run each, {'; '.join(told)}" if told else "The runs are alike"
        return None, f"No winner without repeats. {seen}; --repeat 3 tells a difference from noise."
    for name in sides:
        rivals = [rival for rival in sides if rival != name]
        if all(leads[name, rival] and not leads[rival, name] for rival in rivals):
            nearest = min(rivals, key=lambda rival: len(leads[name, rival]))
            figures = (
                f"{one.label.lower()} {shown(lead.value, one.unit)} against {shown(lead.baseline, one.unit)}"
                for one, lead in leads[name, nearest]
            )
            against = f". Against {nearest}" if rivals[1:] else ""
            return name, f"{name} wins, beyond the noise of {repeats} repeats{against}: {'; '.join(figures)}."
    if told:
        return None, f"No one winner: {'; '.join(told)}."
    return None, f"No winner: the differences are within the noise of {repeats} repeats."


def _leads(own: Sequence[Sample], rival: Sequence[Sample]) -> Leads:
    """The deciding figures in which a side is ahead by more than the noise that is known."""
    changes = ((figure, noise.change(figure, rival, own)) for figure in FIGURES if figure.deciding)
    return [
        (figure, change)
        for figure, change in changes
        if change.result != "noise" and (change.change or 0) * figure.better > 0
    ]
