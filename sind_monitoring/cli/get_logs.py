"""`sind get logs`."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import click

from sind_monitoring.cli import streams
from sind_monitoring.cli.common import (
    WHOLE_REALM,
    App,
    Duration,
    cluster_argument,
    cluster_of,
    output_option,
    pass_app,
    tail_option,
)
from sind_monitoring.cli.help import Command
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.query import search
from sind_monitoring.query.formats import Columns, as_json
from sind_monitoring.query.levels import at_least
from sind_monitoring.query.model import SECOND, LogFilter, LogLine, Logs
from sind_monitoring.text import timestamp


@click.command(cls=Command)
@cluster_argument(WHOLE_REALM)
@click.option(
    "--node", "nodes", multiple=True, metavar="NODES", help="Only these nodes; ranges work, but not *."
)
@click.option("--unit", "units", multiple=True, metavar="UNIT", help="Only this systemd unit; repeatable.")
@click.option(
    "--level", metavar="LEVEL", help="This level or worse: crit, err, warning, notice, info, debug."
)
@click.option("--grep", "text", default="", metavar="TEXT", help="Only lines with this text, in any case.")
@click.option("--since", type=Duration(), help="How far back to look.")
@tail_option("lines")
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@output_option
@pass_app
def logs(
    app: App,
    cluster: str | None,
    nodes: tuple[str, ...],
    units: tuple[str, ...],
    level: str | None,
    text: str,
    since: float | None,
    tail: int | None,
    follow: bool,
    output: str,
) -> None:
    """Show the journals of a cluster or the whole realm, merged in time order.

    Those of deleted nodes stay for seven days. JSON has one object per line.

    $ sind get logs --level err --since 10m
    """
    from sind_monitoring.query.logs import open_logs
    from sind_monitoring.realm.choice import named_cluster

    levels = () if level is None else at_least(level)
    wanted = search.log_filter(named_cluster(cluster_of(nodes, cluster)) or "", nodes, units, levels, text)
    realm = app.realm()
    inventory = realm.inventory()
    if since is not None:
        wanted = replace(wanted, start=max(0, round((realm.now(inventory) - since) * SECOND)))
    unmonitored = search.unmonitored(inventory, wanted.cluster)
    if unmonitored and realm.stack(inventory) is None:
        raise InputError(unmonitored)
    with open_logs(realm, inventory) as source:
        search.check_sources(source, inventory, wanted)
        if unmonitored:
            log.warning("%s; the lines below are from an earlier cluster of that name", unmonitored)
        titles = [
            f"{node}.{watched.name}"
            for watched in realm.monitored(inventory)
            for node in watched.nodes
            if wanted.cluster in ("", watched.name) and node in (wanted.nodes or [node])
        ]
        format_line = (
            as_json if output == "json" else Columns(titles, wanted.units, colour=sys.stdout.isatty())
        )
        (_follow if follow else _show)(source, wanted, tail, format_line)


def _show(source: Logs, wanted: LogFilter, tail: int | None, format_line: Callable[[LogLine], str]) -> None:
    if tail is None:
        count = _print(map(format_line, source.lines(wanted)))
    else:
        count = _print(map(format_line, _last(source, wanted, tail)))
    if count != tail:
        _report_gaps(source, wanted)
    if count and len(wanted.units) < 2:
        return
    unknown = search.unknown_units(source, wanted)
    for sentence in unknown:
        log.warning("%s", sentence)
    if not count and not unknown and tail != 0:
        log.info("No lines match.")


def _follow(source: Logs, wanted: LogFilter, tail: int | None, format_line: Callable[[LogLine], str]) -> None:
    for sentence in search.unknown_units(source, wanted):
        log.warning("%s", sentence)
    if tail == 0:
        wanted = replace(wanted, start=time.time_ns())
    elif tail and len(last := _last(source, wanted, tail)) == tail:
        wanted = replace(wanted, start=last[0].time)
    _report_gaps(source, wanted)
    with streams.while_read():
        _print(map(format_line, source.follow(wanted)), flush=True)


def _last(source: Logs, wanted: LogFilter, count: int) -> list[LogLine]:
    return list(source.lines(wanted, limit=count, newest_first=True))[::-1]


def _print(lines: Iterable[str], *, flush: bool = False) -> int:
    # Straight to the bytes: click.echo would flush each line, and the locale may not be UTF-8.
    out, count = sys.stdout.buffer, 0
    for line in lines:
        out.write(f"{line}\n".encode(errors="replace"))
        count += 1
        if flush:
            out.flush()
    out.flush()
    return count


def _report_gaps(source: Logs, wanted: LogFilter) -> None:
    for gap in source.gaps(wanted):
        log.warning(
            "%s.%s filled its journal, which dropped %d lines from before %s",
            *(gap.node, gap.cluster, gap.entries, timestamp(gap.until)),
        )
