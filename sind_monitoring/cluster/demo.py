"""A cluster with a short workload that gives every dashboard something to show."""

import random
import shlex
from dataclasses import dataclass
from pathlib import Path

from sind_monitoring import bundled
from sind_monitoring.config.load import parse
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.query.logql import selector
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm.realm import Realm
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.waiting import Deadline

ACCOUNTS = {"alice": "physics", "bob": "physics", "carol": "biology", "dave": "chemistry"}
DRAINED = "worker-3"

SLURM = """\
SchedulerParameters=batch_sched_delay=0,bf_interval=5,sched_interval=2
PartitionName=short Nodes=worker-[2-3] MaxTime=5
"""


@dataclass(frozen=True)
class Job:
    """`memory` is in MiB, and `delay` is the seconds until the job is submitted."""

    user: str
    name: str
    script: str
    memory: int = 40
    options: tuple[str, ...] = ()
    delay: int = 0

    @property
    def command(self) -> str:
        flags = [f"--job-name={self.name}", f"--mem={self.memory}", "--time=3", "--output=/tmp/%x-%j.out"]
        return shlex.join(
            ["runuser", "-u", self.user, "--", "sbatch", *flags, *self.options, "--wrap", self.script]
        )


def spec(name: str) -> ClusterSpec:
    content = {
        "kind": "Cluster",
        "name": name,
        "monitoring": {"interval": "2s"},
        "nodes": ["controller", "db", {"role": "worker", "count": 4, "cpus": 2}],
        "users": [{"name": user, "accounts": [account]} for user, account in ACCOUNTS.items()],
        "slurm": {"main": SLURM},
    }
    return parse(content, origin="the demo", base=Path())


def workload(seed: int) -> list[Job]:
    """About two minutes of jobs. No more than two of them keep a core busy at a time."""
    dice = random.Random(seed)

    def burn(seconds: int) -> str:
        return f"timeout {seconds} sh -c 'while :; do :; done' || true"

    def hoard(steps: int, seconds: int) -> str:
        # tail holds a line in memory until it ends.
        grow = f"for step in $(seq {steps}); do head -c 12M /dev/zero; sleep 1; done"
        return f"{{ {grow}; sleep {seconds}; }} | tail -n 1 >/dev/null"

    def nap() -> str:
        return f"sleep $(({dice.randint(7, 10)} + ${{SLURM_ARRAY_TASK_ID:-0}} * {dice.randint(2, 5)} % 7))"

    def train(steps: int) -> str:
        program = bundled.text("demo/train.py")
        return shlex.join(["srun", "python3", "-c", program, str(steps)])

    jobs = [
        Job("dave", "checkpoint", f"sleep {dice.randint(9, 12)}", 120, (f"--nodelist={DRAINED}",)),
        Job("alice", "cpu-hog", burn(dice.randint(50, 60)), 60, ("--cpus-per-task=2",)),
        Job("carol", "memory-hog", hoard(dice.randint(16, 20), 60), 300),
        Job("bob", "typo", "srun ./simulte"),
        Job("alice", "train", train(dice.randint(140, 170)), 60, ("--nodes=2",)),
        Job("bob", "sweep", nap(), 60, ("--array=1-9",), delay=4),
        Job("dave", "on-hold", "true", options=("--hold",), delay=4),
        Job("carol", "align", hoard(dice.randint(5, 7), 12), 150, delay=12),
        Job("dave", "screen", nap(), 80, ("--array=1-6", "--partition=short"), delay=20),
        Job("bob", "relax", burn(dice.randint(12, 16)), 60, delay=28),
        Job("carol", "fold", nap(), 100, ("--array=1-8",), delay=50),
    ]
    return sorted(jobs, key=lambda job: job.delay)


def start(realm: Realm, cluster: str, seed: int) -> None:
    """Submits the first jobs, drains a node, and leaves the later jobs to a unit on the controller."""
    jobs = workload(seed)
    first, *others = (job.command for job in jobs if not job.delay)
    script = [
        "cd /tmp",
        first,
        # The node is drained under a job, so that it is draining at first.
        f'until [ -n "$(squeue -h -t running -w {DRAINED})" ]; do sleep 0.2; done',
        f"scontrol update nodename={DRAINED} state=drain reason='demo: fan replacement'",
        *others,
    ]
    later, elapsed = [], 0
    for job in jobs:
        if job.delay:
            later += [f"sleep {job.delay - elapsed}", job.command]
            elapsed = job.delay
    script += [
        f"printf '%s\\n' {shlex.join(later)} >/run/demo-workload.sh",
        "systemd-run --quiet --unit=demo-workload --working-directory=/tmp sh /run/demo-workload.sh",
    ]
    outcome = Slurm(realm, cluster, seconds=120).run("sh", "-ec", "\n".join(script))
    if outcome.code:
        raise SindError(
            f"the demo's workload does not start: {outcome.complaint}",
            f"remove its cluster with sind delete cluster {cluster}",
        )


def wait_until_seen(realm: Realm, cluster: str, deadline: Deadline) -> None:
    """Returns once the metrics show the queue, the failed job and the drained node."""
    source, own = metrics(realm), selector(cluster=cluster)
    signs = {
        "a queue": f"max_over_time(slurm_jobs_pending{own}[1m]) > 1",
        "the failed job": f"slurm_jobs_failed{own} > 0",
        "the drained node": f"slurm_nodes_drained{own} > 0",
    }

    def check() -> None:
        for sign, promql in signs.items():
            if not source.instant(promql)["result"]:
                raise NotReadyError(f"the metrics do not show {sign}")

    deadline.poll("the demo's workload", check)
