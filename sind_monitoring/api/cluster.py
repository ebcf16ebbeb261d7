"""A cluster as a Python object."""

import os
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Literal, Self

from msgspec.structs import replace

from sind_monitoring import saving
from sind_monitoring.agent.checks.model import Suite, Validation
from sind_monitoring.api.apply import ApplyCommands
from sind_monitoring.api.arguments import (
    Document,
    Duration,
    check_choice,
    cluster_spec,
    command_words,
    in_seconds,
    optional_seconds,
    readiness_seconds,
)
from sind_monitoring.api.experiments import WorkloadCommands
from sind_monitoring.api.jobs import JobCommands
from sind_monitoring.api.results import Result, Sample
from sind_monitoring.archive.health import health
from sind_monitoring.cluster import connect, preflight
from sind_monitoring.cluster.create import DEFAULT_WAIT, Options, create_cluster
from sind_monitoring.cluster.delete import delete_cluster
from sind_monitoring.cluster.power import Action, power
from sind_monitoring.cluster.restart import restart
from sind_monitoring.cluster.workers import create_workers, delete_workers
from sind_monitoring.config.model import Monitoring
from sind_monitoring.config.values import check_name, hardware
from sind_monitoring.console import log
from sind_monitoring.engine.images.facts import offline_by_default
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.operations import drain, rollout, undrain
from sind_monitoring.operations.health.model import Health
from sind_monitoring.operations.validate import run_suite
from sind_monitoring.query import search
from sind_monitoring.query.levels import at_least
from sind_monitoring.query.logs import open_logs
from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.query.prometheus import metrics, until_found
from sind_monitoring.realm.choice import choose_cluster
from sind_monitoring.realm.names import DEFAULT_REALM
from sind_monitoring.services import StackChoice
from sind_monitoring.stack import alert_list
from sind_monitoring.stack.alert_history import Alert
from sind_monitoring.status import observe
from sind_monitoring.status.model import Status
from sind_monitoring.text import quoted
from sind_monitoring.verify import live, wait_for_data
from sind_monitoring.verify.model import Verdict
from sind_monitoring.verify.rules import load as load_rules
from sind_monitoring.waiting import Deadline

Switch = Literal["on", "off"]


