"""The public Python API. See docs/reference/python.md.

Its names are imported on first use, because pytest loads this package for the plugin in every run.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sind_monitoring.agent.checks.model import Validation
    from sind_monitoring.api.cluster import Cluster
    from sind_monitoring.api.experiments import compare
    from sind_monitoring.api.results import CommandError, Result, Sample
    from sind_monitoring.api.sites import import_site
    from sind_monitoring.errors import InputError, SindError
    from sind_monitoring.experiments.model import Comparison, Run, WorkloadResult
    from sind_monitoring.operations.apply.model import Difference
    from sind_monitoring.operations.health.model import Health, Incident, WorkerHealth
    from sind_monitoring.query.jobs.model import Job
    from sind_monitoring.query.model import LogLine
    from sind_monitoring.site_import.result import ImportedSite
    from sind_monitoring.stack.alert_history import Alert
    from sind_monitoring.status.model import Status
    from sind_monitoring.verify.model import Finding, Verdict

__all__ = [
    "Alert",
    "Cluster",
    "CommandError",
    "Comparison",
    "Difference",
    "Finding",
    "Health",
    "ImportedSite",
    "Incident",
    "InputError",
    "Job",
    "LogLine",
    "Result",
    "Run",
    "Sample",
    "SindError",
    "Status",
    "Validation",
    "Verdict",
    "WorkerHealth",
    "WorkloadResult",
    "compare",
    "import_site",
]

_HOMES = {
    "api.cluster": ("Cluster",),
    "api.experiments": ("compare",),
    "experiments.model": ("Comparison", "Run", "WorkloadResult"),
    "api.results": ("CommandError", "Result", "Sample"),
    "api.sites": ("import_site",),
    "site_import.result": ("ImportedSite",),
    "errors": ("InputError", "SindError"),
    "agent.checks.model": ("Validation",),
    "verify.model": ("Finding", "Verdict"),
    "operations.apply.model": ("Difference",),
    "operations.health.model": ("Health", "Incident", "WorkerHealth"),
    "query.jobs.model": ("Job",),
    "status.model": ("Status",),
    "query.model": ("LogLine",),
    "stack.alert_history": ("Alert",),
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"sind_monitoring.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
