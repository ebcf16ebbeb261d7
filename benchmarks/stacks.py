"""The full stack beside the lite one: the time to create a cluster, and until a line can be searched for.

It takes the full stack's images from the SIND_IMAGE_<SERVICE> variables, where those are set.
"""

import secrets
import statistics
import sys
import time
from collections import defaultdict
from functools import partial

from benchmarks.harness import median_time, ratio, realm, timed
from sind_monitoring.engine.client import Engine
from sind_monitoring.query.logs import open_logs
from sind_monitoring.query.merged import MergedLogs
from sind_monitoring.query.model import LogFilter
from sind_monitoring.realm.realm import Realm
from tests.support.sind import Sind

CLUSTER = {"monitoring": True, "nodes": ["controller", {"worker": 2}]}
RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
LINES = 9


def until_searchable(sind: Sind) -> dict[str, float]:
    """From a line's time stamp to the first answer that holds it, in what sind reads and in Loki alone."""
    live = Realm(Engine.connect(), sind.realm)
    with open_logs(live, live.inventory()) as logs:
        sources = {"sind": logs, "loki": logs.loki} if isinstance(logs, MergedLogs) else {"sind": logs}
        logs.sources()
        delays = defaultdict(list)
        for name in list(sources) * LINES:
            text = secrets.token_hex(8)
            live.engine.run(f"{sind.realm}-default-worker-0", ["logger", text])
            while not (found := list(sources[name].lines(LogFilter("default", text=text)))):
                time.sleep(0.02)
            delays[name].append(time.time() - found[0].time / 1e9)
    return {name: statistics.median(values) for name, values in delays.items()}


def main() -> None:
    creates = defaultdict(list)
    for run in range(RUNS):
        for stack in ("lite", "full"):
            with realm() as sind:
                creates[stack].append(timed(partial(sind.create, CLUSTER, "--stack", stack)))
                if run == 0:
                    for source, seconds in until_searchable(sind).items():
                        print(f"{stack}: a line is found by {source} after {seconds:.2f} s")
                    print(f"{stack}: get logs takes {median_time(partial(sind.run, 'get', 'logs'), 5):.2f} s")
    print({stack: [round(seconds, 1) for seconds in times] for stack, times in creates.items()})
    full, lite = (statistics.median(creates[stack]) for stack in ("full", "lite"))
    ratio("create, full stack against lite", full, lite, 1.5)


if __name__ == "__main__":
    main()
