"""Chats, evaluations and embeddings all count towards a model connection's `rate_limit`, and wait for their turn."""

import time

import pytest

from agents_app.evaluations import trials
from agents_app.routing.index.passages import Passage
from agents_app.routing.ranker.embedder import Embedder
from agents_app.routing.ranker.questions import ModelStatus
from tests.harness.clients import expect

THIS_SECOND = "floor(extract(epoch FROM now()))::bigint"


@pytest.fixture
def limit(api, server, model):
    """Limits the model to `calls` a minute, all of which another worker has made. Gives the time when they expire."""

    def use_up(calls):
        expect(api.patch(f"/connections/{model.connection}", json={"rate_limit": calls}))
        made = f"jsonb_build_object({THIS_SECOND} - 59, {calls})"
        [row] = server.sql(
            f"INSERT INTO agents_app_connectionrate VALUES ('{model.connection}', {made}) RETURNING {THIS_SECOND} AS at"
        )
        return row["at"] + 2

    return use_up


@pytest.fixture
def asked_at(model):
    times = []
    model.default = lambda _chat: times.append(time.time()) or "OK"
    return times


def test_a_chat_waits_for_its_turn(api, agent, model, limit, asked_at):
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "scripted"}))
    opening = limit(1)
    expect(agent.post("/chat/completions", json={"messages": [{"role": "user", "content": "Hello."}]}))
    assert [at >= opening for at in asked_at] == [True]


def test_an_evaluation_waits_for_its_turn(api, agent, make_skill, new_version, model, limit, asked_at, ranker):
    name = make_skill()
    expect(api.post("/test-cases", json={"message": "Hello.", "skill": name, "agent": agent.name}), 201)
    plan = {"version": new_version(name, description="Greets."), "connection": model.connection, "model": "scripted"}
    started = expect(api.post(f"/skills/{name}/evaluations", json=plan), 202)
    opening = limit(2)
    while trials.run_next(started["id"]):
        pass
    assert [at >= opening for at in asked_at] == [True, True]


def test_embeddings_wait_but_a_users_message_does_not(model, limit):
    asked_at = []
    model.on("/v1/embeddings", lambda _: asked_at.append(time.time()) or {"data": [{"index": 0, "embedding": [1.0]}]})
    opening = limit(2)
    embedder = Embedder(ModelStatus(f"connection:{model.connection}/small", "idle", 0))
    skill, message = Passage("Refunds an order."), Passage("My money back, please.")
    embedder.wait(embedder.start([skill], stored=False), 30, for_model=True)
    embedder.embed_message(message)
    assert [at >= opening for at in asked_at] == [True, True]  # The model's baseline, and the skill.
    assert (skill.vector is None, message.vector is None, embedder.status().state) == (False, True, "ready")
