"""A cluster's jobs from given records and queues, without a cluster."""

from contextlib import nullcontext
from types import SimpleNamespace

from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.exporter.history_lines import ENDED
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.query.jobs.logged import Logged
from sind_monitoring.query.jobs.slurm import Accounted
from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.slurm.client import SlurmSilentError

SILENT = None


class FakeJobs(Jobs):
    """Its slurmctld gives the next of `queues` after each sleep, and the last from then on.

    `log` is what its daemons have logged since they started, as time, node and message. None is no log.
    `accounted` are the runs in its database.
    """

    def __init__(self, recorded, *queues, spec=None, cgroup_version=1, log=(), accounted=()):
        engine = SimpleNamespace(host=SimpleNamespace(cgroup_version=cgroup_version))
        self.realm, self.cluster, self.nodes, self.monitored = (
            SimpleNamespace(engine=engine),
            "dev",
            [],
            False,
        )
        self.record = SimpleNamespace(created=0, spec=spec or ClusterSpec())
        self.recorded, self.queues, self.now = recorded, queues or [[]], 0
        self.log, self.accounted = log, accounted

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.queues = self.queues[1:] or self.queues

    def _queue(self, numbers, *, ended=True, brief=False):
        if self.queues[0] is SILENT:
            raise SlurmSilentError("no answer")
        return [each for each in self.queues[0] if ended or each.state not in ENDED]

    def _accounted(self, numbers):
        return Accounted(list(self.accounted))

    def _present(self):
        return nullcontext()

    def _logged(self, *workers):
        nodes = ("controller", *workers) if self.log is not None else ()
        lines = [*((0, node, "slurmd version 26.05.5 started") for node in nodes), *(self.log or ())]
        return Logged(
            LogLine(round(time * SECOND), "dev", node, "", "", "info", message)
            for time, node, message in lines
            if node in nodes
        )

    def _show(self, *what):
        return ""

    def _recorded(self, *, workloads=False):
        return self.recorded
