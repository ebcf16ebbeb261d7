"""What an export keeps of jobs and of the last look, and what `sind open` makes of a wrong one."""

import json
from types import SimpleNamespace

import msgspec
import pytest

from sind_monitoring.archive import export, reader, restore, spool
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.jobs.model import History
from sind_monitoring.query.model import LogLine
from sind_monitoring.redaction.redactor import Redactor
from sind_monitoring.verify import snapshot
from sind_monitoring.verify.live import Examined
from tests.doubles.recorded_sources import T0, FakeRun
from tests.support import archives

PASSWORD = "Tr0ub4dor-horse"
FILES = archives.unpack(archives.FORMAT_1)
LOOK = msgspec.to_builtins(snapshot.of(FakeRun().subject(), T0, (), str))


@pytest.fixture
def work(tmp_path):
    with spool.open_spool(tmp_path) as files:
        work = export._Export(SimpleNamespace(realm=None), None, files)
        work.redactor, work.require_cluster = Redactor((), [PASSWORD]), lambda: None
        yield work


def saved(work, path):
    return work.spool.read(path, 0, work.spool.members[path].size).decode()


def test_the_output_of_each_run_of_a_job_is_kept_without_its_secrets(work):
    run = FakeRun()
    tails = {"output_tail": f"login {PASSWORD}\nAPI_KEY=unknown1\n", "error_tail": f"{PASSWORD}: not found\n"}
    run.job(1, "REQUEUED", 100, 110, **tails)
    run.job(1, "FAILED", 200, 210, **tails)
    work.save_jobs(History(cluster="default", recorded=True, notes=(), jobs=tuple(run.jobs)))
    (job,) = json.loads(saved(work, "jobs.json"))["jobs"]
    assert [(one["output_tail"], one["error_tail"]) for one in (job, *job["earlier_runs"])] == 2 * [
        ("login [redacted]\nAPI_KEY=[redacted]\n", "[redacted]: not found\n")
    ]


def test_a_line_s_tag_is_redacted_and_read_back(work, tmp_path):
    work.save_lines([LogLine(1, "default", "db", "db", "", "info", "text", f"prolog-{PASSWORD}")])
    files = archives.listed(FILES | {"logs.jsonl": saved(work, "logs.jsonl").encode()})
    with reader.opened(archives.pack(tmp_path / "run.tar.gz", files)) as archive:
        (lines,) = (part for part in reader.parts(archive) if isinstance(part, reader.Lines))
    assert json.loads(lines.content)["tag"] == "prolog-[redacted]"


def test_data_that_was_saved_in_part_is_a_gap_for_later_verdicts(work):
    run = FakeRun()
    for part in ("logs", "report"):
        with work.part(part):
            raise SindError(f"cut off at {PASSWORD}")
    work.save_last_look(Examined(run.verdict(), run.subject(), (), None), T0)
    (gap,) = json.loads(saved(work, "last-look.json"))["data_gaps"]
    assert (gap["check"], gap["status"], gap["evidence"]) == ("logs", "unknown", ["cut off at [redacted]"])


def parts(path, name, document):
    archives.pack(path, archives.listed(FILES | {name: json.dumps(document).encode()}))
    with reader.opened(path) as archive:
        restore.check(archive)
        return [type(part) for part in reader.parts(archive)]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"asked": 1e300}, "impossible time"),
        ({"samples": [[{"node": "db"}, 1]]}, "without a name"),
        ({"record": LOOK["record"] | {"spec": {"name": "other"}}}, "another cluster"),
        ({"containers": []}, "last-look.json: Expected"),
    ],
)
def test_a_last_look_that_is_wrong_under_a_right_checksum(tmp_path, changes, said):
    assert snapshot.Snapshot in parts(tmp_path / "good.tar.gz", "last-look.json", LOOK)
    with pytest.raises(InputError, match=said):
        parts(tmp_path / "bad.tar.gz", "last-look.json", LOOK | changes)


@pytest.mark.parametrize("settings", [{"nodes": "of another shape"}, {"monitoring": {"interval": -1}}])
def test_an_older_archive_opens_whatever_its_settings_hold(tmp_path, settings):
    assert ClusterSpec in parts(tmp_path / "good.tar.gz", "cluster.json", json.loads(FILES["cluster.json"]))
    assert ClusterSpec not in parts(tmp_path / "odd.tar.gz", "cluster.json", settings)
