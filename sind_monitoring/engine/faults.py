"""Turns the SDK's exceptions into one line for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

import requests
from docker.errors import APIError, DockerException

from sind_monitoring.engine.types import EngineError

# What to do about refusals whose own words do not say it.
REMEDIES = {
    "address pool": "Docker has no subnet left; delete a cluster or widen its default-address-pools",
    "no space left on device": "free some of Docker's disk (see docker system df)",
}


@contextmanager
def translated(action: str) -> Iterator[None]:
    """Turns the SDK's errors into EngineError. `action` completes the words "cannot ..."."""
    try:
        yield
    except APIError as error:
        reply = " ".join(str(error.explanation or error).split())
        remedy = next((text for sign, text in REMEDIES.items() if sign in reply), "")
        raise EngineError(
            f"cannot {action}: {reply}", remedy, status=error.status_code, reply=reply
        ) from error
    except (requests.Timeout, TimeoutError) as error:
        raise EngineError(f"cannot {action}: no answer in time", "check the load on Docker's host") from error
    except (DockerException, requests.RequestException, ConnectionError) as error:
        raise EngineError(f"cannot {action}: {root_cause(error)}", "check that Docker is running") from error


@contextmanager
def tolerating(*statuses: int) -> Iterator[None]:
    """Lets refusals with these HTTP statuses pass, such as 404 for what is gone already."""
    try:
        yield
    except EngineError as error:
        if error.status not in statuses:
            raise


def root_cause(error: BaseException) -> str:
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return error.strerror if isinstance(error, OSError) and error.strerror else " ".join(str(error).split())
