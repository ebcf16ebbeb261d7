"""The steps of cleanup/action.yml."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from sind_monitoring.archive import format, reader
from sind_monitoring.ci.action import runner
from sind_monitoring.cluster.delete import delete_cluster
from sind_monitoring.config.values import check_name
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.facts import offline_by_default
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.redaction.patterns import without_credentials
from sind_monitoring.verify import formats, live
from sind_monitoring.verify.model import Outcome
from sind_monitoring.verify.rules import Rules, load

SAVE_SECONDS = 600
_WORST_FIRST: tuple[Outcome, ...] = ("fail", "unknown", "pass")


def collect() -> None:
    """Judges and saves each monitored cluster. A part that fails does not cost the others."""
    realm = _realm()
    folder = Path(tempfile.mkdtemp(prefix="sind-results-", dir=runner.temporary()))
    runner.output("folder", str(folder))
    # Two artifacts of a run may not share a name, and the jobs of a matrix may share a realm's.
    runner.output("artifact", runner.text("artifact-name") or f"sind-{realm.name}-{secrets.token_hex(2)}")
    clusters = list(realm.inventory().monitored)
    try:
        strict = runner.flag("strict")
        allowed = [line.strip() for line in runner.text("allow").splitlines() if line.strip()]
        rules = load(runner.text("rules") or None).allowing(allowed)
        outcomes = {_judge(realm, cluster, rules, folder, strict) for cluster in clusters}
    finally:
        for cluster in clusters:
            _save(realm, cluster, folder)
    if not clusters:
        runner.summarize(f"### No verdict\n\nRealm `{realm.name}` has no monitored cluster.")
    outcome = next((one for one in _WORST_FIRST if one in outcomes), "unknown")
    runner.output("verdict", outcome)
    if strict and outcome != "pass":
        raise SindError(f"the verdict is {outcome}", "see the job's summary")


def delete() -> None:
    realm = _realm()
    delete_cluster(realm, Images(realm.engine, offline=offline_by_default()), None)


def _realm() -> Realm:
    """Never SIND_REALM, which may name a realm that the Action did not make."""
    name = check_name("realm", runner.text("realm") or os.environ.get("SIND_ACTION_REALM", ""))
    return Realm(Engine.connect(), name)


def _save(realm: Realm, cluster: str, folder: Path) -> None:
    """The export's report is the better one, as it can be made with the stack stopped."""
    archive, page = folder / f"{cluster}-run.tar.gz", folder / f"{cluster}-report.html"
    _sind(realm, "export", cluster, "--out", str(archive))
    with suppress(SindError), reader.opened(archive, reader.NEVER_ALLOWED) as opened, opened.checking():
        for file in opened.files():
            if file.path == format.REPORT:
                page.write_bytes(file.whole(file.size))
    if not page.exists():
        _sind(realm, "report", cluster, "--since", "7d", "--out", str(page))


def _judge(realm: Realm, cluster: str, rules: Rules, folder: Path, strict: bool) -> Outcome:
    level = "error" if strict else "warning"
    try:
        verdict = live.verify(realm, cluster, rules)
    except SindError as error:
        cause = without_credentials(str(error))
        runner.annotate(level, f'no verdict on cluster "{cluster}": {cause}')
        runner.summarize(f'### CANNOT TELL: cluster "{cluster}"\n\n{formats.cell(cause)}\n')
        return "unknown"
    runner.say(verdict.text())
    runner.summarize(formats.markdown(verdict))
    if not verdict.passed:
        runner.annotate(level, verdict.headline)
    (folder / f"{cluster}-verdict.json").write_text(formats.json(verdict), encoding="utf-8")
    (folder / f"{cluster}-junit.xml").write_text(formats.junit(verdict), encoding="utf-8")
    return verdict.outcome


def _sind(realm: Realm, *arguments: str) -> None:
    command = [sys.executable, "-P", "-m", "sind_monitoring", "--realm", realm.name, *arguments]
    try:
        ended = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=SAVE_SECONDS
        )
    except subprocess.TimeoutExpired:
        runner.annotate("warning", f"sind {arguments[0]} did not end within {SAVE_SECONDS}s")
        return
    if ended.returncode:
        runner.annotate("warning", f"sind {arguments[0]} failed: {ended.stderr.strip()}")
    elif ended.stderr:
        runner.say(ended.stderr.strip())
