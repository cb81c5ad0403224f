"""Requests with retries, written without I/O so that the sync and async clients share them.

A flow is a generator. It yields steps, and the client that drives it sends back each outcome or throws its error.
"""

import dataclasses
import random
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

import httpx2

from agent_skills_client import digits
from agent_skills_client.values import Refused, Unreachable

T = TypeVar("T")
# A request to send, seconds to sleep, or a function of the user's to run.
Step = httpx2.Request | float | Callable[[], Any]
Flow = Generator[Step, Any, T]

RETRIED_STATUSES = (429, 502, 503, 504)
LONGEST_PAUSE_S = 10


def plain(value: Any) -> Any:
    """Convert a value that `json` cannot write, such as a model or a dataclass. Dates and decimals become text."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Collection | Iterator) and not isinstance(value, str | bytes):
        return list(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def to_json(value: Any) -> str:
    return digits.dumps(value, default=plain, allow_nan=False)


@dataclass(frozen=True)
class Api:
    """One of the server's two APIs, with its credential."""

    url: str
    credential: str = dataclasses.field(repr=False)
    timeout: float
    retries: int

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        retry: bool = True,
        timeout: float | None = None,
    ) -> Flow[httpx2.Response]:
        """Send a request, and return its successful response.

        Set `retry` only if it does no harm when it arrives twice.
        """
        seconds = min(timeout or self.timeout, self.timeout)
        usual = {"Authorization": f"Bearer {self.credential}", "Content-Type": "application/json"}
        request = httpx2.Request(
            method,
            self.url + path,
            params=query,
            content=None if body is None else to_json(body),
            headers=httpx2.Headers({**usual, **(headers or {})}, encoding="utf-8"),
            extensions={"timeout": httpx2.Timeout(seconds, connect=min(seconds, 5)).as_dict()},
        )
        attempts = self.retries + 1 if retry else 1
        for attempt in range(1, attempts + 1):
            pause = min(0.25 * 2**attempt * random.uniform(0.5, 1), LONGEST_PAUSE_S)
            try:
                response: httpx2.Response = yield request
            except httpx2.TransportError as error:
                cause = repr(error)
            else:
                if response.status_code not in RETRIED_STATUSES:
                    return _accepted(response)
                cause = f"HTTP {response.status_code}"
                asked = response.headers.get("Retry-After", "")
                pause = max(pause, float(asked)) if asked.isdecimal() else pause
                if response.status_code == 429 and (attempt == attempts or pause > LONGEST_PAUSE_S):
                    return _accepted(response)
            if attempt < attempts:
                yield min(pause, float(LONGEST_PAUSE_S))
        raise Unreachable(f"{self.url} did not answer: {cause}")

    def fetch(self, method: str, path: str, body: Any = None, **options: Any) -> Flow[Any]:
        return digits.loads((yield from self.send(method, path, body, **options)).content)


def _accepted(response: httpx2.Response) -> httpx2.Response:
    if response.is_success and "Content-Disposition" in response.headers:  # A result's file, of any type.
        return response
    if response.status_code == 304 or (response.is_success and "json" in response.headers.get("Content-Type", "")):
        return response
    try:
        error = dict(response.json()["error"])
    except (ValueError, LookupError, TypeError):
        error = {"message": f"{response.url.copy_with(query=None)} does not answer as an agent-skills server."}
    raise Refused(response.status_code, error)
