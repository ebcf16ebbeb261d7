"""What `sind health` finds. The fields are those of its JSON."""

from msgspec import Struct

from sind_monitoring.records.nodes import State

SCHEMA_VERSION = 1


class Incident(Struct, frozen=True):
    """Times are RFC 3339. `cause` and `evidence` are of the first fault, and `also` has the later causes."""

    opened: str
    closed: str | None
    cause: str
    evidence: str
    also: tuple[str, ...]


class WorkerHealth(Struct, frozen=True):
    """`incidents` counts those of the last 30 days, and rates are incidents a day over `days`.

    `history` has those incidents and any older one that is open. `ratio` needs a median above 0.
    """

    name: str
    state: State
    reason: str | None
    weight: int | None
    lemon: bool
    incidents: int
    open_incidents: int
    days: int
    rate: float
    partition: str | None
    median_rate: float | None
    ratio: float | None
    thresholds: dict[str, bool]
    summary: str
    advice: str | None
    history: tuple[Incident, ...]


class Health(Struct, frozen=True, kw_only=True):
    """`states` counts the workers in each state. `notes` says what could not be found out."""

    schema_version: int = SCHEMA_VERSION
    cluster: str
    window_days: int
    states: dict[State, int]
    lemons: tuple[str, ...]
    nodes: tuple[WorkerHealth, ...]
    notes: tuple[str, ...]
