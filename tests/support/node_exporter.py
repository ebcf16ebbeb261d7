"""Debian's node_exporter, and a sample sysfs tree for it to read."""

import re
import threading
import time
from contextlib import contextmanager

from testcontainers.core.container import DockerContainer

from tests.support.images import with_other_programs


def ethtool_series(stat):
    """The series that the ethtool collector makes of a line of `ethtool -S`."""
    words = {"rx": "received", "tx": "transmitted"}
    return "node_ethtool_" + re.sub(r"[^_]+", lambda word: words.get(word[0], word[0]), stat)


class Adapter:
    """A 100 Gb/s adapter with one port in a sample sysfs tree. `rates` is its counters' growth a second."""

    PAST = 10**6

    def __init__(self, sysfs, name, firmware, state, rates):
        self.folder = sysfs / "class/infiniband" / name
        self.rates = rates
        self.grown = dict.fromkeys(rates, 0)
        self._write("", {"fw_ver": firmware, "board_id": "SAMPLE_1", "hca_type": "MT4123"})
        link = {"link_layer": "Ethernet", "phys_state": "5: LinkUp", "rate": "100 Gb/sec (4X EDR)"}
        self._write("ports/1", link | {"state": state})
        for folder in ("counters", "hw_counters"):
            (self.folder / "ports/1" / folder).mkdir()
        self._count(0)

    def _write(self, folder, files):
        """A reader never sees half a file."""
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (self.folder / "draft").write_text(f"{value}\n")
            (self.folder / "draft").rename(self.folder / folder / name)

    def _count(self, seconds):
        self.grown = {path: int(rate * seconds) for path, rate in self.rates.items()}
        self._write("ports/1", {path: self.PAST + count for path, count in self.grown.items()})

    @contextmanager
    def counting(self):
        began, done = time.monotonic(), threading.Event()

        def count():
            while not done.wait(0.1):
                self._count(time.monotonic() - began)

        thread = threading.Thread(target=count)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def container(images, name, network, sysfs):
    """The ethtool collector takes only the interfaces' names from sysfs, and asks the kernel for the rest."""
    (sysfs / "class/net/eth0").mkdir(parents=True)
    collectors = ["--collector.disable-defaults", "--collector.infiniband", "--collector.ethtool"]
    command = ["prometheus-node-exporter", *collectors, "--path.sysfs=/sample"]
    made = DockerContainer(with_other_programs(images), command=command, name=name)
    return made.with_kwargs(network=network).with_volume_mapping(str(sysfs), "/sample")
