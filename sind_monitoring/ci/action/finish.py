"""The steps of cleanup/action.yml."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from sind_monitoring.archive.redact import Redactor
from sind_monitoring.ci.action import cleaning, runner
from sind_monitoring.cluster.delete import delete_cluster
from sind_monitoring.config.values import check_name
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.facts import offline_by_default
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError
from sind_monitoring.realm.realm import Realm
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
    redactors = {cluster: _redactor(realm, cluster) for cluster in clusters}
    try:
        strict = runner.flag("strict")
        allowed = [line.strip() for line in runner.text("allow").splitlines() if line.strip()]
        rules = load(runner.text("rules") or None).allowing(allowed)
        outcomes = {_judge(realm, cluster, rules, folder, strict, redactors[cluster]) for cluster in clusters}
    finally:
        for cluster in clusters:
            _save(realm, cluster, folder, redactors[cluster])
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


def _redactor(realm: Realm, cluster: str) -> Redactor | None:
    try:
        return cleaning.redactor(realm, Images(realm.engine, offline=offline_by_default()), cluster)
    except SindError as error:
        runner.annotate(
            "warning", f'cannot read the secrets of "{cluster}", so its texts are withheld: {error}'
        )
        return None


def _save(realm: Realm, cluster: str, folder: Path, redactor: Redactor | None) -> None:
    archive = folder / f"{cluster}-run.tar.gz"
    _sind(realm, "export", cluster, "--out", str(archive))
    try:
        page = cleaning.exported_report(archive)
        if page is None and redactor:
            page = cleaning.live_report(realm, cluster, redactor)
    except SindError as error:
        said = redactor.text(str(error)) if redactor else error
        runner.annotate("warning", f'no report of cluster "{cluster}": {said}')
        return
    if page:
        (folder / f"{cluster}-report.html").write_bytes(page)


def _judge(
    realm: Realm, cluster: str, rules: Rules, folder: Path, strict: bool, redactor: Redactor | None
) -> Outcome:
    clean = redactor.text if redactor else cleaning.withhold
    level = "error" if strict else "warning"
    try:
        verdict = cleaning.verdict(live.verify(realm, cluster, rules), clean)
    except SindError as error:
        cause = clean(str(error))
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
