"""Loki, which keeps the full stack's logs."""

from sind_monitoring.config.model import MIB
from sind_monitoring.engine.types import ContainerSpec
from sind_monitoring.render.environment import render
from sind_monitoring.services import RETENTION_HOURS, SERVICES
from sind_monitoring.stack.plan import Service, StackPlan, data_mount

_CONFIG = "/etc/loki/loki.yml"
_DATA = "/loki"


def config(*, data: str = _DATA, port: int = SERVICES["loki"].port, grpc_port: int = 9095) -> str:
    return render("loki/loki.yml", data=data, port=port, grpc_port=grpc_port, retention_hours=RETENTION_HOURS)


def service(plan: StackPlan) -> Service:
    container = ContainerSpec(
        name="",
        image="",
        command=(f"-config.file={_CONFIG}",),
        # Unlike Alloy and Prometheus, Loki does not derive this from its container's cap.
        environment={"GOMEMLIMIT": "800MiB"},
        mounts=(data_mount(plan.names, "loki", _DATA),),
        memory=1024 * MIB,
        cap_drop=("ALL",),
    )
    return Service("loki", container, {_CONFIG: config()})
