"""Tells a verdict where the full stack's merged logs may lack lines."""

from collections.abc import Callable

from sind_monitoring.errors import SindError
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.stack.checks import Checks
from sind_monitoring.verify.model import LOGS, Finding
from sind_monitoring.verify.subject import Subject

DROPPED = "loki_write_dropped_entries_total"


def log_gaps(logs: MergedLogs, subject: Subject, dropped: Callable[[], int]) -> list[Finding]:
    """Call it after reading the logs. Lines that Alloy has `dropped` matter only if no journal has them."""
    found = [("loki cannot be read", str(logs.loki_failure))] if logs.loki_failure else []
    try:
        kept = {one.node for one in logs.journals.sources() if one.cluster == subject.cluster}
        if (logs.rotated or not kept.issuperset(subject.nodes)) and (count := dropped()):
            summary = "alloy has dropped lines that the journals may no longer have; use --since"
            found.append((summary, f"{DROPPED} is {count}"))
    except SindError as error:
        found.append(("it is not known whether alloy has dropped lines", str(error)))
    return [subject.at_end(LOGS, "unknown", "", *one) for one in found]


def dropped_lines(checks: Checks) -> int:
    """Those that Alloy gave up on sending to the realm's own Loki, since its start."""
    return sum(
        int(value)
        for _, labels, value in checks.alloy_metrics(DROPPED)
        if not labels.get("component_id", "").startswith("loki.write.forward_")
    )
