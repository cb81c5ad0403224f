"""Digests by which the log recognises a call that is sent again."""

import json
from contextlib import suppress

from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.values import CheckedCall, Outcome
from agents_app.snapshot.refresh import snapshots
from skills_app import encryption
from skills_app.core.calls.precheck import bound_value
from skills_app.core.calls.vocabulary import Caller, Channel, Status
from skills_app.core.values import json_pieces, jsontext
from skills_app.core.values.decimals import read_number


def key_digest(request: CallRequest) -> str | None:
    return encryption.fingerprint(f"{_owner(request.caller)}\n{request.key}") if request.key else None


def _owner(caller: Caller) -> str:
    """Name whose Idempotency-Keys and held calls these are. They are the agent's, unless its user has signed in.

    That person shares them with nobody, not even with an application that sends the same user id.
    """
    return f"{caller.agent} {caller.user}" if caller.verified else caller.agent


def fingerprint(request: CallRequest) -> str:
    """Identifies the call that an Idempotency-Key was used for, however its JSON was spaced, ordered or encoded."""
    arguments = request.arguments
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = jsontext.loads(arguments) if arguments.strip() else None
    caller, skill = request.caller, snapshots.current.skills.get(request.skill)
    sources = {source for tool in (skill.tools if skill else ()) for source in tool.definition.bind.values()}
    bound = {source: bound_value(source, caller) for source in sources - {"user", "agent"}}
    return encryption.fingerprint_json([request.skill, caller.user, arguments or {}, bound])


def likeness(call: CheckedCall, outcome: Outcome) -> str | None:
    """A digest that is equal for two calls that would do the same thing for the same person.

    It keeps a person from being asked twice to confirm one call, so only a call that may be held has one.
    """
    request, caller = call.request, call.request.caller
    may_be_held = outcome.question or (call.scope and outcome.status is Status.RUNNING)
    if not may_be_held or call.place or call.attempt_of or request.channel is Channel.REPLAY:
        return None
    if request.channel.has_idempotency_keys and not (caller.user or caller.conversation):
        return None  # With no user or conversation, two equal calls may come from different people.
    # Only these two executors can read the whole context. The others get bound values, which are in the arguments.
    context = dict(caller.context) if call.definition.executor.type in ("python", "workflow") else None
    who = [_owner(caller), caller.user, "" if caller.user else caller.conversation, request.operator]
    what = [request.skill, request.version, call.arguments, context]
    return digest_of([who, what])


def digest_of(value: object) -> str:
    """Equal for equal JSON values, whatever the order of their keys, and whether a number is 20 or 20.0."""
    decoder = json.JSONDecoder(parse_float=_whole_as_int)
    return encryption.fingerprint_json(json_pieces.Reader(jsontext.dumps(value), decoder, decoder.decode).read())


def _whole_as_int(text: str) -> float:
    number = read_number(text)
    return int(number) if isinstance(number, float) and number.is_integer() else number
