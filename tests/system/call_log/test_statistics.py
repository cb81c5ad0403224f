from datetime import timedelta

import pytest

from tests.harness.clients import expect
from tests.harness.jobs import send_job

ORDER = {"properties": {"order_id": {"type": "integer"}, "city": {"type": "string"}}, "required": ["order_id"]}


@pytest.fixture
def counted(server, api):
    """A skill's statistics, once everything so far is counted."""

    def counted(skill):
        server.python("from agents_app.call_log.statistics import rollups; rollups.roll_up(); rollups.roll_up()")
        return expect(api.get(f"/skills/{skill}/statistics"))

    return counted


def counts(version):
    return {name: version[name] for name in ("ok", "rejected", "needs_input", "failed", "unknown") if version[name]}


def test_the_worker_counts_by_version_and_parameter(server, api, agent, make_skill, downstream, wait_until):
    downstream.on("*", {})
    skill = make_skill(parameters=ORDER, executor=downstream.executor(), ask_user=["city"])
    for arguments in (
        {"order_id": 1},
        {"order_id": "1"},
        {"order_id": "x"},
        {"order_id": "y"},
        {"order_id": 1, "\0": 1},
    ):
        agent.call(skill, arguments | {"city": "Oslo"})
    agent.call(skill, {"order_id": 1})
    expect(api.post(f"/skills/{skill}/versions", json={"description": "Another."}), 201)
    expect(api.post(f"/skills/{skill}/publish", json={"version": 2}))
    agent.call(skill, "{")

    def all_counted():
        statistics = expect(api.get(f"/skills/{skill}/statistics"))
        return sum(version["calls"] for version in statistics["versions"]) == 7 and statistics

    send_job(server, "roll_up")
    statistics = wait_until(all_counted)
    second, first = statistics["versions"]
    assert (counts(first), counts(second)) == ({"ok": 3, "rejected": 2, "needs_input": 1}, {"rejected": 1})
    assert (first["repaired"], first["success_rate"], second["p50_ms"]) == (2, 0.6, None)
    assert [tuple(mistake.values()) for mistake in statistics["mistakes"]] == [
        (1, "order_id", 2, 0, 1),
        (2, "", 1, 0, 0),
        (1, "", 0, 0, 1),
        (1, "city", 0, 1, 0),
    ]
    timeline = expect(api.get("/statistics?period=1h"))
    assert timeline["total"]["calls"] == sum(slot["calls"] for slot in timeline["slots"]) >= 7


def test_late_rows_count_and_the_playground_does_not(make_skill, add_row, counted):
    skill = make_skill()
    add_row(skill, duration_ms=10)
    add_row(skill, duration_ms=10, channel="playground")
    assert counts(counted(skill)["versions"][0]) == {"ok": 1}
    add_row(skill, ago=timedelta(seconds=5), duration_ms=3000)
    [version] = counted(skill)["versions"]
    assert counts(version) == {"ok": 2}
    assert version["p50_ms"] <= 11
    assert 2700 <= version["p95_ms"] <= 3600


def test_outcomes_that_change_behind_the_horizon(start_web, add_row):
    """On a server of its own, since moving the horizon to the present would disturb other tests."""
    server = start_web()
    skill = server.api.make_skill()
    held, unknown, given_up, vanishing = (
        add_row(skill, on=server, status=status) for status in ("awaiting_confirmation", "unknown", "failed", "ready")
    )
    add_row(skill, on=server, duration_ms=5)
    server.sql("UPDATE agents_app_call SET presumed = true WHERE id = %s", [given_up])

    def counted():
        server.python(
            "from agents_app.call_log.statistics import rollups\n"
            "rollups.LATENESS *= 0; rollups.roll_up(); rollups.roll_up()"
        )
        return expect(server.api.get(f"/skills/{skill}/statistics"))["versions"][0]

    assert counts(counted()) == {"ok": 1, "failed": 1, "unknown": 1}
    assert expect(server.api.post(f"/calls/{unknown}/outcome", json={"happened": True}))["status"] == "ok"
    answered = "UPDATE agents_app_call SET status = 'ok', duration_ms = 5, presumed = false WHERE id IN (%s, %s, %s)"
    server.sql(answered, [held, given_up, unknown])
    server.sql("DELETE FROM agents_app_call WHERE id = %s", [vanishing])
    assert counts(counted()) == {"ok": 4}
    assert server.sql("SELECT id FROM agents_app_countedcall") == []


def test_a_failing_skill_needs_attention_until_it_is_switched_off(api, make_skill, add_row, counted):
    failing, healthy = make_skill(), make_skill()
    for _ in range(3):
        add_row(failing, status="failed", duration_ms=1)
        add_row(healthy)
    counted(failing)
    assert {failing, healthy} & set(expect(api.get("/attention"))["failing"]) == {failing}
    expect(api.patch(f"/skills/{failing}", json={"enabled": False}))
    assert failing not in expect(api.get("/attention"))["failing"]
