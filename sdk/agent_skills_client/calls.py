"""Making calls, and seeing each through confirmation and local execution."""

import json
import logging
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import quote

from agent_skills_client.steps import Api, Flow, to_json
from agent_skills_client.values import Call, Confirm, Handler, Refused, Scope, SkillError, SkillsError, Unreachable

log = logging.getLogger("agent_skills_client")

POLL_S = 0.25
TELL_USER = "Tell the user what went wrong. Do not repeat the same call."


@dataclass(frozen=True)
class Calls:
    api: Api
    handlers: Mapping[str, Handler]
    confirm: Confirm | None

    def one(self, skill: str, arguments: Any, message: str, key: str | None, scope: Scope) -> Flow[Call]:
        body = {"skill": skill, "arguments": arguments, "message": message, **scope}
        with _repeatable(key) as key:
            answer = yield from self._submit("/calls", body, key)
            return (yield from self._finish(Call.from_body(answer), scope))

    def batch(self, tool_calls: Iterable[Any] | None, message: str, key: str | None, scope: Scope) -> Flow[list[Any]]:
        if isinstance(tool_calls, Mapping | str) or hasattr(tool_calls, "model_dump"):
            raise TypeError("Pass a list of the model's calls, such as reply.tool_calls.")
        requested = list(tool_calls or ())
        if not requested:
            return []
        body = {"tool_calls": requested, "message": message, **scope}
        with _repeatable(key) as key:
            answer = yield from self._submit("/calls/batch", body, key)
            messages: list[Any] = answer["messages"]
            for position, call in enumerate(map(Call.from_body, answer["calls"])):
                if (finished := (yield from self._finish(call, scope))) is not call:
                    _rewrite(messages, position, finished)
            return messages

    def get(self, call_id: str) -> Flow[Call]:
        return Call.from_body((yield from self.api.fetch("GET", f"/calls/{quote(call_id, safe='')}")))

    def decide(self, call_id: str, approve: bool, scope: Scope) -> Flow[Call]:
        return (yield from self._finish((yield from self._decide(call_id, approve, scope)), scope))

    def resume(self, call_id: str, scope: Scope) -> Flow[Call]:
        call = yield from self.get(call_id)
        if call.status == "ready":  # Repeating the approval hands an action to one asker only.
            call = yield from self._decide(call_id, True, scope)
        return (yield from self._finish(call, scope))

    def _submit(self, path: str, body: Mapping[str, Any], key: str) -> Flow[Any]:
        """The key makes a retry safe. A retry is told 409 while the first attempt still runs."""
        deadline = time.monotonic() + self.api.timeout
        while True:
            try:
                return (yield from self.api.fetch("POST", path, body, headers={"Idempotency-Key": key}))
            except Refused as refusal:
                if refusal.status != 409 or time.monotonic() > deadline:
                    raise
            yield POLL_S

    def _finish(self, call: Call, scope: Scope) -> Flow[Call]:
        deadline = time.monotonic() + self.api.timeout
        while True:
            if call.status == "ready":
                return (yield from self._run_here(call))
            if call.status == "running" and time.monotonic() < deadline:
                yield POLL_S
                call = yield from self.get(call.call_id)
                if call.status == "ready":  # Whoever was told first is running it.
                    call = replace(call, status="running")
            elif self.confirm and _for_the_user(call):
                approve = yield partial(self.confirm, call)
                if approve is None:
                    return call
                if not isinstance(approve, bool):  # The text "no" must not approve.
                    raise TypeError(f"The confirm callback returned {approve!r}. Return True, False or None.")
                call = yield from self._decide(call.call_id, approve, scope)
                deadline = time.monotonic() + self.api.timeout
            else:
                return call

    def _decide(self, call_id: str, approve: bool, scope: Scope) -> Flow[Call]:
        body = {"approve": approve, "user": scope.get("user")}
        return Call.from_body((yield from self.api.fetch("POST", f"/calls/{quote(call_id, safe='')}/confirm", body)))

    def _run_here(self, call: Call) -> Flow[Call]:
        outcome = yield from self._outcome(call)
        try:
            return Call.from_body((yield from self.api.fetch("POST", f"/calls/{call.call_id}/result", outcome)))
        except SkillsError as error:
            # The function has run. A model that is not told so would call it again.
            log.warning("The result of %s is missing from the log. %s", call.skill, error)
            return replace(call, status="failed" if "error" in outcome else "ok", **outcome)

    def _outcome(self, call: Call) -> Flow[dict[str, Any]]:
        try:
            if call.skill not in self.handlers:
                raise SkillError(f"This application has no function for {call.skill}.", action=TELL_USER)
            result = yield partial(self.handlers[call.skill], **(call.arguments or {}))
            return {"result": json.loads(to_json(result))}
        except SkillError as error:
            return {"error": error.error}
        except Exception as error:
            log.exception("The function for %s failed.", call.skill)
            return {"error": SkillError(f"{type(error).__name__}: {error}", action=TELL_USER).error}


@contextmanager
def _repeatable(given: str | None) -> Iterator[str]:
    """A call's idempotency key. Whichever of its requests goes unanswered, the application learns the key."""
    key = str(given or uuid.uuid4()).strip()
    if not key or not key.isprintable():
        raise ValueError("An idempotency_key is one line of text.")
    try:
        yield key
    except Unreachable as error:
        error.idempotency_key = key
        raise


def _for_the_user(call: Call) -> bool:
    return call.status == "awaiting_confirmation" and (call.confirmation or {}).get("confirm_by") != "operator"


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
