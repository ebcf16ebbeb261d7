"""Pulls an image, and tells a registry that is out of reach from one that says no."""

import re
import time

from docker.errors import DockerException
from urllib3.exceptions import HTTPError

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import translated
from sind_monitoring.engine.images.facts import RegistryUnreachable
from sind_monitoring.engine.images.progress import News
from sind_monitoring.engine.images.streams import failure
from sind_monitoring.engine.types import EngineError
from sind_monitoring.errors import SindError

PAUSES = (0.25, 1.0)
# A network that drops packets takes the engine 15 s a try, which is not worth repeating.
PATIENCE_SECONDS = 10

# The engine passes on no more than the words of the registry, or of Go's HTTP client.
_LIMITED = re.compile(r"toomanyrequests|too many requests|rate limit", re.I)
_NO_ROUTE = re.compile(
    r"dial tcp|proxyconnect|no such host|server misbehaving|connection re(fused|set)|network is unreachable"
    r"|i/o timeout|handshake timeout|Client\.Timeout|deadline exceeded|x509:|tls:|: EOF|gave HTTP response"
    r"|bad gateway|service unavailable|gateway time-?out|proxy authentication required"
    r"|error parsing HTTP 40[37] response body|timeout awaiting response headers"
    r'|(Get|Head) "?https?://\S+ Forbidden',
    re.I,
)
# containerd gives only the status of a reply. A registry's own refusal is a 401, or has words of its own.
_BARE_FORBIDDEN = re.compile(r"(?!.*(denied|insufficient_scope)).*\b403 Forbidden", re.I | re.S)
_DENIED = re.compile(
    r"denied|unauthorized|forbidden|authentication required|no basic auth|authorization", re.I
)
_MISSING = re.compile(r"manifest unknown|name unknown|not found|no matching manifest", re.I)


class _Interrupted(SindError):
    """A failure that may pass."""


def pull(engine: Engine, reference: str, news: News) -> None:
    started = time.monotonic()
    for pause in PAUSES:
        try:
            return _attempt(engine, reference, news)
        except RegistryUnreachable:
            if time.monotonic() - started > PATIENCE_SECONDS:
                raise
        except _Interrupted:
            pass
        news("trying again")
        time.sleep(pause)
    return _attempt(engine, reference, news)


def _attempt(engine: Engine, reference: str, news: News) -> None:
    action = f"pull {reference}"
    fetched: dict[str, int] = {}
    try:
        with translated(action):
            for event in engine.api.pull(reference, stream=True, decode=True):
                if cause := failure(event):
                    raise classify(reference, cause, begun=True)
                if event.get("status") == "Downloading":
                    fetched[event.get("id", "")] = (event.get("progressDetail") or {}).get("current", 0)
                news(f"{event.get('status', '')} ({sum(fetched.values()) // 10**6} MB so far)")
    except HTTPError as error:
        raise EngineError(f"cannot {action}: Docker hung up", "check that it is running") from error
    except EngineError as error:
        if isinstance(error.__cause__, DockerException) and "Credentials store" in str(error.__cause__):
            raise SindError(
                f"cannot {action}: the credential helper failed",
                "check credsStore in Docker's config.json",
                details=str(error.__cause__),
            ) from error
        if error.status is None:
            raise
        raise classify(reference, error.reply, begun=False) from error


def classify(reference: str, cause: str, *, begun: bool) -> SindError:
    """Picks the error for a failed pull. `begun` says that the registry has answered, so it is reachable."""
    # An image's name must not be taken for one of the engine's words.
    name = re.escape(re.sub(r":[^/]*$", "", reference))
    said = re.sub(rf"(?<![\w-]){name}(?::[\w.-]+|(?=,))", "", cause)
    start = f"cannot pull {reference}: {cause.rstrip('.')}"
    if _LIMITED.search(said):
        return SindError(start, "wait for the registry's rate limit, or raise it with docker login")
    if _NO_ROUTE.search(said) or _BARE_FORBIDDEN.match(said):
        if begun:
            return _Interrupted(start, "try again")
        return RegistryUnreachable(start, "check Docker's network, proxy and login, or use sind images load")
    if _DENIED.search(said):
        return SindError(start, "check the image's name, or run docker login")
    if _MISSING.search(said):
        return SindError(start, "check the image's name and tag")
    return _Interrupted(start, "try again")
