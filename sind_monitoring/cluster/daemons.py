"""Starts the daemons of running nodes, and explains a node or daemon that does not come up."""

from collections.abc import Sequence

from sind_monitoring import bundled
from sind_monitoring.cluster import identity, syntax
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.engine.types import EngineError, Outcome
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.realm import limits
from sind_monitoring.realm.realm import Realm
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.slurm.daemon_log import last_words
from sind_monitoring.waiting import Deadline

TRY_AGAIN = 75
KILLED = 137
EVIDENCE_LINES = 15


class Daemons:
    """Runs the steps of one operation in one cluster's nodes, under that operation's deadline."""

    def __init__(self, realm: Realm, context: ClusterContext, deadline: Deadline) -> None:
        self.engine = realm.engine
        self.slurm = Slurm(realm, context.spec.name)
        self.context = context
        self.deadline = deadline

    def container(self, node: NodeSpec) -> str:
        return self.context.names.node(self.context.spec.name, node.name)

    def run(self, node: NodeSpec, command: Sequence[str], stdin: bytes | None = None) -> Outcome:
        """Runs a command in a node. A node that has stopped is an error at once, with its last words."""
        try:
            outcome = self.engine.run(self.container(node), command, stdin=stdin, timeout=120)
        except EngineError:
            self._check_alive(node)
            raise
        if outcome.code not in (0, TRY_AGAIN):
            self._check_alive(node)
        return outcome

    def start(self, node: NodeSpec, units: Sequence[str], *, first_boot: bool = False) -> None:
        """Waits for the node's systemd, enables the units and waits until they have started."""
        spec = self.context.spec
        flags = ["--monitored"] if spec.monitoring else []
        if first_boot:
            flags += ["--first-boot", *identity.boot_flags(spec, node)]

        def attempt() -> None:
            outcome = self.run(
                node, ["sh", "-c", bundled.text("systemd/boot.sh"), "sind-boot", *flags, *units]
            )
            if outcome.code == TRY_AGAIN:
                evidence = "" if self.deadline.left else self.journal(node, units)
                raise NotReadyError(outcome.complaint, details=evidence)
            if outcome.code:
                self.check_units(node, units)
                raise SindError(f"cannot set up {node.name}: {outcome.complaint}")

        self.deadline.poll(f"{units[-1]} on {node.name}" if units else node.name, attempt)

    def wait_for(self, node: NodeSpec, unit: str, command: Sequence[str]) -> str:
        """Polls until the command succeeds, and returns its output. It ends early if the unit dies."""

        def attempt() -> str:
            outcome = self.run(node, command)
            if outcome.code:
                raise self.not_ready(node, unit, outcome.complaint)
            return outcome.text

        return self.deadline.poll(f"{unit} on {node.name}", attempt)

    def not_ready(self, node: NodeSpec, unit: str, cause: str) -> NotReadyError:
        """The error that makes a poll try again. Raises a final one instead if the unit has ended."""
        self.check_units(node, [unit])
        return NotReadyError(cause, details="" if self.deadline.left else self.journal(node, [unit]))

    def must(self, node: NodeSpec, action: str, command: Sequence[str], stdin: bytes | None = None) -> str:
        outcome = self.run(node, command, stdin)
        if outcome.code:
            raise SindError(f"cannot {action} on {node.name}: {outcome.complaint}")
        return outcome.text

    def active_controllers(self) -> list[NodeSpec]:
        """Those whose slurmctld runs. The first is in control, or about to take over."""
        running = {node.name for node in self.slurm.running()}
        return [
            node
            for node in self.context.spec.managed_nodes("controller")
            if node.name in running and not self.run(node, ["systemctl", "is-active", "slurmctld"]).code
        ]

    def reconfigure(self) -> None:
        """Makes every daemon read its files again. Running jobs go on."""
        outcome = self.slurm.run("scontrol", "reconfigure")
        if outcome.code:
            lines = "".join(self.journal(node, ["slurmctld"]) for node in self.active_controllers()[:1])
            cause = last_words(f"{lines}\n{outcome.complaint}")
            raise SindError(f"slurmctld did not take the new configuration: {cause}", details=lines)

    def check_units(self, node: NodeSpec, units: Sequence[str]) -> None:
        """Raises, in the daemon's own words, if one of the units has ended."""
        ask = ["systemctl", "show", "--value", "--property=SubState", *units]
        states = self.run(node, ask).text.split() if units else []
        for unit, state in zip(units, states, strict=False):
            if state in ("failed", "dead", "auto-restart"):
                lines = self.journal(node, [unit])
                cause = f"{unit} failed on {node.name}: {last_words(lines)}"
                raise SindError(cause, syntax.remedy(self.context.spec, lines), details=lines)

    def journal(self, node: NodeSpec, units: Sequence[str]) -> str:
        script = (
            f'journalctl --sync; journalctl --no-pager --quiet --output cat --lines {EVIDENCE_LINES} "$@"'
        )
        return self.run(
            node, ["sh", "-c", script, "sh", *(f"--unit={unit}" for unit in units[-1:])]
        ).text.strip()

    def _check_alive(self, node: NodeSpec) -> None:
        code = self.engine.exit_code(self.container(node))
        if code is None:
            return
        output = self.engine.logs(self.container(node))
        raise SindError(
            f"node {node.name} stopped with exit code {code}: {_why_stopped(code, output)}", details=output
        )


def _why_stopped(code: int, output: str) -> str:
    if code == 255 or "inotify" in output or "Too many open files" in output:
        return f"systemd could not start, most often for want of inotify instances; {limits.RAISE_INOTIFY}"
    if code == KILLED:
        return "it was killed, most often for want of memory; give it more"
    return output.splitlines()[-1] if output else "check that its image starts systemd"
