"""Calls and model tokens by agent, in the API, on the overview and in the metrics."""

from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from agents_app.call_log.statistics.compaction import compact
from agents_app.call_log.statistics.rollups import roll_up
from agents_app.evaluations import trials
from agents_app.models import Call, CountedCall, Usage
from tests.harness.clients import expect


@pytest.fixture
def used(api, agent):
    """This test's agent, as the statistics show it after counting."""

    def read(period="24h"):
        roll_up()
        agents = expect(api.get("/statistics/usage", params={"period": period}))["agents"]
        return next((row for row in agents if row["agent"] == agent.name), {})

    return read


@pytest.fixture
def scrape(server, api, monkeypatch):
    monkeypatch.setattr(settings, "METRICS_TOKEN", "scrape")

    def read():
        roll_up()
        text = api.get(f"{server.url}/metrics", headers={"Authorization": "Bearer scrape"}).text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {(each.name.removeprefix("agent_skills_"), *each.labels.values()): each.value for each in samples}

    return read


def test_an_agents_calls_and_their_durations_are_counted_once(agent, make_skill, add_row, used, scrape):
    skill, before = make_skill(), scrape()["call_duration_seconds_sum",]
    add_row(skill, duration_ms=250, tokens_in=7, tokens_out=3)
    add_row(skill, status="failed", duration_ms=1000)
    add_row("made_up", status="rejected", version=None)
    add_row(skill, channel="playground", duration_ms=9000, tokens_in=100, tokens_out=100)

    wanted = {"calls": 3, "ok": 1, "failed": 1, "rejected": 1, "tokens_in": 7, "tokens_out": 3}
    for period in ("1h", "24h", "1y"):
        assert wanted.items() <= used(period).items()
    found = scrape()
    assert found["call_duration_seconds_sum",] - before == pytest.approx(1.25)
    assert found["agent_calls_total", agent.name, "default", "failed"] == 1
    assert found["model_tokens_total", agent.name, "default", skill, "skill", "input"] == 7
    assert found["skill_info", skill, "default"] == 1
    assert not [key for key in found if "made_up" in key]


def test_a_late_answer_corrects_the_counts_and_the_sum(make_skill, add_row, used, scrape):
    before = scrape()["call_duration_seconds_sum",]
    call = add_row(make_skill(), status="unknown", duration_ms=1000)
    assert used()["unknown"] == 1
    Call.objects.filter(id=call).update(status="ok", duration_ms=3000)
    assert {"calls": 1, "ok": 1, "unknown": 0}.items() <= used().items()
    assert scrape()["call_duration_seconds_sum",] - before == pytest.approx(3)


def test_a_call_that_was_counted_before_the_upgrade_takes_nothing_away(agent, make_skill, add_row, used):
    call = add_row(make_skill(), status="unknown")
    roll_up()
    CountedCall.objects.filter(id=call).update(used=None)
    Usage.objects.filter(agent=agent.name).delete()
    Call.objects.filter(id=call).update(status="ok")
    assert {"ok": 1, "unknown": 0}.items() <= used().items()


def test_old_hours_are_dropped_but_days_and_totals_stay(agent, make_skill, add_row, used, scrape):
    add_row(make_skill(), at=timezone.now() - timedelta(days=20))
    roll_up()
    compact()
    assert sorted(Usage.objects.filter(agent=agent.name).values_list("seconds", flat=True)) == [0, 86_400]
    assert (used("7d"), used("30d")["ok"]) == ({}, 1)
    assert scrape()["agent_calls_total", agent.name, "default", "ok"] == 1


def test_a_chats_tokens_are_its_agents(api, agent, model, used, scrape, wait_until):
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "scripted"}))
    for _ in range(2):
        expect(agent.post("/chat/completions", json={"messages": [{"role": "user", "content": "Hello."}]}))
    wait_until(lambda: used().get("tokens_in") == 20)
    assert scrape()["model_tokens_total", agent.name, "default", "", "chat", "output"] == 10


def test_an_evaluations_tokens_are_its_skills(api, agent, make_skill, new_version, model, ranker, used, scrape):
    name = make_skill()
    expect(api.post("/test-cases", json={"message": "Hello.", "skill": name, "agent": agent.name}), 201)
    plan = {"version": new_version(name, description="Greets."), "connection": model.connection, "model": "scripted"}
    started = expect(api.post(f"/skills/{name}/evaluations", json=plan), 202)
    while trials.run_next(started["id"]):
        pass
    assert scrape()["model_tokens_total", "", "default", name, "evaluation", "input"] == 10 * len(model.chats) > 0
    assert used() == {}


def test_the_overview_lists_agents_and_says_nothing_of_one_team(agent, make_agent, make_skill, add_row, open_console):
    skill = make_skill()
    agent.call(skill)
    add_row(skill, agent=make_agent().name, tokens_in=1200, tokens_out=3)
    roll_up()
    page = open_console("viewer").get("/").text
    assert "By agent" in page
    assert "Prompt skills" in page
    assert "By team" not in page
