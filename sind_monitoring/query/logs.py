"""A realm's logs, from whichever stack it has."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from sind_monitoring.engine.images.definitions import definition
from sind_monitoring.engine.types import EngineError
from sind_monitoring.errors import SindError
from sind_monitoring.query import stored
from sind_monitoring.query.journals import JournalLogs
from sind_monitoring.query.loki import LokiLogs
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import Logs
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR


def logs(realm: Realm, inventory: Inventory | None = None) -> Logs:
    """Returns the realm's logs. On the lite stack each query starts a container; `open_logs` shares one."""
    inventory = inventory or realm.inventory()
    if realm.require_stack(inventory) == "full":
        return LokiLogs(realm.service_client(inventory))
    if realm.run(inventory):
        return stored.of_realm(realm, inventory)
    return JournalLogs(realm.engine, lambda: _reader(realm, inventory))


@contextmanager
def open_logs(realm: Realm, inventory: Inventory | None = None) -> Iterator[Logs]:
    """Yields the realm's logs, with one reader container for all queries."""
    inventory = inventory or realm.inventory()
    if realm.require_stack(inventory) != "lite":
        yield logs(realm, inventory)
        return
    with open_journals(realm, inventory) as journals:
        yield journals


@contextmanager
def open_logs_or_fail_later(realm: Realm, inventory: Inventory) -> Iterator[Logs]:
    """Like `open_logs`, but a failure to open is raised by each query, and spoils only what needs logs."""
    with ExitStack() as cleanup:
        try:
            source = cleanup.enter_context(open_logs(realm, inventory))
        except SindError:
            source = logs(realm, inventory)
        yield source


@contextmanager
def open_merged(realm: Realm, inventory: Inventory) -> Iterator[Logs]:
    """Like `open_logs`, but on a live full stack with the journals' lines too."""
    if realm.require_stack(inventory) != "full" or realm.run(inventory):
        with open_logs(realm, inventory) as source:
            yield source
    else:
        with open_journals(realm, inventory) as journals:
            yield MergedLogs(journals, logs(realm, inventory))


@contextmanager
def open_journals(realm: Realm, inventory: Inventory) -> Iterator[JournalLogs]:
    """The journals on the realm's volume, which the full stack has too."""
    with _reader(realm, inventory) as container, ExitStack() as shared:
        yield JournalLogs(realm.engine, lambda: nullcontext(container), shared=shared)


@contextmanager
def _reader(realm: Realm, inventory: Inventory) -> Iterator[str]:
    exporter = inventory.services.get("exporter")
    image = exporter.image_id if exporter else definition("exporter").reference
    with ExitStack() as cleanup:
        try:
            container = cleanup.enter_context(realm.sidecar(image, [realm.journal_mount()]))
        except EngineError as error:
            if error.status != 404:
                raise
            raise SindError("the exporter's image, which reads the journals, is missing", REPAIR) from error
        yield container
