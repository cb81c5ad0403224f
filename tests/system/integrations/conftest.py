import pytest

from tests.harness.clients import expect


@pytest.fixture
def lookup(make_skill, downstream):
    """A query with one argument, bound to the user."""
    downstream.on("*", lambda request: {"order": request.query.get("id"), "city": "深圳"})
    parameters = {"id": {"type": "integer", "required": True, "examples": [7]}, "customer": {"type": "string"}}
    return make_skill(parameters=parameters, bind={"customer": "user"}, executor=downstream.executor("/orders"))


@pytest.fixture
def make_refund(make_skill, downstream):
    """An action that needs confirmation unless told otherwise."""
    downstream.on("/refunds", {"refunded": True})
    fields = {"parameters": {"amount": {"type": "integer"}}, "confirmation_message": "Refund ¥{amount}?"}
    return lambda **more: make_skill(executor=downstream.executor("/refunds", "POST"), **fields | more)


@pytest.fixture
def configure(api, agent):
    return lambda **settings: expect(api.patch(f"/agents/{agent.name}", json=settings))


@pytest.fixture
def chatty(agent, model, configure):
    """The agent, with the scripted model."""
    configure(connection=model.connection, model="scripted", system_prompt="You work for a shop.")
    return agent
