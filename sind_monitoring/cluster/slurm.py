"""Brings Slurm up on a cluster's nodes in the one order that logs no error, and keeps it informed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import groupby

from sind_monitoring.cluster import job_hooks, slurm_files
from sind_monitoring.cluster.context import CONFIG_FOLDER
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config.model import BACKUP_CONTROLLER, ClusterSpec, NodeSpec
from sind_monitoring.config.roles import ROLES, Role
from sind_monitoring.console import log
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.fleet import weights
from sind_monitoring.parallel import each, together
from sind_monitoring.slurm.daemon_log import last_words

DEFAULT_ACCOUNT = "users"
# How many polls pass between two looks at the daemons of nodes that have not registered.
LOOK_EVERY = 8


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
            deadline=deadline,
        )
        start(late)
    if first_boot and (spec.users or spec.monitoring):
        unmanaged = [node for node in nodes if not node.managed]
        each(lambda node: daemons.start(node, (), first_boot=True), unmanaged, deadline=deadline)


def split_before(nodes: Sequence[NodeSpec], role: Role) -> tuple[list[NodeSpec], list[NodeSpec]]:
    """The nodes that start before those of `role`, and the rest."""
    early = [node for node in nodes if _start_order(node) < ROLES[role].start_order]
    return early, [node for node in nodes if node not in early]


def _start_order(node: NodeSpec) -> int:
    return ROLES[node.role].start_order


def wait_for_workers(daemons: Daemons, controller: NodeSpec, workers: Sequence[NodeSpec]) -> None:
    """Waits until slurmctld answers and has heard from each of these workers."""
    attempts = 0

    def attempt() -> dict[str, dict[str, str]]:
        nonlocal attempts
        attempts += 1
        known = node_states(
            daemons.wait_for(controller, "slurmctld", ["scontrol", "--oneliner", "show", "nodes"])
        )
        silent = [worker for worker in workers if _is_silent(known.get(worker.name))]
        if not silent:
            return known
        if attempts % LOOK_EVERY == 0:
            each(lambda worker: daemons.check_units(worker, ["slurmd"]), silent)
        evidence = "" if daemons.deadline.left else daemons.journal(silent[0], ["slurmd"])
        raise NotReadyError(
            f"slurmctld has not heard from {', '.join(one.name for one in silent)}", details=evidence
        )

    known = daemons.deadline.poll("Slurm", attempt)
    for worker in workers:
        state, reason = known[worker.name]["State"], known[worker.name].get("Reason", "see sinfo -R")
        if "INVALID_REG" in state:
            log.warning("Slurm will not use %s: %s", worker.name, reason)
        elif "DOWN" in state.split("+"):
            resume = f"scontrol update nodename={worker.name} state=resume"
            log.warning("Slurm keeps %s down: %s; bring it back with %s", worker.name, reason, resume)


def node_states(listing: str) -> dict[str, dict[str, str]]:
    """Reads `scontrol --oneliner show nodes`. The reason, which is free text, comes last."""
    nodes = {}
    for line in listing.splitlines():
        head, _, reason = line.partition(" Reason=")
        fields = dict(reversed(re.findall(r"(?:^| )(NodeName|State|SlurmdStartTime)=(\S+)", head)))
        if "NodeName" in fields:
            nodes[fields["NodeName"]] = fields | ({"Reason": reason} if reason else {})
    return nodes


def _is_silent(fields: dict[str, str] | None) -> bool:
    if fields is None or fields.get("SlurmdStartTime") in ("None", "Unknown"):
        return True
    return "NOT_RESPONDING" in fields["State"] or "UNKNOWN" in fields["State"]


def write_nodes(daemons: Daemons, controller: NodeSpec, spec: ClusterSpec) -> None:
    """Works while the controller is off too. The workers keep their weights."""
    container, name = daemons.container(controller), slurm_files.NODES_FILE
    old = daemons.engine.get_files(container, f"{CONFIG_FOLDER}/{name}").get(name, b"")
    text = weights.carried_over(old.decode(errors="replace"), slurm_files.nodes_file(spec))
    daemons.engine.put_files(container, {name: text}, CONFIG_FOLDER)


def reconfigure(daemons: Daemons, controller: NodeSpec) -> None:
    """Makes every daemon read its files again. Running jobs go on."""
    outcome = daemons.run(controller, ["scontrol", "reconfigure"])
    if outcome.code:
        lines = daemons.journal(controller, ["slurmctld"])
        cause = last_words(f"{lines}\n{outcome.complaint}")
        raise SindError(f"slurmctld did not take the new configuration: {cause}", details=lines)


def _start_node(daemons: Daemons, node: NodeSpec, first_boot: bool) -> None:
    role, spec = ROLES[node.role], daemons.context.spec
    new_database = first_boot and node.role == "db"
    if new_database:
        daemons.start(node, role.units[:-1], first_boot=True)
        script = slurm_files.database_script(spec).encode()
        daemons.must(node, "make Slurm's database", ["mariadb", "--binary-mode"], script)
    daemons.start(node, role.units, first_boot=first_boot and not new_database)
    # Slurm tells when the primary controller and the workers are up. For the others, the port must.
    if role.daemon and role.port and node.name != spec.controller.name and node.role != "worker":
        daemons.wait_for(node, role.daemon, _listening(daemons.context.ports.of(role.daemon)))
    if new_database and spec.users:
        commands = _accounts(spec).encode()
        daemons.must(node, "add the users to Slurm's accounts", ["sacctmgr", "--immediate"], commands)


@contextmanager
def _backup_added_last(daemons: Daemons, primary: NodeSpec, backup: NodeSpec) -> Iterator[None]:
    """Each controller logs an error if the other is not listening when it starts.

    So the cluster first comes up with one, and is reconfigured when that has no message left to deliver.
    """
    line, conf = f"SlurmctldHost={backup.name}", f"{CONFIG_FOLDER}/slurm.conf"
    daemons.must(primary, "edit slurm.conf", ["sed", "-i", f"s/^{line}$/#sind &/", conf])
    yield
    wait_for_workers(daemons, primary, daemons.context.spec.managed_nodes("worker"))
    daemons.must(primary, "edit slurm.conf", ["sed", "-i", f"s/^#sind {line}$/{line}/", conf])
    _start_node(daemons, backup, first_boot=True)
    reconfigure(daemons, primary)


def _accounts(spec: ClusterSpec) -> str:
    """The cluster file's names are plain words, which need no quoting."""
    memberships = {user.name: user.accounts or (DEFAULT_ACCOUNT,) for user in spec.users}
    accounts = sorted({account for own in memberships.values() for account in own} - {"root"})
    commands = [f"add cluster {spec.name}"]
    if accounts:
        commands.append(f"add account {','.join(accounts)}")
    commands += [
        f"add user {name} account={','.join(own)} defaultaccount={own[0]}"
        for name, own in memberships.items()
    ]
    return "".join(f"{command}\n" for command in commands)


def _listening(port: int) -> list[str]:
    """Looks instead of connecting, as a daemon may log a connection that says nothing."""
    script = (
        f"for try in $(seq 40); do grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6 && exit; "
        f"sleep 0.025; done; echo 'nothing listens on port {port}'; exit 1"
    )
    return ["sh", "-c", script]
