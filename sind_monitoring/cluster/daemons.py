"""Starts the daemons of running nodes, and explains a node or daemon that does not come up."""

from collections.abc import Sequence

from sind_monitoring import bundled
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import EngineError, Outcome
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.realm import limits
from sind_monitoring.slurm.daemon_log import last_words
from sind_monitoring.waiting import Deadline

TRY_AGAIN = 75
KILLED = 137
EVIDENCE_LINES = 15


class Daemons:
    """Runs the steps of one operation in one cluster's nodes, under that operation's deadline."""

    def __init__(self, engine: Engine, context: ClusterContext, deadline: Deadline) -> None:
        self.engine = engine
        self.context = context
        self.deadline = deadline

    def container(self, node: NodeSpec) -> str:
        return self.context.names.node(self.context.spec.name, node.name)

    def run(self, node: NodeSpec, command: Sequence[str], stdin: bytes | None = None) -> Outcome:
        """A node that has stopped is an error at once, with its last words."""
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
            flags += ["--first-boot", *(f"--user={user.name}:{user.uid}" for user in spec.users)]

        def attempt() -> None:
            outcome = self.run(
                node, ["sh", "-c", bundled.text("systemd/boot.sh"), "sind-boot", *flags, *units]
            )
            if outcome.code == TRY_AGAIN:
                raise NotReadyError(outcome.complaint, details=self.journal(node, units))
            if outcome.code:
                self.check_units(node, units)
                raise SindError(f"cannot set up {node.name}: {outcome.complaint}")

        self.deadline.poll(f"{units[-1]} on {node.name}" if units else node.name, attempt)

    def wait_for(self, node: NodeSpec, unit: str, command: Sequence[str]) -> str:
        """Polls until the command succeeds, and returns its output. It ends early if the unit dies."""

        def attempt() -> str:
            outcome = self.run(node, command)
            if outcome.code:
                self.check_units(node, [unit])
                raise NotReadyError(
                    outcome.complaint, details="" if self.deadline.left else self.journal(node, [unit])
                )
            return outcome.text

        return self.deadline.poll(f"{unit} on {node.name}", attempt)

    def must(self, node: NodeSpec, action: str, command: Sequence[str], stdin: bytes | None = None) -> str:
        outcome = self.run(node, command, stdin)
        if outcome.code:
            raise SindError(f"cannot {action} on {node.name}: {outcome.complaint}")
        return outcome.text

    def check_units(self, node: NodeSpec, units: Sequence[str]) -> None:
        """Raises, in the daemon's own words, if one of the units has ended."""
        ask = ["systemctl", "show", "--value", "--property=SubState", *units]
        states = self.run(node, ask).text.split() if units else []
        for unit, state in zip(units, states, strict=False):
            if state in ("failed", "dead", "auto-restart"):
                lines = self.journal(node, [unit])
                raise SindError(f"{unit} failed on {node.name}: {last_words(lines)}", details=lines)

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
