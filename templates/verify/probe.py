"""Probes each ADDRESS:PORT[/PATH] at once, as the stack does, and prints those that answer well."""

import contextlib
import socket
import sys
import threading

SECONDS = 5


def probe(target: str) -> None:
    place, slash, path = target.partition("/")
    address, port = place.split(":")
    with contextlib.suppress(OSError), socket.create_connection((address, int(port)), SECONDS) as link:
        if slash:
            link.sendall(f"GET /{path} HTTP/1.1\r\nHost: {place}\r\nConnection: close\r\n\r\n".encode())
        # Slurm logs an error if the answer is not read to its end.
        if not slash or link.makefile("rb").read().startswith(b"HTTP/1.1 2"):
            sys.stdout.write(f"{target}\n")


for target in sys.argv[1:]:
    threading.Thread(target=probe, args=(target,)).start()
