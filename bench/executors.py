"""One call after another through each executor and the chat endpoint, and batches of slow calls."""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from agent_skills_client import Client
from bench.load import RESULT, listening, need, nginx
from bench.timing import median_ms
from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.model import Model
from tests.harness.server import Server
from tests.harness.services import free_port

_CODE = f"import time\n\ndef run(params):\n    time.sleep(params.get('wait', 0))\n    return {RESULT!r}\n"
_UPSTREAM = f"""
import sys, uvicorn
from mcp.server import MCPServer
server = MCPServer("upstream", log_level="ERROR")
@server.tool()
async def order() -> dict:
    return {RESULT!r}
uvicorn.run(server.streamable_http_app(json_response=True), port=int(sys.argv[1]), log_level="error")
"""


def import_code(server, agent):
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root, "code")
        folder.mkdir()
        (folder / "SKILL.md").write_text("Returns an order.")
        (folder / "schema.json").write_text('{"wait": {"type": "number"}}')
        (folder / "executor.py").write_text(_CODE)
        server.cli("import", folder, "--publish")
    expect(server.api.patch("/skills/code", json={"allowlist": [agent.name]}))
    return "code"


def make_skills(stack, server, agent, model):
    def skill(url, kind, **executor):
        executor["connection"] = server.api.make_connection(url, kind)
        return server.api.make_skill(allowlist=[agent.name], executor=executor, timeout_s=60)

    port, slow = free_port(), stack.enter_context(Downstream())
    slow.on("*", RESULT, delay=0.2)
    upstream = stack.enter_context(listening([sys.executable, "-c", _UPSTREAM, str(port)], port))
    nothing = {"executor": {"type": "instructions"}, "instructions": json.dumps(RESULT)}
    return {
        "instructions": server.api.make_skill(allowlist=[agent.name], **nothing),
        "http": skill(stack.enter_context(nginx()), "http", type="http"),
        "python": import_code(server, agent),
        "mcp": skill(f"{upstream}/mcp", "mcp", type="mcp", tool="order", read_only=True),
        "prompt": skill(model.url, "openai", type="prompt", model="m", template="Go.", output_schema={}),
        "slow": skill(slow.url, "http", type="http"),
    }


def measure(server, agent, model, skills, times):
    def send(path, body):
        answer = expect(agent.post(path, json=body))
        assert {call["status"] for call in answer.get("calls", [answer])} == {"ok"}, answer

    def one(executor):
        return median_ms(lambda: send("/calls", {"skill": skills[executor]}), times)

    def ten(skill, arguments):
        calls = [{"id": str(n), "function": {"name": skill, "arguments": arguments}} for n in range(10)]
        return median_ms(lambda: send("/calls/batch", {"tool_calls": calls}), max(1, times // 30))

    model.default = json.dumps(RESULT)
    base = one("instructions")
    yield "`instructions`, which runs nothing", base, None, ""
    for executor, label, target in [
        ("http", "`http`, to nginx", ""),
        ("python", "`python`, warm", "adds under 5 ms"),
        ("mcp", "`mcp`, with the upstream's own time", ""),
        ("prompt", "`prompt`, to a scripted model", ""),
    ]:
        took = one(executor)
        yield label, took, took - base, target
    with Client(server.url, agent.key) as client:
        yield "`http`, from the Python client", median_ms(lambda: client.call(skills["http"]), times), None, ""
        yield "The list, from the Python client", median_ms(client.tools, times), None, ""
    yield "A batch of ten 200 ms `http` calls", ten(skills["slow"], "{}"), None, "under 300 ms"
    yield "A batch of ten 200 ms `python` calls", ten(skills["python"], '{"wait": 0.2}'), None, "under 300 ms"
    settings = {"connection": server.api.make_connection(model.url, "openai"), "model": "m"}
    expect(server.api.patch(f"/agents/{agent.name}", json=settings))
    model.default = lambda chat: (
        "Done." if chat["messages"][-1]["role"] == "tool" else model.calls((skills["http"], {}))
    )
    chat = {"messages": [{"role": "user", "content": "Where is my order?"}]}
    yield "A chat: two scripted turns and one call", median_ms(lambda: send("/chat/completions", chat), times), None, ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=300)
    times = parser.parse_args().times
    need("nginx")
    with ExitStack() as stack:
        server, model = stack.enter_context(Server()), stack.enter_context(Model())
        agent = stack.enter_context(server.api.make_agent())
        rows = measure(server, agent, model, make_skills(stack, server, agent, model), times)
        print("| Through the runtime API | Median | Added | Target |\n|---|---|---|---|")
        for label, took, added, target in rows:
            print(f"| {label} | {took:.1f} ms | {'' if added is None else f'{added:.1f} ms'} | {target} |")


if __name__ == "__main__":
    main()
