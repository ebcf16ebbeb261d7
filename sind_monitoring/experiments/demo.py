"""A cluster with a short workload that gives every dashboard something to show."""

from msgspec.structs import replace

from sind_monitoring import bundled
from sind_monitoring.cluster import access
from sind_monitoring.config.load import load
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.errors import NotReadyError
from sind_monitoring.experiments.submitting import submit
from sind_monitoring.experiments.workloads import capacity, plan, reading
from sind_monitoring.experiments.workloads.model import Workload
from sind_monitoring.query.logql import selector
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm.realm import Realm
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.waiting import Deadline

DRAINED = "worker-3"
_FOLDER = bundled.folder("templates") / "demo"


def spec(name: str) -> ClusterSpec:
    return replace(load(str(_FOLDER / "cluster.yaml")), name=name)


def workload(seed: int) -> Workload:
    return reading.read(_FOLDER / "workload.yaml", seed=seed)


def start(realm: Realm, cluster: ClusterSpec, jobs: Workload, deadline: Deadline) -> None:
    """Drains a node under the first job, and leaves the others to a unit on the controller."""
    slurm, where = Slurm(realm, cluster.name), access.target(realm, cluster.name)
    first, *others = plan.make(jobs, capacity.read(slurm, cluster)).submissions
    realm.engine.put_files(where.container, {"train.py": bundled.text("demo/train.py")}, "/data")
    submit(realm.engine, where, [first])

    def runs() -> None:
        if not any(job.running for job in slurm.jobs()):
            raise NotReadyError("it has not started")

    deadline.poll("the demo's first job", runs)
    slurm.set_state([DRAINED], "drain", "demo: fan replacement")
    submit(realm.engine, where, others, unit="demo-workload")


def wait_until_seen(realm: Realm, cluster: str, deadline: Deadline) -> None:
    """Returns once the metrics show the queue, the failed job and the drained node."""
    source, own = metrics(realm), selector(cluster=cluster)
    drained = selector(cluster=cluster, availability="drained")
    signs = {
        "a queue": f"max_over_time(slurm_jobs_pending{own}[1m]) > 1",
        "the failed job": f"slurm_jobs_failed{own} > 0",
        "the drained node": f"sind_slurm_node_availability{drained}",
    }

    def check() -> None:
        for sign, promql in signs.items():
            if not source.instant(promql)["result"]:
                raise NotReadyError(f"the metrics do not show {sign}")

    deadline.poll("the demo's workload", check)
