"""Seeded, hostile input for the precheck, the masker and the reader of a model's stream.

Each case must end as documented, within a cap on processor time and on memory. `FUZZ_CASES=20000` runs for longer, and
`FUZZ_SEED` chooses other cases.
"""

import asyncio
import json
import os
import random
import time
import tracemalloc
from contextlib import contextmanager, suppress

import httpx2

from skills_app.connections.llm import chat_api, client, responses_api
from skills_app.core import budget
from skills_app.core.calls.precheck import Prechecker
from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Invalid
from skills_app.core.masking.masker import Masker
from skills_app.core.values import jsontext
from skills_app.offload import threads

CASES, SEED = int(os.environ.get("FUZZ_CASES", "100")), os.environ.get("FUZZ_SEED", "")
MOST_BYTES = 64 * 1024 * 1024
# Tracing memory slows Python several times, so these are far above what a case takes and far below a stall.
MOST_SECONDS, MOST_SECONDS_ON_LOOP = 5, 0.5

NAMES = ["a", "b", "card", "token", "", "深圳", "a.b"]
PIECES = [
    *"\"'\\{}[]:,=&%+@; \n",
    "a" * 30,
    "token",
    "card",
    "\\u0041",
    "&amp;",
    "%25",
    "://",
    "\ud800",
    "\0",
    "１",
    "null",
]
PATTERNS = ["^(a|aa)+$", "^(a+)+$", r"^\d+$", r"\p{Han}", "(a{1000}){1000}", "(.*)*b"]
RULES = ["args.a.all(x, args.a.exists(y, x == y))", "args.a.matches(args.b)", "size(args.a) < 3", "args.a == args.b"]


def cases():
    return (random.Random(f"{SEED}{number}") for number in range(CASES))


@contextmanager
def capped(case):
    began = time.process_time()
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (time.process_time() - began < MOST_SECONDS, peak < MOST_BYTES) == (True, True), repr(case)[:2000]


