"""One request to a model, streamed or not, through whichever API the model takes."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from skills_app import tracing
from skills_app.connections.llm import chat_api, providers, responses_api
from skills_app.connections.llm.completion import Completion, Message, OnDelta
from skills_app.connections.llm.history import well_formed
from skills_app.connections.llm.spans import ask_traced
from skills_app.connections.openai_api import model_failures
from skills_app.core.calls.trace_context import NO_TRACE, Trace
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.values import jsontext
from skills_app.executors import failures
from skills_app.executors.base import LARGE_BYTES, Failure
from skills_app.offload import threads

if TYPE_CHECKING:
    import httpx2
    from openai import AsyncOpenAI

MAX_TOOLS = 128
"""The most that OpenAI takes in one request. Callers choose which to leave out."""

# One read from the socket may hold hundreds of events. Other callers get the event loop after this many.
_EVENTS_PER_TURN = 20

_needs_responses: set[tuple[str, str]] = set()
"""The pairs of URL and model that have refused Chat Completions in this process, and need the Responses API."""


async def complete(
    client: AsyncOpenAI,
    connection: UnsealedConnection,
    body: Message,
    on_delta: OnDelta | None = None,
    *,
    preferred: Message | None = None,
    trace: Trace = NO_TRACE,
) -> Completion:
    """Raises `Failure`. With `on_delta` the reply is streamed. `preferred` fields are left out if they are refused."""

    async def ask(parent: Trace) -> Completion:
        return await _ask_and_mend(_Asker(client, connection, on_delta, parent.headers()), body, preferred or {})

    if tracing.tracer and trace.parent:
        return await ask_traced(tracing.tracer, trace, connection, body["model"], ask)
    return await ask(trace)


async def _ask_and_mend(asker: _Asker, body: Message, preferred: Message) -> Completion:
    from openai import BadRequestError, UnprocessableEntityError

    streaming: Message = providers.STREAMING if asker.on_delta else {}
    body = streaming | {name: value for name, value in body.items() if name != "stream"}
    optional = {name: value for name, value in preferred.items() if name not in body}
    messages = await threads.by_size(_thread_owner(asker.connection), body["messages"], well_formed, body["messages"])
    body = providers.adapted(body | optional | {"messages": messages})
    with model_failures(asker.connection):
        while True:  # The loop ends, because no fix is applied twice.
            try:
                return await asker.ask(body)
            except (BadRequestError, UnprocessableEntityError) as refusal:
                mended = providers.mended(body, refusal.response.text.lower())
                if mended == body:
                    mended = {name: value for name, value in body.items() if name not in optional}
                if mended == body:
                    raise
                body = mended


@dataclass(frozen=True)
class _Asker:
    client: AsyncOpenAI
    connection: UnsealedConnection
    on_delta: OnDelta | None
    headers: dict[str, str]

    async def ask(self, body: Message) -> Completion:
        """Try Chat Completions first, since nearly every server has it. Remember the models that need Responses."""
        from openai import APIStatusError, NotFoundError

        model = (self.connection.url, body["model"])
        if model in _needs_responses:
            with contextlib.suppress(NotFoundError):
                return await self._send(body, as_response=True)
            _needs_responses.discard(model)
        try:
            return await self._send(body, as_response=False)
        except APIStatusError as refusal:
            is_told = refusal.status_code < 500 and providers.points_to_responses(refusal.response.text.lower())
            if not is_told and not providers.may_need_responses(body["model"], refusal.status_code):
                raise
            try:
                completion = await self._send(body, as_response=True)
            except APIStatusError as second:
                # Both failed, so report the error of the API that the server really has. If it has both, that is the
                # first error, unless that one told us to use Responses.
                was_wrong_api = is_told or refusal.status_code != 400
                raise (second if was_wrong_api and second.status_code not in (404, 405) else refusal) from None
            except Failure:
                if is_told:
                    raise
                raise refusal from None  # What answered is not a Responses API, so the guess was wrong.
        _needs_responses.add(model)
        return completion

    async def _send(self, body: Message, *, as_response: bool) -> Completion:
        """Send and read plain JSON, not the openai package's types, so that providers' own fields survive."""
        import httpx2

        api = responses_api if as_response else chat_api
        owner = _thread_owner(self.connection)
        content = await threads.by_size(owner, body, lambda: jsontext.encode(api.request(body)))
        response = await self.client.post(
            api.PATH,
            content=content,
            options={"headers": {"Content-Type": "application/json", **self.headers}},
            cast_to=httpx2.Response,
            stream=True,
        )
        completion: Completion
        try:
            if body.get("stream") and "application/json" not in response.headers.get("Content-Type", ""):
                async with contextlib.aclosing(_events(response)) as events:
                    completion = await api.read_stream(events, self.on_delta or _ignore)
            else:
                text = await response.aread()
                is_large = len(text) > LARGE_BYTES
                answer = await threads.in_thread(owner, jsontext.loads, text) if is_large else jsontext.loads(text)
                completion = api.read(answer)
                await self._pass_on_whole(completion.message)
        except (AttributeError, LookupError, TypeError):
            raise failures.unreadable(self.connection, "it is not a model's reply") from None
        finally:
            await response.aclose()
        return completion

    async def _pass_on_whole(self, message: Message) -> None:
        """Pass the whole reply to `on_delta`, for a server that was asked for a stream but answered all at once."""
        said = {field: message[field] for field in ("reasoning_content", "content", "refusal") if message.get(field)}
        if said and self.on_delta:
            await self.on_delta(said)


def _thread_owner(connection: UnsealedConnection) -> str:
    """The name under which this connection's heavy work queues for a thread. Its space keeps it apart from agents."""
    return f"model {connection.name}"


async def _events(response: httpx2.Response) -> AsyncGenerator[str, None]:
    """The data of each event in the stream.

    The openai package's own reader hides `[DONE]`, which is the only sign that some servers give of a complete answer.
    """
    import httpx2

    has_ended = False

    async def content() -> AsyncGenerator[bytes, None]:
        """The stream's bytes, without a byte order mark, and with the final blank line that some servers leave out."""
        nonlocal has_ended
        mark = codecs.BOM_UTF8
        async for chunk in response.aiter_bytes():
            yield chunk.removeprefix(mark)
            mark = b""
        has_ended = True
        yield b"\n\n"

    label = {"Content-Type": "text/event-stream"}  # Not every server labels its stream.
    stream = httpx2.Response(200, headers=label, content=content(), request=response.request)
    events = 0
    async for event in httpx2.EventSource(stream, max_event_size=None):
        if (events := events + 1) % _EVENTS_PER_TURN == 0:
            await asyncio.sleep(0)
        data = event.data.strip()
        is_cut_off = has_ended and data != "[DONE]" and isinstance(jsontext.json_or_text(data), str)
        if data not in ("", "null") and event.event != "ping" and not is_cut_off:
            yield data


async def _ignore(delta: Message) -> None:
    pass
