"""What Prometheus and Alloy have yet to forward, and what the stores have refused, by their own metrics."""

import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sind_monitoring.config.model import LOKI_PUSH, REMOTE_WRITE
from sind_monitoring.errors import NotReadyError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR, TimedOutError, UnreachableError
from sind_monitoring.realm.state import State
from sind_monitoring.stack import alloy, forwarding
from sind_monitoring.stack.checks import Checks
from sind_monitoring.stack.forwarding import Route
from sind_monitoring.stack.targets import DEFAULT_INTERVAL
from sind_monitoring.waiting import Deadline

# A queue counts as empty when two looks this far apart find it so.
_LOOK_SECONDS = 0.3
# Alloy holds a line or a sample in its batch for less than this, and it shows in no queue meanwhile.
_BATCH_SECONDS = 1.5
_PROBE_SECONDS = 3
_LATE_SECONDS = 15

_SENDERS = {REMOTE_WRITE: "prometheus", LOKI_PUSH: "alloy"}
_SAMPLES, _LINES = "prometheus_remote_storage_", "loki_write_"
_ATTEMPTS = f"{_LINES}request_duration_seconds_count"
_STATUS = re.compile(r"(?:HTTP|response) status (\d{3})|\bstatus=(\d{3})\b")
# Only these words are taken from a collector's output, where a store's reply might repeat a credential.
_CAUSES = {
    "connection refused": "it refuses the connection",
    "no such host": "its name is unknown",
    "lookup ": "its name cannot be looked up",
    "x509": "its certificate is not trusted",
    "timeout": "it does not answer",
    "deadline exceeded": "it does not answer",
    "no route to host": "there is no route to it",
    "network is unreachable": "there is no route to it",
}


@dataclass(frozen=True)
class Queue:
    """For lines, `waiting` counts batches. The times are of the newest sample collected, and sent.

    `retried_status` is the HTTP status after which lines were most often sent again, if there was one.
    """

    waiting: int
    retries: int
    refused: int
    collected: float = 0
    sent: float = 0
    retried_status: str = ""


def recorded_routes(state: State) -> list[Route]:
    return forwarding.recorded_routes(state, REMOTE_WRITE, LOKI_PUSH)


def look(checks: Checks, routes: Sequence[Route]) -> dict[str, Queue]:
    """Each queue that runs in the senders of these routes, by its route's name."""
    senders = {_SENDERS[route.key] for route in routes}
    queues = (parse(checks.own_metrics(sender, _SAMPLES, _LINES)) for sender in senders)
    return {name: queue for found in queues for name, queue in found.items()}


def parse(samples: Sequence[tuple[str, Mapping[str, str], float]]) -> dict[str, Queue]:
    figures: dict[str, Counter[str]] = {}
    for name, labels, value in samples:
        owner = labels.get("remote_name") or labels.get("component_id", "").removeprefix("loki.write.")
        if owner.startswith("forward_"):
            figures.setdefault(owner, Counter())[name.removeprefix(_SAMPLES)] += int(value)
            if name == _ATTEMPTS and re.fullmatch(r"429|5\d\d", status := labels.get("status_code", "")):
                figures[owner][status] += int(value)
    newest = f"{_SAMPLES}highest_timestamp_in_seconds"
    collected = max((value for name, _, value in samples if name == newest), default=time.time())
    return {name: _queue(counts, collected) for name, counts in figures.items()}


def _queue(counts: Counter[str], collected: float) -> Queue:
    if "samples_pending" in counts:
        return Queue(
            counts["samples_pending"],
            counts["samples_retried_total"],
            counts["samples_failed_total"],
            collected,
            counts["queue_highest_sent_timestamp_seconds"],
        )
    retries = counts[f"{_LINES}batch_retries_total"]
    finished = counts[_ATTEMPTS] - retries
    waiting = counts[f"{_LINES}request_size_bytes_count"] - finished
    status = next((name for name, _ in counts.most_common() if name.isdecimal()), "")
    return Queue(waiting, retries, counts[f"{_LINES}dropped_entries_total"], retried_status=status)


