"""A container of FakeDocker, and a connection to a process in one."""

import io
import socket
from dataclasses import dataclass, field
from types import SimpleNamespace


@dataclass
class FakeContainer:
    """`fixed` has each network with its fixed address or "", and `leases` the addresses while it runs.

    `files` is keyed by absolute path. `memory` is for its programs, and is lost when it stops.
    """

    id: str
    name: str
    body: dict
    image_id: str
    fixed: dict
    state: str = "created"
    started: float = 0
    leases: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    memory: dict = field(default_factory=dict)

    @property
    def labels(self):
        return self.body["Labels"]

    @property
    def mounts(self):
        return self.body["HostConfig"]["Mounts"]

    @property
    def alive(self):
        return self.state in ("running", "paused")

    def row(self):
        networks = {
            name: {"IPAddress": self.leases.get(name), "IPAMConfig": {"IPv4Address": address}}
            for name, address in self.fixed.items()
        }
        mounts = [
            {
                "Type": mount["Type"],
                "Source": mount["Source"],
                "Destination": mount["Target"],
                "RW": not mount["ReadOnly"],
            }
            for mount in self.mounts
        ]
        row = {
            "Id": self.id,
            "Names": [f"/{self.name}"],
            "Image": self.body["Image"],
            "ImageID": self.image_id,
        }
        return row | {
            "State": self.state,
            "Labels": self.labels,
            "NetworkSettings": {"Networks": networks},
            "Mounts": mounts,
            "HostConfig": {"NetworkMode": self.body["HostConfig"]["NetworkMode"]},
        }


class _Collector(socket.socket):
    def __init__(self, sent):
        super().__init__(socket.AF_UNIX)
        self.sendall = sent.append


class FakeConnection:
    """What the SDK returns for `socket=True`. `answer` is given the input as a file, and gives all output.

    It is asked at the first read, and if the process `stays`, again whenever that output has been read.
    """

    def __init__(self, answer=None, closed=None, *, stays=False):
        self._sock, self._peer = socket.socketpair()
        self._sent = []
        if stays:  # Its client reads only once it has sent, and a socket holds little.
            self._sock.close()
            self._sock = _Collector(self._sent)
        self._answer, self._closed, self._stays, self._output = answer, closed, stays, None
        self._response = SimpleNamespace(raw=SimpleNamespace(_fp=SimpleNamespace(fp=self)), close=self._close)

    def read(self, size):
        if self._output is None or (self._stays and self._output.tell() == len(self._output.getvalue())):
            with io.BytesIO(self._sent.pop()) if self._stays else self._peer.makefile("rb") as given:
                self._output = io.BytesIO(self._answer(given))
        return self._output.read(size)

    def _close(self):
        self._sock.close()
        self._peer.close()
        if self._closed:
            self._closed()
