"""Brings Slurm up on a cluster's nodes in the one order that logs no error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count, groupby

from sind_monitoring.cluster import accounting, identity, job_hooks, nss_slurm
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config.model import BACKUP_CONTROLLER, NodeSpec
from sind_monitoring.config.roles import ROLES, Role
from sind_monitoring.console import log
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.parallel import each, together
from sind_monitoring.realm.names import CONFIG_FOLDER
from sind_monitoring.records.nodes import SlurmNode

# How many polls pass between two looks at the daemons of nodes that have not registered.
LOOK_EVERY = 8
# A site's thousand accounts would take longer than one command in a node may.
COMMANDS_AT_ONCE = 100


def bring_up(daemons: Daemons, nodes: Sequence[NodeSpec], *, first_boot: bool) -> None:
    """Starts the daemons of `nodes`, whose containers run. The rest of the cluster is left as it is."""
    spec, deadline = daemons.context.spec, daemons.deadline
    managed = [node for node in nodes if node.managed]
    backup = next((node for node in managed if first_boot and node.name == BACKUP_CONTROLLER), None)
    early, late = split_before([node for node in managed if node != backup], "worker")

    def start(chosen: Sequence[NodeSpec]) -> None:
        for _, wave in groupby(sorted(chosen, key=_start_order), _start_order):
            each(lambda node: _start_node(daemons, node, first_boot), wave, deadline=deadline)

    with _backup_added_last(daemons, spec.controller, backup) if backup else nullcontext():
        together(
            lambda: start(early),
            lambda: job_hooks.install(daemons, managed if first_boot else ()),
            lambda: nss_slurm.install(daemons, managed if first_boot else ()),
            deadline=deadline,
        )
        start(late)
    if first_boot and (spec.users or spec.groups or spec.monitoring):
        unmanaged = [node for node in nodes if not node.managed]
        each(lambda node: daemons.start(node, (), first_boot=True), unmanaged, deadline=deadline)


def split_before(nodes: Sequence[NodeSpec], role: Role) -> tuple[list[NodeSpec], list[NodeSpec]]:
    """The nodes that start before those of `role`, and the rest."""
    early = [node for node in nodes if _start_order(node) < ROLES[role].start_order]
    return early, [node for node in nodes if node not in early]


def _start_order(node: NodeSpec) -> int:
    return ROLES[node.role].start_order


def wait_for_workers(daemons: Daemons, workers: Sequence[NodeSpec]) -> None:
    """Waits until the controller in control answers and has heard from each of these workers."""
    spec, attempts = daemons.context.spec, count(1)
    running = {node.name for node in daemons.slurm.running()}
    watched = next((node for node in spec.nodes if node.name in running), spec.controller)

    def attempt() -> dict[str, SlurmNode]:
        try:
            known = daemons.slurm.nodes()
        except SindError as error:
            raise daemons.not_ready(watched, "slurmctld", error.cause) from error
        silent = [node for node in workers if not (node.name in known and known[node.name].registered)]
        if not silent:
            return known
        if next(attempts) % LOOK_EVERY == 0:
            each(lambda worker: daemons.check_units(worker, ["slurmd"]), silent)
        evidence = "" if daemons.deadline.left else daemons.journal(silent[0], ["slurmd"])
        names = ", ".join(worker.name for worker in silent)
        raise NotReadyError(f"slurmctld has not heard from {names}", details=evidence)

    known = daemons.deadline.poll("Slurm", attempt)
    for worker in workers:
        node = known[worker.name]
        reason = node.reason or "see sinfo -R"
        if node.has("INVALID_REG"):
            log.warning("Slurm will not use %s: %s", worker.name, reason)
        elif node.has("DOWN"):
            resume = f"scontrol update nodename={worker.name} state=resume"
            log.warning("Slurm keeps %s down: %s; bring it back with %s", worker.name, reason, resume)


def wait_for_port(daemons: Daemons, node: NodeSpec) -> None:
    if daemon := ROLES[node.role].daemon:
        daemons.wait_for(node, daemon, _listening(daemons.context.ports.of(daemon)))


def _start_node(daemons: Daemons, node: NodeSpec, first_boot: bool) -> None:
    spec = daemons.context.spec
    units = identity.units(spec, node)
    new_database = first_boot and node.role == "db"
    if new_database:
        daemons.start(node, units[:-1], first_boot=True)
        script = accounting.database_script(spec).encode()
        daemons.must(node, "make Slurm's database", ["mariadb", "--binary-mode"], script)
    daemons.start(node, units, first_boot=first_boot and not new_database)
    # Slurm tells when the primary controller and the workers are up. For the others, the port must.
    if node.name != spec.controller.name and node.role != "worker":
        wait_for_port(daemons, node)
    if new_database:
        _fill_database(daemons, node)


def _fill_database(daemons: Daemons, node: NodeSpec) -> None:
    """sacctmgr passes over some values that it cannot read, and still exits with 0."""
    commands = [f"{command}\n" for command in accounting.commands(daemons.context.spec)]
    for first in range(0, len(commands), COMMANDS_AT_ONCE):
        batch = "".join(commands[first : first + COMMANDS_AT_ONCE])
        outcome = daemons.run(node, ["sacctmgr", "--immediate"], batch.encode())
        if outcome.code or b"Invalid value" in outcome.stderr:
            raise SindError(
                f"sacctmgr refuses the cluster's QOS, accounts or users: {outcome.complaint.strip()}",
                "correct their limits in the cluster file",
                details=outcome.stderr.decode(errors="replace"),
            )


@contextmanager
def _backup_added_last(daemons: Daemons, primary: NodeSpec, backup: NodeSpec) -> Iterator[None]:
    """Each controller logs an error if the other is not listening when it starts.

    So the cluster first comes up with one, and is reconfigured when that has no message left to deliver.
    """
    line, conf = f"SlurmctldHost={backup.name}", f"{CONFIG_FOLDER}/slurm.conf"
    daemons.must(primary, "edit slurm.conf", ["sed", "-i", f"s/^{line}$/#sind &/", conf])
    yield
    wait_for_workers(daemons, daemons.context.spec.managed_nodes("worker"))
    daemons.must(primary, "edit slurm.conf", ["sed", "-i", f"s/^#sind {line}$/{line}/", conf])
    _start_node(daemons, backup, first_boot=True)
    daemons.reconfigure()


def _listening(port: int) -> list[str]:
    """Looks instead of connecting, as a daemon may log a connection that says nothing."""
    script = (
        f"for try in $(seq 40); do grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6 && exit; "
        f"sleep 0.025; done; echo 'nothing listens on port {port}'; exit 1"
    )
    return ["sh", "-c", script]
