"""Joins standard input and output to HOST PORT. It ends when the server closes, or soon after the client."""

import os
import socket
import sys
import threading
import time

server = socket.create_connection((sys.argv[1], int(sys.argv[2])), 10)
server.settimeout(None)


def send() -> None:
    while data := os.read(0, 65536):
        server.sendall(data)
    server.shutdown(socket.SHUT_WR)
    time.sleep(30)
    os._exit(0)


threading.Thread(target=send, daemon=True).start()
while data := server.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
