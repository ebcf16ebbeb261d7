"""Finds what differs between a running cluster and its file, and what stands in the way."""

import fnmatch
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sind_monitoring.cluster import access, events, preflight, site_checks, slurm_settings
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.cluster.node_files import NodeFiles
from sind_monitoring.cluster.provision import NodeImages
from sind_monitoring.config import needs, prerequisites, references, slurmconf
from sind_monitoring.config.model import ClusterSpec, SlurmPorts
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.operations.apply import database, effects, files, nodes, sacctmgr, spec
from sind_monitoring.operations.apply.database import Database, Entry
from sind_monitoring.operations.apply.effects import Config, Job
from sind_monitoring.operations.apply.leftovers import Leftovers
from sind_monitoring.operations.apply.model import SCHEMA_VERSION, AccountingChange, Difference, Obstacle
from sind_monitoring.realm.inventory import MISSING, Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.records import jobs as queue
from sind_monitoring.records.nodes import LIST_NODES, SlurmNode, parse_nodes
from sind_monitoring.redaction import configs
from sind_monitoring.redaction.redactor import Redactor
from sind_monitoring.slurm import nodesets
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.text import some, visible

_JOB_COLUMNS = ("JobArrayID", "UserName", "Account", "QOS", "Partition", "NodeList")


@dataclass(frozen=True)
class Side:
    """The cluster before the change, or after it. `node_files` are those that the other side has not."""

    context: ClusterContext
    tree: files.Tree
    database: Database
    node_files: dict[str, NodeFiles]


@dataclass(frozen=True)
class Plan:
    """`members` and `workers` are Docker's and Slurm's view of the nodes before the change.

    `leftovers` are those of an apply that did not finish, and `leaving` has its people too.
    """

    difference: Difference
    before: Side
    after: Side
    reconfigure: bool
    restarts: frozenset[str]
    members: Sequence[Node]
    workers: dict[str, SlurmNode]
    redactor: Redactor
    leftovers: Leftovers
    leaving: nodes.People

    @property
    def controller(self) -> Node:
        return _controller(self.members)

    def additions(self) -> Leftovers:
        """What this plan would leave behind if it were cut short."""
        old, new = self.before.context.spec, self.after.context.spec
        people = nodes.People.only_in(new, old) | self.leaving
        changes = [(Entry(one.kind, one.name, one.account), one) for one in self.difference.accounting]
        return Leftovers(
            frozenset(self.after.tree.keys() - self.before.tree.keys()),
            frozenset((entry, one.key) for entry, own in changes for one in own.settings if one.new),
            frozenset(entry for entry, own in changes if own.change == "added"),
            frozenset(people.users),
            frozenset(people.groups),
            frozenset(self.after.node_files),
        )


def node_images(realm: Realm, images: Images, cluster: ClusterSpec) -> NodeImages:
    """The images that the nodes were made from, which another version of sind may name otherwise."""
    built = {node.name: node.container.image for node in realm.inventory().cluster(cluster.name)}
    used = {node.hardware.image: built.get(node.name, "") for node in reversed(cluster.nodes)}
    return {name: images.node(own if own and images.present(own) else name) for name, own in used.items()}


