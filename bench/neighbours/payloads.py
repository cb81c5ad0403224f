"""Large arguments, results and files, through REST, MCP and chat."""

import gzip
import os

from bench.neighbours.measuring import case, told
from tests.harness import heavy_inputs as heavy
from tests.harness.clients import expect
from tests.harness.model import Model

LONG_TEXT = 'token: "item 0", ' * 350_000


@case
def large_arguments(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=neighbour.downstream.executor("/", "POST"), kind="query")
    return lambda: neighbour.call(skill, heavy.items(150_000))


@case
def long_argument(neighbour):
    parameters = {"type": "object", "properties": {"text": {"type": "string"}}}
    skill = neighbour.skill(parameters=parameters, executor=neighbour.downstream.executor("/", "POST"), kind="query")
    return lambda: neighbour.call(skill, {"text": 'A key line, "quoted".\n' * 290_000})


@case
def large_call_of_no_skill(neighbour):
    logged = "SELECT sum(length(raw_arguments) + length(coalesce(arguments, ''))) AS n FROM agents_app_call"

    def act():
        got = neighbour.call("absent", {"text": os.urandom(3_500_000).hex()})
        (found,) = neighbour.server.sql(f"{logged} WHERE agent = %s", [neighbour.agent.name])
        return f"{got}; {found['n'] >> 10} KB of log"

    return act


@case
def large_result(neighbour):
    neighbour.answer_with(heavy.items(280_000))
    skill = neighbour.skill(timeout_s=30)
    return lambda: neighbour.call(skill)


@case
def many_results(neighbour):
    neighbour.answer_with(heavy.items(2500) | {"token": "secret"})
    skill = neighbour.skill(timeout_s=30)
    return lambda: neighbour.batch(skill, [{}] * 128)


@case
def large_file(neighbour):
    neighbour.downstream.on("/", b"%PDF-" + os.urandom(10_000_000), headers={"Content-Type": "application/pdf"})
    skill = neighbour.skill(timeout_s=30)

    def act():
        (file,) = neighbour.agent.call(skill)["files"]
        return f"{len(neighbour.agent.get(file['url']).content) // 10**6} MB stored and fetched"

    return act


@case
def gzip_answer(neighbour):
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    neighbour.downstream.on("*", gzip.compress(b" " * 200_000_000), headers=headers)
    model, server = (neighbour.api.make_connection(neighbour.downstream.url, kind) for kind in ("openai", "mcp"))
    executors = [
        {"type": "prompt", "connection": model, "model": "m", "template": "Hi."},
        {"type": "mcp", "connection": server, "tool": "t", "read_only": True},
        neighbour.downstream.executor(),
    ]
    skills = [neighbour.skill(executor=executor, timeout_s=30) for executor in executors]
    for skill in skills:  # The first use of each kind imports its library.
        neighbour.call(skill)
    return lambda: ", ".join(neighbour.call(skill) for skill in skills)


@case
def mcp_arguments(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=neighbour.downstream.executor("/", "POST"), kind="query")
    neighbour.mcp(neighbour.skill(), {})  # The first request imports the SDK.
    # The first call goes through the SDK, the second has a known form, and the third is irregular.
    ways = [{}, {}, {"Content-Type": "application/json; charset=utf-8", "MCP-Protocol-Version": "1999-01-01"}]
    return lambda: ", ".join(neighbour.mcp(skill, heavy.items(150_000), headers) for headers in ways)


@case
def mcp_results(neighbour):
    neighbour.answer_with(heavy.items(30_000))
    neighbour.downstream.on("/file", b"%PDF-" + os.urandom(10_000_000), headers={"Content-Type": "application/pdf"})
    rows = neighbour.skill(timeout_s=30, max_chars=1_000_000, max_results=None)
    file = neighbour.skill(executor=neighbour.downstream.executor("/file"), timeout_s=30)
    neighbour.mcp(neighbour.skill(executor=neighbour.downstream.executor("/small")), {})
    return lambda: ", ".join(neighbour.mcp(skill, {}) for skill in (rows, rows, file))


@case
def mcp_upstream(neighbour):
    neighbour.downstream.on("*", heavy.mcp_echo)
    connection = neighbour.api.make_connection(neighbour.downstream.url, "mcp")
    executor = {"type": "mcp", "connection": connection, "tool": "echo", "read_only": True}
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=executor, timeout_s=30)
    neighbour.call(skill, {})
    return lambda: neighbour.call(skill, heavy.items(150_000))


@case
def read_result(neighbour):
    neighbour.answer_with(heavy.items(280_000))
    call_id = neighbour.agent.call(neighbour.skill(timeout_s=30))["call_id"]
    return lambda: neighbour.batch(
        "read_result", [{"call_id": call_id, "path": "/items", "offset": n} for n in range(6)]
    )


@case
def keyed_and_held(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=neighbour.downstream.executor("/", "POST"), kind="action")
    body = {"skill": skill, "arguments": heavy.items(150_000), "user": "u"}

    def act():
        for _ in range(2):
            held = expect(neighbour.agent.post("/calls", json=body, headers={"Idempotency-Key": skill}))
        return told(neighbour.agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True, "user": "u"}))

    return act


@case
def large_report(neighbour):
    call_id = neighbour.agent.call(neighbour.skill(executor={"type": "client"}))["call_id"]

    def act():
        neighbour.agent.post(f"/calls/{call_id}/result", json={"result": heavy.items(150_000)})
        return told(neighbour.agent.post(f"/calls/{call_id}/feedback", json={"good": False, "note": LONG_TEXT}))

    return act


@case
def long_lists(neighbour):
    bodies = {
        "/calls/batch": {"tool_calls": [0] * 490_000},
        "/calls": {"skill": "absent", **dict.fromkeys(map(str, range(490_000)))},
        "/tools/select": {"message": LONG_TEXT},
    }
    neighbour.skill()
    return lambda: ", ".join(str(neighbour.agent.post(path, json=body).status_code) for path, body in bodies.items())


@case
def long_chat(neighbour):
    model = neighbour.stack.enter_context(Model())
    settings = {"connection": neighbour.api.make_connection(model.url, "openai"), "model": "m"}
    expect(neighbour.api.patch(f"/agents/{neighbour.agent.name}", json=settings))
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=neighbour.downstream.executor("/", "POST"), kind="query")
    turn = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "I do."}]

    def chat(messages, arguments):
        model.script(model.calls((skill, arguments)), "Done.")
        return str(neighbour.agent.post("/chat/completions", json={"messages": messages, "user": "u"}).status_code)

    chat(turn[:1], {})
    asked = [(turn * 4999 + turn[:1], {}), (turn * 1000 + turn[:1], heavy.items(30_000))]
    return lambda: ", ".join(chat(*each) for each in [*asked, ([{"role": "user", "content": LONG_TEXT}], {})])
