"""What the call list and the Retention page do with what was typed."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import expect as see

from agents_app.call_log.ids import new_id
from tests.harness.clients import expect


def test_export_follows_a_filter_that_was_typed_but_not_applied(page, agent, unique):
    wanted, other = unique("user"), unique("user")
    for user in (wanted, other):
        agent.call("anything", user=user)
    page.goto(f"/calls?agent={agent.name}")
    page.get_by_role("searchbox").fill(wanted)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = Path(download.value.path()).read_text("utf-8-sig")
    assert (wanted in exported, other in exported) == (True, False)


def test_a_phone_shows_the_end_user(sign_in, agent):
    agent.call("anything", user="C1001")
    page = sign_in("viewer", viewport={"width": 390, "height": 800})
    page.goto(f"/calls?agent={agent.name}")
    see(page.get_by_role("link", name="C1001")).to_be_in_viewport()


def test_a_skills_call_count_links_to_the_calls_that_it_counts(page, server, agent, make_skill):
    name = make_skill(parameters={"count": {"type": "integer"}})
    trial, _real = (agent.call(name, {"count": "many"})["call_id"] for _ in range(2))
    server.sql("UPDATE agents_app_call SET channel = 'playground' WHERE id = %s", [trial])
    server.python("from agents_app.call_log.statistics import rollups; rollups.roll_up()")
    page.goto(f"/skills/{name}")
    page.locator("td.num a[href^='/calls']").first.click()
    see(page.locator("table.calls tbody tr")).to_have_count(1)


def test_a_mistyped_id_cannot_be_erased(page, unique):
    page.goto("/retention")
    page.get_by_label("End user").fill(unique("typo"))
    page.get_by_role("button", name="Find what is stored").click()
    see(page.get_by_role("main")).to_contain_text("Nothing is stored under")
    see(page.get_by_role("button", name="Erase")).to_have_count(0)


def test_only_a_retention_that_removes_calls_warns(page, server, api, cleanup):
    cleanup.callback(api.put, "/retention", json={"days": 30})
    page.goto("/retention")
    page.get_by_label("Days to keep calls").fill("90")
    page.get_by_role("button", name="Save").click()
    see(page.locator(".toast")).to_contain_text("Saved")

    at = datetime.now(UTC) - timedelta(days=60)
    insert = "INSERT INTO agents_app_call (id, at, agent, skill, status) VALUES (%s, %s, 'old', 'old', 'ok')"
    server.sql(insert, [new_id(at.timestamp()), at])
    cleanup.callback(server.sql, "DELETE FROM agents_app_call WHERE agent = 'old'")
    page.get_by_label("Days to keep calls").fill("50")
    page.get_by_role("button", name="Save").click()
    see(page.get_by_role("alert")).to_contain_text("1 older call would be removed")
    assert expect(api.get("/retention"))["days"] == 90
    page.get_by_role("button", name="Save and remove them").click()
    see(page.locator(".toast")).to_contain_text("Saved")
    assert expect(api.get("/retention"))["days"] == 50


def test_two_people_edit_one_test_case(page, api, agent, make_skill):
    case = {"message": "Where is it?", "skill": make_skill(), "agent": agent.name}
    path = f"/test-cases/{(case_id := expect(api.post('/test-cases', json=case), 201)['id'])}"
    page.goto(f"/evaluations/cases/{case_id}")
    expect(api.patch(path, json={"arguments": {"id": 7}}))
    page.get_by_label("The user's message").fill("Where is order 7?")
    page.get_by_role("button", name="Save").click()
    see(page.locator(".toast")).to_contain_text("Saved")
    saved = expect(api.get(path))
    assert (saved["message"], saved["arguments"]) == ("Where is order 7?", {"id": 7})