def make(realm: Realm, record: ClusterRecord, file: ClusterSpec, images: NodeImages) -> Plan:
    name, slurm = record.spec.name, Slurm(realm, record.spec.name)
    inventory = realm.inventory()
    members = inventory.with_missing().cluster(name)
    _check_cluster(record, members)
    merged = spec.merge(record, file)
    old = ClusterContext(realm.names, realm.engine.host, record.spec, record.ports)
    new = ClusterContext(realm.names, realm.engine.host, merged.spec, preflight.check_spec(merged.spec))
    prerequisites.check_users(merged.spec.users, images)
    site_checks.check_host(merged.spec, new.host)
    site_checks.check_plugins(merged.spec, record.spec.nodes, images)
    references.warn_of_unenforced_limits(merged.spec)

    owner = images[record.spec.controller.hardware.image].users["slurm"]
    live, made = files.read(realm.engine, _controller(members), owner), files.made(old, images)
    left = Leftovers.take(live)
    unfinished = left or events.unfinished_apply(record.events)  # nobody knows how far that one got
    leaving = (nodes.People.of(old.spec) | left.people()).without(new.spec)
    tree = files.wanted(live, left.with_files(made, live), files.made(new, images), keep_edits=not unfinished)
    if slurm_settings.uses_jwt(merged.spec):
        tree = files.with_token_key(tree, owner)
    reconfigure, restarts = effects.daemons(live, tree)
    if unfinished:
        reconfigure, restarts = True, restarts | effects.daemons(made, tree)[1]
    restarts &= {ROLES[node.role].daemon for node in members if node.managed}

    stored, wanted = _databases(slurm, old.spec, new.spec, left)
    accounting = tuple(database.changes(stored, wanted))
    before = Side(old, live, stored, nodes.changed_files(new, old, images))
    after = Side(new, tree, wanted, nodes.changed_files(old, new, images, left.nodes))
    steps = (
        *leaving.steps("remove"),
        *_steps(before, after, reconfigure, restarts, len(slurm.running()) > 1),
    )
    jobs, workers = _slurms_view(slurm) if steps or accounting else ([], {})
    obstacles = [
        *merged.obstacles,
        *spec.containers(old, new, images),
        *_ports(old.ports, new.ports),
        *effects.obstacles(Config.of(live), Config.of(tree), jobs, workers),
        *_in_use(accounting, wanted, jobs, leaving),
        *_absent(members, before, after, reconfigure, restarts, left.people()),
    ]
    off = [node.name for node in members if node.managed and node.container.state == "exited"]
    notes = merged.notes + [f"what is off reads the files when it boots: {some(off)}"] * bool(off and steps)

    found = configs.sort(tree)
    found.keys += configs.sort(live).keys
    redactor = Redactor(found.keys, found.passwords(new.spec) | configs.sort(live).passwords(old.spec))
    shown = tuple(files.describe(live, tree, redactor))
    difference = Difference(
        SCHEMA_VERSION, realm.name, name, False, shown, accounting, steps, tuple(notes), tuple(obstacles)
    )
    return Plan(
        difference, before, after, reconfigure, frozenset(restarts), members, workers, redactor, left, leaving
    )


def check(realm: Realm, plan: Plan) -> None:
    """Raises if something stands in the way, or Slurm's commands could not read the new files."""
    plan.difference.raise_obstacles()
    _check_paths(realm, plan)
    if changes := files.edits(plan.before.tree, plan.after.tree):
        files.check(realm.engine, access.login_node(realm.inventory(), plan.difference.cluster), changes)


def _check_paths(realm: Realm, plan: Plan) -> None:
    """Slurm finds out only with the next job that a prolog is missing, and then drains the node."""
    old, new = (
        list(needs.left_to_images(side.context.spec, remote=True)) for side in (plan.before, plan.after)
    )
    remedy = 'put it there, or bring it along with "slurm.files"'
    lacking_before = {need.name for need in _lacking(plan.before)}
    for need in (need for need in _lacking(plan.after) if need.name not in lacking_before):
        raise need.refusal(f"needs {visible(need.name)}, which the cluster would lack", remedy)
    for need in (need for need in new if need.name not in {one.name for one in old}):
        test = ["test", "-x" if need.is_program else "-e", need.name]
        for node in plan.members:
            asked = node.role == need.role and node.managed and node.container.running
            if asked and realm.engine.run(node.container.id, test).code:
                raise need.refusal(f"needs {visible(need.name)}, which {node.title} lacks", remedy)


def _lacking(side: Side) -> list[needs.Need]:
    """The programs that a side's settings name in /etc/slurm, and that are not there."""
    programs = (need for need in needs.paths(side.context.spec) if need.is_program)
    names = ((need, slurmconf.within_folder(need.name)) for need in programs)
    return [need for need, name in names if name and not fnmatch.filter(side.tree, name)]


def _controller(members: Sequence[Node]) -> Node:
    return next(node for node in members if node.role == "controller" and node.container.running)


def _check_cluster(record: ClusterRecord, members: Sequence[Node]) -> None:
    name = record.spec.name
    if not record.spec.managed:
        raise InputError(f'cluster "{name}" is unmanaged, so its Slurm files are yours', "edit them yourself")
    if record.ready is None:
        raise InputError(f'cluster "{name}" never came up', "delete it, and create it again")
    if not any(node.role == "controller" and node.container.running for node in members):
        raise InputError(f'no controller of "{name}" is running', f"see sind status {name}")


