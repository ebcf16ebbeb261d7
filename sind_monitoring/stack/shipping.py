"""Finds the faults that stop the full stack's logs while Alloy and Loki both call themselves healthy."""

import re
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from sind_monitoring.engine.types import Container, EngineError
from sind_monitoring.errors import SindError
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR
from sind_monitoring.stack.alloy import READER, reader_label
from sind_monitoring.stack.checks import Checks
from sind_monitoring.text import some
from sind_monitoring.waiting import Deadline

# Alloy logs each of these once, and the reader then does nothing until Alloy starts again.
_READER_ENDED = re.compile(
    r'^ts=\S+ level=error msg="(unable to follow journal|error creating journal tailer)" '
    rf'.*?\bcomponent_id={re.escape(READER)}\.(\w+)(?:.*? err=(?:"((?:[^"\\]|\\.)*)"|(\S+)))?',
    re.MULTILINE,
)
# EMFILE from inotify. Such a reader goes on until the journal is rotated, and its line does not name it.
_NO_INOTIFY = "received error event: -24"
_LOG_LINES = 10_000

_DISK_FULL = re.compile(r'msg="disk usage exceeded [^"]*" usage_percent=(\S+) threshold_percent=(\S+)')
_PUSH_FAILED = re.compile(r'/loki/api/v1/push \((\d+)\).*?Response: \\"(.*?)(?:\\\\n)?\\"')
_BATCHES = "loki_write_request_size_bytes_count"
_ATTEMPTS = "loki_write_request_duration_seconds_count"
_RETRIES = "loki_write_batch_retries_total"
_SECOND_LOOK_SECONDS = 0.3


def stalls(realm: Realm, inventory: Inventory, cluster: str = "") -> dict[str, str]:
    """Why Alloy has stopped reading, by node of the realm or of one cluster. It goes by Alloy's output."""
    output = _output(realm, inventory.services.get("alloy"))
    ended = {match[2]: f"{match[1]}: {match[3] or match[4]}" for match in _READER_ENDED.finditer(output)}
    causes = {
        node.title: ended[label]
        for node in inventory.nodes
        if cluster in ("", node.cluster)
        and (label := reader_label(node.cluster, node.name, node.container.id)) in ended
    }
    if _NO_INOTIFY in output:
        causes["a node"] = "the host has no inotify instance left, so raise fs.inotify.max_user_instances"
    return causes


def stall_fault(causes: Mapping[str, str]) -> str:
    return (
        f"alloy has stalled reading the journal of {some(causes)} ({next(iter(causes.values()))}); {REPAIR}"
    )


def wait_until_sent(realm: Realm, seconds: float) -> None:
    """Gives Alloy time to send the lines that it holds. It would not read them a second time."""
    checks = Checks(realm.service_client(), seconds)
    with suppress(SindError):
        checks.client.running("loki")
        for _ in Deadline(seconds).tries():
            if not _is_sending(_batch_counters(checks)):
                return


def refusal(realm: Realm, checks: Checks) -> str:
    """Why Loki takes no lines, or nothing if it does."""
    # Alloy logs a retry only at debug level, so its counters must tell.
    batch = _retried_batch(checks)
    if not batch:
        return ""
    time.sleep(_SECOND_LOOK_SECONDS)
    if _retried_batch(checks) != batch:
        return ""
    return loki_cause(_output(realm, checks.client.inventory.services.get("loki")))


def loki_cause(output: str) -> str:
    """The reason for a refusal in Loki's output. To the sender of a line, a full disk reads as a shutdown."""
    replies, disks = _PUSH_FAILED.findall(output), _DISK_FULL.findall(output)
    if disks and (not replies or "shutting down" in replies[-1][1]):
        return "its disk is {} full, and it stops at {}".format(*disks[-1])
    return "it answers {}: {}".format(*replies[-1]) if replies else "alloy keeps retrying the same batch"


def _retried_batch(checks: Checks) -> float:
    """The number of the batch that Alloy is still trying to send, or 0."""
    totals = _batch_counters(checks)
    return totals[_BATCHES] if totals[_RETRIES] and _is_sending(totals) else 0


def _is_sending(totals: Counter[str]) -> bool:
    """Whether a batch is unfinished. Each finished one has had one attempt that was not retried."""
    return totals[_BATCHES] > totals[_ATTEMPTS] - totals[_RETRIES]


def _batch_counters(checks: Checks) -> Counter[str]:
    """The counters of the writer to the realm's own Loki."""
    totals: Counter[str] = Counter()
    for name, labels, value in checks.alloy_metrics(_BATCHES, _ATTEMPTS, _RETRIES):
        if not labels.get("component_id", "").startswith("loki.write.forward_"):
            totals[name] += int(value)
    return totals


def _output(realm: Realm, container: Container | None) -> str:
    """What a running service has logged since it last started."""
    if container is None or not container.running:
        return ""
    try:
        return realm.engine.logs(container.id, _LOG_LINES, since=realm.engine.started(container.id))
    except EngineError:
        return ""
