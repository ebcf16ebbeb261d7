"""Makes up for the last look that an archive of the first release does not have."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec

from sind_monitoring.archive.format import Manifest
from sind_monitoring.config.model import ClusterSpec, SlurmPorts
from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.realm.state import ClusterRecord, Event
from sind_monitoring.verify.journal import is_boot
from sind_monitoring.verify.model import LOGS, METRICS, Finding
from sind_monitoring.verify.snapshot import Snapshot


def settings(content: bytes, manifest: Manifest) -> Iterator[ClusterSpec]:
    """Yields the cluster's settings if a verdict can use them. The archive opens without them too."""
    with suppress(ValueError, msgspec.DecodeError):
        spec = msgspec.json.decode(content, type=ClusterSpec)
        snapshot(manifest, spec, {})
        yield msgspec.structs.replace(spec, name=manifest.cluster)


def boots(lines: bytes) -> dict[str, float]:
    """When each node first booted, in a piece of the logs."""
    decoded = msgspec.json.Decoder(LogLine).decode_lines(lines)
    return {line.node: line.time / SECOND for line in reversed(decoded) if is_boot(line)}


def snapshot(manifest: Manifest, spec: ClusterSpec, booted: Mapping[str, float]) -> Snapshot:
    """With it a verdict finds the violations that the archive shows, and never passes.

    `booted` has the time of each node's first boot. The archive does not say when the cluster became ready,
    so that is taken to be when the nodes that it began with had booted.
    """
    events = tuple(Event(one.node, one.action, one.time, one.finished) for one in manifest.actions)
    first_actions = {event.node: event.time for event in reversed(events)}
    times = (time for node, time in booted.items() if time < first_actions.get(node, manifest.end))
    record = ClusterRecord(spec, SlurmPorts(), manifest.start, max(times, default=manifest.start), events)
    summary = "the export took no last look at the cluster, so the end of the run is not known"
    evidence = (f"sind {manifest.versions.get('sind', '')[:40]} wrote no last-look.json",)
    gaps = tuple(
        Finding(check, "unknown", "", manifest.end, manifest.end, summary, evidence)
        for check in (LOGS, METRICS)
    )
    # The archive's last scrapes are its best, and `gaps` says that they are not enough.
    return Snapshot(record, manifest.start, {node.name: node.state for node in manifest.nodes}, gaps)
