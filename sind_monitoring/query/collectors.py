"""Says when an answer may lack its newest part, because what collects it is down."""

from collections.abc import Iterator

from sind_monitoring.console import log
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.service_client import REPAIR
from sind_monitoring.services import SERVICES, Source, collectors


def down(inventory: Inventory, sources: tuple[Source, ...]) -> Iterator[str]:
    """Yields a warning for each stopped collector. A stopped store is left out, as a query to it fails."""
    for name in collectors(inventory.stack, *sources) if inventory.stack else ():
        container = inventory.services.get(name)
        if not SERVICES[name].stores and not (container and container.running):
            yield f"{name} is not running, so what it collects is missing or stale; {REPAIR}"


def warn_if_down(inventory: Inventory, sources: tuple[Source, ...]) -> None:
    for sentence in down(inventory, sources):
        log.warning("%s", sentence)
