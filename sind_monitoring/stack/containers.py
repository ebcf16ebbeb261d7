"""Gathers a stack's containers and live files from the modules that are named after its services.

Such a module has `service(plan)`, and `live_files(plan)` if any of its files follow the realm's clusters.
"""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType

from sind_monitoring.engine.types import File
from sind_monitoring.services import STACKS
from sind_monitoring.stack import prometheus
from sind_monitoring.stack.plan import Service, StackPlan


def services(plan: StackPlan) -> list[Service]:
    return [module.service(plan) for module in _modules(plan)]


def live_files(plan: StackPlan) -> dict[str, str]:
    """By path in the state volume's `live` folder, each below the name of the service that reads it."""
    sources = [module.live_files for module in _modules(plan) if hasattr(module, "live_files")]
    return {path: text for source in sources for path, text in source(plan).items()}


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


def _modules(plan: StackPlan) -> list[ModuleType]:
    return [import_module(f"sind_monitoring.stack.{name}") for name in STACKS[plan.kind]]
