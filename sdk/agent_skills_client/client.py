"""The blocking client."""

import asyncio
import inspect
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, Unpack

import httpx2

from agent_skills_client.base import BaseClient
from agent_skills_client.steps import Flow, Step, T
from agent_skills_client.values import Call, File, Format, Handler, OnProgress, Scope


class Client(BaseClient):
    """Lists and calls one agent's skills. It is safe to share among threads."""

    @cached_property
    def http(self) -> httpx2.Client:
        """The HTTP client. Assign your own to use a proxy or a private certificate authority."""
        return httpx2.Client()

    def tools(self, format: Format = "openai", **scope: Unpack[Scope]) -> list[Any]:
        """Every skill that this user is offered. If the server cannot be reached, the last list that it sent."""
        return list(self._run(self._lists.get(format, self._scope(scope)))["tools"])

    def prompt(self, **scope: Unpack[Scope]) -> str:
        """The same skills as text, for a model without tool calling."""
        return str(self._run(self._lists.get("prompt", self._scope(scope)))["prompt"])

    def select(
        self,
        message: str,
        limit: int | None = None,
        *,
        groups: Sequence[str] = (),
        tags: Sequence[str] = (),
        max_tokens: int | None = None,
        format: Format = "openai",
        **scope: Unpack[Scope],
    ) -> list[Any]:
        """The skills that best suit the user's message."""
        return list(self._run(self._select(message, limit, groups, tags, max_tokens, format, scope)))

    def execute(
        self,
        tool_calls: Iterable[Any] | None,
        *,
        message: str = "",
        idempotency_key: str | None = None,
        images: bool = True,
        **scope: Unpack[Scope],
    ) -> list[Any]:
        """Run a model's tool calls, and return the tool messages to append. Routing learns from `message`."""
        return self._run(self._calls.batch(tool_calls, message, idempotency_key, self._scope(scope), images))

    def call(
        self,
        skill: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        message: str = "",
        idempotency_key: str | None = None,
        wait: bool = True,
        **scope: Unpack[Scope],
    ) -> Call:
        """Run one skill. Without `wait`, a long call is returned at once, while it is `running`."""
        return self._run(self._calls.one(skill, arguments, message, idempotency_key, self._scope(scope), wait))

    def confirm(self, call_id: str, approve: bool, **scope: Unpack[Scope]) -> Call:
        """Pass on the user's decision about a waiting call."""
        return self._run(self._calls.decide(call_id, approve, self._scope(scope)))

    def resume(self, call_id: str, **scope: Unpack[Scope]) -> Call:
        """A call's present state.

        If it is client-run and an operator has approved it meanwhile, it is run here first.
        """
        return self._run(self._calls.resume(call_id, self._scope(scope)))

    def wait(
        self,
        call_id: str,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **scope: Unpack[Scope],
    ) -> Call:
        """Wait for a long call to end. After `timeout` seconds, return it as it stands."""
        return self._run(self._calls.wait(call_id, timeout, on_progress, self._scope(scope)))

    def cancel(self, call_id: str, **scope: Unpack[Scope]) -> Call:
        """Stop a long call. It ends as `declined`, or as `unknown` if its action had been sent."""
        return self._run(self._calls.cancel(call_id, self._scope(scope)))

    def download(self, file: File, **scope: Unpack[Scope]) -> bytes:
        """The content of one of a call's `files`."""
        return self._run(self._calls.download(file, self._scope(scope)))

    def read_result(self, call_id: str, path: str = "", offset: int = 0, **scope: Unpack[Scope]) -> dict[str, Any]:
        """A page of a result that was cut. Its `next_offset` leads to the next."""
        return dict(self._run(self._calls.read_result(call_id, path, offset, self._scope(scope))))

    def feedback(self, call_id: str, good: bool, note: str = "", **scope: Unpack[Scope]) -> None:
        """Say whether a call's result was good. Bad feedback counts against a version that is being rolled out."""
        self._run(self._calls.feedback(call_id, good, note, self._scope(scope)))

    def add_temporary_skill(self, conversation: str, definition: Mapping[str, Any], ttl_s: int = 3600) -> None:
        """Offer a client-run skill in one conversation only."""
        self._run(self._add_temporary(conversation, definition, ttl_s))

    def register_skill(
        self, name: str, description: str, parameters: Mapping[str, Any], handler: Handler, **fields: Any
    ) -> None:
        """Run this skill with `handler`. With a management token, also create it, with any further `fields`."""
        self._run(self._register(name, description, parameters, handler, fields))

    def get_skill_definitions(self, **scope: Unpack[Scope]) -> list[Any]:
        """`tools()` in OpenAI's format."""
        return self.tools("openai", **scope)

    def call_skill(self, name: str, arguments: Mapping[str, Any] | str | None = None, **scope: Unpack[Scope]) -> Any:
        """What the model should read, ready for `json.dumps`: the result, or the error and what to do."""
        return self.call(name, arguments, **scope).for_model()

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, flow: Flow[T]) -> T:
        resume, outcome = flow.send, None
        while True:
            try:
                step = resume(outcome)
            except StopIteration as end:
                result: T = end.value
                return result
            try:
                resume, outcome = flow.send, self._take(step)
            except Exception as error:
                resume, outcome = flow.throw, error

    def _take(self, step: Step) -> Any:
        if isinstance(step, httpx2.Request):
            return self.http.send(step)
        if not callable(step):
            return time.sleep(step)
        outcome = step()
        return asyncio.run(outcome) if inspect.iscoroutine(outcome) else outcome
