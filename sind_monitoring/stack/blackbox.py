"""The blackbox exporter, through which the lite stack's Prometheus probes."""

from sind_monitoring.config.model import MIB
from sind_monitoring.engine.types import ContainerSpec, Mount
from sind_monitoring.realm.names import JOURNAL_MOUNT
from sind_monitoring.render.environment import render
from sind_monitoring.services import SERVICES
from sind_monitoring.stack.plan import QUICK_DNS, Service, StackPlan

_CONFIG = "/etc/blackbox/blackbox.yml"


def service(plan: StackPlan) -> Service:
    container = ContainerSpec(
        name="",
        image="",
        command=(
            f"--config.file={_CONFIG}",
            f"--web.listen-address=:{SERVICES['blackbox'].port}",
            # By default each probe writes six lines.
            "--log.prober=error",
        ),
        dns_options=QUICK_DNS,
        # Unread, and unreadable to its user. Without subpaths no other container mounts the volume, and
        # `docker volume prune` would take the lite stack's logs.
        mounts=(Mount(plan.names.journal_volume, JOURNAL_MOUNT, read_only=True),),
        memory=256 * MIB,
        cap_drop=("ALL",),
    )
    return Service("blackbox", container, {_CONFIG: render("blackbox/blackbox.yml")})
