"""The series about who has what: GRES, licences, QOS and fair share, from Slurm's listings."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily

from sind_monitoring.exporter.gauges import Values, gauge
from sind_monitoring.records.gres import parse_gres
from sind_monitoring.records.nodes import SlurmNode

_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]+)?")
_JOB_GRES = re.compile(r"^JobId=(\d+)\n +JOB_GRES=(\S+)", re.MULTILINE)
_LICENSE = re.compile(r"^LicenseName=(\S+) Total=(\S+) Used=(\S+) Free=(\S+) Reserved=(\S+)", re.MULTILINE)
_LICENSE_COLUMNS = {
    "licenses": "Licences that the cluster has.",
    "licenses_used": "Licences that jobs hold.",
    "licenses_free": "Licences that nobody holds.",
    "licenses_reserved": "Licences in reservations.",
}
_SHARE_COLUMNS = {
    "share_raw_shares": "RawShares in sshare.",
    "share_norm_shares": "NormShares in sshare.",
    "share_raw_usage": "RawUsage in sshare.",
    "share_effective_usage": "EffectvUsage in sshare.",
    "share_factor": "FairShare in sshare.",
}


class RunningJob(NamedTuple):
    """It may be suspended, and then still holds its GRES."""

    number: str
    user: str
    account: str
    qos: str
    cpus: str
    state: str


def node_gres(nodes: Mapping[str, SlurmNode]) -> Iterator[GaugeMetricFamily]:
    """Slurm lists the use of every type in GresTypes on every node, also on one that has none of it."""
    totals: dict[tuple[str, ...], float] = {}
    allocated: dict[tuple[str, ...], float] = {}
    for name, node in nodes.items():
        has, used = (parse_gres(node.fields.get(key, "")) for key in ("Gres", "GresUsed"))
        for kind in has + used:
            totals[name, "worker", *kind], allocated[name, "worker", *kind] = has[kind], used[kind]
    labels = ("node", "role", "gres", "type")
    yield gauge("node_gres", "Generic resources that a node has.", labels, totals)
    yield gauge("node_gres_alloc", "Generic resources of a node that jobs hold.", labels, allocated)


def job_gres(jobs: Sequence[RunningJob], listing: str) -> GaugeMetricFamily:
    """`listing` also has the jobs that have ended, each with what it held."""
    held = dict(_JOB_GRES.findall(listing))
    sums: Counter[tuple[str, ...]] = Counter()
    for job in jobs:
        owner = [name.replace("(null)", "") for name in (job.user, job.account, job.qos)]
        for kind, count in parse_gres(held.get(job.number, "")).items():
            sums[*owner, *kind] += count
    labels = ("username", "account", "qos", "gres", "type")
    return gauge("jobs_gres_alloc", "Generic resources that running and suspended jobs hold.", labels, +sums)


def licenses(listing: str) -> Iterator[GaugeMetricFamily]:
    return _columns(_LICENSE_COLUMNS, ("license",), _LICENSE.findall(listing))


def qos(jobs: Sequence[RunningJob], pending: Values) -> Iterator[GaugeMetricFamily]:
    """A QOS whose jobs all wait has zeros, and one without jobs has no series."""
    running: Counter[tuple[str, ...]] = Counter({(name,): 0 for name, _ in pending if name})
    cpus = running.copy()
    for job in jobs:
        if job.state in ("RUNNING", "CONFIGURING") and job.cpus.isdecimal():
            running[job.qos,] += 1
            cpus[job.qos,] += int(job.cpus)
    yield gauge("qos_jobs_running", "Running jobs of a QOS.", ("qos",), running)
    yield gauge("qos_cpus_alloc", "CPUs of the running jobs of a QOS.", ("qos",), cpus)
    yield gauge("qos_jobs_pending", "Pending jobs of a QOS by reason.", ("qos", "reason"), pending)


def shares(listing: str) -> Iterator[GaugeMetricFamily]:
    """sshare indents an account by its depth in the tree."""
    table = [line.strip().split("|") for line in listing.split("\n")]
    return _columns(_SHARE_COLUMNS, ("account", "username", "partition"), table)


def _columns(
    columns: Mapping[str, str], labels: Sequence[str], table: Sequence[Sequence[str]]
) -> Iterator[GaugeMetricFamily]:
    """A gauge for each column after the labels. An empty cell or a word, such as `parent`, has no value."""
    whole = [row for row in table if len(row) == len(labels) + len(columns)]
    for at, (name, description) in enumerate(columns.items(), len(labels)):
        values: defaultdict[tuple[str, ...], float] = defaultdict(float)
        for row in whole:
            if _NUMBER.fullmatch(row[at]):
                values[tuple(row[: len(labels)])] += float(row[at])
        yield gauge(name, description, labels, values)
