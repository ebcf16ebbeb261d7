"""What the Action publishes has no secret that an export would not have."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from sind_monitoring.archive import configs, format, reader, subject
from sind_monitoring.archive.redact import Redactor
from sind_monitoring.archive.samples import RedactedMetrics
from sind_monitoring.boards import page, report
from sind_monitoring.engine.images.store import Images
from sind_monitoring.query.logs import open_logs
from sind_monitoring.query.model import Gap, LogFilter, LogLine, Logs, LogSource
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm.realm import Realm
from sind_monitoring.verify.findings import LONGEST
from sind_monitoring.verify.model import BUILT_IN, Verdict

Clean = Callable[[str], str]

# The start of a secret at the end of a text that was cut is not recognised, so this much more is cut.
_TAIL = 256


def redactor(realm: Realm, images: Images, cluster: str) -> Redactor:
    found = configs.read(realm, cluster, images.any_tools() or images.own("tools"))
    return subject.find(realm, cluster).redactor(found)


def withhold(_: str) -> str:
    """Stands in for a redactor where the secrets are not known, and withholds the whole text."""
    return "[withheld]"


def verdict(found: Verdict, clean: Clean) -> Verdict:
    def text(words: str) -> str:
        if len(words) > LONGEST and words.endswith("..."):
            return clean(words)[:-_TAIL].rpartition(" ")[0] + "..."
        return words and clean(words)

    def name(check: str) -> str:
        return check if check in BUILT_IN else clean(check)

    findings = tuple(
        structs.replace(
            one,
            check=name(one.check),
            summary=text(one.summary),
            evidence=tuple(map(text, one.evidence)),
            reason=text(one.reason),
        )
        for one in found.findings
    )
    checks = tuple(structs.replace(one, name=name(one.name)) for one in found.checks)
    return structs.replace(found, checks=checks, findings=findings)


def exported_report(path: Path) -> bytes | None:
    if not path.exists():
        return None
    with reader.opened(path, reader.NEVER_ALLOWED) as archive, archive.checking():
        return next((one.whole(one.size) for one in archive.files() if one.path == format.REPORT), None)


def live_report(realm: Realm, cluster: str, secrets: Redactor) -> bytes:
    found = subject.find(realm, cluster)
    samples = RedactedMetrics(metrics(realm, found.inventory), secrets)
    with open_logs(realm, found.inventory) as lines:
        built = report.build(samples, RedactedLogs(lines, secrets), found.scope, found.dashboards(secrets))
    return page.html(built).encode()


class RedactedLogs:
    def __init__(self, source: Logs, secrets: Redactor) -> None:
        self._source = source
        self._secrets = secrets

    def lines(
        self, filter: LogFilter, *, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[LogLine]:
        return map(self._clean, self._source.lines(filter, limit=limit, newest_first=newest_first))

    def follow(self, filter: LogFilter) -> Iterator[LogLine]:
        return map(self._clean, self._source.follow(filter))

    def gaps(self, filter: LogFilter) -> list[Gap]:
        return self._source.gaps(filter)

    def sources(self) -> list[LogSource]:
        return self._source.sources()

    def units(self, filter: LogFilter) -> list[str]:
        return self._source.units(filter)

    def _clean(self, line: LogLine) -> LogLine:
        return replace(line, message=self._secrets.text(line.message))
