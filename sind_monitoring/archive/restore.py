"""`sind open`: a realm with a Prometheus and no nodes, filled from an archive."""

import gzip
from collections import deque

import msgspec

from sind_monitoring.archive import format, older, reader, remote
from sind_monitoring.archive.format import Manifest
from sind_monitoring.archive.reader import Archive
from sind_monitoring.cluster.change import changing
from sind_monitoring.config.model import ClusterSpec, UserDashboard
from sind_monitoring.config.roles import ROLES
from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError
from sind_monitoring.query import stored
from sind_monitoring.query.model import SECOND, Gap
from sind_monitoring.realm import state
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.session import Session
from sind_monitoring.realm.state import Run, RunNode, Watched
from sind_monitoring.text import one_line, timestamp
from sind_monitoring.verify.snapshot import Snapshot


def realm_name(archive: Archive) -> str:
    return f"run-{archive.identity[:8]}"


def check(archive: Archive) -> None:
    """Reads the whole archive, so that a flaw near its end is found before anything is made."""
    deque(reader.parts(archive), maxlen=0)


def restore(realm: Realm, images: Images, archive: Archive, wait: float) -> None:
    """Loads an archive into a realm. A failure leaves nothing behind."""
    manifest = archive.manifest
    if realm.exists():
        raise _in_use(realm)
    images.services("archive")
    with changing(realm, images, wait) as change:
        session = change.session
        if session.state.stack or session.state.clusters:  # another command was first
            raise _in_use(realm)
        span = (timestamp(round(moment * SECOND), 0) for moment in (manifest.start, manifest.end))
        log.info('Opening the run of cluster "%s" from %s to %s', manifest.cluster, *span)
        change.use_stack("archive")
        session.save()
        change.start_services(stack=True)
        change.settle(stack=True)
        filled = _fill(session, archive)
        # Last, so that a realm which a killed command left half full does not answer.
        change.undo_steps.append(lambda: setattr(session.state, "run", None))
        session.state.run = filled
        session.save()
    for sentence in filled.missing:
        log.warning("%s", sentence)


def _in_use(realm: Realm) -> InputError:
    return InputError(
        f'realm "{realm.name}" is in use',
        f"choose another with --realm, or remove it with {realm.names.deletion('cluster --all')}",
    )


def _fill(session: Session, archive: Archive) -> Run:
    manifest, client = archive.manifest, session.realm.service_client()
    pieces: list[stored.Piece] = []
    dashboards = []
    snapshot, spec = None, None
    booted: dict[str, float] = {}
    for part in reader.parts(archive):
        match part:
            case reader.Samples():
                remote.write(client, part.batch)
            case reader.Lines():
                _store(session, state.log_piece(len(pieces)), gzip.compress(part.content, 1))
                pieces.append(part.piece)
                if format.LAST_LOOK not in manifest.files:
                    booted = older.boots(part.content) | booted
            case reader.Jobs():
                _store(session, state.RUN_JOBS, part.content)
            case reader.Health():
                _store(session, state.RUN_HEALTH, part.content)
            case UserDashboard():
                dashboards.append(part)
            case Snapshot():
                snapshot = part
            case ClusterSpec():
                spec = part
    if snapshot := snapshot or (older.snapshot(manifest, spec, booted) if spec else None):
        _store(session, state.RUN_LAST_LOOK, msgspec.json.encode(snapshot))
    if pieces:
        gaps = [Gap(manifest.cluster, gap.node, gap.until, gap.entries) for gap in manifest.log_gaps]
        _store(session, state.LOG_INDEX, msgspec.json.encode(stored.Index(manifest.cluster, pieces, gaps)))
    return _run(manifest, dashboards)


def _store(session: Session, path: str, content: bytes) -> None:
    session.shell('mkdir -p "${1%/*}" && cat > "$1"', f"{STATE_MOUNT}/{path}", stdin=content)


def _run(manifest: Manifest, dashboards: list[UserDashboard]) -> Run:
    def line(text: str) -> str:
        return one_line(text)[:500]

    nodes = tuple(node.name for node in manifest.nodes if node.state != "missing")
    cluster = Watched(manifest.cluster, nodes, line(manifest.versions.get("slurm", "")))
    missing = tuple(line(one.sentence) for one in manifest.missing[:100])
    roles = {str(role): role for role in ROLES}
    known = (node for node in manifest.nodes if nodes and node.role in roles)
    states = tuple(RunNode(node.name, roles[node.role], line(node.state)) for node in known)
    return Run(manifest.realm, cluster, manifest.start, manifest.end, tuple(dashboards), missing, states)
