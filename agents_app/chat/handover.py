"""Hands unfinished calls back to the chat client, and resumes them when its next request comes.

A client keeps only the messages that it was shown. The turns behind such a reply are stored, encrypted, under a
reference that the reply carries, and are put back in its place whenever it is sent again.
"""

import asyncio
import contextlib
import re
import secrets
from dataclasses import asdict, dataclass, field
from typing import Any

from agents_app import database, models, pipeline
from agents_app.chat import wording
from agents_app.chat.consent import Consent, consent
from agents_app.chat.history import without_effect
from agents_app.chat.messages import Chat, text_of
from agents_app.pipeline import Answer
from skills_app import encryption
from skills_app.connections.llm import NO_RESULT, Message
from skills_app.core.calls.vocabulary import UNFINISHED, Status
from skills_app.core.errors import Conflict, NotFound
from skills_app.core.values import jsontext
from skills_app.offload import threads

_IN_TEXT = re.compile(r"\[#([0-9a-f]{12})\]\s*$")
_IN_ID = re.compile(r"call_([0-9a-f]{12})_\d+")
_TABLE = models.Handover._meta.db_table
_SAVE = f'INSERT INTO {_TABLE} (reference, at, agent, "user", sealed) VALUES (%s, now(), %s, %s, %s)'
_LOAD = f'SELECT reference, sealed FROM {_TABLE} WHERE reference = ANY(%s) AND agent = %s AND "user" = %s'


@dataclass
class Handover:
    messages: list[Message]
    """The turns that the client never saw. Restoring them writes each open call's present state into its message."""
    calls: dict[str, str]
    """Each open call's id, by the id that the model gave it."""
    handed: dict[str, str] = field(default_factory=dict)
    """For each call that the client is to run, the id that the client was given, mapped to the model's id."""
    question: str = ""
    asked: list[str] = field(default_factory=list)
    """The ids of the calls that a yes approves. For a workflow it is the step's, so one yes approves one step."""
    no_effect: list[str] = field(default_factory=list)
    """The calls that did nothing and so may be made again, as `history.without_effect` names them."""


@dataclass
class Restored:
    messages: list[Message] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    """The calls of the last reply."""
    open: list[Answer] = field(default_factory=list)
    """The calls that must be handed over again before the model goes on."""
    unclear: bool = False
    """Whether the user's reply was neither a yes nor a no, so that they are asked again."""
    no_effect: set[str] = field(default_factory=set)


async def hand_over(
    chat: Chat, unseen: list[Message], waiting: list[Answer], own: list[Message], no_effect: set[str], *, again: bool
) -> Message:
    """The assistant message for calls that the client must run or, if there are none, that a person must confirm."""
    reference = secrets.token_hex(6)
    handover = Handover(unseen, {str(answer.id): answer.call_id for answer in waiting}, no_effect=sorted(no_effect))
    runnable = [*own, *(_as_tool_call(answer) for answer in waiting if answer.status is Status.READY)]
    message: Message = {"role": "assistant", "content": None}
    if runnable:
        handover.handed = {f"call_{reference}_{index}": call["id"] for index, call in enumerate(runnable)}
        message["tool_calls"] = [call | {"id": id} for id, call in zip(handover.handed, runnable, strict=True)]
    else:
        mine = for_user(waiting)
        handover.asked = [confirmation["call_id"] for confirmation in mine]
        message["content"] = handover.question = f"{_question(chat, waiting, mine, again)} [#{reference}]"
    row = [reference, *_owner(chat), encryption.seal(asdict(handover))]
    await database.pool.query(f"{_SAVE} ON CONFLICT DO NOTHING", row)
    return message


def _as_tool_call(answer: Answer) -> Message:
    function = {"name": answer.skill, "arguments": jsontext.dumps(answer.arguments)}
    return {"id": answer.id, "type": "function", "function": function}


def for_user(answers: list[Answer]) -> list[dict[str, Any]]:
    """The confirmations that a reply in the chat can give. One that needs an operator is given in the inbox."""
    held = (answer.confirmation for answer in answers if answer.status is Status.AWAITING_CONFIRMATION)
    return [confirmation for confirmation in held if confirmation and confirmation["confirm_by"] == "user"]


def _question(chat: Chat, waiting: list[Answer], mine: list[dict[str, Any]], again: bool) -> str:
    held = [answer.confirmation for answer in waiting if answer.status is not Status.RUNNING and answer.confirmation]
    lines = [confirmation["message"] for confirmation in mine or held]
    said = "".join(text_of(message) for message in chat.messages if message["role"] == "user")
    ask = "confirm_again" if again else "confirm"
    ending = wording.phrase(ask if mine else "operator" if held else "running", said, "\n".join(lines))
    return "\n\n".join([*lines, ending])


def _owner(chat: Chat) -> list[str]:
    return [chat.caller.agent, chat.caller.user]


