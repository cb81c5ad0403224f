"""The examples of docs/client.md, run as one program."""

import json
import re

from tests.harness.downstream import Downstream
from tests.harness.model import Model
from tests.harness.programs import run_program
from tests.harness.server import ROOT


def one(name):
    return {"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}


def test_the_manuals_examples_run(start_web, cleanup):
    server, shop, model = start_web(), cleanup.enter_context(Downstream()), cleanup.enter_context(Model())
    agent, shop.connection = server.api.make_agent(), server.api.make_connection(shop.url)
    shop.on("*", {"state": "shipped"})
    for name, parameter, executor in (
        ("query_order", "order_id", shop.executor("/orders/{order_id}")),
        ("refund_order", "order_id", shop.executor("/refunds", "POST")),
        ("open_ticket", "title", {"type": "client"}),
    ):
        server.api.make_skill(name=name, parameters=one(parameter), executor=executor, allowlist=[agent.name])
    model.script(
        model.calls(("query_order", {"order_id": "1001"})),
        "It has shipped.",
        model.calls(("count_words", {"text": "to be or not to be"})),
        lambda chat: f"{json.loads(chat['messages'][-1]['content'])['words']} words.",
    )
    program = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.DOTALL))
    settings = {
        "AGENT_SKILLS_URL": server.url,
        "AGENT_SKILLS_KEY": agent.key,
        "AGENT_SKILLS_TOKEN": server.token,
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "unused",
    }

    assert run_program(program, typed="y\n", **settings).endswith("6 words.\n")
    assert model.chats[1]["messages"][-1]["content"] == '{"state":"shipped"}'
    assert "count_words" in [tool["function"]["name"] for tool in model.chats[2]["tools"]]
    assert len(shop.sent_to("/refunds")) == 2
