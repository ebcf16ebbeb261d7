"""The last look at a cluster, in the form in which an export keeps it for later verdicts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import get_args

from msgspec import Struct, structs

from sind_monitoring.config.model import ClusterSpec, Hardware, Monitoring
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.verify.findings import cleaned
from sind_monitoring.verify.jobs import JobRecords
from sind_monitoring.verify.model import Finding
from sind_monitoring.verify.subject import NodeState, Setting, Subject

_LAST_SECOND = 2**33  # in the year 2242


class Snapshot(Struct, frozen=True):
    """What a verdict needs besides metrics, logs and jobs. The fields that `Subject` has mean the same.

    `asked` is when the export was asked for; a rule on metrics needs a scrape from after that. `containers`
    has Docker's state of each node, and `workers` Slurm's. `data_gaps` is what the look found to be missing.
    """

    record: ClusterRecord
    asked: float
    containers: dict[str, str]
    data_gaps: tuple[Finding, ...] = ()
    looking: float = 0
    workers: dict[str, dict[str, str]] = {}
    samples: tuple[tuple[dict[str, str], float], ...] | None = None
    settings: dict[str, str] = {}
    health_check_reasons: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        """Refuses what would break a verdict, as anybody may have made the archive."""
        if not all(0 <= time <= _LAST_SECOND for time in self._times()):
            raise ValueError("it has an impossible time")
        if not all("__name__" in labels for labels, _ in self.samples or ()):
            raise ValueError("it has a sample without a name")
        if any(gap.status != "unknown" or not gap.evidence for gap in self.data_gaps):
            raise ValueError("it has a gap that is none")

    def _times(self) -> Iterator[float]:
        record, monitoring = self.record, self.record.spec.monitoring
        yield from (self.asked, self.looking, record.created, record.ready or 0)
        yield (monitoring and monitoring.interval) or 0
        yield from (time for event in record.events for time in (event.time, event.finished or 0))
        yield from (time for gap in self.data_gaps for time in (gap.time, gap.until))

    def subject(self, realm: str, start: float, end: float, jobs: JobRecords) -> Subject:
        """`start` and `end` are those of the archive."""
        workers = {name: SlurmNode(fields) for name, fields in self.workers.items()}
        return Subject(
            realm,
            self.record,
            min(max(start, self.record.created), end),
            end,
            states={name: NodeState(state, workers.get(name)) for name, state in self.containers.items()},
            looking=self.looking,
            samples=self.samples,
            settings=self.settings,
            jobs=jobs,
            health_check_reasons=lambda: self.health_check_reasons,
        )


def of(subject: Subject, asked: float, data_gaps: Iterable[Finding], clean: Callable[[str], str]) -> Snapshot:
    """Keeps only what a verdict reads. Each free text goes through `clean`."""

    def worker(fields: Mapping[str, str]) -> dict[str, str]:
        return {key: clean(value) if key == "Reason" else value for key, value in fields.items()}

    states, samples = subject.states.items(), subject.samples
    return Snapshot(
        record=structs.replace(subject.record, spec=_without_texts(subject.record.spec)),
        asked=asked,
        containers={name: state.container for name, state in states},
        data_gaps=tuple(cleaned(gap, clean) for gap in data_gaps),
        looking=max(subject.looking, 0),
        workers={name: worker(state.slurm.fields) for name, state in states if state.slurm},
        samples=tuple((dict(labels), float(value)) for labels, value in samples) if samples else None,
        settings={key.lower(): clean(subject.setting(key)) for key in get_args(Setting)},
        health_check_reasons=tuple(map(clean, subject.health_check_reasons())),
    )


def _without_texts(spec: ClusterSpec) -> ClusterSpec:
    """Leaves out configs, scripts, URLs and all else that may hold a secret."""
    monitoring = spec.monitoring or Monitoring()
    targets = tuple(structs.replace(target, path="") for target in monitoring.targets)
    return ClusterSpec(
        spec.name,
        nodes=tuple(structs.replace(node, hardware=Hardware()) for node in spec.nodes),
        users=spec.users,
        monitoring=Monitoring(monitoring.interval, targets),
    )
