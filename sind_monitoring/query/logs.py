"""A realm's logs, from whichever stack it has."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from sind_monitoring.engine.images.definitions import definition
from sind_monitoring.engine.types import EngineError
from sind_monitoring.errors import SindError
from sind_monitoring.query import stored
from sind_monitoring.query.journals import JournalLogs
from sind_monitoring.query.loki import LokiLogs
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import LogFilter, LogLine, Logs
from sind_monitoring.realm import presence
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR


@contextmanager
def open_logs(realm: Realm, inventory: Inventory, cluster: str = "") -> Iterator[Logs]:
    """Yields the logs of a live realm or of an opened run, and fails if it or `cluster` goes meanwhile."""
    with presence.required(realm, inventory, cluster):
        realm.require_stack(inventory)
        if realm.run(inventory):
            yield stored.of_realm(realm, inventory)
            return
        with open_journals(realm, inventory) as journals:
            yield with_loki(journals, realm, inventory, warn=True)


def with_loki(
    journals: JournalLogs, realm: Realm, inventory: Inventory, *, warn: bool = False
) -> JournalLogs | MergedLogs:
    """Adds Loki's lines to the journals', if the realm has Loki. Without `warn` the caller tells failures."""
    if realm.require_stack(inventory) != "full":
        return journals
    return MergedLogs(journals, LokiLogs(realm.service_client(inventory)), warn=warn)


@contextmanager
def open_journals(realm: Realm, inventory: Inventory) -> Iterator[JournalLogs]:
    """Yields the journals on the realm's volume. The first question starts the container that reads them."""

    @cache
    def start_reader() -> str:
        presence.check(realm, inventory)  # Docker would make a deleted realm's volume anew.
        exporter = inventory.services.get("exporter")
        image = exporter.image_id if exporter else definition("exporter").reference
        try:
            return cleanup.enter_context(realm.sidecar(image, [realm.journal_mount()]))
        except EngineError as error:
            if error.status != 404:
                raise
            raise SindError("the exporter's image, which reads the journals, is missing", REPAIR) from error

    class Watched(JournalLogs):
        def follow(self, filter: LogFilter) -> Iterator[LogLine]:
            reader = start_reader()
            with presence.watching(realm, inventory, filter.cluster, lambda: realm.engine.remove(reader)):
                yield from super().follow(filter)

    with ExitStack() as cleanup:
        yield Watched(realm.engine, start_reader, cleanup)