def _databases(
    slurm: Slurm, old: ClusterSpec, new: ClusterSpec, left: Leftovers
) -> tuple[Database, Database]:
    """As it is, and as it should be. A file that leaves it as it was does not need slurmdbd to answer."""
    if not old.managed_nodes("db"):
        return {}, {}
    before, after = left.with_entries(database.declared(old)), database.declared(new)
    try:
        live = sacctmgr.read(slurm, old)
    except SindError:
        if before != after:
            raise
        return {}, {}
    return live, database.wanted(live, before, after)


def _slurms_view(slurm: Slurm) -> tuple[list[Job], dict[str, SlurmNode]]:
    rows = queue.rows(slurm.ask(*queue.squeue(_JOB_COLUMNS, queue.MARK)), queue.MARK, len(_JOB_COLUMNS))
    jobs = [
        Job(number, user, account, qos, partitions.split(","), nodesets.expand(on) if on else ())
        for number, user, account, qos, partitions, on in rows
    ]
    return jobs, parse_nodes(slurm.ask(*LIST_NODES, "--details"))


def _steps(before: Side, after: Side, reconfigure: bool, restarts: set[str], standby: bool) -> Iterator[str]:
    old, new = before.context.spec, after.context.spec
    yield from nodes.People.only_in(new, old).steps("add")
    if after.node_files:
        yield f"make folders and devices on {some(after.node_files)}"
    if "slurmdbd" in restarts:
        yield "restart slurmdbd"
    if reconfigure:
        yield "reconfigure"
    yield from (f"restart {daemon}" for daemon in sorted(restarts - {"slurmdbd"}))
    if reconfigure and "slurmctld" not in restarts and standby:
        yield "restart the slurmctld that stands by"


def _ports(old: SlurmPorts, new: SlurmPorts) -> Iterator[Obstacle]:
    for daemon in SlurmPorts.__struct_fields__:
        if old.of(daemon) != new.of(daemon):
            yield Obstacle(f"the port of {daemon} cannot change in place", spec.ANEW)


def _in_use(
    changes: Sequence[AccountingChange], wanted: Database, jobs: Sequence[Job], gone: nodes.People
) -> Iterator[Obstacle]:
    for name in gone.users:
        yield from effects.endangered(f"removing user {name}", [job for job in jobs if job.user == name])
    for change in changes:
        entry = Entry(change.kind, change.name, change.account)
        if change.change != "removed" or (change.name in gone.users and change.kind == "association"):
            continue
        users = [
            job for job in jobs if entry in (("qos", job.qos, ""), ("association", job.user, job.account))
        ]
        yield from effects.endangered(f"removing {change.title}", users)
        within = [one.name for one, own in wanted.items() if change.name in (one.account, own.get("Parent"))]
        if change.kind == "account" and within:
            cause = f"removing {change.title} would take along {some(within)}, added by hand"
            yield Obstacle(cause, "keep it in the file, or remove these with sacctmgr")


def _absent(
    members: Sequence[Node],
    before: Side,
    after: Side,
    reconfigure: bool,
    restarts: set[str],
    unsure: nodes.People,
) -> Iterator[Obstacle]:
    """A node that is off reads the files when it boots. One that is frozen would miss the change."""
    old, new = before.context.spec, after.context.spec
    new_people = unsure or nodes.People.only_in(old, new) or nodes.People.only_in(new, old)
    needed = {node.name for node in nodes.with_users(new)} if new_people else set()
    if "slurmdbd" in restarts:
        needed |= {node.name for node in new.managed_nodes("db")}
    for node in members:
        state = node.container.state
        if state == "paused" and (node.name in needed or (node.managed and (reconfigure or restarts))):
            yield Obstacle(f"{node.title} is frozen", f"thaw it with sind power unfreeze {node.title}")
        elif state == MISSING and node.name in (*needed, *after.node_files):
            yield Obstacle(f"the container of {node.title} is gone", f"see sind status {node.cluster}")
        elif node.name in needed and not node.container.running:
            yield Obstacle(f"{node.title} is off", f"start it with sind power on {node.title}")
