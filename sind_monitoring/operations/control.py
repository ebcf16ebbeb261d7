"""A cluster's workers as its slurmctld has them, and the controllers' timers for their deadlines."""

from collections.abc import Iterable, Mapping, Sequence

from sind_monitoring.cluster import node_files, selection
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.parallel import each
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.jobs import QueuedJob
from sind_monitoring.records.nodes import DrainReason, SlurmNode
from sind_monitoring.slurm import nodesets
from sind_monitoring.slurm.client import Slurm

ARM_SECONDS = 180


class Control:
    """Drains and resumes the workers of one cluster."""

    def __init__(self, realm: Realm, cluster: str) -> None:
        self.realm = realm
        self.cluster = cluster
        self._slurm = Slurm(realm, cluster)

    def titles(self, names: Iterable[str]) -> str:
        """The names as a command line takes them, such as worker-[0-1].dev."""
        return nodesets.fold(f"{name}.{self.cluster}" for name in names)

    def workers(self, names: Sequence[str]) -> dict[str, SlurmNode]:
        known = self._slurm.nodes()
        for name in names:
            if name not in known:
                raise SindError(
                    f"Slurm does not know {name}.{self.cluster}", f"see sind status {self.cluster}"
                )
        return {name: known[name] for name in names}

    def running_jobs(self, names: Sequence[str]) -> list[QueuedJob]:
        """Also those that are suspended or completing."""
        return self._slurm.jobs(f"--nodelist={','.join(names)}") if names else []

    def now(self) -> float:
        """The time by the clock that keeps the deadlines, which is not this machine's on a remote engine."""
        return float(self._slurm.ask("date", "+%s.%N"))

    def drain(self, reasons: Mapping[str, DrainReason]) -> None:
        for reason in dict.fromkeys(reasons.values()):
            self._slurm.set_state([name for name in reasons if reasons[name] == reason], "drain", str(reason))

    def resume(self, names: Sequence[str]) -> None:
        self._slurm.set_state(names, "resume")

    def prepare_timers(self) -> None:
        """Has every controller, also one that is off, take up the deadlines whenever it boots."""
        files = node_files.deadline_service(wanted_by="multi-user")
        for node in self._controllers():
            if node.container.running:
                outcome = self.realm.engine.run(node.container.id, ["sh", "-c", "python3 -c ''"])
                if outcome.code:
                    raise InputError(
                        f"a deadline needs python3 on {node.title}", "add it to the image, or drop --deadline"
                    )
            self.realm.engine.put_files(node.container.id, files)

    def set_timers(self) -> None:
        """Makes the timers follow the deadlines that Slurm has now."""

        def arm(node: Node) -> None:
            command = node_files.agent_command("deadlines", "arm")
            outcome = self.realm.engine.run(node.container.id, command, timeout=ARM_SECONDS)
            if outcome.code:
                raise SindError(
                    f"{node.title} does not keep the deadline: {outcome.complaint}", "drain again"
                )

        each(arm, self._slurm.running())
        if any(node.container.state == "paused" for node in self._controllers()):
            self._slurm.ask(*node_files.WAKE_DEADLINES)

    def _controllers(self) -> list[Node]:
        return [node for node in self.realm.inventory().cluster(self.cluster) if node.role == "controller"]


def choose(realm: Realm, expression: str) -> dict[Control, list[str]]:
    """The workers of each cluster that are named. A `*` passes over the nodes that run no jobs."""
    named = [word for word in nodesets.expand(expression) if "*" not in word]
    inventory = realm.inventory()
    for node in selection.select(inventory, ",".join(named)) if named else ():
        if node.role != "worker":
            raise InputError(f"{node.title} is not a worker, and runs no jobs", "name only workers")
        if not node.managed:
            raise InputError(f"{node.title} is unmanaged, so its Slurm is yours", "drain it with scontrol")
    nodes = [n for n in selection.select(inventory, expression) if n.managed_worker]
    if not nodes:
        raise InputError(f'no managed worker matches "{expression}"', "see sind get nodes")
    return {
        Control(realm, cluster): [node.name for node in members]
        for cluster, members in selection.by_cluster(nodes).items()
    }