async def restore(chat: Chat) -> Restored:
    """The conversation as the model should see it, after acting on what the client said to the last reply."""
    references = [_reference(message) for message in chat.messages]
    handovers = await _load(chat, [reference for reference in references if reference])
    starts = [index for index, message in enumerate(chat.messages) if message["role"] == "assistant"]
    restored = Restored(chat.messages[: starts[0] if starts else None])
    results: dict[str, Message] = {}
    undecided: list[Message] = []  # Unclear replies to the question that is open.
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        reply, *after = chat.messages[start:end]
        if (handover := handovers.get(references[start])) is None:
            restored.messages += [*undecided, reply, *after]
            undecided = []
            continue
        # A model may use one id in many turns, so the latest message with that id is the one meant.
        results |= {message["tool_call_id"]: message for message in handover.messages if message["role"] == "tool"}
        returned = {handover.handed.get(str(m.get("tool_call_id"))): text_of(m) for m in after if m["role"] == "tool"}
        said = [message for message in after if message["role"] != "tool"]
        answered = _consent(handover, reply, said)
        if end is None:
            await _pass_on_client_reply(chat, handover, returned, answered)
        answers = await _refresh_tool_messages(chat, handover, results, returned)
        if answered is Consent.YES:
            # Hide the replies from the model. After "make it 50?" and then "yes", it must not make a call for 50.
            undecided, said = [], [message for message in said if message["role"] != "user"]
        restored.messages += handover.messages
        if end is None:
            restored.no_effect = without_effect(restored.messages, answers).union(handover.no_effect)
        if answered is Consent.UNCLEAR:
            undecided += said
        else:
            restored.messages += [*undecided, *said]
            undecided = []
        if end is None:
            restored.unclear = answered is Consent.UNCLEAR and bool(for_user(answers))
            restored.open = await _still_open(chat, handover, answers, bool(said) and not restored.unclear)
            restored.answers = answers
    restored.messages += undecided
    return restored


def _reference(message: Message) -> str:
    if message["role"] != "assistant":
        return ""
    calls = message.get("tool_calls")
    found = _IN_ID.fullmatch(str(calls[0].get("id"))) if calls else _IN_TEXT.search(text_of(message)[-100:])
    return found[1] if found else ""


async def _load(chat: Chat, references: list[str]) -> dict[str, Handover]:
    rows = await database.pool.query(_LOAD, [references, *_owner(chat)]) if references else []
    handovers = {}
    for row in rows:
        with contextlib.suppress(encryption.WrongKey):  # After a lost key, the chat goes on as if it had expired.
            handovers[row["reference"]] = Handover(**encryption.unseal(row["sealed"]))
    return handovers


def _consent(handover: Handover, reply: Message, said: list[Message]) -> Consent | None:
    """How the user answered, or None if they have not, or if the client has changed the question."""
    asked = handover.asked and text_of(reply).replace("\r", "").rstrip().endswith(handover.question.replace("\r", ""))
    words = [text_of(message) for message in said if message["role"] == "user"]
    return consent("\n".join(words), handover.question) if asked and words else None


async def _pass_on_client_reply(
    chat: Chat, handover: Handover, returned: dict[str | None, str], answered: Consent | None
) -> None:
    """Report the client's results, and pass on the user's decision."""

    async def report(call_id: str, text: str) -> None:
        with contextlib.suppress(Conflict, NotFound):
            result = await threads.by_size(chat.caller.agent, text, jsontext.any_json_or_text, text)
            await pipeline.report(call_id, chat.caller, result)

    async def decide(call_id: str) -> None:
        with contextlib.suppress(Conflict, NotFound):
            if chat.operator:
                await pipeline.decide(chat.operator, call_id, answered is Consent.YES)
            else:
                await pipeline.relay_decision(chat.caller, call_id, answered is Consent.YES)

    reports = [report(call_id, returned[id]) for id, call_id in handover.calls.items() if id in returned]
    await asyncio.gather(*reports, *map(decide, handover.asked if answered in (Consent.YES, Consent.NO) else []))


async def _refresh_tool_messages(
    chat: Chat, handover: Handover, results: dict[str, Message], returned: dict[str | None, str]
) -> list[Answer]:
    """Write each open call's present state into its tool message."""
    answers = []
    for id in results.keys() & returned.keys() - handover.calls.keys():
        results[id]["content"] = returned[id]
    for id, call_id in handover.calls.items():
        with contextlib.suppress(NotFound):
            answer = await pipeline.lookup(call_id, chat.caller)
            answer.id = id
            answers.append(answer)
            if id in results:
                results[id]["content"] = NO_RESULT if answer.status is Status.READY else answer.content()
    return answers


async def _still_open(chat: Chat, handover: Handover, answers: list[Answer], user_spoke: bool) -> list[Answer]:
    """The calls to hand over again.

    If the user wrote something new there are none, so that the model answers it. The exception is when a call is ready
    for the client to run.
    """
    waiting = [
        answer for answer in answers if answer.status in UNFINISHED and answer.id not in handover.handed.values()
    ]
    for answer in waiting:
        if answer.status is Status.READY and not await pipeline.claim_for_chat(answer.call_id, chat.caller):
            answer.status = Status.RUNNING  # An earlier reply has already told the client to run it.
    return waiting if not user_spoke or any(answer.status is Status.READY for answer in waiting) else []
