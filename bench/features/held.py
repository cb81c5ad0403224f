"""Calls that wait for a person's decision."""

from bench.features.store import ORDER
from bench.timing import median_ms_over
from tests.harness.clients import expect


def held_calls(store, count):
    """calls that wait"""
    agent, held = store.agent, {}
    skill = store.skill(store.system.executor("/orders"), parameters=ORDER, confirmation_policy="always")

    def hold(order):
        answer = agent.call(skill, {"order": order}, user="ann")
        assert answer["status"] == "awaiting_confirmation"
        held[order] = answer["call_id"]

    def confirm(order):
        answer = expect(agent.post(f"/calls/{held[order]}/confirm", json={"approve": True, "user": "ann"}))
        assert answer["result"] == {"order": order}

    def decide(order):
        assert expect(store.api.post(f"/calls/{held[order]}/decision", json={"approve": True}))["status"] == "ok"

    def give_feedback(order):
        expect(agent.post(f"/calls/{held[order]}/feedback", json={"good": False, "user": "ann"}))

    yield "Holding a call, REST", median_ms_over(hold, range(count))
    yield "Its confirmation, REST", median_ms_over(confirm, range(count // 2))
    yield "An operator's approval, API", median_ms_over(decide, range(count // 2, count))
    yield "Feedback on it, REST", median_ms_over(give_feedback, range(count))
    rated = "SELECT id FROM agents_app_call WHERE skill = %s AND NOT feedback_good"
    assert len(store.server.sql(rated, [skill])) == count
