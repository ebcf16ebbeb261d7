"""The engine's long requests, which answer with a stream and have no time limit.

The SDK's own calls fall short: its build runs every credential helper although ours contacts no registry,
its export takes one image a time, and its load gives up after a minute.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from docker.errors import create_api_error_from_http_exception
from docker.utils.json_stream import json_stream
from requests import HTTPError, Response

from sind_monitoring.engine.client import Engine


@contextmanager
def request(engine: Engine, method: str, path: str, **options: Any) -> Iterator[Response]:
    """Opens a streamed request. Leaving the block hangs up, which makes the engine cancel the work."""
    url = f"{engine.api.base_url}/v{engine.api.api_version}{path}"
    with engine.api.request(method, url, stream=True, **options) as response:
        try:
            response.raise_for_status()
        except HTTPError as error:
            create_api_error_from_http_exception(error)
        yield response


def events(response: Response) -> Iterator[Mapping[str, Any]]:
    return (event for event in json_stream(response.iter_content(None)) if isinstance(event, dict))


def failure(event: Mapping[str, Any]) -> str:
    """The error in an event, if any. The HTTP status is 200 all the same."""
    return " ".join(str((event.get("errorDetail") or {}).get("message") or event.get("error") or "").split())
