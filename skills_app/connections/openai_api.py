"""The openai package, pointed at a connection."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from skills_app.connections.credentials import Credentials
from skills_app.core.connections.headers import retry_after
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.executors import failures
from skills_app.executors.base import Failure

if TYPE_CHECKING:
    from openai import AsyncOpenAI

MODEL_TIMEOUT_S = 300


def openai_client(connection: UnsealedConnection, credentials: Credentials | None = None) -> AsyncOpenAI:
    """A new client, which the caller closes."""
    import httpx2
    from openai import AsyncOpenAI

    from skills_app.connections.transport import ConnectionTransport

    transport = ConnectionTransport(credentials or Credentials(connection))
    return AsyncOpenAI(
        base_url=connection.url,
        api_key="set by the transport",
        timeout=httpx2.Timeout(MODEL_TIMEOUT_S, connect=10),
        http_client=httpx2.AsyncClient(transport=transport, trust_env=False),
    )


@contextlib.contextmanager
def model_failures(connection: UnsealedConnection) -> Iterator[None]:
    """Turns what the openai package raises into a `Failure`."""
    import httpx2
    import openai

    from skills_app.connections.transport import AnswerTooLarge

    try:
        yield
    except openai.APIStatusError as error:
        said = error.body.get("message") if isinstance(error.body, dict) else None
        raw = error.response.text
        raise failures.bad_status(
            connection, error.status_code, str(said or raw), raw, retry_after(error.response.headers)
        ) from None
    except (openai.APIConnectionError, httpx2.TransportError) as error:
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
        if isinstance(cause, Failure):
            raise cause from None
        if isinstance(cause, AnswerTooLarge):
            raise failures.too_large(connection) from None
        unsent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
        raise (failures.unreachable if unsent else failures.interrupted)(connection, repr(cause)) from None
    except (openai.APIError, ValueError) as error:
        raise failures.unreadable(connection, error) from None


async def check_model(client: AsyncOpenAI, connection: UnsealedConnection) -> None:
    import openai

    # Not every compatible server lists its models. A 404 still shows that it answers.
    with model_failures(connection), contextlib.suppress(openai.NotFoundError):
        await client.with_options(max_retries=0).get("/models", cast_to=str)
