"""Measures the link between two nodes.

Only what a busy host does not change is judged: lost packets, and the kernel's shortest round trip.
"""

from __future__ import annotations

import select
import socket
import struct
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from sind_monitoring.agent.checks.model import Pair

PROBES = 1000
# Few enough at a time that no socket's buffer overflows, however long its reader has to wait for a CPU.
BURST = 20
CONNECT_SECONDS = 8
SILENCE_SECONDS = 30
# After this long and this many lost probes, the rest are not sent.
PROBE_SECONDS, PLAINLY_LOSSY = 5, 50
LOOKUPS = 5
STREAM_BYTES = 8 * 1024**2
STREAM_SECONDS = 1

MOST_LOSS = 0.01
MOST_RETRANSMITTED = 0.03
LONGEST_ROUND_TRIP = 0.005

_PROBE = struct.Struct("!?I")  # whether it only marks the end of a burst, and its number
# From Linux's struct tcp_info, in the order of the fields below.
_TCP_INFO = struct.Struct("=100xI16xQ20xI4xI56xI")


class _Sent(NamedTuple):
    retransmitted: int
    acknowledged_bytes: int
    shortest_microseconds: int
    segments: int
    needless: int


class Listener:
    def __init__(self, address: str = "") -> None:
        self.streams = socket.create_server((address, 0))
        self.probes = socket.socket(type=socket.SOCK_DGRAM)
        self.probes.bind((address, 0))
        self.ports = [self.streams.getsockname()[1], self.probes.getsockname()[1]]

    def serve(self) -> None:
        """Echoes probes and swallows streams, for ever."""
        while True:
            for ready in select.select([self.streams, self.probes], [], [])[0]:
                with suppress(OSError):
                    if ready is self.probes:
                        self.probes.sendto(*self.probes.recvfrom(_PROBE.size, socket.MSG_DONTWAIT))
                    else:
                        threading.Thread(target=_swallow, args=self.streams.accept()[:1], daemon=True).start()

    def close(self) -> None:
        self.streams.close()
        self.probes.close()


def _swallow(stream: socket.socket) -> None:
    with stream, suppress(OSError):
        while stream.recv(1 << 18):
            pass


def measure(source: str, target: str, stream_port: int, probe_port: int) -> Pair:
    try:
        address = _address(target)
        with socket.create_connection((address, stream_port), CONNECT_SECONDS) as stream:
            loss = _loss((address, probe_port))
            seconds = _stream(stream)
            info = stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
    except OSError as problem:
        return Pair(source, target, f"cannot be reached: {problem.strerror or problem}")
    sent = _Sent(*_TCP_INFO.unpack(info.ljust(_TCP_INFO.size, b"\0")))
    again = round(max(0, sent.retransmitted - sent.needless) / max(1, sent.segments), 4)
    trip = sent.shortest_microseconds / 1e6
    speed = round(sent.acknowledged_bytes / seconds)
    return Pair(source, target, problem_of(loss, again, trip), loss, again, trip, speed)


def problem_of(loss: float, retransmitted: float, round_trip: float) -> str:
    if loss >= MOST_LOSS:
        return f"loses {loss:.1%} of its packets"
    if retransmitted >= MOST_RETRANSMITTED:
        return f"retransmits {retransmitted:.1%} of its segments"
    if round_trip >= LONGEST_ROUND_TRIP:
        return f"takes {round_trip * 1000:.0f} ms for a round trip"
    return ""


def _address(name: str) -> str:
    """A node that loses packets loses those to its resolver too."""
    for _ in range(LOOKUPS - 1):
        with suppress(socket.gaierror):
            return socket.gethostbyname(name)
    return socket.gethostbyname(name)


def _loss(address: tuple[str, int]) -> float:
    """A probe is lost, and not just late, when a mark that was sent after it has come back."""
    echoed: set[tuple[bool, int]] = set()
    sent, lost, end = 0, 0, time.monotonic() + PROBE_SECONDS
    with socket.socket(type=socket.SOCK_DGRAM) as probes:
        probes.connect(address)
        while sent < PROBES and (lost < PLAINLY_LOSSY or time.monotonic() < end):
            for number in range(sent, sent + BURST):
                _send(probes, False, number)
            sent += BURST
            _await_mark(probes, sent, echoed)
            lost = sent - sum(not mark for mark, _ in echoed)
    return round(lost / sent, 4)


def _await_mark(probes: socket.socket, number: int, echoed: set[tuple[bool, int]]) -> None:
    pause, waited = 0.01, 0.0
    while waited < SILENCE_SECONDS:
        _send(probes, True, number)
        while select.select([probes], [], [], 0 if (True, number) in echoed else pause)[0]:
            echoed.add(_PROBE.unpack(probes.recv(_PROBE.size).ljust(_PROBE.size, b"\0")))
        if (True, number) in echoed:
            return
        waited, pause = waited + pause, min(2 * pause, 1)
    raise TimeoutError(f"no probe came back for {SILENCE_SECONDS}s")


def _send(probes: socket.socket, mark: bool, number: int) -> None:
    with suppress(PermissionError):  # This node's own firewall has dropped it.
        probes.send(_PROBE.pack(mark, number))


def _stream(stream: socket.socket) -> float:
    """Returns how long it took."""
    began, block, left = time.monotonic(), bytes(1 << 16), STREAM_BYTES
    stream.settimeout(STREAM_SECONDS)
    with suppress(socket.timeout):
        while left > 0 and time.monotonic() < began + STREAM_SECONDS:
            left -= stream.send(block)
        stream.shutdown(socket.SHUT_WR)
        stream.recv(1)
    return time.monotonic() - began
