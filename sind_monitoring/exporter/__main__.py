"""Serve the resource use of a realm's nodes, of their systemd units and of their jobs."""

import argparse
import signal
import sys
import threading

from sind_monitoring.exporter.applies import Applies
from sind_monitoring.exporter.fleet import Fleet
from sind_monitoring.exporter.history import Histories
from sind_monitoring.exporter.job_metrics import JobMetrics
from sind_monitoring.exporter.journal_losses import Losses
from sind_monitoring.exporter.listing import Listing
from sind_monitoring.exporter.meter import Meter
from sind_monitoring.exporter.server import Exporter, Server
from sind_monitoring.exporter.stalls import Stalls


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m sind_monitoring.exporter", description=__doc__)
    parser.add_argument("--address", default="", help="the address to listen on (default: all)")
    parser.add_argument("--port", type=int, default=9341)
    parser.add_argument("--nodes", default="/sind/state/live/exporter/nodes.json", help="the list of nodes")
    parser.add_argument("--cgroups", default="/sys/fs/cgroup", help="where the host's cgroups are mounted")
    parser.add_argument("--proc", default="/proc")
    parser.add_argument("--records", default="/sind/state/nodes", help="where the nodes leave records")
    parser.add_argument(
        "--applies", default="/sind/state/live/applies/latest.json", help="the applies to mark"
    )
    parser.add_argument("--journals", default="/sind/journal", help="where the nodes' journals are")
    options = parser.parse_args()

    # As the first process of a PID namespace it would ignore the signal, and a stop would take ten seconds.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    stalls = Stalls(Listing(options.nodes), Meter(options.cgroups, options.proc), options.proc)
    losses = Losses(Listing(options.nodes), options.journals)
    for watch in (stalls.watch, losses.watch):
        threading.Thread(target=watch, daemon=True).start()
    exporter = Exporter(
        Listing(options.nodes),
        Meter(options.cgroups, options.proc),
        Histories(options.records),
        JobMetrics(options.records),
        Fleet(options.records).samples,
        stalls.samples,
        Applies(options.applies).samples,
        losses.samples,
    )
    with Server((options.address, options.port), exporter) as server:
        print(f"listening on port {server.server_address[1]}", file=sys.stderr, flush=True)
        server.serve_forever(poll_interval=3600)


if __name__ == "__main__":
    main()
