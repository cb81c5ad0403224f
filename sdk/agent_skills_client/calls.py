"""Sends calls, asks for confirmation where one is held, and runs the local functions of client-run skills."""

import logging
import math
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import quote

from agent_skills_client import digits
from agent_skills_client.steps import Api, Flow, to_json
from agent_skills_client.values import (
    Call,
    Confirm,
    File,
    Handler,
    OnProgress,
    Refused,
    Scope,
    SkillError,
    SkillsError,
    Unreachable,
)

log = logging.getLogger("agent_skills_client")

POLL_S, LONGEST_POLL_S = 0.25, 2.0
TELL_USER = "Tell the user what went wrong. Do not repeat the same call."
WITHHELD = "The skill ran, but its result is not available now. Tell the user so. Do not repeat an action."
MAX_UNREPORTED = 1000


@dataclass(frozen=True)
class Calls:
    api: Api
    handlers: Mapping[str, Handler]
    confirm: Confirm | None
    unreported: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The outcomes of local functions that the server has not received yet, by call id."""

    def one(
        self, skill: str, arguments: Any, message: str, key: str | None, scope: Scope, wait: bool = True
    ) -> Flow[Call]:
        body = {"skill": skill, "arguments": arguments, "message": message, **scope}
        with _idempotency_key(key) as key:
            answer = yield from self._submit("/calls", body, key)
            return (yield from self._finish(Call.from_body(answer), scope, None if wait else 0))

    def batch(
        self, tool_calls: Iterable[Any] | None, message: str, key: str | None, scope: Scope, images: bool = True
    ) -> Flow[list[Any]]:
        if isinstance(tool_calls, Mapping | str) or hasattr(tool_calls, "model_dump"):
            raise TypeError("Pass a list of the model's calls, such as reply.tool_calls.")
        requested = list(tool_calls or ())
        if not requested:
            return []
        body = {"tool_calls": requested, "message": message, **scope} | ({} if images else {"images": False})
        with _idempotency_key(key) as key:
            answer = yield from self._submit("/calls/batch", body, key)
            messages: list[Any] = answer["messages"]
            with_images = []
            for position, call in enumerate(map(Call.from_body, answer["calls"])):
                if (finished := (yield from self._finish(call, scope))) is not call:
                    _rewrite(messages, position, finished)
                    if images and any(file["type"].startswith("image/") for file in finished.files):
                        with_images.append(position)
            if with_images:
                yield from self._add_images(messages, with_images, body, key)
            return messages

    def _add_images(self, messages: list[Any], positions: list[int], body: Mapping[str, Any], key: str) -> Flow[None]:
        """Add the images of calls that ended after the batch was answered, such as those that were held.

        Only the server can write those messages. Sending the batch again with the same key runs nothing, and returns
        them.
        """
        try:
            again = yield from self.api.fetch("POST", "/calls/batch", body, headers={"Idempotency-Key": key})
        except SkillsError as error:
            log.warning("A result's images could not be fetched, so the model is only told of them. %s", error)
            return
        for position in positions:
            _entries(messages)[position] = _entries(again["messages"])[position]

    def download(self, file: File, scope: Scope) -> Flow[bytes]:
        """Only the URL's path is used, so that the key goes to no other address than this client's server."""
        path = file["url"].rpartition("/runtime/v1")[2]
        if not path.startswith("/calls/"):
            raise ValueError("Pass one of a call's files.")
        return (yield from self.api.send("GET", path, query=_user_and_conversation(scope))).content

    def read_result(self, call_id: str, path: str, offset: int, scope: Scope) -> Flow[Any]:
        query = {"path": path, "offset": str(offset), **_user_and_conversation(scope)}
        return (yield from self.api.fetch("GET", f"{_address(call_id)}/result", query=query))

    def get(self, call_id: str) -> Flow[Call]:
        return Call.from_body((yield from self.api.fetch("GET", _address(call_id))))

    def decide(self, call_id: str, approve: bool, scope: Scope) -> Flow[Call]:
        return (yield from self._finish((yield from self._decide(call_id, approve, scope)), scope))

    def wait(self, call_id: str, timeout: float | None, on_progress: OnProgress | None, scope: Scope) -> Flow[Call]:
        call = yield from self._poll(call_id)
        return (yield from self._finish(call, scope, math.inf if timeout is None else timeout, on_progress))

    def cancel(self, call_id: str, scope: Scope) -> Flow[Call]:
        body = {"user": scope.get("user"), "conversation": scope.get("conversation")}
        return Call.from_body((yield from self.api.fetch("POST", f"{_address(call_id)}/cancel", body)))

    def resume(self, call_id: str, scope: Scope) -> Flow[Call]:
        yield from self._report_again()
        call = yield from self.get(call_id)
        if call.call_id in self.unreported:
            return _without_server(call, self.unreported.get(call.call_id, {}))
        # Several processes may resume the same call. Each approves it again, and the server tells only the first to run
        # an action.
        if call.status == "ready":
            call = yield from self._decide(call_id, True, scope)
        return (yield from self._finish(call, scope))

    def feedback(self, call_id: str, good: bool, note: str, scope: Scope) -> Flow[None]:
        body = {"good": good, "note": note, "user": scope.get("user"), "conversation": scope.get("conversation")}
        yield from self.api.fetch("POST", f"{_address(call_id)}/feedback", body)

    def _submit(self, path: str, body: Mapping[str, Any], key: str) -> Flow[Any]:
        """Send a call or a batch, which its key makes safe to retry.

        A retry gets 409 while the first attempt is still running, so keep trying until that has ended.
        """
        yield from self._report_again()
        deadline = time.monotonic() + self.api.timeout
        while True:
            try:
                return (yield from self.api.fetch("POST", path, body, headers={"Idempotency-Key": key}))
            except Refused as refusal:
                if refusal.status != 409 or time.monotonic() > deadline:
                    raise
            yield POLL_S

    def _finish(
        self, call: Call, scope: Scope, wait_s: float | None = None, on_progress: OnProgress | None = None
    ) -> Flow[Call]:
        """Take a call as far as this client can: wait for it, ask for confirmation, and run its local function.

        A running call is waited for until `wait_s` has passed, which defaults to the client's timeout.
        """
        wait_s = self.api.timeout if wait_s is None else wait_s
        since, reported = time.monotonic(), None
        while True:
            if call.status == "ready":
                return (yield from self._run_here(call))
            if on_progress and call.progress and call.progress != reported:
                reported = call.progress
                yield partial(on_progress, reported)
            if call.status == "running" and (waited_s := time.monotonic() - since) < wait_s:
                yield min(POLL_S + waited_s / 20, LONGEST_POLL_S, wait_s - waited_s)
                call = yield from self._poll(call.call_id)
            elif self.confirm and call.needs_user:
                approve = yield partial(self.confirm, call)
                if approve is None:
                    return call
                if not isinstance(approve, bool):  # The text "no" must not approve.
                    raise TypeError(f"The confirm callback returned {approve!r}. Return True, False or None.")
                call = yield from self._decide(call.call_id, approve, scope)
                since = time.monotonic()
            else:
                return call

    def _poll(self, call_id: str) -> Flow[Call]:
        """The call's present state.

        `ready` counts as `running`, since another process was told first and is running it.
        """
        call = yield from self.get(call_id)
        return replace(call, status="running") if call.status == "ready" else call

    def _decide(self, call_id: str, approve: bool, scope: Scope) -> Flow[Call]:
        body: dict[str, Any] = {"approve": approve, "user": scope.get("user")}
        body |= {"credentials": scope["credentials"]} if "credentials" in scope else {}
        return Call.from_body((yield from self.api.fetch("POST", f"{_address(call_id)}/confirm", body)))

    def _run_here(self, call: Call) -> Flow[Call]:
        outcome = yield from self._run_function(call)
        try:
            return Call.from_body((yield from self.api.fetch("POST", f"{_address(call.call_id)}/result", outcome)))
        except SkillsError as error:
            log.warning("The result of %s could not be reported. %s", call.skill, error)
            if isinstance(error, Unreachable) and len(self.unreported) < MAX_UNREPORTED:
                self.unreported[call.call_id] = outcome
            return _without_server(call, outcome)

    def _report_again(self) -> Flow[None]:
        for call_id, outcome in self.unreported.copy().items():
            try:
                yield from self.api.send("POST", f"{_address(call_id)}/result", outcome, retry=False)
            except Unreachable:
                return
            except Refused as refusal:
                log.warning("The result of the call %s was refused. %s", call_id, refusal)
            self.unreported.pop(call_id, None)

    def _run_function(self, call: Call) -> Flow[dict[str, Any]]:
        try:
            if call.skill not in self.handlers:
                raise SkillError(f"This application has no function for {call.skill}.", action=TELL_USER)
            result = yield partial(self.handlers[call.skill], **(call.arguments or {}))
            return {"result": digits.loads(to_json(result))}
        except SkillError as error:
            return {"error": error.error}
        except Exception as error:
            log.exception("The function for %s failed.", call.skill)
            # The exception's text may hold a password, so it goes in `detail`, which only the call log shows.
            told = SkillError(f"The skill's function raised {type(error).__name__}.", action=TELL_USER).error
            return {"error": told | {"detail": str(error), "uncertain": True}}


def _without_server(call: Call, outcome: Mapping[str, Any]) -> Call:
    """The call's state if its function has run but the server could not be told.

    The model learns that it ran, but gets no result, because only the server knows which parts the model may see.
    """
    if not (error := outcome.get("error")):
        return replace(call, status="ok", notes=[*call.notes, WITHHELD])
    told = {name: error[name] for name in ("code", "message", "action")}
    return replace(call, status="unknown" if error.get("uncertain") else "failed", error=told)


@contextmanager
def _idempotency_key(given: str | None) -> Iterator[str]:
    """A call's idempotency key. It is added to any `Unreachable`, so that the application can repeat the call."""
    key = str(given or uuid.uuid4()).strip()
    if not key or not key.isprintable():
        raise ValueError("An idempotency_key is one line of text.")
    try:
        yield key
    except Unreachable as error:
        error.idempotency_key = key
        raise


def _address(call_id: str) -> str:
    return f"/calls/{quote(call_id, safe='')}"


def _user_and_conversation(scope: Scope) -> dict[str, str]:
    return {"user": scope.get("user", ""), "conversation": scope.get("conversation", "")}


def _entries(messages: list[Any]) -> list[Any]:
    """The list that has one entry for each call. Anthropic and Gemini put them all in one message."""
    match messages[0]:
        case {"content": list(entries)} | {"parts": list(entries)}:
            return entries
    return messages


def _rewrite(messages: list[Any], position: int, call: Call) -> None:
    """Put a call's final outcome in the messages, which are in the format of the provider that made the calls."""
    match messages[0]:
        case {"type": "function_call_output"}:
            messages[position]["output"] = call.content()
        case {"content": list(blocks)}:
            blocks[position] |= {"content": call.content(), "is_error": not call.ok}
        case {"parts": list(parts)}:
            parts[position]["functionResponse"]["response"] = {"output" if call.ok else "error": call.content()}
        case _:
            messages[position]["content"] = call.content()
