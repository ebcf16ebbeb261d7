"""Saves the evidence of a full stack that did not start, before the rollback removes it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from sind_monitoring.errors import SindError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.stack.containers import stack_files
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


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
