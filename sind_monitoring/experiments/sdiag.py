"""Reads the schedulers' statistics from the output of sdiag."""

import re

from sind_monitoring.query.jobs.workloads import Cycles, Scheduling


def scheduling(after: str, before: str = "") -> Scheduling | None:
    """What was counted between two outputs, or since slurmctld's last reset if that came later."""
    if "Main schedule statistics" not in after:
        return None
    if _since(before) != _since(after):
        before = ""

    def grown(name: str) -> int:
        return max(0, _count(after, name) - _count(before, name))

    return Scheduling(
        main=_cycles(after, before, "Main schedule statistics"),
        backfill=_cycles(after, before, "Backfilling stats"),
        started=grown("Jobs started"),
        backfilled=grown("Total backfilled jobs (since last stats cycle start)"),
    )


def _since(text: str) -> list[str]:
    return re.findall(r"^Data since .*", text, re.MULTILINE)


def _count(text: str, name: str) -> int:
    found = re.search(rf"^\s*{re.escape(name)}:\s+([0-9]{{1,18}})", text, re.MULTILINE)
    return int(found[1]) if found else 0


def _cycles(after: str, before: str, heading: str) -> Cycles:
    new, old = (text.partition(heading)[2].partition("\n\n")[0] for text in (after, before))
    cycles = _count(new, "Total cycles") - _count(old, "Total cycles")
    if cycles <= 0:
        return Cycles(0, None, None)
    new_sum, old_sum = (_count(part, "Total cycles") * _count(part, "Mean cycle") for part in (new, old))
    return Cycles(cycles, round(max(0, new_sum - old_sum) / cycles / 1e6, 6), _count(new, "Max cycle") / 1e6)
