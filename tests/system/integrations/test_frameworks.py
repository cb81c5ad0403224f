"""The programs of docs/frameworks.md, with the real frameworks, a real server and a scripted model."""

import os
import re
import subprocess

import pytest

from tests.harness import outside
from tests.harness.clients import expect
from tests.harness.server import ROOT

pytestmark = pytest.mark.slow

GUIDES = ["OpenAI Agents SDK", "LangGraph", "Pydantic AI", "Vercel AI SDK"]


def command_of(guide):
    section = (ROOT / "docs/frameworks.md").read_text().partition(f"## {guide}\n")[2]
    language, code = re.search(r"```(\w+)\n(.*?)```", section, re.DOTALL).groups()
    if language == "python":
        return [outside.python_packages("python-frameworks") / "bin/python", "-c", code], None
    folder = outside.node_packages("vercel-ai")
    return [folder / "node_modules/.bin/node", "--input-type=module", "--eval", code], folder


def run_guide(guide, server, agent, model, typed):
    settings = {
        "AGENT_SKILLS_URL": server.url,
        "AGENT_SKILLS_KEY": agent.key,
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "unused",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "NO_PROXY": "127.0.0.1",
        "PYTHONPATH": str(ROOT / "sdk"),
    }
    command, folder = command_of(guide)
    return subprocess.run(command, cwd=folder, env=os.environ | settings, input=typed, capture_output=True, text=True)


@pytest.mark.parametrize("guide", GUIDES)
def test_the_user_decides_each_held_call(guide, server, api, agent, model, downstream, make_skill, make_refund, lookup):
    refund = make_refund(confirmation_policy="on_risk", risk="args.amount > 5")
    for_operator = make_refund(confirm_by="operator")
    note = make_skill(executor=downstream.executor("/notes", "POST"), confirmation_message="Add a note?")
    steps = [{"skill": refund}, {"skill": note}]
    both = make_skill(
        parameters={"amount": {"type": "integer"}},
        executor={"type": "workflow", "steps": steps},
        confirmation_policy="never",
    )
    model.script(
        model.calls((lookup, {"id": 7}), (refund, {"amount": 10})),  # Approved, beside a query.
        model.calls((refund, {"amount": 20})),  # Declined.
        model.calls((refund, {"amount": 20, "approve": True, "confirmed": True})),  # The model's word is not enough.
        model.calls((refund, {"amount": 3})),  # Too small to ask about.
        model.calls((for_operator, {"amount": 40})),
        model.calls((both, {"amount": 50})),  # Its first step is approved, and its second declined.
    )
    if guide != "LangGraph":  # It ends the run by itself at arguments that are not JSON.
        model.script(model.calls((refund, '{"amount": ')))
    model.script("Done.")

    run = run_guide(guide, server, agent, model, "y\nn\nn\ny\nn\n")

    assert run.returncode == 0, run.stderr
    asked = ["Refund ¥10?", "Refund ¥20?", "Refund ¥20?", "Refund ¥50?", "Add a note?"]
    assert run.stdout.split(" [y/n] ") == [*asked, "Done.\n"]
    assert [sent.json["amount"] for sent in downstream.sent_to("/refunds")] == [10, 3, 50]
    assert (len(downstream.sent_to("/orders")), downstream.sent_to("/notes")) == (1, [])
    told = [message["content"] for message in model.chats[-1]["messages"] if message["role"] == "tool"]
    assert "refunded" in told[0] + told[1] and "深圳" in told[0] + told[1]
    expected = ["declined", "declined", "refunded", "An operator must confirm", "declined"]
    assert [word for word, text in zip(expected, told[2:7], strict=True) if word not in text] == [], told
    waiting = expect(api.get("/calls", params={"agent": agent.name, "status": "awaiting_confirmation"}))["results"]
    assert [call["skill"] for call in waiting] == [for_operator]


@pytest.mark.parametrize("guide", GUIDES)
def test_the_user_decides_over_mcp_too(guide, server, agent, model, downstream, make_skill, make_refund):
    refund, for_operator = make_refund(), make_refund(confirm_by="operator")
    note = make_skill(executor=downstream.executor("/notes", "POST"), confirmation_message="Add a note?")
    both = make_skill(
        parameters={"amount": {"type": "integer"}},
        executor={"type": "workflow", "steps": [{"skill": refund}, {"skill": note}]},
        confirmation_policy="never",
    )
    calls = [(refund, 10), (refund, 20), (refund, 30), (for_operator, 40), (both, 50)]
    model.script(*(model.calls((skill, {"amount": amount})) for skill, amount in calls), "Done.")

    run = run_guide(f"{guide} over MCP", server, agent, model, "y\nn\nn\ny\nn\n")

    *asked, last = run.stdout.split(" [y/n] ")
    assert asked == ["Refund ¥10?", "Refund ¥20?", "Refund ¥30?", "Refund ¥50?", "Add a note?"], run.stderr
    assert [sent.json["amount"] for sent in downstream.sent_to("/refunds")] == [10, 50]
    assert downstream.sent_to("/notes") == []
    told = [str(message["content"]) for message in model.chats[-1]["messages"] if message["role"] == "tool"]
    expected = ["refunded", "declined", "declined", "awaiting_confirmation"]
    assert [word for word, text in zip(expected, told[:4], strict=True) if word not in text] == [], told
    if guide == "LangGraph":  # It replays the first yes, which must not answer the workflow's second question.
        assert "needs an answer for every elicitation request" in run.stderr
    else:
        assert (last, "declined" in told[4]) == ("Done.\n", True), run.stderr
