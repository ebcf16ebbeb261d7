"""Deletes clusters, and the realm with the last of them."""

from sind_monitoring.cluster import provision
from sind_monitoring.cluster.change import shrinking
from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.realm import journals, mesh
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.session import Session
from sind_monitoring.redaction import configs
from sind_monitoring.stack import queues


def delete_cluster(realm: Realm, images: Images, name: str | None, *, flush: float = 30) -> None:
    """Deletes one cluster, or all when `name` is None. It also clears away what a killed command left.

    `flush` is how many seconds it waits for what has yet to be forwarded.
    """
    existed = False
    if realm.exists():
        with shrinking(realm, images, salvage=name is None) as change:
            session = change.session
            _flush(session, name, flush)
            # A cluster whose stopped containers were pruned still has its volumes.
            worked = {cluster for cluster, record in session.state.clusters.items() if record.ready}
            clusters = worked.union(realm.inventory().clusters)
            if run := session.state.run:
                if name not in (None, run.cluster.name):
                    log.warning(
                        'no cluster "%s" in realm "%s"; it has %s', name, realm.name, run.cluster.name
                    )
                    return
                clusters = {run.cluster.name}
            existed = name in clusters or name in session.state.clusters
            if name is None or clusters <= {name}:
                mesh.remove_realm(session)
            else:
                configs.keep_secrets(session, name)
                existed = provision.remove_cluster(session, name) or existed
                journals.archive(session, name)
                change.drop(name)
                change.sync_targets()
    if name is not None and not existed:
        others = ", ".join(realm.inventory().clusters)
        rest = f"nothing to delete; it has {others}" if others else "nothing to delete"
        log.warning('no cluster "%s" in realm "%s"; %s', name, realm.name, rest)


def _flush(session: Session, cluster: str | None, seconds: float) -> None:
    """Sends what is left before clusters are deleted. It only warns, as deleting needs nothing healthy."""
    realm, state = session.realm, session.state
    if routes := [route for route in queues.recorded_routes(state) if cluster in (None, route.cluster)]:
        log.info("Forwarding what is left")
        for loss in queues.flush(realm, state, routes, seconds):
            log.warning("%s", loss)
