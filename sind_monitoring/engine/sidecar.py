"""A container that lives only as long as this process holds on to it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from sind_monitoring.engine import wire
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import translated
from sind_monitoring.engine.process import Stream
from sind_monitoring.engine.types import ContainerSpec
from sind_monitoring.interrupts import defer_signals

HEARTBEAT_SECONDS = 10
SILENCE_SECONDS = 120


@contextmanager
def sidecar(engine: Engine, spec: ContainerSpec) -> Iterator[str]:
    """Yields the id of a running container to run commands in. The image needs bash.

    Its main process only reads our end of a connection. When we die, even by SIGKILL, it reads the end of
    the input, and the engine removes it. The heartbeat covers a client that vanishes from the network.
    """
    idle = ("bash", "-c", f"while read -r -t {SILENCE_SECONDS}; do :; done")
    body = wire.container_body(replace(spec, entrypoint=idle, command=()))
    body.update(OpenStdin=True, StdinOnce=True, AttachStdin=True)
    # It still gets an empty network namespace. Docker's own set-up of one takes a third of the start.
    body["NetworkDisabled"] = not spec.network
    body["HostConfig"]["AutoRemove"] = True
    done = threading.Event()
    cleanup = ExitStack()
    try:
        with defer_signals(), translated(f"start container {spec.name or spec.image}"):
            container = engine.api.create_container_from_config(body, spec.name or None)["Id"]
            cleanup.callback(engine.remove, container)
            stream = Stream(engine.api.attach_socket(container, {"stdin": 1, "stdout": 1, "stream": 1}))
            cleanup.callback(stream.close)
            cleanup.callback(done.set)
            engine.api.start(container)
        threading.Thread(target=_beat, args=(stream, done), daemon=True).start()
        yield container
    finally:
        with defer_signals():
            cleanup.close()


def _beat(stream: Stream, done: threading.Event) -> None:
    while not done.wait(HEARTBEAT_SECONDS) and stream.send(b"\n"):
        pass
