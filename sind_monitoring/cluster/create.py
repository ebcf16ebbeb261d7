"""Creates a cluster."""

import time
from dataclasses import dataclass

from sind_monitoring.cluster import addresses, migration, preflight, provision, startup
from sind_monitoring.cluster.change import Change, changing
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.cluster.provision import NodeImages
from sind_monitoring.config import references
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, NotReadyError
from sind_monitoring.parallel import each, together
from sind_monitoring.realm import credentials, journals
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import NoRouteError, TimedOutError, UnreachableError
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.services import StackChoice, StackKind
from sind_monitoring.stack import discovery

DEFAULT_WAIT = 300.0


@dataclass(frozen=True)
class Options:
    """`data` is a folder or "volume". `wait` is in seconds."""

    stack: StackChoice = "auto"
    data: str | None = None
    wait: float = DEFAULT_WAIT
    keep_on_failure: bool = False


def create_cluster(realm: Realm, images: Images, spec: ClusterSpec, options: Options) -> None:
    """Returns once Slurm and the stack are ready. A failure leaves the realm as it was."""
    ports = preflight.check_spec(spec)
    secrets = preflight.credentials(spec)
    preflight.check_stack(spec, "lite" if options.stack == "lite" else None)
    spec = preflight.with_storage(spec, options.data, realm.engine.host)
    if spec.monitoring:
        preflight.check_realm_name(realm.name)
    inventory = realm.inventory()
    _refuse_existing(inventory, spec.name)
    preflight.refuse_archive(realm, inventory.stack)
    node_images = preflight.node_images(images, spec, spec.nodes)
    kind = _choose_stack(realm, images, inventory, options.stack) if spec.monitoring else None
    preflight.warn_of_lost_jobs(spec, node_images.values())
    references.warn_of_unenforced_limits(spec)
    preflight.warn_of_limits(realm, len(spec.nodes), kind)

    with changing(realm, images, options.wait, keep_on_failure=options.keep_on_failure) as change:
        session = change.session
        context = ClusterContext(realm.names, realm.engine.host, spec, ports)
        _refuse_existing(realm.inventory(), spec.name)
        preflight.refuse_archive(realm, session.state.stack)
        provision.check_names(session, context, spec.nodes)
        if kind and session.state.stack:  # another create may have been first
            kind = preflight.joined_stack(realm, session.state.stack, options.stack)
        preflight.check_stack(spec, kind)

        log.info('Creating cluster "%s" with %d nodes%s', spec.name, len(spec.nodes), _with(kind))
        change.undo_steps.append(lambda: _undo(change, spec.name))
        provision.remove_cluster(session, spec.name)  # what a killed create left, short of any node
        if spec.name in session.state.clusters:
            change.drop(spec.name)
            change.sync_targets()
        if kind:
            discovery.wait_for_old_scrapes(session.state, spec.name)
            change.use_stack(kind)
        session.state.clusters[spec.name] = ClusterRecord(
            spec, ports, time.time(), programs=migration.programs_digest()
        )
        session.save()
        credentials.store(session, spec.name, secrets)
        together(
            lambda: change.start_services(stack=kind is not None, upgrade=True),
            lambda: _make_cluster(change, context, node_images),
            deadline=change.deadline,
        )
        together(
            lambda: _start_cluster(change, spec),
            lambda: change.connect_services(spec.name, stack=kind is not None),
            deadline=change.deadline,
        )
        session.amend(spec.name, ready=time.time())
        change.settle(
            stack=kind is not None, meanwhile=(lambda: _check_metrics(change, context)) if kind else None
        )


def _with(kind: StackKind | None) -> str:
    return f", monitored by the {kind} stack" if kind else ""


def _refuse_existing(inventory: Inventory, name: str) -> None:
    if name in inventory.clusters:
        raise InputError(
            f'cluster "{name}" already exists in realm "{inventory.names.realm}"',
            f"choose another name, or remove it with {inventory.names.deletion(f'cluster {name}')}",
        )


def _choose_stack(realm: Realm, images: Images, inventory: Inventory, choice: StackChoice) -> StackKind:
    existing = realm.stack(inventory)
    if existing is None:
        return images.choose_stack(choice)
    kind = preflight.joined_stack(realm, existing, choice)
    images.services(kind)
    return kind


def _make_cluster(change: Change, context: ClusterContext, images: NodeImages) -> None:
    session, spec = change.session, context.spec
    provision.make_network_and_volumes(session, context)
    addresses.assign(session, spec.name)
    together(
        lambda: provision.fill_volumes(session, context, images),
        lambda: provision.make_nodes(session, context, spec.nodes, images),
    )


def _start_cluster(change: Change, spec: ClusterSpec) -> None:
    daemons = change.daemons(spec.name)
    each(lambda node: daemons.engine.start(daemons.container(node)), spec.nodes, deadline=change.deadline)
    startup.bring_up(daemons, spec.nodes, first_boot=True)
    if spec.managed:
        startup.wait_for_workers(daemons, spec.managed_nodes("worker"))


def _check_metrics(change: Change, context: ClusterContext) -> None:
    """Catches a setting that the prerequisites could not see, such as one in a file that is included."""
    address = (
        f"{context.names.fqdn(context.spec.name, context.spec.controller.name)}:{context.ports.slurmctld}"
    )
    client = change.realm.service_client()
    remedy = "check slurm.main and what it includes against the requirements of monitoring"

    def attempt() -> None:
        try:
            reply = client.relayed("slurmctld", address, "/metrics/jobs", timeout=10)
        except (TimedOutError, NoRouteError) as error:
            raise NotReadyError(error.state) from error
        except UnreachableError as error:
            raise InputError(f"slurmctld serves no metrics at {address}: it {error.state}", remedy) from error
        if not reply.ok:
            raise InputError(
                f"slurmctld answers a request for its metrics with status {reply.status}", remedy
            )

    change.deadline.poll("slurmctld's metrics endpoint", attempt)


def _undo(change: Change, cluster: str) -> None:
    change.drop(cluster)
    provision.remove_cluster(change.session, cluster)
    journals.discard(change.session, cluster)
