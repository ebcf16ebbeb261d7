"""The workers' health, from a cluster or from the run that a realm was opened on."""

import msgspec

from sind_monitoring.errors import InputError, SindError
from sind_monitoring.operations.health import survey
from sind_monitoring.operations.health.model import Health
from sind_monitoring.realm import presence, state
from sind_monitoring.realm.realm import Realm


def health(realm: Realm, cluster: str, worker: str | None = None) -> Health:
    """With `worker`, the counts and lists are of that one alone."""
    inventory = realm.inventory()
    with presence.required(realm, inventory, cluster):
        if realm.run(inventory, cluster) is None:
            return survey.health(realm, cluster, worker)
        if (content := realm.read(state.RUN_HEALTH, inventory)) is None:
            raise SindError(
                "the opened run has nothing on the workers' health",
                "if its archive has a health.json, open it again",
            )
    try:
        found = msgspec.json.decode(content, type=Health)
    except msgspec.DecodeError as error:
        raise SindError(f"cannot read the archive's incidents: {error}", "see its health.json") from error
    if worker is None:
        return found
    if not (rows := tuple(row for row in found.nodes if row.name == worker)):
        raise InputError(f'no managed worker "{worker}" in cluster "{cluster}"', "see sind health -o json")
    return msgspec.structs.replace(
        found,
        states={name: int(name == rows[0].state) for name in found.states},
        lemons=tuple(name for name in found.lemons if name == worker),
        nodes=rows,
    )
