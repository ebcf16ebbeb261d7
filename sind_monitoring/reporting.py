"""A report with its verdict. The packages that make the two do not know each other."""

import msgspec

from sind_monitoring.boards import live
from sind_monitoring.boards.result import Report
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import together
from sind_monitoring.realm import presence
from sind_monitoring.realm.realm import Realm
from sind_monitoring.verify.live import verify
from sind_monitoring.verify.model import Verdict
from sind_monitoring.verify.rules import load

# For data in flight. A report is often wanted of a cluster whose data will never come.
WAIT_SECONDS = 30


def build(realm: Realm, cluster: str, since: float) -> Report:
    """Builds the report of the last `since` seconds, with the verdict of the built-in checks on them."""
    reports: list[Report] = []
    verdicts: list[Verdict] = []
    warnings: list[str] = []

    def judge(keeping: Realm) -> None:
        try:
            verdicts.append(verify(keeping, cluster, load(None), since=since, wait=WAIT_SECONDS))
        except SindError as error:
            warnings.append(f"there is no verdict: {error.cause}")

    # At once, so that both end at the same moment.
    with presence.required(realm, realm.inventory(), cluster), realm.keeping_sidecars() as keeping:
        together(lambda: reports.append(live.build(keeping, cluster, since)), lambda: judge(keeping))
    verdict = msgspec.to_builtins(verdicts[0]) if verdicts else None
    return msgspec.structs.replace(reports[0], verdict=verdict, warnings=reports[0].warnings + warnings)
