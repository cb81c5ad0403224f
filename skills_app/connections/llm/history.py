"""Puts a conversation into the form that the strictest servers insist on.

Clients cut histories short and add fields of their own, and models write broken calls. A server that refuses one
message refuses the whole request, and every later one of that chat.
"""

import hashlib
import re
from typing import Any

from skills_app.connections.llm.completion import NATIVE, Message, arguments_text
from skills_app.core.values import jsontext

NO_RESULT = '{"status":"unknown","error":"The application returned no result for this call."}'

_MAX_ID_CHARS = 40
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_ONLY_IN_REPLIES = ("annotations", "parsed", "refusal")


def well_formed(messages: list[Message]) -> list[Message]:
    """A corrected copy of the conversation.

    Each call is valid and is followed by exactly one result, no reply is empty, and the roles take turns.
    """
    formed: list[Message] = []
    unanswered: dict[str, list[Message]] = {}  # Each call's tool message, by the id that it came with.
    ids: set[str] = set()
    for given in messages:
        if given["role"] == "tool":
            if waiting := unanswered.get(str(given.get("tool_call_id"))):
                waiting.pop(0)["content"] = _text(given.get("content"))
            continue
        message = _message(given)
        calls = message.pop("tool_calls", []) if given["role"] == "assistant" else []
        if not calls and not message["content"] and given["role"] == "assistant":
            continue
        if formed and formed[-1]["role"] == message["role"]:
            message["content"] = _joined(formed.pop()["content"], message["content"])
        formed.append(message)
        # Models reuse ids, so a result belongs to the latest turn that has its id.
        unanswered |= {str(call.get("id")): [] for call in calls}
        for call in calls:
            call_id = _unique_id(call, ids, is_providers=NATIVE in given)
            message.setdefault("tool_calls", []).append(_call(call, call_id))
            formed.append({"role": "tool", "tool_call_id": call_id, "content": NO_RESULT})
            unanswered[str(call.get("id"))].append(formed[-1])
    return formed


def _message(given: Message) -> Message:
    message = {
        field: value for field, value in given.items() if value not in (None, []) and field not in _ONLY_IN_REPLIES
    }
    content = given.get("content") or given.get("refusal")
    # Some servers refuse a list of parts, and some chat templates read it as empty. So text alone is sent as text.
    has_media = isinstance(content, list) and any(part.get("type") != "text" for part in content)
    return message | {"content": content if has_media and given["role"] == "user" else _text(content)}


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "\n".join(str(part["text"]) for part in content if part.get("text"))
    return jsontext.storable(str(content or ""))


def _joined(*contents: Any) -> Any:
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(filter(None, contents))
    lists = ([{"type": "text", "text": each}] if isinstance(each, str) else each for each in contents if each)
    return [part for parts in lists for part in parts]


def _unique_id(call: Message, taken: set[str], is_providers: bool) -> str:
    """The call's id, or a new one if it is missing, repeated or too long.

    A provider's own id may be of any length, since some carry a signature. A new id has nine characters, as Mistral's
    do.
    """
    call_id = str(call.get("id") or "")
    while not call_id or call_id in taken or (len(call_id) > _MAX_ID_CHARS and not is_providers):
        call_id = hashlib.sha256(jsontext.encode([call_id, len(taken)])).hexdigest()[:9]
    taken.add(call_id)
    return call_id


def _call(call: Message, call_id: str) -> Message:
    given = call["function"] if isinstance(call.get("function"), dict) else {}
    function = {field: value for field, value in given.items() if value is not None and field != "parsed_arguments"}
    function["name"] = _NOT_IN_A_NAME.sub("_", str(given.get("name") or "unnamed"))[:64]
    function["arguments"] = _as_object(arguments_text(given))
    rest = {field: value for field, value in call.items() if value is not None and field != "index"}
    return rest | {"id": call_id, "type": "function", "function": function}


def _as_object(arguments: str) -> str:
    """Arguments that are not a JSON object are wrapped in one, so that the model still sees what it wrote."""
    if isinstance(jsontext.json_or_text(arguments), dict):
        return jsontext.storable(arguments)
    return jsontext.dumps({"raw_arguments": jsontext.storable(arguments)}) if arguments.strip() else "{}"


def with_replies_after_results(messages: list[Message]) -> list[Message]:
    """For servers, such as Mistral's, that refuse a user's message straight after a tool's."""
    spaced: list[Message] = []
    for message in messages:
        if spaced and (spaced[-1]["role"], message["role"]) == ("tool", "user"):
            spaced.append({"role": "assistant", "content": "…"})
        spaced.append(message)
    return spaced
