"""Runs Slurm's commands so that they reach the controller in control."""

import re
from collections.abc import Sequence
from functools import cached_property

from sind_monitoring import bundled
from sind_monitoring.config.model import BACKUP_CONTROLLER
from sind_monitoring.config.roles import Role
from sind_monitoring.console import log
from sind_monitoring.engine.shell import Shells
from sind_monitoring.engine.types import EngineError, Outcome
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records import incident_log
from sind_monitoring.records.jobs import LIST_JOBS, QueuedJob, parse_jobs
from sind_monitoring.records.nodes import LIST_NODES, SlurmNode, parse_nodes, saved_reason
from sind_monitoring.text import some
from sind_monitoring.waiting import Deadline

# Slurm's commands wait for a takeover for 1.5 times SlurmctldTimeout, which is 20 s with a backup.
SECONDS = 60
# slurmctld saves its state at most every five seconds.
SAVE_SECONDS = 20

# Lifts that limit for a moment, in a slurmctld that has images/tools/slurmctld-preload.c.
_SAVE_NOW = ("touch", f"{incident_log.MOUNT}/save-now")
_KILLED_BY_TIMEOUT = 124
# Without TZ, glibc looks at /etc/localtime for each time that is printed, which can be most of squeue's work.
_ENVIRONMENT = {"SLURM_TIME_FORMAT": "%s", "TZ": "UTC0", "SLURM_BITSTR_LEN": "0"}
_NO_ANSWER = re.compile("Unable to contact slurm controller|Socket timed out|in standby mode")


class SlurmSilentError(NotReadyError):
    """No daemon of Slurm's answered. `Deadline.poll` tries again after it."""


class Slurm:
    """One cluster's Slurm. Each call looks for a controller afresh, so a long operation outlasts a takeover.

    `seconds` limits each try. `controller` is for a caller that knows which one is in control.
    """

    def __init__(
        self, realm: Realm, cluster: str, *, seconds: float = SECONDS, controller: Node | None = None
    ) -> None:
        self.realm = realm
        self.cluster = cluster
        self._seconds = seconds
        self._controller = controller

    def running(self, role: Role = "controller") -> list[Node]:
        """The nodes of this role that are neither off nor frozen, the primary controller first."""
        members = self.realm.inventory().cluster(self.cluster)
        return [node for node in members if node.role == role and node.container.running]

    def run(self, *command: str, role: Role = "controller") -> Outcome:
        """Runs a command as root on the first node of `role` that gets an answer, which may be a refusal."""
        silence = SlurmSilentError(
            f'no {role} of "{self.cluster}" is running', f"start one with sind power on {role}.{self.cluster}"
        )
        for node in [self._controller] if self._controller else self.running(role):
            try:
                outcome = self._run_on(node, command)
            except EngineError as error:  # it has just stopped
                cause = str(error)
            else:
                if outcome.code == _KILLED_BY_TIMEOUT:
                    cause = f"no answer within {self._seconds:g}s"
                elif outcome.code and _NO_ANSWER.search(outcome.complaint):
                    cause = outcome.complaint
                else:
                    return outcome
            silence = SlurmSilentError(f"{command[0]} failed on {node.title}: {cause}", self._remedy)
        raise silence

    def ask(self, *command: str) -> str:
        """The output of a command that must succeed."""
        outcome = self.run(*command)
        if outcome.code:
            raise SindError(
                f'{command[0]} failed in cluster "{self.cluster}": {outcome.complaint}', self._remedy
            )
        return outcome.text

    def nodes(self) -> dict[str, SlurmNode]:
        return parse_nodes(self.ask(*LIST_NODES))

    def settings(self) -> dict[str, str]:
        """slurmctld's present settings, by their names in lower case."""
        pairs = (line.partition(" = ") for line in self.ask("scontrol", "show", "config").splitlines())
        return {key.strip().lower(): value.strip() for key, _, value in pairs if value.strip() != "(null)"}

    def jobs(self, *filters: str) -> list[QueuedJob]:
        """`filters` are options of squeue."""
        return parse_jobs(self.ask(*LIST_JOBS, *filters))

    def set_state(self, nodes: Sequence[str], state: str, reason: str | None = None) -> None:
        """Returns once slurmctld has saved the change, so that it outlasts a power cut and a takeover."""
        if not nodes:
            return
        # scontrol takes one pair of quotes off, and would take the text's own.
        why = () if reason is None else (f'reason="{reason}"',)
        self.run(*_SAVE_NOW)
        self.ask("scontrol", "update", f"nodename={','.join(nodes)}", f"state={state}", *why)
        for _ in Deadline(SAVE_SECONDS).tries(1):
            if not (nodes := self._unsaved(nodes, reason or "")):
                return
            self.run(*_SAVE_NOW)
        log.warning("slurmctld has not saved the state of %s, so a power cut would lose it", some(nodes))

    def _unsaved(self, nodes: Sequence[str], reason: str) -> list[str]:
        """Those whose saved reason is neither this one nor one that Slurm has given them since."""
        state = self.run("sh", "-c", bundled.text("slurm/node-state.sh")).stdout
        others = {name: saved for name in nodes if (saved := saved_reason(state, name)) != reason}
        now = self.nodes() if others else {}
        return [name for name, saved in others.items() if name in now and saved != now[name].reason]

    @cached_property
    def _shells(self) -> Shells:
        return Shells(self.realm.engine, user="0", environment=_ENVIRONMENT)

    @property
    def _remedy(self) -> str:
        return f"see sind status {self.cluster}"

    def _run_on(self, node: Node, command: Sequence[str]) -> Outcome:
        limited = ["timeout", f"{self._seconds:g}", *command]
        if node.name == BACKUP_CONTROLLER:
            limited = ["sh", "-c", bundled.text("slurm/without-primary.sh"), "sh", *limited]
        container, silence = node.container.id, self._seconds + 30
        if node.managed:  # Any other may lack bash.
            return self._shells.run(container, limited, timeout=silence)
        return self.realm.engine.run(container, limited, user="0", environment=_ENVIRONMENT, timeout=silence)
