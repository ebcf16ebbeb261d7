"""The log half of the Alloy double: a reader of systemd's journal for each component, and a Loki writer."""

import json
import threading
import time
from collections import Counter
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from alloy_config import relabel
from double_server import log
from systemd import _reader


class Writer:
    """Retries for ever, and tells of that only in its counters."""

    def __init__(self, endpoint, labels):
        self.url = endpoint.attributes["url"]
        self.labels = labels
        self.headers = {"Content-Type": "application/json"}
        if tenant := endpoint.attributes.get("tenant_id"):
            self.headers["X-Scope-OrgID"] = tenant
        for block in endpoint.all("authorization"):
            token = Path(block.attributes["credentials_file"]).read_text()
            self.headers["Authorization"] = f"{block.attributes['type']} {token}"
        self.counters = Counter()
        self._lock = threading.Lock()

    def send(self, streams):
        streams = [{**one, "stream": self.labels | one["stream"]} for one in streams]
        body = json.dumps({"streams": streams}).encode()
        with self._lock:
            self.counters["loki_write_request_size_bytes_count"] += 1
            while True:
                try:
                    status = urlopen(Request(self.url, body, self.headers), timeout=10).status
                except OSError as error:
                    status = error.code if isinstance(error, HTTPError) else -1
                self.counters["loki_write_request_duration_seconds_count"] += 1
                if 0 < status < 500 and status != 429:
                    return
                self.counters["loki_write_batch_retries_total"] += 1
                time.sleep(0.5)


class Reader(threading.Thread):
    """Like the real one, it opens its folder once, and saves its position before its lines are delivered."""

    def __init__(self, component, arguments, storage):
        super().__init__(daemon=True)
        self.component = component
        self.arguments = arguments
        self.position = Path(storage, component, "positions.yml")
        self.position.parent.mkdir(parents=True, exist_ok=True)
        self.healthy = True
        self.stopped = False

    def complain(self, message, error):
        log("error", message, component_path="/", component_id=self.component, err=error)

    def die(self):
        """What a bad journal entry does: the reader ends, and goes on calling itself healthy."""
        self.stopped = True
        self.complain("unable to follow journal", "failed to iterate journal: bad message")

    def run(self):
        try:
            journal = _reader._Reader(flags=0, path=self.arguments["path"])
        except OSError as error:
            self.healthy = False
            self.complain("error creating journal tailer", f"failed to open journal in directory: {error}")
            return
        with journal:
            journal.fileno()
            if self.position.exists():
                journal.seek_cursor(self.position.read_text())
            while not self.stopped:
                streams = []
                while len(streams) < 1000 and not self.stopped and journal._next():
                    streams += self._stream(journal)
                    cursor = journal._get_cursor()
                if not streams:
                    journal.wait(200_000)
                    continue
                self.position.write_text(cursor)
                for writer in self.arguments["forward_to"]:
                    writer.send(streams)

    def _stream(self, journal):
        fields = {
            f"__journal_{name.lower()}": (value[-1] if isinstance(value, list) else value).decode(
                errors="replace"
            )
            for name, value in journal._get_all().items()
        }
        if "__journal_message" not in fields:
            return []
        labels = {"job": self.component, **self.arguments.get("labels", {}), **fields}
        labels = relabel(labels, self.arguments.get("relabel_rules", []))
        stream = {name: value for name, value in labels.items() if not name.startswith("__")}
        return [
            {"stream": stream, "values": [[f"{journal._get_realtime()}000", fields["__journal_message"]]]}
        ]
