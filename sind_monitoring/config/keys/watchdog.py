"""`watchdog`."""

from sind_monitoring.config.document import Field
from sind_monitoring.config.model import NodeSpec, Watchdog

KEYS = (
    "restartPolicy",
    "maxRestarts",
    "backoffInitial",
    "backoffMax",
    "readinessTimeout",
    "unhealthyRestartAfter",
)

MAX_RESTARTS = 1_000_000
SHORTEST_BACKOFF = 0.1
LONGEST = 86400


def read_watchdog(field: Field, nodes: tuple[NodeSpec, ...]) -> Watchdog | None:
    if field.is_map:
        watchdog = _settings(field.fields(*KEYS))
    else:
        wanted = "true, false or a map such as {restartPolicy: on-failure}"
        watchdog = Watchdog() if field.given and field.flag(wanted) else None
    if watchdog and not any(node.managed for node in nodes):
        field.fail(
            "sind starts no daemon in an unmanaged cluster, so there is none to watch",
            'remove this key, or "managed: false" from the controller',
        )
    return watchdog


def _settings(keys: dict[str, Field]) -> Watchdog | None:
    """The other keys are checked under the policy `never` too."""
    default, given, limit = Watchdog(), keys["restartPolicy"], keys["maxRestarts"]
    policy = given.choice("restart policy", ("on-failure", "always", "never")) if given.given else None
    initial, longest = _backoff(keys["backoffInitial"]), _backoff(keys["backoffMax"])
    if initial and longest and longest < initial:
        keys["backoffMax"].fail("it is shorter than backoffInitial", f"use at least {initial:g}s")
    watchdog = Watchdog(
        restart_policy="always" if policy == "always" else "on-failure",
        max_restarts=limit.integer(1, MAX_RESTARTS) if limit.given else default.max_restarts,
        backoff_initial=initial or min(default.backoff_initial, longest or LONGEST),
        backoff_max=longest or max(default.backoff_max, initial or 0),
        readiness_timeout=_whole_seconds(keys["readinessTimeout"]) or default.readiness_timeout,
        unhealthy_restart_after=_whole_seconds(keys["unhealthyRestartAfter"])
        or default.unhealthy_restart_after,
    )
    return None if policy == "never" else watchdog


def _backoff(field: Field) -> float | None:
    return field.seconds(SHORTEST_BACKOFF, LONGEST, "a duration from 100ms to 24h") if field.given else None


def _whole_seconds(field: Field) -> int | None:
    return field.whole_seconds(1, LONGEST, "whole seconds from 1s to 24h") if field.given else None
