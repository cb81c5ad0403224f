"""Chat with a model that needs OpenAI's Responses API."""

from bench.timing import median_ms
from tests.harness.clients import expect
from tests.harness.model import Model, refusal


def responses_api(store, count):
    """earlier turns"""
    agent = store.new_agent()
    store.skill(store.system.executor())
    turn = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "I do."}]
    reply = {"type": "message", "content": [{"type": "output_text", "text": "Done."}]}

    def chat():
        answer = expect(agent.post("/chat/completions", json={"messages": turn * count + turn[:1]}))
        assert answer["choices"][0]["message"]["content"] == "Done."

    with Model() as model:
        model.default = lambda _: refusal("Function tools are not supported here. Please use /v1/responses instead.")
        model.on("/v1/responses", {"status": "completed", "output": [reply]})
        settings = {"connection": store.api.make_connection(model.url, "openai"), "model": "scripted"}
        expect(store.api.patch(f"/agents/{agent.name}", json=settings))
        yield "A reply through the Responses API, chat", median_ms(chat, 20)
