"""Looks into an image by running a script in it."""

import re
from contextlib import ExitStack

from sind_monitoring import bundled
from sind_monitoring.engine import wire
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import translated
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import ContainerSpec, EngineError
from sind_monitoring.errors import SindError
from sind_monitoring.interrupts import defer_signals

PROBE_LABEL = "sind.image.probe"
TIMEOUT_SECONDS = 60


def run(engine: Engine, image: str, script: str) -> str:
    """The output of a shell script in a container that has no network and is removed afterwards."""
    spec = ContainerSpec(
        "",
        image,
        labels={PROBE_LABEL: "true"},
        entrypoint=("sh", "-c", script),
        command=(),
        user="0:0",
        cap_drop=("ALL",),
        security_opt=("no-new-privileges",),
        read_only=True,
    )
    body = wire.container_body(spec)
    body["Healthcheck"] = {"Test": ["NONE"]}
    # The engine's default log driver may be one that cannot be read back.
    body["HostConfig"]["LogConfig"] = {"Type": "json-file", "Config": {"max-size": "1m"}}
    cleanup = ExitStack()
    try:
        with translated("run a script in it"):
            with defer_signals():
                container = engine.api.create_container_from_config(body)["Id"]
                cleanup.callback(engine.remove, container)
                engine.api.start(container)
            engine.api.wait(container, timeout=TIMEOUT_SECONDS)
            output: bytes = engine.api.logs(container, stderr=False)
    finally:
        with defer_signals():
            cleanup.close()
    return output.decode(errors="replace")


def report(engine: Engine, image: str, name: str) -> str:
    """What images/probe.sh says of a node image."""
    problem = f"cannot look into image {name}"
    remedy = "a node image needs a working sh and the architecture of Docker's host"
    try:
        text = run(engine, image, (bundled.folder("images") / "probe.sh").read_text())
    except EngineError as error:
        raise SindError(problem, remedy, details=str(error)) from error
    if not text.endswith("end\n"):
        raise SindError(problem, remedy, details=text[-500:])
    return text


def facts(text: str, requested: str, reference: str) -> NodeImage:
    def found(pattern: str) -> list[str]:
        return re.findall(f"^{pattern}$", text, re.MULTILINE)

    users: dict[str, tuple[int, int]] = {}
    for name, uid, gid in map(str.split, found(r"user (\S+ [0-9]+ [0-9]+)")):
        users.setdefault(name, (int(uid), int(gid)))
    return NodeImage(
        requested=requested,
        reference=reference,
        slurm_version=next(iter(found(r"(?:version )?slurm\S* ([0-9]+\.[0-9]+\S*).*")), ""),
        plugins=frozenset(found(r"plugin (\S+)")),
        programs=frozenset(found(r"program (\S+)")),
        users=users,
    )
