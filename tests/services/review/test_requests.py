"""Change requests as people meet them: through the API, the pages and imports."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from agents_app.call_log.retention import pruning
from agents_app.models import ChangeRequest, Evaluation, Origin
from agents_app.tasks.call_log import prune
from console.server.backups.withdrawals import Withdrawals
from skills_app.models import AuditRecord, Delivery, Skill, Team, Version
from tests.harness.clients import expect
from tests.harness.commands import run_command
from tests.harness.imports.mcp_server import READ_ONLY, add, mcp_server


def held(response):
    return expect(response, 202)["change_request"]["id"]


def decide(who, request_id, approve=True, note=""):
    return who.api.post(f"/change-requests/{request_id}/decision", json={"approve": approve, "note": note})


def status(who, request_id):
    return expect(who.api.get(f"/change-requests/{request_id}"))["status"]


def words(response):
    return " ".join(strip_tags(response.text).split())


@pytest.fixture
def skill(make_skill, new_version):
    name = make_skill(description="Finds an order.")
    new_version(name, description="Finds any order.")
    return name


@pytest.fixture
def publish(skill, author, start_review):
    def ask(who=author):
        start_review()
        return held(who.api.post(f"/skills/{skill}/publish", json={"version": 2}))

    return ask


def test_a_publish_waits_is_shown_and_applies_once_in_both_names(skill, publish, agent, author, reviewer):
    asked = publish()
    assert agent.call(skill)["version"] == 1 and publish() == asked
    assert [each["id"] for each in expect(reviewer.api.get("/change-requests?status=waiting"))["results"]] == [asked]
    (effect,) = expect(reviewer.api.get(f"/change-requests/{asked}"))["effects"]
    assert effect["changes"] == [{"field": "live_version", "before": 1, "after": 2}]
    assert effect["affected"] == {"agents": [agent.name], "skills": []}
    (changed,) = effect["releases"][0]["changes"]
    assert changed == {"field": "description", "before": "Finds an order.", "after": "Finds any order."}

    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda _: decide(reviewer, asked, note="Fine."), range(2)))
    assert sorted(answer.status_code for answer in answers) == [200, 409]
    assert agent.call(skill)["version"] == 2
    (record,) = expect(author.api.get("/audit", params={"skill": skill, "action": "skill.publish"}))["results"]
    assert (record["actor"], record["approved_by"]) == (author.name, reviewer.name)
    approval = AuditRecord.objects.get(action="change.approve", target=f"#{asked}")
    assert (approval.actor, approval.after) == (reviewer.name, {"author": author.name, "note": "Fine."})


def test_only_another_editor_decides_and_only_the_author_withdraws(skill, publish, agent, author, reviewer, person):
    asked = publish()
    author.api = author.new_token()
    for who in (author, person("viewer"), person("approver")):
        assert decide(who, asked).status_code == decide(who, asked, approve=False).status_code == 403
    assert reviewer.api.delete(f"/change-requests/{asked}").status_code == 403
    assert expect(author.api.delete(f"/change-requests/{asked}"))["status"] == "withdrawn"
    assert decide(reviewer, asked).status_code == 409

    again = publish()
    declined = expect(decide(reviewer, again, approve=False, note="Too vague."))
    assert (declined["status"], declined["closed_by"], declined["note"]) == ("declined", reviewer.name, "Too vague.")
    assert decide(reviewer, again).status_code == 409 and agent.call(skill)["version"] == 1


def test_a_change_in_the_meantime_makes_it_stale_at_once(skill, publish, author, reviewer):
    asked = publish()
    expect(author.api.patch(f"/skills/{skill}", json={"enabled": False}))
    assert status(reviewer, asked) == "stale"
    assert expect(decide(reviewer, asked), 409)["error"]["code"] == "STALE_REVISION"


def test_it_is_stale_if_it_would_not_do_what_it_shows_even_at_the_same_revision(skill, publish, agent, reviewer):
    asked = publish()
    version = Version.objects.get(skill__name=skill, number=2)
    Version.objects.filter(id=version.id).update(data=version.data | {"description": "Refunds."})
    assert decide(reviewer, asked).status_code == 409
    assert status(reviewer, asked) == "stale" and agent.call(skill)["version"] == 1


def test_it_is_stale_once_its_author_has_lost_the_right(publish, person, author, reviewer):
    editor = person("editor")
    asked = publish(editor)
    expect(author.api.patch(f"/users/{editor.name}", json={"role": "viewer"}))
    assert decide(reviewer, asked).status_code == 409 and status(reviewer, asked) == "stale"


def test_a_later_user_of_the_authors_name_is_not_its_author(skill, publish, person, agent, author, reviewer):
    leaver = person("editor")
    left_behind = publish(leaver)
    assert author.api.delete(f"/users/{leaver.name}").status_code == 204
    namesake = person("editor", leaver.name)
    assert namesake.api.delete(f"/change-requests/{left_behind}").status_code == 403

    own = publish(namesake)
    assert own != left_behind
    assert expect(decide(namesake, left_behind, approve=False))["status"] == "declined"
    expect(decide(reviewer, own))
    assert agent.call(skill)["version"] == 2


def test_the_gate_is_asked_both_times_and_the_reviewer_sees_the_evaluation(skill, author, reviewer, start_review):
    start_review()
    expect(author.api.patch(f"/skills/{skill}", json={"require_evaluation": True}))
    assert author.api.post(f"/skills/{skill}/publish", json={"version": 2}).status_code == 409
    row = Skill.objects.get(name=skill)
    versions = {"skill": row, "version": row.versions.get(number=2), "baseline": row.live}

    def evaluate(verdict):
        return Evaluation.objects.create(**versions, connection="model", status="finished", verdict=verdict).id

    passed = evaluate("passed")
    asked = held(author.api.post(f"/skills/{skill}/publish", json={"version": 2}))
    (release,) = expect(reviewer.api.get(f"/change-requests/{asked}"))["effects"][0]["releases"]
    assert release["evaluation"] == {"id": passed, "verdict": "passed"}
    evaluate("regressed")
    assert "Regressed" in reviewer.console.get(f"/approvals/changes/{asked}").text
    assert expect(decide(reviewer, asked), 409)["error"]["code"] == "EVALUATION_REQUIRED"
    evaluate("passed")
    assert expect(decide(reviewer, asked))["status"] == "approved"


def test_a_connections_secret_is_never_shown_or_stored_readable(api, make_skill, agent, author, reviewer, start_review):
    erp = api.make_connection("https://erp.example.com", headers={"Authorization": "Bearer old-secret"})
    step = make_skill(executor={"type": "http", "connection": erp, "method": "GET", "path": "/orders"})
    workflow = make_skill(executor={"type": "workflow", "steps": [{"skill": step}]})
    start_review()
    asked = held(author.api.patch(f"/connections/{erp}", json={"headers": {"Authorization": "Bearer new-secret"}}))
    shown, page = reviewer.api.get(f"/change-requests/{asked}"), reviewer.console.get(f"/approvals/changes/{asked}")
    (effect,) = expect(shown)["effects"]
    assert [change["field"] for change in effect["changes"]] == ["headers.Authorization"]
    assert effect["affected"] == {"agents": [agent.name], "skills": [step, workflow]}
    assert "-secret" not in f"{shown.text} {page.text} {list(ChangeRequest.objects.values())}"
    expect(decide(reviewer, asked))
    assert ChangeRequest.objects.get(id=asked).change_set == ""


def test_awkward_values_are_applied_as_they_were_sent(author, reviewer, unique, start_review):
    name, digits = unique("skill"), "0.12345678901234567890123"
    amount = f'{{"type": "number", "maximum": {digits}, "title": "退款 \\u0000 <script>"}}'
    parameters = f'{{"type": "object", "properties": {{"z": {{"type": "string"}}, "amount": {amount}}}}}'
    start_review()
    sent = author.api.post("/skills", content=f'{{"name": "{name}", "description": "A.", "parameters": {parameters}}}')
    page = reviewer.console.get(f"/approvals/changes/{held(sent)}").text
    assert digits in page and "退款 \\u0000 &lt;script&gt;" in page
    expect(decide(reviewer, held(sent), note="\0"))
    assert digits in author.api.get(f"/skills/{name}/versions/1").text
    assert list(Skill.objects.get(name=name).live.data["parameters"]["properties"]) == ["z", "amount"]


def test_a_request_is_announced_once(api, skill, publish, author, cleanup, unique):
    hook = {"name": unique("hook"), "url": "https://hooks.example.com/in", "events": ["change.waiting"]}
    expect(api.post("/webhooks", json=hook), 201)
    cleanup.callback(api.delete, f"/webhooks/{hook['name']}")
    asked, _ = publish(), publish()
    (delivery,) = Delivery.objects.filter(webhook__name=hook["name"])
    assert delivery.data == {"change_request_id": asked, "author": author.name, "names": [skill], "count": 1}
    assert f"A change to {skill} by {author.name}" in author.console.get("/notifications").text


def test_a_small_install_reviews_in_the_console_and_never_meets_teams(skill, agent, author, reviewer, start_review):
    def count(who):
        return int(re.search(r'id="approvals-count"[^>]*>(\d*)', who.console.get("/skills").text)[1] or 0)

    assert "review" not in words(reviewer.console.get("/approvals")).lower()
    author.console.post("/approvals/review/default", {"required": "true"})
    before = count(reviewer)
    revision = Skill.objects.get(name=skill).revision
    sent = author.console.post(f"/skills/{skill}/publish", {"version": 2, "expected_revision": revision}, follow=True)
    page = sent.redirect_chain[-1][0]
    assert "Nothing has changed yet" in sent.text and "is live" not in sent.text and "Approve and" not in sent.text
    assert "is waiting for review" in author.console.get(f"/skills/{skill}").text
    inbox, shown = reviewer.console.get("/approvals"), reviewer.console.get(page)
    assert f"Publish {skill} v2" in inbox.text and count(reviewer) == before + 1
    assert agent.name in shown.text and "<ins>any</ins>" in shown.text and "has not been evaluated" in shown.text

    done = reviewer.console.post(f"{page}/decision", {"approve": "true", "note": "<b>Good</b>"}, follow=True)
    assert f"{reviewer.name} approved this" in done.text and "&lt;b&gt;Good" in done.text
    assert agent.call(skill)["version"] == 2 and count(reviewer) == before

    off = author.console.post("/approvals/review/default", {"required": "false"}, follow=True)
    assert "Switch review off" in off.text and Team.objects.get(name="default").require_review
    assert not any("team" in words(each).lower() for each in (sent, inbox, shown, done, off))


def test_a_form_that_holds_the_writers_turn_still_leaves_its_request(skill, make_agent, author, start_review):
    other = make_agent().name
    start_review()
    form = author.console.get(f"/skills/{skill}/access").text
    drawn = dict(re.findall(r'<input type="hidden" name="(drawn_from)" value="([^"]*)"', form))
    fields = {name: value.replace("&quot;", '"') for name, value in drawn.items()} | {"allowlist": [other]}
    sent = author.console.post(f"/skills/{skill}/access", fields, follow=True)
    assert "Part of this switches off or revokes" in sent.text and "Access is saved" not in sent.text
    assert other not in Skill.objects.get(name=skill).allowlist


def test_a_decision_in_the_inbox_brings_the_new_count(make_skill, agent, reviewer):
    call = agent.call(make_skill(kind="action", confirm_by="operator"))
    before = int(re.search(r'id="approvals-count"[^>]*>(\d+)', reviewer.console.get("/approvals").text)[1])
    answer = reviewer.console.post(
        f"/calls/{call['call_id']}/decision", {"approve": "false"}, headers={"HX-Request": "1"}
    )
    assert int(re.search(r'id="approvals-count"[^>]*hx-swap-oob[^>]*>(\d*)', answer.text)[1] or 0) == before - 1


def test_an_import_is_one_request_and_stores_only_drafts_until_then(skill, author, reviewer, unique, start_review):
    new = unique("skill")
    tools = json.dumps([{"name": name, "description": "Was imported."} for name in (skill, new)])

    def send():
        return author.api.post("/imports", files={"file": ("tools.json", tools)}, data={"publish": "true"})

    start_review()
    report = expect(send(), 202)
    assert (report["created"], report["published"], set(report["waiting"])) == ([], [], {skill, new})
    assert not Skill.objects.filter(name=new).exists() and Skill.objects.get(name=skill).live.number == 1
    assert held(send()) == report["change_request"]["id"]

    expect(decide(reviewer, report["change_request"]["id"]))
    assert {row.live.description for row in Skill.objects.filter(name__in=[skill, new])} == {"Was imported."}
    assert Origin.objects.filter(skill__name=new).count() == 1
    assert set(expect(send())["unchanged"]) == {skill, new}


def test_a_servers_file_waits_whole_and_an_upstream_change_is_only_a_draft(author, reviewer, unique, start_review):
    name, tool = unique("server"), unique("sum")
    start_review()
    with mcp_server() as upstream:
        upstream.add_tool(add, tool, annotations=READ_ONLY)
        servers = json.dumps({"mcpServers": {name: {"url": upstream.url}}})
        asked = held(author.api.post("/imports", files={"file": ("mcp.json", servers)}))
        assert author.api.get(f"/connections/{name}").status_code == 404
        expect(decide(reviewer, asked))

        upstream.remove_tool(tool)
        upstream.add_tool(add, tool, description="Adds two integers.", annotations=READ_ONLY)
        expect(author.api.post(f"/upstreams/{name}/check"))
    skill = Skill.objects.get(shown__connections=[name])
    assert (skill.live.number, skill.versions.count()) == (1, 2) and ChangeRequest.objects.count() == 1
    assert author.api.delete(f"/upstream-changes/{skill.name}").status_code == 204
    held(author.api.post(f"/skills/{skill.name}/publish", json={"version": 2}))


def test_the_command_line_waits_like_anyone(tmp_path, reviewer, unique, start_review):
    name = unique("skill")
    (tmp_path / "tools.json").write_text(json.dumps([{"name": name, "description": "Was imported."}]))
    start_review()
    done = run_command("import", tmp_path / "tools.json")
    asked = ChangeRequest.objects.get()
    assert done.status == 0 and f"waiting    {name}" in done.output and f"change request {asked.id}" in done.output
    expect(decide(reviewer, asked.id))
    assert AuditRecord.objects.filter(skill=name, actor="command line", approved_by=reviewer.name).exists()


def test_erasing_an_end_user_reaches_a_request_that_pins_them(skill, author, reviewer, unique, start_review):
    user = unique("customer")
    start_review()
    asked = held(author.api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 0, "users": [user]}))
    assert expect(author.api.post("/erasures", json={"user": user}))["found"]
    shown = reviewer.api.get(f"/change-requests/{asked}")
    assert expect(shown)["status"] == "stale" and user not in shown.text


def test_a_restore_keeps_review_on_and_revives_no_request(publish, reviewer):
    asked = publish()
    withdrawals = Withdrawals.of_present_store()
    Team.objects.update(require_review=False)
    withdrawals.apply()
    assert Team.objects.get(name="default").require_review and status(reviewer, asked) == "stale"


def test_closed_requests_go_with_the_calls_and_waiting_ones_stay(author, reviewer, make_skill, start_review):
    skills = [make_skill(enabled=False) for _ in range(3)]
    start_review()
    old, recent, waiting = (held(author.api.patch(f"/skills/{name}", json={"enabled": True})) for name in skills)
    for request_id in (old, recent):
        expect(decide(reviewer, request_id))
    long_ago = timezone.now() - timedelta(days=pruning.days() + 1)
    ChangeRequest.objects.update(created_at=long_ago)
    ChangeRequest.objects.filter(id=old).update(closed_at=long_ago)
    prune()
    assert set(ChangeRequest.objects.values_list("id", flat=True)) == {recent, waiting}
    assert AuditRecord.objects.filter(action="change.approve", target=f"#{old}").exists()