def text(chance, longest=2000):
    """A short run of pieces, repeated, since repetition is what finds a cost that grows too fast."""
    unit = "".join(chance.choices(PIECES, k=chance.randint(0, 6)))
    return unit * chance.choice([1, 1, 3, longest // (len(unit) + 1)]) + chance.choice(PIECES)


def value(chance, depth=4):
    kind = chance.randrange(8 if depth else 4)
    if kind < 4:
        return text(chance) if kind < 2 else chance.choice([None, True, 0, -1, 1.0, 2.5, 10**30, "5", "[1]", "None"])
    if kind == 4:
        return [value(chance, depth - 1) for _ in range(chance.randrange(4))]
    if kind == 5:
        return [value(chance, 0)] * chance.choice([2, 50])
    if kind == 6:
        return {name: value(chance, depth - 1) for name in chance.sample(NAMES, chance.randrange(4))}
    chain = value(chance, 0)
    for _ in range(chance.randrange(14)):
        chain = chance.choice([{"a": chain}, {"a": chain}, [chain]])
    return chain


def schema(chance, depth=3):
    def inner():
        return schema(chance, depth - 1)

    leaves = [
        lambda: {"type": chance.choice(["string", "integer", "number", "boolean", "array", "object", "null"])},
        lambda: {"properties": {"a": {"$ref": "#/$defs/tree"}}, "items": {"$ref": "#/$defs/tree"}},
        lambda: {"pattern": chance.choice(PATTERNS)},
        lambda: chance.choice([{"enum": [1, "a", None]}, {"minimum": 1}, {"format": "date"}, {"required": ["b"]}]),
    ]
    holders = [
        lambda: {chance.choice(["anyOf", "oneOf", "allOf"]): [inner() for _ in range(chance.randint(1, 3))]},
        lambda: {"type": "object", "properties": {name: inner() for name in chance.sample(NAMES, 2)}},
        lambda: {chance.choice(["items", "contains", "not", "additionalProperties", "unevaluatedProperties"]): inner()},
        lambda: {"if": inner(), "then": inner(), "patternProperties": {"^a": inner()}, "uniqueItems": True},
    ]
    return chance.choice(leaves + holders * 2 if depth else leaves)()


def test_the_precheck_gives_a_verdict_within_its_budget():
    statuses = set()
    for chance in cases():
        parameters = {"type": "object", "properties": {"a": {"$ref": "#/$defs/tree"}, "b": {}}}
        parameters["$defs"] = {"tree": schema(chance)}
        rules = [{"check": check, "message": "No."} for check in chance.sample(RULES, chance.randrange(2))]
        try:
            definition = parse_definition({"name": "s", "description": "S.", "parameters": parameters, "rules": rules})
        except Invalid:
            continue
        sent = {"a": value(chance), "b": chance.choice([value(chance), *PATTERNS])}
        sent = chance.choice([sent, sent, json.dumps(sent), json.dumps(sent)[: chance.randrange(200)]])
        with capped((parameters, rules, sent)):
            began = time.thread_time()
            work = lambda: Prechecker(definition).check(sent, Caller("a"))  # noqa: B023, E731
            checked = asyncio.run(threads.within(budget.Budget(), "a", sent, work))
            assert time.thread_time() - began < MOST_SECONDS_ON_LOOP, (parameters, rules)
        statuses.add(checked.status)
        assert bool(checked.error) == bool(checked.status)
        assert checked.status or isinstance(checked.arguments, dict)
    assert statuses == {None, Status.REJECTED}


def test_the_masker_hides_a_secret_in_any_surroundings():
    for chance in cases():
        secret = f"S{chance.getrandbits(64):x}E"
        echo = f"{text(chance, 6000)} {secret} {text(chance)}"
        sent = {"before": value(chance), "card": secret, "echo": echo}
        with capped(sent):
            masker = Masker(["card"], [text(chance, 20) + "connection"]).knowing(sent)
            logged = [jsontext.dumps(masker.value(sent)), masker.text(jsontext.dumps(sent)), masker.prose(echo)]
        assert not any(secret in each for each in logged), repr(sent)[:2000]


def event(chance):
    function = {"name": chance.choice(["f", "", None]), "arguments": chance.choice(["{", "}", "{}", value(chance, 1)])}
    call = {"index": chance.choice([0, 1, None]), "id": chance.choice(["c", "", None, 7]), "function": function}
    field = chance.choice(["content", "reasoning_content", "reasoning_details", "refusal", "tool_calls"])
    delta = chance.choice([{"tool_calls": [call]}, {"content": "word"}, {field: value(chance, 2)}])
    chat = {"choices": [{"delta": delta, "finish_reason": chance.choice([None, None, "stop"])}]}
    kind = chance.choice(["response.output_text.delta", "response.completed", "response.output_item.done"])
    response = {"type": kind, "delta": "word", "item": value(chance, 2), "response": {"output": [value(chance, 2)]}}
    data = chance.choices(
        [json.dumps(chat), json.dumps(response), json.dumps(value(chance, 2)), text(chance)], [20, 8, 1, 1]
    )
    ending = chance.choice(["\n\n", "\n\n", "\r\n\r\n", "\n\n: ping\n\n"])
    return f"data: {data[0]}{ending}".encode(errors="replace")


async def read(api, stream, size):
    """The completion, or None for a stream that the client reports as unreadable."""

    async def pieces():
        for start in range(0, len(stream), size):
            yield stream[start : start + size]

    response = httpx2.Response(200, content=pieces(), request=httpx2.Request("POST", "http://model.test"))
    with suppress(ValueError, AttributeError, LookupError, TypeError):
        completion = await api.read_stream(client._events(response), client._ignore)
        return completion.finish_reason, completion.message["content"], len(completion.message.get("tool_calls", ()))


def test_a_stream_reads_the_same_however_it_is_cut():
    readable = 0
    for chance in cases():
        stream = b"".join(event(chance) * chance.choice([1, 1, 8]) for _ in range(chance.randint(1, 5)))
        stream += chance.choice([b"data: [DONE]\n\n", b"data: [DONE]", b"", b"data: {"])
        api = chance.choice([chat_api, chat_api, responses_api])
        with capped(stream):
            whole, cut = (asyncio.run(read(api, stream, size)) for size in (len(stream), chance.randint(50, 300)))
        assert whole == cut, stream[:2000]
        readable += whole is not None
    assert 0 < readable < CASES
