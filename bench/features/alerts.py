"""Alerts about skills that fail, and about actions whose outcome is unknown."""

from bench.features.store import ORDER
from bench.timing import median_ms, once_ms
from tests.harness.clients import expect
from tests.harness.waiting import unique, wait_until

CALLS = 100

_TIME_THE_JOB = """
from agents_app.tasks.releases import watch
from bench.timing import median_ms

print(median_ms(watch, 5, warm_up=1))
"""


def failing_skills(store, count):
    """skills whose last 100 calls failed"""
    server, api, agent = store.server, store.api, store.new_agent()
    store.system.on("/broken", {}, status=500)
    names = [store.skill(store.system.executor("/broken"), parameters=ORDER) for _ in range(count)]
    for name in names:
        calls = [{"id": str(n), "function": {"name": name, "arguments": {"order": n}}} for n in range(CALLS)]
        expect(agent.post("/calls/batch", json={"tool_calls": calls}))
    announced = "SELECT skill FROM skills_app_auditrecord WHERE action = 'skill.failing' AND skill = ANY(%s)"
    wait_until(lambda: len(server.sql(announced, [names])) == count)

    def attention():
        assert set(names) <= set(expect(api.get("/attention"))["failing"])

    def overview():
        assert f"{count} skills are failing in all" in store.page("/")

    yield "One run of the job that watches them", float(server.python(_TIME_THE_JOB))
    yield "What needs attention, API", median_ms(attention, 9)
    yield "The overview with their alerts, console", median_ms(overview, 9)
    assert len(server.sql(announced, [names])) == count
    # Otherwise the job would keep judging them while the other features are timed.
    assert api.post("/bulk/skills", json={"skills": names, "enabled": False}).status_code == 204


def unknown_actions(store, count):
    """actions at once"""
    api, agent, system, hook = store.api, store.new_agent(), store.system, unique("hook")
    system.on("/gateway", {}, status=504)
    system.on(f"/{hook}", {})
    skill = store.skill(system.executor("/gateway", "POST"), parameters=ORDER, confirmation_policy="never")
    expect(api.post("/webhooks", json={"name": hook, "url": f"{system.url}/{hook}", "events": ["call.unknown"]}), 201)
    calls = [{"id": str(n), "function": {"name": skill, "arguments": {"order": n}}} for n in range(count)]
    answers = expect(agent.post("/calls/batch", json={"tool_calls": calls}))["calls"]
    assert {answer["status"] for answer in answers} == {"unknown"}

    def announced():
        wait_until(lambda: len(system.sent_to(f"/{hook}")) == count, timeout=120)

    yield "Unknown actions, until a webhook has heard of all", once_ms(announced)
    api.delete(f"/webhooks/{hook}")
    expect(api.patch(f"/skills/{skill}", json={"enabled": False}))
