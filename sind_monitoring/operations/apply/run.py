"""Applies a cluster file, and takes the cluster back to where it was if that fails."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from sind_monitoring.boards.events import APPLY_UNIT
from sind_monitoring.cluster import accounting, events
from sind_monitoring.cluster.change import Change, changing
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError
from sind_monitoring.operations.apply import database, files, nodes, reload, sacctmgr
from sind_monitoring.operations.apply import plan as planning
from sind_monitoring.operations.apply.effects import Config
from sind_monitoring.operations.apply.leftovers import NOTE
from sind_monitoring.operations.apply.model import AccountingChange, Difference
from sind_monitoring.operations.apply.plan import Plan, Side
from sind_monitoring.realm.names import CONFIG_FOLDER
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.state import Event


def apply(
    realm: Realm,
    images: Images,
    file: ClusterSpec,
    *,
    dry_run: bool = False,
    wait: float,
    show: Callable[[Difference], None] = lambda _: None,
) -> Difference:
    """Brings the cluster that `file` names to it. `show` gets the difference before anything is checked."""
    record = realm.record(file.name)
    used = planning.node_images(realm, images, record.spec)
    if dry_run:
        plan = planning.make(realm, record, file, used)
        show(plan.difference)
        with _redacted(plan):
            planning.check(realm, plan)
        return plan.difference

    application = None
    try:
        with changing(realm, images, wait) as change:
            plan = planning.make(realm, change.session.record(file.name), file, used)
            show(plan.difference)
            with _redacted(plan):
                planning.check(realm, plan)
                application = _Application(change, plan)
                application.run()
    except SindError as error:
        if application and application.outcome:
            error.add_note(_NOTES[application.outcome])
        raise
    return replace(plan.difference, applied=plan.difference.differs)


_NOTES = {
    events.ROLLED_BACK: "The change was rolled back.",
    events.FAILED: "The rollback failed too. Mend what it names, and then apply a file again.",
}


@contextmanager
def _redacted(plan: Plan) -> Iterator[None]:
    """Slurm may quote the line that it refuses."""
    try:
        yield
    except SindError as error:
        error.cause, error.details = plan.redactor.text(error.cause), plan.redactor.text(error.details)
        error.args = (plan.redactor.text(str(error)),)
        raise


class _Application:
    """One run. `begun` names the steps that were started, which are those that a rollback takes back."""

    def __init__(self, change: Change, plan: Plan) -> None:
        self.change, self.session, self.plan = change, change.session, plan
        self.cluster = plan.difference.cluster
        self.begun: set[str] = set()
        self.outcome = ""
        self.noted = plan.leftovers | plan.additions()
        self.homes: list[str] = []
        self.restarted: list[list[NodeSpec]] = []
        units = {*plan.restarts, *(("slurmctld", "slurmd") if plan.reconfigure else ())}
        units |= {"slurmdbd"} if plan.difference.accounting else set()
        involved = ",".join(f"{unit}.service" for unit in sorted(units))
        self.event = Event("", events.APPLY, time.time(), unit=involved)

    def run(self) -> None:
        plan, session = self.plan, self.session
        old, new, changes = plan.before.context.spec, plan.after.context.spec, plan.difference.accounting
        if not plan.difference.differs:
            session.amend(self.cluster, spec=new)  # the same may be spelled otherwise
            session.save()
            return
        log.info('Applying the file to cluster "%s"', self.cluster)
        self.change.undo_steps.append(self._roll_back)
        events.note_apply(session, self.cluster, self.event)
        session.save()
        if self.noted:
            session.engine.put_files(plan.controller.container.id, {NOTE: self.noted.note()}, CONFIG_FOLDER)
        daemons = self._daemons(plan.after)

        if plan.leaving:  # first, as a new user may have the same uid
            self.begun.add("people")
            nodes.remove_people(daemons, plan.leaving)
        if (added := nodes.People.only_in(new, old)) or plan.leftovers.people():
            self.homes = nodes.homeless(daemons, added)
            self.begun.add("people")
            nodes.add_people(daemons)
        self._put_files(plan.before, plan.after)
        if "slurmdbd" in plan.restarts:
            self.begun.add("slurmdbd")
            self._restart_database(daemons)
        # A limit on a new TRES must wait until slurmctld has told the database of it.
        known = Config.of(plan.before.tree).value("main", "AccountingStorageTRES").split(",")
        early, late = (changes, ()) if set(accounting.limited_tres(new)) <= set(known) else ((), changes)
        self.begun |= {"accounting"} if changes else set()
        sacctmgr.run(daemons.slurm, (*sacctmgr.additions(changes), *sacctmgr.settings(early)))
        if plan.reconfigure:
            self.begun.add("reconfigure")
            self._reload(daemons)
        sacctmgr.run(daemons.slurm, (*sacctmgr.settings(late), *sacctmgr.removals(changes)))
        session.amend(self.cluster, spec=new)
        self._finish("")

    def _roll_back(self) -> None:
        """Goes by what it finds, as a step may have been cut short. One that fails does not stop the rest."""
        plan, begun, daemons = self.plan, self.begun, self._daemons(self.plan.before)
        old, new = plan.before.context.spec, plan.after.context.spec
        changes: list[AccountingChange] = []

        def restore_accounting() -> None:
            changes.extend(database.changes(sacctmgr.read(daemons.slurm, new), plan.before.database))
            sacctmgr.run(daemons.slurm, (*sacctmgr.additions(changes), *sacctmgr.settings(changes)))

        steps: Sequence[tuple[str, Callable[[], object]]] = (
            ("files", partial(self._put_files, plan.after, plan.before)),
            ("people", partial(nodes.remove_people, daemons, nodes.People.only_in(new, old), self.homes)),
            ("people", partial(nodes.add_people, daemons)),
            ("slurmdbd", partial(self._restart_database, daemons)),
            ("accounting", restore_accounting),
            ("reconfigure", partial(self._reload_again, daemons)),
            ("accounting", lambda: sacctmgr.run(daemons.slurm, sacctmgr.removals(changes))),
        )
        self.session.amend(self.cluster, spec=old)
        self.outcome = events.ROLLED_BACK
        for name, step in steps:
            try:
                if name in begun:
                    step()
            except SindError as error:
                self.outcome = events.FAILED
                log.warning("the rollback left something behind: %s", plan.redactor.text(str(error)))
        self._finish(self.outcome)

    def _daemons(self, side: Side) -> Daemons:
        return Daemons(self.change.realm, side.context, self.change.deadline)

    def _put_files(self, source: Side, target: Side) -> None:
        self.begun.add("files")
        running = [node.name for node in self.plan.members if node.container.running]
        nodes.put_files(self._daemons(target), target.node_files, running)
        if changes := files.edits(source.tree, target.tree):
            files.install(self.session.engine, self.plan.controller, changes)

    def _restart_database(self, daemons: Daemons) -> None:
        reload.restart(self.session, daemons, daemons.context.spec.managed_nodes("db"))

    def _reload(self, daemons: Daemons) -> None:
        """A reconfigure comes before any restart, as a daemon survives it if it refuses the files."""
        workers = reload.reconfigure(daemons)
        reload.settle(daemons, workers, self.plan.workers)
        restarts = self.plan.restarts - {"slurmdbd"}
        controllers = daemons.active_controllers()
        # A standby loads its plugins only when it starts.
        groups = [controllers[:1] if "slurmctld" in restarts else [], controllers[1:]]
        for daemon in sorted(restarts - {"slurmctld"}):
            groups.append([process.node for process in reload.running(daemons, daemon)])
        for group in groups:
            self.restarted.append(group)
            reload.restart(self.session, daemons, group)
        if restarts:
            reload.settle(daemons, workers, self.plan.workers)

    def _reload_again(self, daemons: Daemons) -> None:
        """The restarts come first here, as a daemon may not have survived the earlier one."""
        for group in self.restarted:
            reload.restart(self.session, daemons, group)
        daemons.deadline.poll("slurmctld", daemons.slurm.nodes)
        reload.settle(daemons, reload.reconfigure(daemons), self.plan.workers)

    def _finish(self, left: str) -> None:
        """Closes the event. The journal gets it too, so that a report has it before the next scrape."""
        session, plan = self.session, self.plan
        events.note_apply(session, self.cluster, replace(self.event, finished=time.time(), left=left))
        session.save()
        if self.noted and left != events.FAILED:
            files.install(
                session.engine,
                plan.controller,
                {NOTE: plan.leftovers.note() if left and plan.leftovers else None},
            )
        events.mark_applies(session)
        words = f"sind apply: {left or 'applied'} {plan.difference.summary} (begun at {self.event.time:.3f})"
        announce = ["systemd-run", "--collect", f"--unit={APPLY_UNIT}", f"--description={words}", "true"]
        session.engine.run(plan.controller.container.id, announce, user="0")
