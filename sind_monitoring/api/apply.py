"""The method of a cluster that brings it to a changed cluster file."""

from msgspec.structs import replace

from sind_monitoring.api.arguments import Document, Duration, cluster_spec, readiness_seconds
from sind_monitoring.api.commands import Commands
from sind_monitoring.cluster.create import DEFAULT_WAIT
from sind_monitoring.engine.images.facts import offline_by_default
from sind_monitoring.engine.images.store import Images
from sind_monitoring.operations.apply import run
from sind_monitoring.operations.apply.model import Difference


class ApplyCommands(Commands):
    def apply(self, config: Document, *, dry_run: bool = False, wait: Duration = DEFAULT_WAIT) -> Difference:
        """As `sind apply`, whatever name and realm `config` gives. The result prints as the difference.

        It raises InputError for what cannot change in place, and SindError for what was rolled back.
        """
        spec = replace(cluster_spec(config), name=self.name)
        images = Images(self._realm.engine, offline=offline_by_default())
        return run.apply(self._realm, images, spec, dry_run=dry_run, wait=readiness_seconds(wait))
