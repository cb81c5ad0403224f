"""A scripted model behind the OpenAI chat API."""

import inspect
import json
from collections import deque

from aiohttp import web

from tests.harness.downstream import Downstream
from tests.harness.waiting import unique

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


class Model(Downstream):
    """Answers with the replies that `script` was given, in order, and then with `default`.

    A reply is text, an assistant message such as `model.calls(...)`, an aiohttp response, or a function of the
    request's JSON, async or not, that gives one of these.
    """

    def __init__(self):
        super().__init__()
        self.url += "/v1"
        self.default = "OK"
        self._replies = deque()
        self.on("/v1/chat/completions", self._complete)
        self.on("/v1/models", {"object": "list", "data": [{"id": "scripted", "object": "model"}]})

    def script(self, *replies):
        self._replies.extend(replies)

    @staticmethod
    def calls(*pairs):
        """An assistant message with a tool call for each (name, arguments); arguments are a dict or raw text."""
        functions = [{"name": n, "arguments": a if isinstance(a, str) else json.dumps(a)} for n, a in pairs]
        calls = [{"id": unique("call"), "type": "function", "function": function} for function in functions]
        return {"role": "assistant", "content": None, "tool_calls": calls}

    @property
    def chats(self):
        """The JSON of each chat request."""
        return [request.json for request in self.sent_to("/v1/chat/completions")]

    async def _complete(self, request):
        chat = request.json
        reply = self._replies.popleft() if self._replies else self.default
        reply = reply(chat) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, web.StreamResponse):
            return reply
        message = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
        head = {"id": unique("chat"), "created": 1, "model": chat.get("model", "scripted")}
        ending = "tool_calls" if message.get("tool_calls") else "stop"
        if chat.get("stream"):
            return _stream(head, message, ending)
        choice = {"index": 0, "message": message, "finish_reason": ending}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": USAGE}


def _stream(head, message, ending):
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in _deltas(message)]
    choices.append([{"index": 0, "delta": {}, "finish_reason": ending}])
    chunks = [{"choices": choice} for choice in choices] + [{"choices": [], "usage": USAGE}]
    return events(*({**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks), "[DONE]")


def events(*sent):
    """An event stream of texts and JSON values."""
    lines = [each if isinstance(each, str) else json.dumps(each) for each in sent]
    return web.Response(text="".join(f"data: {line}\n\n" for line in lines), content_type="text/event-stream")


def refusal(message, status=400):
    return web.json_response({"error": {"message": message}}, status=status)


def _deltas(message):
    yield {"role": "assistant"}
    for piece in _pieces(message.get("content") or ""):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]}
        for piece in _pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]
