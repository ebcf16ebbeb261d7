"""The errors with which Slurm's daemons refuse a request that its sender had no right to, or got wrong."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from sind_monitoring.query.model import SECOND, Logs
from sind_monitoring.verify.slurm_lines import SlurmError
from sind_monitoring.verify.subject import Subject

NO_RIGHT = "Slurm refused a request that its user had no right to"
INVALID = "Slurm refused an invalid request"

# How far apart the lines about one request may be.
_REQUEST_SECONDS = 0.5

_UID = r"(?i:uid)[ =](?P<uid>\d+)"
# By daemon. A `uid` must be a person's, and a `node` one that the cluster does not have.
_FORBIDDEN = {
    "slurmctld": (
        rf"(\w+: )?Security violation[,:] .*?{_UID}\b.*",
        rf"[\w ]+ request from non-super user {_UID}",
        rf"\w+: attempt to (retrieve a token for a different user=\S+|set AdminComment) by ({_UID}|\d+)",
        r"(\w+:? )?Attempt to (modify|change|add) \w+ for JobId=.*",
        r"\w+: Not (super|operator) user: ignore \w+ change for .*",
        r"\w+: request to shrink JobId=\S+ denied by configuration",
        r"\w+: Security violation, SUBMIT_JOB for user root disabled",
    ),
    "slurmd": (
        rf"{_UID} attempt to attach to StepId=\S+ owned by \d+",
        rf"stat_jobacct from {_UID} for JobId=\d+ owned by uid \d+",
    ),
}
_MISTAKEN = {
    "slurmctld": (
        r'\w+: (lookup failure for node|invalid node specified:) "(?P<node>.*)"',
        r"(update_node|drain_nodes): node (?P<node>\S+) does not exist",
        r"Unable to find node (?P<node>\S+) to delete",
        r"Can't delete non-dynamic node '.*'\.|failed to delete node '.*'",
        r"\w+: (Bad node list|Can't find nodes requested) in REBOOT_NODES request: .*",
        r"update_part: (invalid qos \(.*\) given.*|Invalid JobDefaults\(.*\) given|invalid node name .*)",
        r"\w+: (Invalid node list for update of JobId=.*|Invalid extra constraints|bad hostlist)",
        r"\w+: (invalid wckey '.*' for user \d+\.|Invalid qos \(.*\), it appears there is a trailing comma)",
        r"Job didn't specify wckey and user \d+ has no default\.",
        r"Failed to (create|update) job: (No valid mcs_label found|Invalid mcs-label: .*)",
        r"JobId=\S+ requested reservation \(.*\): .*",
        r"No associations? for (user \d+ and account .*|UID \d+)",
        r"STEP_MGR not supported without PrologFlags=contain|Expedited requeue requested but not enabled",
        r"step has invalid task count: \d+ max is \d+",
        r"\w+: (scrontab is disabled on this cluster|MaxJobCount limit from slurm.conf reached \(\d+\))",
        r"\w+: (attempt to retrieve a token while token creation disabled|rejecting token lifespan) .*",
        r"REQUEST_\w+ from uid=\d+, license request on non-leader job",
        r"Request to set trigger, but disable_triggers is set\.",
    ),
    "slurmd": (r"CPU binding outside of job step allocation, allocated CPUs are: .*",),
}
# slurmdbd names the user only in its last line about a refusal.
_DBD_REFUSAL = re.compile(
    r"(CONN:\d+ )?(Security violation, \w+|Only (admins|operators|coordinators|super).*|You can only .*"
    r"|Your user doesn't have privilege to perform this action|Coordinators? .*"
    r"|Processing last message from connection .*)"
)
_LAST_MESSAGE = "Processing last message from connection"
# slurmrestd's last line about a request has the result, and these are its client's fault.
_REST_RESULT = "on_data returned rc: "
_CLIENTS_FAULT = re.compile(
    r"Authentication failure|Unable to find requested .*|Failure during parsing|Access/permission denied"
    r"|Invalid (?!authentication|protocol).*|Requested .*|Job violates .*|Job/step already .*|Missing .*"
    r"|Unable to convert .*|Query empty or incorrect type|Environment is missing .*",
    re.IGNORECASE,
)
_SERVERS_FAULT = re.compile(r"(?i)dlopen|plugin|munge|Unable to contact|timed out|Connection refused")
_BAD_TOKEN = re.compile(r"\w+: (initial jwt_decode failure|token expired at .*)")
_AFTER_BAD_TOKEN = re.compile(r".*(has authentication error: .*|Protocol authentication error( -> .*)?)")
# If one of these is refused, the daemons disagree on who Slurm's user is.
_BETWEEN_DAEMONS = re.compile(
    r"NODE_REGISTER|EPILOG_COMPLETE|REQUEST_(CONTROL|PERSIST_INIT)|[Rr]egistration "
)
# The accounts of root and of system services, and the one that Debian gives Slurm.
_FIRST_PERSON, _DEBIANS_SLURM = 1000, 64030


class Refusals:
    """Give it the errors in the order of their times."""

    def __init__(self, subject: Subject, logs: Logs) -> None:
        self._subject, self._logs = subject, logs
        self._bad_token = 0.0

    def reason(self, error: SlurmError) -> str:
        """Why the error is expected, or nothing. Until the cluster is ready, it is about the config."""
        if error.time < (self._subject.record.ready or self._subject.end):
            return ""
        if error.daemon != "slurmd" and _BAD_TOKEN.fullmatch(error.text):
            self._bad_token = error.time
            return NO_RIGHT
        if (
            error.daemon != "slurmd"
            and error.time - self._bad_token < 1
            and _AFTER_BAD_TOKEN.fullmatch(error.text)
        ):
            return NO_RIGHT
        if error.daemon == "slurmdbd":
            return NO_RIGHT if _DBD_REFUSAL.fullmatch(error.text) and _leads_to(error, self._dbd) else ""
        if error.daemon == "slurmrestd":
            return INVALID if _leads_to(error, self._rest) and not _SERVERS_FAULT.search(error.text) else ""
        for reason, table in ((NO_RIGHT, _FORBIDDEN), (INVALID, _MISTAKEN)):
            for pattern in table.get(error.daemon, ()):
                if (found := re.fullmatch(pattern, error.text)) and self._confirmed(found):
                    return reason
        return ""

    def _confirmed(self, found: re.Match[str]) -> bool:
        uid, node = found.groupdict().get("uid"), found.groupdict().get("node")
        by_person = uid is None or (self._is_person(int(uid)) and not _BETWEEN_DAEMONS.search(found[0]))
        return by_person and node not in self._subject.present

    def _is_person(self, uid: int) -> bool:
        own = (user.uid for user in self._subject.record.spec.users)
        return uid in own or _FIRST_PERSON <= uid != _DEBIANS_SLURM

    @cached_property
    def _dbd(self) -> list[float]:
        """When slurmdbd hung up on a person."""
        uids = (
            (time, re.search(r" uid\((\d+)\)$", rest))
            for time, rest in self._after("slurmdbd", _LAST_MESSAGE)
        )
        return [time for time, uid in uids if uid and self._is_person(int(uid[1]))]

    @cached_property
    def _rest(self) -> list[float]:
        """When slurmrestd turned a client's request down."""
        return [
            time
            for time, result in self._after("slurmrestd", _REST_RESULT)
            if _CLIENTS_FAULT.fullmatch(result)
        ]

    def _after(self, daemon: str, words: str) -> Iterator[tuple[float, str]]:
        """The time of each of the daemon's lines that has these words, and what follows them."""
        later = replace(self._subject, end=self._subject.end + _REQUEST_SECONDS)
        for line in self._logs.lines(later.lines(units=(f"{daemon}.service",), text=words)):
            yield line.time / SECOND, line.message.partition(words)[2]


def _leads_to(error: SlurmError, last_lines: Sequence[float]) -> bool:
    """Whether the error is among the lines about a request that ended at one of these times."""
    following = bisect_left(last_lines, error.time)
    return following < len(last_lines) and last_lines[following] - error.time < _REQUEST_SECONDS
