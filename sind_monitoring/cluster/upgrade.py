"""Upgrades, repairs or switches a realm's stack."""

from sind_monitoring.cluster import preflight
from sind_monitoring.cluster.change import changing
from sind_monitoring.engine.images.store import Images
from sind_monitoring.realm.realm import NoStackError, Realm
from sind_monitoring.services import StackKind


def upgrade_stack(
    realm: Realm, images: Images, kind: StackKind | None = None, *, wait: float, keep_on_failure: bool = False
) -> None:
    """Replaces the containers that differ from this version's, keeping their data. A failure undoes it."""
    current = realm.require_stack()
    if kind:
        preflight.refuse_archive(realm, current)
    images.services(kind or current)
    with changing(realm, images, wait, keep_on_failure=keep_on_failure) as change:
        if change.session.state.stack is None:
            raise NoStackError(realm.name)
        for record in change.session.state.clusters.values():
            preflight.check_stack(record.spec, kind)
        change.use_stack(kind or change.session.state.stack)
        change.start_services(stack=True, upgrade=True)
        change.settle(stack=True)