class Cluster(JobCommands, WorkloadCommands, ApplyCommands):
    """A Slurm cluster that a `with` block creates and deletes.

    It is monitored unless `monitoring` is False. Unless `realm` or `config` names a realm, it gets its own.
    `data` is the folder that the nodes share at /data; by default that is a volume.
    """

    def __init__(
        self,
        config: Document | None = None,
        *,
        name: str | None = None,
        realm: str | None = None,
        monitoring: bool = True,
        stack: StackChoice = "auto",
        data: str | os.PathLike[str] | None = None,
        wait: Duration = DEFAULT_WAIT,
    ) -> None:
        spec = cluster_spec(config)
        self.name = spec.name if name is None else check_name("cluster", name)
        realm = spec.realm if realm is None else realm
        self.realm = f"py-{secrets.token_hex(4)}" if realm is None else check_name("realm", realm)
        collected = spec.monitoring or (Monitoring() if monitoring else None)
        self._spec = replace(spec, name=self.name, monitoring=collected)
        folder = "volume" if data is None else os.path.abspath(os.path.expanduser(data))
        check_choice("stack", stack, StackChoice)
        self._options = Options(stack, folder, readiness_seconds(wait))
        self._attached = self._created = False
        preflight.check_spec(self._spec)

    @classmethod
    def attach(cls, name: str | None = None, *, realm: str | None = None) -> Self:
        """A cluster that exists, or an opened run, chosen as the commands do. `with` leaves it as it is."""
        cluster = cls(name=name, realm=realm or os.environ.get("SIND_REALM") or DEFAULT_REALM)
        cluster.name = name = choose_cluster(cluster._realm, name)
        cluster._spec = replace(cluster._spec, name=name)
        inventory = cluster._realm.inventory()
        if not cluster._realm.run(inventory, name):
            inventory.cluster(name)
        cluster._attached = True
        return cluster

    def __repr__(self) -> str:
        return f"<Cluster {self.name!r} in realm {self.realm!r}>"

    def __enter__(self) -> Self:
        if not self._attached:
            self.create()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._created:
            self.delete()

    def create(self) -> None:
        """Returns once Slurm and the stack are ready. A failure leaves nothing behind."""
        with _noted():
            create_cluster(self._realm, self._images(), self._spec, self._options)
        self._created = True

    def delete(self) -> None:
        """With the realm's last cluster go its stack and all that it collected."""
        delete_cluster(self._realm, self._images(), self.name)
        self._created = False

    def add_workers(
        self,
        count: int = 1,
        *,
        image: str | None = None,
        cpus: int | None = None,
        memory: str | None = None,
        tmp_size: str | None = None,
        cap_add: Iterable[str] = (),
        cap_drop: Iterable[str] = (),
        devices: Iterable[str] = (),
        security_opt: Iterable[str] = (),
        gres: str | Iterable[str] = (),
        features: str | Iterable[str] = (),
        sockets: int | None = None,
        cores_per_socket: int | None = None,
        threads_per_core: int | None = None,
        weight: int | None = None,
        parameters: Mapping[str, object] | None = None,
        managed: bool = True,
    ) -> list[str]:
        """As `sind create worker`. Returns the new workers' names once they are ready."""
        if count < 1:
            raise InputError(f"cannot add {count} workers", "give a count of 1 or more")
        adjust = partial(
            hardware,
            image=image,
            cpus=cpus,
            memory=memory,
            tmp_size=tmp_size,
            cap_add=cap_add,
            cap_drop=cap_drop,
            devices=devices,
            security_opt=security_opt,
            gres=gres,
            features=features,
            sockets=sockets,
            cores_per_socket=cores_per_socket,
            threads_per_core=threads_per_core,
            weight=weight,
            parameters=parameters,
        )
        realm, images, wait = self._realm, self._images(), self._options.wait
        with _noted():
            return create_workers(
                realm, images, self.name, count=count, adjust=adjust, managed=managed, wait=wait
            )

    def delete_workers(self, nodes: str | Iterable[str]) -> None:
        """As `sind delete worker`. `nodes` is such as worker-[2-3], or a list of names."""
        titles = self._titles(nodes if isinstance(nodes, str) else ",".join(nodes))
        delete_workers(self._realm, self._images(), titles)

    def connect(self, *containers: str) -> None:
        """As `sind connect container`. Each is the name or the id of a container of your own."""
        connect.connect(self._realm, self._images(), containers)

    def disconnect(self, *containers: str) -> None:
        """As `sind disconnect container`."""
        connect.disconnect(self._realm, self._images(), containers)

    def power(self, action: Action, nodes: str) -> None:
        """As `sind power`. `nodes` is such as worker-0 or worker-[0-3]."""
        check_choice("power action", action, Action)
        power(self._realm, self._images(), action, self._titles(nodes), wait=self._options.wait)

    def restart(self, nodes: str, service: str) -> None:
        """As `sind restart`."""
        with _noted():
            restart(self._realm, self._images(), self._titles(nodes), service, wait=self._options.wait)

    def drain(self, nodes: str, *, deadline: Duration | None = None, reason: str | None = None) -> list[str]:
        """As `sind drain`. Returns the ids of the jobs there that cannot be requeued."""
        seconds = optional_seconds(deadline)
        fixed = drain.drain(self._realm, self._titles(nodes), deadline=seconds, reason=reason)
        return [job.id for job in fixed]

    def undrain(self, nodes: str) -> None:
        """As `sind undrain`. It raises if a worker fails the quick check, and that one stays drained."""
        with _noted():
            undrain.undrain(self._realm, self._titles(nodes))

    def maintenance(self, nodes: str, switch: Switch, *, reason: str | None = None) -> None:
        """As `sind maintenance`."""
        check_choice("switch", switch, Switch)
        if switch == "on":
            drain.begin_maintenance(self._realm, self._images(), self._titles(nodes), reason=reason)
            return
        if reason is not None:
            raise InputError('a reason goes only with "on"', "leave it out")
        with _noted():
            undrain.end_maintenance(self._realm, self._images(), self._titles(nodes))

    def rollout(
        self,
        nodes: str,
        command: str | Sequence[str],
        *,
        batch: int = 1,
        deadline: Duration | None = None,
        reason: str | None = None,
        wait: Duration | None = None,
    ) -> dict[str, Result]:
        """As `sind rollout`, with a command as for `exec`. Returns what it printed on each worker."""
        seconds, most = optional_seconds(deadline), optional_seconds(wait)
        plan = rollout.Plan(command_words(command), batch, seconds, reason, most)
        said: defaultdict[tuple[str, bool], list[str]] = defaultdict(list)

        def listen(node: str, line: bytes, is_error: bool) -> None:
            said[node, is_error].append(f"{line.decode(errors='replace')}\n")
            log.info("%s: %s", node, line.decode(errors="replace"))

        with _noted():
            done = rollout.rollout(self._realm, self._images(), self._titles(nodes), plan, listen)
        return {node: Result(0, "".join(said[node, False]), "".join(said[node, True])) for node in done}

    def query(self, promql: str, *, wait: Duration | None = None) -> list[Sample]:
        """Asks the realm's Prometheus. With `wait`, it asks until a series matches, or else raises."""
        source, seconds = metrics(self._realm), in_seconds(wait or 0)
        data = until_found(lambda: source.instant(promql), seconds)
        if data["resultType"] == "scalar":
            return [Sample({}, float(data["result"][1]))]
        if data["resultType"] != "vector":
            raise InputError(
                f"the query gives a {data['resultType']}", "make it give one number for each series"
            )
        if wait is not None and not data["result"]:
            raise SindError(f"{quoted(promql)} is still empty after {seconds:g}s", "check its names")
        return [Sample(row["metric"], float(row["value"][1])) for row in data["result"]]

    def alerts(self, *, since: Duration | None = None) -> list[Alert]:
        """As `sind get alerts`. While a rule or a collector fails, it raises rather than give none."""
        found = alert_list.read(self._realm, self.name, optional_seconds(since))
        for warning in found.warnings:
            log.warning("%s", warning)
        return found.alerts

    def logs(
        self,
        *,
        node: str | None = None,
        unit: str | None = None,
        level: str | None = None,
        grep: str = "",
        since: Duration | None = None,
    ) -> list[LogLine]:
        """The cluster's lines in time order, up to this call. The filters are those of `sind get logs`."""
        realm, inventory = self._realm, self._realm.inventory()
        run = realm.run(inventory, self.name)
        if not run and (problem := search.unmonitored(inventory, self.name)):
            raise InputError(problem)
        start = run.start if run else realm.record(self.name, inventory).created
        if since is not None:
            start = max(start, realm.now(inventory) - in_seconds(since))
        nodes, units = ([] if given is None else [given] for given in (node, unit))
        levels = () if level is None else at_least(level)
        wanted = search.log_filter(self.name, nodes, units, levels, grep, int(start * SECOND))
        with open_logs(realm, inventory) as source:
            search.check_sources(source, inventory, wanted)
            members = [] if run else inventory.cluster(self.name)
            asked = [one for one in members if one.name in (wanted.nodes or [one.name])]
            marker = wait_for_data.Marker(realm.engine, asked, Deadline(60))
            marker.send()
            for name, cause in marker.silent(source, start).items():
                raise SindError(f"the lines of {name} may be incomplete: {cause}", "see sind get monitoring")
            return [
                line for line in source.lines(wanted) if not line.message.startswith(wait_for_data.MARKER)
            ]

    def verify(
        self,
        *,
        rules: Document | None = None,
        allow: str | Iterable[str] = (),
        since: Duration | None = None,
        wait: Duration | None = None,
        strict: bool = False,
    ) -> Verdict:
        """As `sind verify`. The verdict is true only for a pass, and prints as the command's output."""
        document = rules if rules is None or isinstance(rules, Mapping) else os.fspath(rules)
        chosen = load_rules(document, strict=strict).allowing([allow] if isinstance(allow, str) else allow)
        last, most = optional_seconds(since), optional_seconds(wait)
        return live.verify(self._realm, self.name, chosen, since=last, wait=most)

    def validate(
        self, suite: Suite = "quick", *, nodes: str | Iterable[str] | None = None, wait: Duration = 0
    ) -> Validation:
        """As `sind validate`. The result is true only for a pass, and prints as its failures."""
        check_choice("suite", suite, Suite)
        named = None if nodes is None else [nodes] if isinstance(nodes, str) else list(nodes)
        return run_suite(self._realm, self.name, suite, named, wait=in_seconds(wait))

    def status(self) -> Status:
        """As `sind status`. A fault of the cluster is part of the answer, not an error."""
        return observe.status(self._realm, self.name)

    def health(self, node: str | None = None) -> Health:
        """As `sind health`: all workers, or only this one."""
        return health(self._realm, self.name, node)

    def report(self, path: str | os.PathLike[str], *, since: Duration = "7d") -> Path:
        """As `sind report`. Returns the page's path."""
        from sind_monitoring import reporting
        from sind_monitoring.boards import page

        saving.check_destination(os.fspath(path), "the report's path")
        saving.save(
            Path(path), page.html(reporting.build(self._realm, self.name, in_seconds(since))).encode()
        )
        return Path(path)

    def export(self, path: str | os.PathLike[str], *, wait: Duration | None = None) -> Path:
        """As `sind export`. Returns the archive's path."""
        from sind_monitoring.archive.export import export

        saving.check_destination(os.fspath(path), "the export's path")
        export(self._realm, self._images(), self.name, Path(path), optional_seconds(wait))
        return Path(path)

    def _images(self) -> Images:
        return Images(self._realm.engine, offline=offline_by_default())

    def _titles(self, nodes: str) -> str:
        return ",".join(f"{name}.{self.name}" for name in search.log_filter(self.name, [nodes]).nodes)


@contextmanager
def _noted() -> Iterator[None]:
    """Puts an error's evidence where a traceback shows it."""
    try:
        yield
    except SindError as error:
        if error.details:
            error.add_note(error.details)
        raise
