"""Puts figures to the reason for which a job waits, or was never started."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from sind_monitoring.exporter.history_lines import ENDED, MIB, Run
from sind_monitoring.text import counted

Record = dict[str, str]

# The reasons of QOS and association limits, such as QOSMaxCpuPerUserLimit or AssocGrpGRESRunMinutes.
_LIMIT = re.compile(
    r"(QOS|Assoc)?(Grp|Max|Min)(Jobs|Submit|Wall|Cpu|CPU|Mem|Node|GRES|License|Billing|Energy|BB)"
)
_SCOPES = {"PerUser": "PU", "PerAccount": "PA", "PerNode": "PN", "PerJob": "PJ"}
_PARTITION_LIMITS = ("MinNodes", "MaxNodes", "MaxCPUsPerNode", "MaxMemPerNode", "MaxMemPerCPU")
_UNSET = ("", "N", "0", "UNLIMITED")


class Reasons:
    """`show` gives the output of `scontrol --oneliner show` with its arguments, or nothing."""

    def __init__(self, show: Callable[..., str]) -> None:
        self._records = cache(lambda *what: [_record(line) for line in show(*what).splitlines()])

    def explain(self, run: Run) -> str | None:
        if run.explanation or run.start is not None:
            return run.explanation or None
        if run.source == "steps":
            return "it was cancelled while it was pending"
        figures = self._figures(run)
        if run.state == "FAILED":
            why = f" ({run.reason})" if run.reason else ""
            return f"Slurm refused it{why}: {figures or self._against_partition(run)}"
        # The reason of any other job that has ended is only what it had been waiting for.
        return figures if run.state not in ENDED or run.reason == "DependencyNeverSatisfied" else None

    def _figures(self, run: Run) -> str | None:
        reason = run.reason
        if reason == "Dependency":
            return f"it waits for {run.dependency}"
        if reason == "DependencyNeverSatisfied":
            failed = re.findall(r"([^,?]+)\(failed\)", run.unmet)
            return f"its dependency {', '.join(failed) or run.dependency} can no longer be met"
        if reason == "PartitionTimeLimit":
            return "; ".join([_time_limit(run), *self._partitions(run, "MaxTime")])
        if reason in ("PartitionDown", "PartitionInactive"):
            return "; ".join(self._partitions(run, "State")) or None
        if reason in ("QOSNotAllowed", "AccountNotAllowed"):
            keys = ("AllowQos", "DenyQos") if "QOS" in reason else ("AllowAccounts", "DenyAccounts")
            return "; ".join(
                [f"it has QOS {run.qos} and account {run.account}", *self._partitions(run, *keys)]
            )
        if reason == "Licenses":
            return "; ".join([f"it asks for {run.licenses}", *self._licenses(run)])
        if reason == "JobArrayTaskLimit" and "%" in str(run.array_tasks):
            return f"its array may run {counted(int(str(run.array_tasks).partition('%')[2]), 'task')} at once"
        if reason in ("JobHeldUser", "JobHeldAdmin") or "held" in reason:
            why = "a prolog or its launch failed, as sind job logs shows, so " * ("failed" in reason)
            return f"{why}it is held; scontrol release {run.job_id} lets it run"
        if reason != "MaxMemPerLimit" and (limit := _LIMIT.match(reason)):
            asked = _time_limit(run) if limit[3] == "Wall" else _request(run)
            return "; ".join([*self._limits(run, *limit.groups("QOS")), asked])
        if reason.startswith(("Partition", "Resources", "Priority", "BadConstraints", "MaxMem", "Nodes req")):
            return self._against_partition(run)
        return None

    def _against_partition(self, run: Run) -> str:
        parts = [_request(run), *self._partitions(run, "TRES", *_PARTITION_LIMITS)]
        if run.gres and (nodes := self._records("nodes")):
            names = set(run.partition.split(","))
            offers = {
                one.get("Gres", "") for one in nodes if names & set(one.get("Partitions", "").split(","))
            }
            parts.append(f"its nodes have the GRES {' or '.join(sorted(offers)).replace('(null)', 'none')}")
        return "; ".join(parts)

    def _own_partitions(self, run: Run) -> list[Record]:
        names = run.partition.split(",")
        return [one for one in self._records("partitions") if one.get("PartitionName") in names]

    def _partitions(self, run: Run, *keys: str) -> Iterator[str]:
        for one in self._own_partitions(run):
            if limits := [f"{key}={one[key]}" for key in keys if one.get(key, "") not in _UNSET]:
                shown = re.sub(r"^TRES=|,billing=\d+", "", ", ".join(limits))
                yield f"partition {one['PartitionName']} has {shown}"

    def _licenses(self, run: Run) -> Iterator[str]:
        names = re.findall(r"(?:^|[,;|])([^:*,;|]+)", run.licenses)
        for one in self._records("licenses"):
            if one.get("LicenseName") in names:
                yield f"{one['Used']} of the {one['Total']} licences of {one['LicenseName']} are in use"

    def _limits(self, run: Run, owner: str, kind: str, what: str) -> Iterator[str]:
        """Each QOS or association that sets the limit, under sacctmgr's name for it."""
        key = kind + {"Jobs": "Jobs", "Submit": "SubmitJobs", "Wall": "Wall"}.get(what, "TRES")
        resource = what.lower() if key.endswith("TRES") else ""
        key += "RunMins" if "RunMin" in run.reason else "Mins" if "Minutes" in run.reason else ""
        scope = next((scope for scope in _SCOPES if scope in run.reason), "PerJob" if kind == "Min" else "")
        for name, record in self._qos(run) if owner == "QOS" else self._associations(run):
            whose = {"PerUser": f"{run.user} ", "PerAccount": f"{run.account} "}.get(scope, "")
            value = record.get(whose + key + _SCOPES.get(scope, ""), "")
            setting = key if key == "MaxWall" else key + scope
            for item, limit, used in re.findall(
                r"(?:([^,=]+)=)?([0-9]+)(?:\(([0-9.]+)\))?(?=,|$)", _set(value)
            ):
                if item.startswith(resource):
                    amount = _clock(int(limit) * 60) if key == "MaxWall" else limit + "M" * (item == "mem")
                    in_use = f", with {used}{'M' * (item == 'mem')} in use" if used else ""
                    yield f"{name} has {setting}={item and f'{item}='}{amount}{in_use}"

    def _qos(self, run: Run) -> Iterator[tuple[str, Record]]:
        names = {run.qos, *(one.get("QoS") for one in self._own_partitions(run))}
        for one in self._records("assoc_mgr", "flags=qos"):
            if (name := one.get("QOS", "").partition("(")[0]) in names and name:
                yield f"QOS {name}", one

    def _associations(self, run: Run) -> Iterator[tuple[str, Record]]:
        """The job's own, and for a limit on a group those of the accounts above it."""
        known = [one for one in self._records("assoc_mgr", "flags=assoc") if "Lineage" in one]
        lineages = [
            one["Lineage"]
            for one in known
            if (one["Account"], one["UserName"].partition("(")[0]) == (run.account, run.user)
            and one["Partition"] in ("", *run.partition.split(","))
        ]
        own = max(lineages, key=len, default="")
        for one in known:
            if one["Lineage"] == own:
                yield f"user {run.user} in account {run.account}", one
            elif "Grp" in run.reason and not one["UserName"] and own.startswith(one["Lineage"]):
                yield f"account {one['Account']}", one


def _record(line: str) -> Record:
    """A QOS lists each user's and account's limits in braces. Their keys get that name and a space first."""
    nested = re.compile(r"([^\s(=]+)(?:\(\d+\))?=\{([^}]*)\}")
    pairs = re.compile(r"(\w+)=(\S*)")
    return dict(pairs.findall(nested.sub("", line))) | {
        f"{name} {key}": value for name, inner in nested.findall(line) for key, value in pairs.findall(inner)
    }


def _set(value: str) -> str:
    """Drops the items whose limit is N, for none."""
    return ",".join(item for item in value.split(",") if "N(" not in item)


def _request(run: Run) -> str:
    memory = run.memory and f"{run.memory // MIB}M of memory"
    parts = (counted(run.node_count, "node"), run.cpus and counted(run.cpus, "CPU"), memory, run.gres)
    return f"it asks for {', '.join(str(part) for part in parts if part)}"


def _time_limit(run: Run) -> str:
    return f"its time limit is {_clock(run.time_limit)}" if run.time_limit else "it has no time limit"


def _clock(seconds: int) -> str:
    days, rest = divmod(seconds, 86400)
    return f"{f'{days}-' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
