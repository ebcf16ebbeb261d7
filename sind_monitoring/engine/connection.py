"""Finds the engine, as the docker command would."""

import os

import docker
from docker.errors import DockerException

from sind_monitoring.engine.faults import root_cause, translated
from sind_monitoring.engine.types import EngineError, Host

OLDEST_API = (1, 41)
POOL_SIZE = 32
# A busy host can take over a minute to start or remove a container.
PATIENCE_SECONDS = 300


def connect() -> docker.APIClient:
    _check_context()
    where = os.environ.get("DOCKER_HOST") or "its default address"
    try:
        api: docker.APIClient = docker.from_env(
            timeout=PATIENCE_SECONDS, max_pool_size=POOL_SIZE, use_ssh_client=True
        ).api
    except (DockerException, OSError, ValueError) as error:
        cause = root_cause(error)
        remedy = "install and start Docker, or point DOCKER_HOST at it"
        if "Permission denied" in cause:
            remedy = "join the docker group, or run as a user who may use Docker"
        elif where.startswith("ssh:") and "paramiko" in str(error):
            cause, remedy = "ssh:// needs paramiko", "install sind-monitoring[ssh]"
        raise EngineError(f"cannot reach Docker at {where}: {cause}", remedy) from error
    if api_version(api) < OLDEST_API:
        raise EngineError(f"Docker's API {api.api_version} is too old", "use Docker 20.10 or later")
    return api


def describe(api: docker.APIClient) -> Host:
    with translated("ask Docker about its host"):
        info = api.info()
    return Host(
        version=info["ServerVersion"],
        api_version=api_version(api),
        cgroup_version=int(info.get("CgroupVersion") or 1),
        security_options=tuple(info.get("SecurityOptions") or ()),
        operating_system=info.get("OperatingSystem") or "",
        root_dir=info.get("DockerRootDir") or "",
        remote=not api.base_url.startswith(("http+docker://localhost", "http+docker://localnpipe")),
        cpus=int(info.get("NCPU") or 0),
    )


def _check_context() -> None:
    """The SDK answers an unknown context with the local engine, which is not the one that was meant."""
    name = os.environ.get("DOCKER_CONTEXT")
    if name and not os.environ.get("DOCKER_HOST") and docker.ContextAPI.get_context(name) is None:
        raise EngineError(f'DOCKER_CONTEXT names no context: "{name}"', "see docker context ls")


def api_version(api: docker.APIClient) -> tuple[int, ...]:
    return tuple(int(part) for part in api.api_version.split("."))