def faults(realm: Realm, checks: Checks, state: State) -> list[str]:
    """What `sind get monitoring` tells of forwarding."""
    routes, errors = recorded_routes(state), []
    queues = look(checks, routes)
    for route in routes:
        queue, monitoring = queues.get(route.name), state.clusters[route.cluster].spec.monitoring
        interval = (monitoring and monitoring.interval) or DEFAULT_INTERVAL
        if queue is None:
            # A writer of lines has no metrics before its first line.
            if route.key == REMOTE_WRITE:
                errors.append(f"{route.title} is not running; {REPAIR}")
            continue
        late = route.key == LOKI_PUSH or queue.collected - queue.sent > interval + _LATE_SECONDS
        if queue.waiting > 0 and queue.retries and late:
            errors.append(
                f"{route.title} is behind{_why_behind(realm, checks, route, queue)}; it keeps trying"
            )
        if queue.refused:
            errors.append(_refusal(realm, route, queue))
    return errors


def flush(realm: Realm, state: State, routes: Sequence[Route], seconds: float) -> list[str]:
    """Waits until what has been collected so far is sent. Returns a sentence for each loss."""
    checks, deadline = Checks(realm.service_client(), 10), Deadline(seconds)
    if state.stack == "full":
        time.sleep(min(_BATCH_SECONDS, seconds))
    by_sender = ([route for route in routes if route.key == key] for key in _SENDERS)
    return [loss for own in by_sender for loss in _flush(realm, checks, own, deadline)]


def _flush(realm: Realm, checks: Checks, routes: Sequence[Route], deadline: Deadline) -> list[str]:
    left, losses = list(routes), []
    try:
        first = before = look(checks, routes)
        while left:
            time.sleep(_LOOK_SECONDS)
            now = look(checks, routes)
            for route in list(left):
                queue = now.get(route.name)
                through = drained(first.get(route.name), before.get(route.name), queue)
                if not through and deadline.left:
                    continue
                left.remove(route)
                if queue and not through:
                    losses.append(
                        f"{route.title} is still behind after {deadline.seconds:g}s"
                        f"{_why_behind(realm, checks, route, queue)}; what it has not sent is lost"
                    )
                if queue and queue.refused:
                    losses.append(_refusal(realm, route, queue))
                if not queue and route.key == REMOTE_WRITE:
                    losses.append(f"{route.title} is not running; what it has not sent is lost")
            before = now
    except NotReadyError as error:
        losses += [f"{route.title} may be incomplete: {error}" for route in left]
    return losses


def drained(first: Queue | None, before: Queue | None, now: Queue | None) -> bool:
    """Whether all that was collected by the first look has been sent.

    A queue keeps its order, so one that is never empty is through once a later sample has left it.
    """
    if now is None or (now.waiting <= 0 and (before is None or before.waiting <= 0)):
        return True
    return first is not None and now.sent > first.collected


def _refusal(realm: Realm, route: Route, queue: Queue) -> str:
    what = "samples" if route.key == REMOTE_WRITE else "lines"
    return (
        f"{route.title} has lost {queue.refused} {what} that the store refused"
        f"{_logged_cause(realm, route)}; check its url, credentials and limits"
    )


def _why_behind(realm: Realm, checks: Checks, route: Route, queue: Queue) -> str:
    """Alloy logs no retry. So it is asked to try the store's URL, and its counters tell of the replies."""
    if route.key == REMOTE_WRITE:
        return _logged_cause(realm, route)
    try:
        said = cause(alloy.probe_log(checks.client, route.destination.url, _PROBE_SECONDS), "err=")
    except UnreachableError as error:
        return f" ({_CAUSES['timeout']})" if isinstance(error, TimedOutError) else ""
    # The probe knows only the public authorities.
    if queue.retried_status and (not said or _CAUSES["x509"] in said):
        return f" (it answers with status {queue.retried_status})"
    return said


def _logged_cause(realm: Realm, route: Route) -> str:
    return cause(realm.engine.logs(realm.names.service(_SENDERS[route.key]), 2000), route.name)


def cause(output: str, mark: str) -> str:
    """The last complaint in a collector's output that holds `mark`, in brackets."""
    for line in reversed(output.splitlines()):
        if mark in line:
            if status := _STATUS.search(line):
                return f" (it answers with status {status[1] or status[2]})"
            if said := next((words for sign, words in _CAUSES.items() if sign in line), None):
                return f" ({said})"
    return ""
