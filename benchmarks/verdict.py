"""`sind verify` against `sind status`, and a monitored test's whole loop against an unmonitored one."""

import statistics

from benchmarks.harness import median_time, ratio, realm, timed
from tests.support.sind import Sind

CLUSTER = {"nodes": ["controller", {"worker": 2}]}
MONITORED = ("--monitoring", "--stack", "lite")
ROUNDS = 5


def loop(sind: Sind, *flags: str) -> None:
    sind.create(CLUSTER, *flags)
    sind.sh("srun true")
    if flags:
        sind.run("verify")
    sind.run("delete", "cluster")


def main() -> None:
    with realm() as sind:
        sind.create(CLUSTER, *MONITORED)
        sind.sh("srun true")
        verify, status = (median_time(lambda name=name: sind.run(name), 7) for name in ("verify", "status"))
        ratio("sind verify", verify, status, 3)
        sind.destroy()
        rounds = [(timed(lambda: loop(sind, *MONITORED)), timed(lambda: loop(sind))) for _ in range(ROUNDS)]
    monitored, bare = map(statistics.median, zip(*rounds, strict=True))
    ratio("create, one job, verify and delete", monitored, bare, 1.9)


if __name__ == "__main__":
    main()
