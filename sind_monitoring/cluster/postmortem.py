"""Saves the evidence of a full stack that did not start, before the rollback removes it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from sind_monitoring.engine.types import File
from sind_monitoring.errors import SindError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.stack import prometheus
from sind_monitoring.stack.containers import live_files, services
from sind_monitoring.stack.plan import StackPlan

REMEDY = (
    "Use --stack lite to do without Alloy, Loki and Grafana, or --keep-on-failure to look at the containers."
)


def save(realm: Realm, plan: StackPlan | None, error: SindError) -> None:
    """Adds to the error where the services' logs and configs are, and what to do."""
    try:
        files = stack_files(plan) if plan else {}
        for name, container in realm.inventory().services.items():
            files[f"{name}/output.log"] = realm.engine.logs(container.id, None) + "\n"
        folder = Path(tempfile.mkdtemp(prefix=f"sind-{realm.name}-stack-"))
        write_files(folder, files)
        error.add_note(f"The services' logs and configs are in {folder}.")
    except (OSError, SindError) as failure:
        error.add_note(f"The services' logs and configs could not be saved: {failure}")
    error.add_note(REMEDY)


def stack_files(plan: StackPlan) -> dict[str, str]:
    """Every generated file: a service's by `<service>/<path in its container>`, the rest under `live/`."""
    files = {f"live/{path}": text for path, text in live_files(plan).items()}
    for service in services(plan):
        files |= texts(service.name, service.files)
    if prometheus.route_names(plan):
        files |= texts("prometheus", prometheus.forwarding_files(plan))
    return files


def texts(folder: str, files: Mapping[str, File | str]) -> dict[str, str]:
    """Those of a container's files that are text, moved below `folder`."""
    contents = {path: file if isinstance(file, str) else file.content for path, file in files.items()}
    return {f"{folder}{path}": text for path, text in contents.items() if text and isinstance(text, str)}


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
