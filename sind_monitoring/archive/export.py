"""`sind export`: each part is saved on its own, so that what is broken spoils no other."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from sind_monitoring import saving
from sind_monitoring.archive import format, remote, samples, scheduler, subject
from sind_monitoring.archive.format import LogGap, Manifest, Missing
from sind_monitoring.archive.spool import Spool, open_spool
from sind_monitoring.archive.subject import Subject
from sind_monitoring.boards import live, page, report
from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.operations.health import survey
from sind_monitoring.parallel import together
from sind_monitoring.query import stored
from sind_monitoring.query.jobs import outputs
from sind_monitoring.query.jobs.history import history
from sind_monitoring.query.jobs.model import History
from sind_monitoring.query.logs import open_journals, with_loki
from sind_monitoring.query.merged import JOURNALS, LOKI, MergedLogs
from sind_monitoring.query.model import SECOND, Gap, LogFilter, LogLine, Logs
from sind_monitoring.query.prometheus import PrometheusMetrics
from sind_monitoring.realm import presence
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import ServiceClient
from sind_monitoring.redaction import configs
from sind_monitoring.redaction.redactor import Redactor, Withholder
from sind_monitoring.redaction.sources import RedactedMetrics
from sind_monitoring.text import json_text
from sind_monitoring.verify import snapshot
from sind_monitoring.verify.findings import published
from sind_monitoring.verify.live import Examined, examine, wait_for_scrapes
from sind_monitoring.verify.model import LOGS, METRICS
from sind_monitoring.verify.rules import Rules

# A sample bears the time at which its scrape began, and Alloy holds it back for up to a second.
ARRIVAL_SECONDS = 1.5
# Long enough for a scrape of Slurm's jobs and nodes at their default interval.
DEFAULT_WAIT = 35
# For the lines that are on their way to Loki. The export has them from the journals in any case.
LOOK_SECONDS = 30


def export(
    realm: Realm, images: Images, cluster: str, out: Path | IO[bytes], wait: float | None = None
) -> Manifest:
    """Writes the archive, and warns of each missing part. It takes no lock.

    It first waits up to `wait` seconds for the next scrapes, so that the series show all that came before.
    If the cluster is deleted before all is read, it raises and writes nothing.
    """
    inventory = realm.inventory()
    with presence.as_cause(realm, inventory, cluster):
        found = subject.find(realm, inventory, cluster)
        asked = found.scope.end
        if found.record and found.has_nodes:
            asked = wait_for_scrapes(realm, inventory, found.record, DEFAULT_WAIT if wait is None else wait)
            found = subject.find(realm, realm.inventory(), cluster)
            presence.check(realm, inventory, cluster)
    beside = out.resolve().parent if isinstance(out, Path) and not saving.is_stream(out) else None
    try:
        with open_spool(beside) as spool, ExitStack() as cleanup:
            with presence.required(realm, found.inventory, cluster), realm.keeping_sidecars() as keeping:
                manifest = _Export(replace(found, realm=keeping), images, spool).gather(asked)
            spool.pack(manifest, cleanup.enter_context(saving.writing(out)) if isinstance(out, Path) else out)
    except BrokenPipeError:
        raise
    except OSError as error:
        name = out if isinstance(out, Path) else "the archive"
        raise InputError(f"cannot write {name}: {error.strerror}", "choose another place") from error
    return manifest


class _Export:
    def __init__(self, found: Subject, images: Images, spool: Spool) -> None:
        self.subject = found
        self.realm = found.realm
        self.images = images
        self.spool = spool
        self.missing: list[Missing] = []
        self.gaps: list[Gap] = []
        self.pieces: list[tuple[stored.Piece, int, int]] = []
        self.redactor = Redactor((), ())
        self.examined: Examined | None = None
        self.history: History | None = None
        self.failures: dict[str, str] = {}

    def gather(self, asked: float) -> Manifest:
        self.save_configs()
        # At once, as each of them waits for a slurmctld that hangs.
        together(self.save_verdict, self.save_incidents, self.save_scheduler)
        with self.part("logs"):
            self.save_logs()
        with ExitStack() as cleanup:
            found = self.subject
            client = self.realm.service_client(found.inventory)
            with self.part("metrics"):
                source = samples.prometheus(self.realm, self.images, found.inventory, found.stack)
                client = cleanup.enter_context(source)
                self.save_metrics(client)
            with self.part("jobs"):
                self.save_jobs(self.read_jobs(client.inventory))
            with self.part("report"):
                self.save_report(client)
        self.require_data()
        if self.examined:
            self.save_last_look(self.examined, asked)
        gaps = [LogGap(gap.node, gap.until, gap.entries) for gap in self.gaps]
        return self.subject.manifest(gaps, self.missing, self.spool.members)

    def require_data(self) -> None:
        """The report and the settings can always be written, and hold nothing of the run."""
        saved = (path for path, member in self.spool.members.items() if member.size)
        if all(path.startswith((format.REPORT, format.CLUSTER, format.DASHBOARDS)) for path in saved):
            raise SindError(
                f'nothing of cluster "{self.subject.scope.cluster}" can be read, so there is no archive',
                "see sind get monitoring",
            )

    def require_cluster(self) -> None:
        presence.check(self.realm, self.subject.inventory, self.subject.scope.cluster)

    def lacks(self, part: str, reason: str) -> None:
        self.require_cluster()
        self.missing.append(Missing(part, self.redactor.text(reason)))
        log.warning("%s", self.missing[-1].sentence)

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        self.require_cluster()
        log.debug("Saving the %s", name)
        try:
            yield
        except SindError as error:
            self.failures[name] = error.cause
            self.lacks(name, error.cause)

    def save_json(self, path: str, value: object) -> None:
        self.spool.add(path, [json_text(value).encode(), b"\n"])

    def save_configs(self) -> None:
        """Saves the configs, and learns the secrets. It must come first, and its failure ends the export."""
        record, cluster = self.subject.record, self.subject.scope.cluster
        spec = record.spec if record else None
        found = configs.read(self.realm, self.subject.inventory, cluster)
        self.redactor = redactor = configs.redactor(self.realm, self.subject.inventory, cluster, spec, found)
        if found.private:
            log.info("Leaving out what not everybody may read: %s", ", ".join(map(ascii, found.private)))
        if redactor.weak:
            log.warning(
                "a password of the cluster is very short or an everyday name, so it is removed only where "
                "it is set; choose another if it must not be guessed from the archive"
            )
        if not found.keys:
            self.lacks("configs", "the cluster's volumes are gone")
        if isinstance(redactor, Withholder):
            self.lacks("logs", redactor.WARNING)
        if found.skipped:
            self.lacks("configs", f"too large or not text: {', '.join(map(ascii, found.skipped[:8]))}")
        for path, text in found.texts.items():
            self.spool.add(f"{format.CONFIGS}{path}", [redactor.config(text).encode()])
        if spec:
            self.save_json(format.CLUSTER, redactor.document(msgspec.to_builtins(spec), config=True))
        else:
            self.lacks("settings", "the realm no longer has the cluster's record")
        for board in redactor.dashboards(self.subject.dashboards):
            self.spool.add(f"{format.DASHBOARDS}{board.file_name}", [board.text.encode()])

    def save_verdict(self) -> None:
        """Judges the cluster, and makes the run end where the verdict does."""
        with self.part("verdict"):
            found = self.subject
            examined = examine(self.realm, found.inventory, found.live_record(), Rules(), wait=LOOK_SECONDS)
            start, end = examined.subject.start, examined.subject.end
            self.subject = replace(found, scope=replace(found.scope, start=min(start, end - 1), end=end))
            self.save_json(format.VERDICT, published(examined.verdict, self.redactor.text))
            self.examined = examined

    def save_last_look(self, examined: Examined, asked: float) -> None:
        """Data that could not be saved in full must keep a later verdict from passing."""
        unsaved = (
            examined.subject.at_end(part, "unknown", "", f"the archive lacks {part}", self.failures[part])
            for part in (LOGS, METRICS)
            if part in self.failures
        )
        gaps = (*examined.data_gaps, *unsaved)
        self.save_json(format.LAST_LOOK, snapshot.of(examined.subject, asked, gaps, self.redactor.text))

    def save_incidents(self) -> None:
        with self.part("incidents"):
            health = survey.health(self.realm, self.subject.live_record().spec.name)
            self.save_json(format.HEALTH, self.redactor.document(msgspec.to_builtins(health)))

    def save_scheduler(self) -> None:
        with self.part("scheduler"):
            failed = {}
            for name, listing in scheduler.listings(self.realm, self.subject.live_record().spec).items():
                if isinstance(listing, SindError):
                    failed[name] = listing.cause
                else:
                    self.spool.add(f"{format.SCHEDULER}{name}.txt", [self.redactor.text(listing).encode()])
            if failed:
                raise SindError(f"{', '.join(failed)}: {next(iter(failed.values()))}")

    def save_metrics(self, client: ServiceClient) -> None:
        scope, encode = self.subject.scope, msgspec.json.Encoder().encode_lines
        time.sleep(min(ARRIVAL_SECONDS, max(0, scope.end + ARRIVAL_SECONDS - time.time())))
        span = math.floor(scope.start * 1000), math.floor(scope.end * 1000)
        windows = samples.windows(partial(remote.read, client, scope.cluster), *span)
        self.spool.add(format.METRICS, (encode(samples.redacted(one, self.redactor)) for one in windows))
        if not self.spool.members[format.METRICS].size:
            raise SindError("prometheus has no sample of the cluster")

    def save_logs(self) -> None:
        scope, inventory = self.subject.scope, self.subject.inventory
        wanted = LogFilter(scope.cluster, start=round(scope.start * SECOND), end=self.subject.logs_end)
        with open_journals(self.realm, inventory) as journals:
            source = with_loki(journals, self.realm, inventory, warn=True)
            self.save_lines(source.lines(wanted))
            self.gaps = source.gaps(wanted)
        failures = source.failures if isinstance(source, MergedLogs) else {}
        if JOURNALS in failures:
            raise failures[JOURNALS]
        for warning in dict.fromkeys(journals.warnings):
            self.lacks("logs", warning)
        # A missing Loki costs only what the journals have dropped.
        rest = f", which Loki may hold, but {failures[LOKI].cause}" if LOKI in failures else ""
        for gap in self.gaps:
            self.lacks("logs", f"the journal of {gap.node} was full, and dropped {gap.entries} lines{rest}")
        if not self.pieces:
            raise SindError("the cluster has left no line")

    def save_lines(self, found: Iterable[LogLine]) -> None:
        def contents() -> Iterator[bytes]:
            offset = 0
            for piece, content in stored.pieces(map(self.redactor.line, found)):
                self.pieces.append((piece, offset, len(content)))
                offset += len(content)
                yield content

        self.spool.add(format.LOGS, contents())

    def read_jobs(self, inventory: Inventory) -> History:
        """Gives the jobs that were judged, unless a stand-in for Prometheus has more figures of them."""
        cluster, judged = self.subject.live_record().spec.name, self.examined and self.examined.history
        if not judged or inventory is not self.subject.inventory:
            return history(self.realm, cluster, inventory)
        jobs = outputs.with_tails(self.realm.engine, inventory.cluster(cluster), judged.jobs)
        return msgspec.structs.replace(judged, jobs=tuple(jobs))

    def save_jobs(self, found: History) -> None:
        self.history = live.redacted_history(found, self.redactor)
        jobs = self.redactor.document(msgspec.to_builtins(found))
        self.spool.add(format.JOBS, [msgspec.json.encode(jobs), b"\n"])
        for note in found.notes:
            self.lacks("jobs", note)

    def saved_logs(self) -> Logs:
        index = stored.Index(self.subject.scope.cluster, [piece for piece, _, _ in self.pieces], self.gaps)
        return stored.StoredLogs(
            lambda: index, lambda number: self.spool.read(format.LOGS, *self.pieces[number][1:])
        )

    def save_report(self, client: ServiceClient) -> None:
        """Builds the report from redacted data, as the page's encoding would hide a secret from a search."""
        metrics = RedactedMetrics(PrometheusMetrics(client), self.redactor)
        own = self.redactor.dashboards(self.subject.dashboards)
        built = report.build(metrics, self.saved_logs(), self.subject.scope, own, self.history)
        if self.examined:
            verdict = published(self.examined.verdict, self.redactor.text)
            built = msgspec.structs.replace(built, verdict=msgspec.to_builtins(verdict))
        # A stand-in, which has another inventory, evaluates no rules.
        if client.inventory is self.subject.inventory:
            built.warnings.extend(map(self.redactor.text, live.rule_faults(client, built)))
        # The report tells the history's notes itself.
        notes = self.history.notes if self.history else ()
        built.warnings.extend(one.sentence for one in self.missing if one.reason not in notes)
        self.spool.add(format.REPORT, [page.html(built).encode()])
