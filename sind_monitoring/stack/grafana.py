"""Grafana: open to every visitor, provisioned from files, and cut off from the internet."""

from sind_monitoring.config.model import MIB
from sind_monitoring.engine.types import ContainerSpec, File
from sind_monitoring.render.environment import GENERATED, render
from sind_monitoring.stack.plan import LIVE, Service, StackPlan, data_mount, state_mount
from sind_monitoring.stack.targets import DEFAULT_INTERVAL

HOME_UID = "sind-cluster"
DATASOURCE_UIDS = {"prometheus": "sind-prometheus", "loki": "sind-loki"}

_PROVISIONING = "/etc/grafana/provisioning"
# Outside the data volume, so that a new container has no dashboard of an older one.
_DASHBOARDS = "/etc/grafana/dashboards"
_USER_DASHBOARDS = "grafana"

# Bundled datasource plugins, each of which would be a process.
_UNUSED_PLUGINS = (
    "elasticsearch",
    "grafana-postgresql-datasource",
    "grafana-pyroscope-datasource",
    "influxdb",
    "jaeger",
    "mssql",
    "mysql",
    "opentsdb",
    "stackdriver",
    "tempo",
    "zipkin",
)

SETTINGS = {
    "auth.anonymous": {"enabled": "true", "org_role": "Admin"},
    "auth": {"disable_login_form": "true"},
    # Or admin/admin would reach the API as the server's administrator.
    "auth.basic": {"enabled": "false"},
    "plugins": {
        # Preinstalling stops the bundled datasources to update them, and offline they stay stopped.
        "preinstall_disabled": "true",
        "preinstall_auto_update": "false",
        "plugin_admin_enabled": "false",
        "public_key_retrieval_disabled": "true",
        "disable_plugins": ",".join(_UNUSED_PLUGINS),
    },
    "analytics": {
        "reporting_enabled": "false",
        "check_for_updates": "false",
        "check_for_plugin_updates": "false",
        "feedback_links_enabled": "false",
    },
    "news": {"news_feed_enabled": "false"},
    "security": {"disable_gravatar": "true"},
    "snapshots": {"external_enabled": "false"},
    "dashboards": {"min_refresh_interval": f"{DEFAULT_INTERVAL}s"},
    "users": {"home_page": f"/d/{HOME_UID}"},
    # Compression has been seen to take more memory than the container has.
    "server": {"enable_gzip": "false"},
    "database": {"wal": "true"},
}


def service(plan: StackPlan) -> Service:
    container = ContainerSpec(
        name="",
        image="",
        environment={
            f"GF_{section}_{key}".replace(".", "_").upper(): value
            for section, keys in SETTINGS.items()
            for key, value in keys.items()
        }
        | {"GOMEMLIMIT": "700MiB"},
        mounts=(data_mount(plan.names, "grafana", "/var/lib/grafana"), state_mount(plan.names)),
        memory=1024 * MIB,
        cap_drop=("ALL",),
    )
    files: dict[str, File | str] = {
        f"{_PROVISIONING}/datasources/sind.yml": render(
            "grafana/datasources.yml", names=plan.names, uids=DATASOURCE_UIDS, interval=DEFAULT_INTERVAL
        ),
        f"{_PROVISIONING}/dashboards/sind.yml": render(
            "grafana/provider.yml", folders={"sind": _DASHBOARDS, "custom": f"{LIVE}/{_USER_DASHBOARDS}"}
        ),
        _DASHBOARDS: File(None, 0o755),
        **{f"{_DASHBOARDS}/{name}": text for name, text in plan.dashboards.items()},
    }
    return Service("grafana", container, files)


def live_files(plan: StackPlan) -> dict[str, str]:
    """Grafana reads only JSON files. The note keeps their folder in place while there is none."""
    note = f"{GENERATED} Grafana loads the dashboards of the clusters' files from here.\n"
    return {
        f"{_USER_DASHBOARDS}/{name}": text for name, text in {"README": note, **plan.user_dashboards}.items()
    }
