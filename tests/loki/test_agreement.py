"""Both stacks give the same lines for one journal. This needs Docker too."""

import json
from collections import Counter
from dataclasses import replace

from sind_monitoring.query.levels import at_least, classify
from sind_monitoring.query.model import LogFilter, LogLine
from tests.support.journal_corpus import CORPUS
from tests.support.journald import Journals, as_sent, journal_container


def shipped(journals, cluster, node):
    """The node's lines as Alloy would send them, read by journalctl rather than by our reader."""
    for row in journals.shell(f"journalctl -D {cluster}/{node} -o json --all").split("\n")[:-1]:
        fields = json.loads(row)
        if isinstance(fields["MESSAGE"], list):
            fields["MESSAGE"] = bytes(fields["MESSAGE"]).decode()
        time, role = int(fields["__REALTIME_TIMESTAMP"]) * 1000, node.partition("-")[0]
        yield LogLine(time, cluster, node, role, *classify(fields), fields["MESSAGE"])


def test_one_journal_reads_alike_on_both_stacks(loki, engine, images):
    cluster = "agreement"
    with journal_container(engine, images) as container:
        journals = Journals(*container, "/j")
        for node in ("controller", "worker-0"):
            journals.write(f"{cluster}/{node}", [*map(as_sent, CORPUS), "x" * 300_000])
            loki.push(shipped(journals, cluster, node))
        whole = LogFilter(cluster)
        lines = list(journals.logs.lines(whole))
        for wanted in (
            whole,
            replace(whole, nodes=("worker-0",), levels=at_least("warning")),
            replace(whole, units=("slurmctld.service", "mariadb.service"), text="ERROR"),
            replace(whole, text='"größe" `Ü` \\'),
            replace(whole, start=lines[10].time, end=lines[-10].time),
        ):
            lite = list(journals.logs.lines(wanted))
            full = [replace(line, time=line.time // 1000 * 1000) for line in loki.logs().lines(wanted)]
            assert lite
            assert Counter(full) == Counter(lite)
            assert [line.time for line in full] == [line.time for line in lite]
        assert loki.logs().units(whole) == journals.logs.units(whole)
