"""A cluster's workers as its slurmctld has them, and the controllers' timers for their deadlines."""

from collections.abc import Iterable, Mapping, Sequence

from sind_monitoring.cluster import fleet_program, node_files, selection
from sind_monitoring.console import log
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.fleet import deadlines, holds, occupants
from sind_monitoring.fleet.holds import Hold, Worker
from sind_monitoring.fleet.occupants import Occupant
from sind_monitoring.parallel import each
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm

SLURM_SECONDS = 60


class Control:
    """Each call finds a controller afresh, so a long operation outlasts a takeover."""

    def __init__(self, realm: Realm, cluster: str) -> None:
        self.realm = realm
        self.cluster = cluster

    def titles(self, names: Iterable[str]) -> str:
        """As a command line takes them."""
        from ClusterShell.NodeSet import NodeSet

        return str(NodeSet.fromlist([f"{name}.{self.cluster}" for name in names]))

    def workers(self, names: Sequence[str]) -> dict[str, Worker]:
        known = holds.workers(self._ask(*holds.LIST_NODES))
        for name in names:
            if name not in known:
                raise SindError(
                    f"Slurm does not know {name}.{self.cluster}", f"see sind status {self.cluster}"
                )
        return {name: known[name] for name in names}

    def jobs(self, names: Sequence[str]) -> list[Occupant]:
        return occupants.parse(self._ask(*occupants.command(names))) if names else []

    def now(self) -> float:
        """By the clock that keeps the deadlines, which a remote engine does not share with this machine."""
        return float(self._ask("date", "+%s.%N"))

    def hold(self, wanted: Mapping[str, Hold]) -> None:
        for hold in dict.fromkeys(wanted.values()):
            names = ",".join(name for name in wanted if wanted[name] == hold)
            # scontrol takes one pair of quotes off, and would take the text's own.
            self._ask("scontrol", "update", f"nodename={names}", "state=drain", f'reason="{hold.reason}"')

    def resume(self, names: Sequence[str]) -> None:
        if names:
            self._ask("scontrol", "update", f"nodename={','.join(names)}", "state=resume")

    def prepare_timers(self) -> None:
        """Has every controller, also one that is off, take up the deadlines whenever it boots."""
        files = node_files.unit(
            f"drains/{deadlines.UNIT}.service",
            wanted_by="multi-user",
            command=fleet_program.command("deadlines", "keep"),
            properties=deadlines.PROPERTIES,
        )
        for node in self._controllers():
            if node.container.running:
                outcome = self.realm.engine.run(node.container.id, ["sh", "-c", "python3 -c ''"])
                if outcome.code:
                    raise InputError(
                        f"a deadline needs python3 on {node.title}", "add it to the image, or drop --deadline"
                    )
            elif node.container.state == "paused":
                log.warning("%s is frozen, and keeps no deadline until its next boot or drain", node.title)
            self.realm.engine.put_files(node.container.id, files)

    def set_timers(self) -> None:
        """Makes the timers follow the deadlines that Slurm has now."""

        def arm(node: Node) -> None:
            command = fleet_program.command("deadlines", "arm")
            outcome = self.realm.engine.run(node.container.id, command, timeout=3 * SLURM_SECONDS)
            if outcome.code:
                raise SindError(
                    f"{node.title} does not keep the deadline: {outcome.complaint}", "drain again"
                )

        each(arm, [node for node in self._controllers() if node.container.running])

    def _controllers(self) -> list[Node]:
        return [node for node in self.realm.inventory().cluster(self.cluster) if node.role == "controller"]

    def _ask(self, *command: str) -> str:
        controller = next((node for node in self._controllers() if node.container.running), None)
        if controller is None:
            raise SindError(
                f'no controller of "{self.cluster}" is running',
                f"start one with sind power on controller.{self.cluster}",
            )
        bounded = ["timeout", str(SLURM_SECONDS), *command]
        outcome = self.realm.engine.run(controller.container.id, bounded, timeout=2 * SLURM_SECONDS)
        if outcome.code:
            cause = "no answer in time" if outcome.code == 124 else outcome.complaint
            raise SindError(
                f"{command[0]} failed on {controller.title}: {cause}", f"see sind status {self.cluster}"
            )
        return outcome.text


def choose(realm: Realm, expression: str) -> dict[Control, list[str]]:
    """The workers of each cluster that are named. A `*` passes over the nodes that run no jobs."""
    named = [word for word in selection.expand(expression) if "*" not in word]
    inventory = realm.inventory()
    for node in selection.select(inventory, ",".join(named)) if named else ():
        if node.role != "worker":
            raise InputError(f"{node.title} is not a worker, and runs no jobs", "name only workers")
        if not node.managed:
            raise InputError(f"{node.title} is unmanaged, so its Slurm is yours", "drain it with scontrol")
    nodes = [n for n in selection.select(inventory, expression) if n.role == "worker" and n.managed]
    if not nodes:
        raise InputError(f'no managed worker matches "{expression}"', "see sind get nodes")
    return {
        Control(realm, cluster): [node.name for node in members]
        for cluster, members in selection.by_cluster(nodes).items()
    }
