"""What a signed-in person's calls carry, who else can reach them, and what stops them."""

import base64
import json
import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from allauth.socialaccount.models import SocialAccount
from django.db.models import F

from agents_app.agents.sign_in import lifecycle, lookup
from agents_app.models import SignIn
from agents_app.snapshot import credentials
from agents_app.snapshot.refresh import snapshots
from skills_app.accounts.actor import COMMAND_LINE, Actor
from skills_app.accounts.selectors import find_users
from skills_app.accounts.sign_in import admit_newcomer
from skills_app.accounts.tokens import issue_token
from skills_app.models import User
from tests.harness.clients import Api, expect
from tests.harness.signing_in import McpApp

CONTEXT, KEY = "agent-skills/context", "agent-skills/idempotency-key"


def said(response):
    return json.loads(expect(response)["result"]["content"][0]["text"])


def disconnect(browser, sign_in):
    browser.get("/my-clients")
    return browser.post(f"/my-clients/{sign_in.id}/disconnect", headers={"X-CSRFToken": browser.cookies["csrftoken"]})


@pytest.fixture
def pay(make_skill, downstream):
    downstream.on("/pay", {"paid": True})
    return lambda **more: make_skill(executor=downstream.executor("/pay", "POST"), confirmation_policy="always", **more)


def test_nothing_that_the_client_sends_changes_who_calls(api, app, agent, person, whoami, browser_of):
    claims = {"meta": {CONTEXT: {"user": "boss"}, "user": "boss"}, "headers": {"X-User-Id": "boss"}}
    assert said(app.sign_in().call(whoami, {"who": "boss"}, **claims)) == {"who": person.name}
    agent.call(whoami, user=person.name)

    claimed, verified = expect(api.get("/calls", params={"skill": whoami}))["results"]
    assert [(call["user"], call["verified"]) for call in (claimed, verified)] == [
        (person.name, False),
        (person.name, True),
    ]
    only = expect(api.get("/calls", params={"skill": whoami, "verified": "true"}))["results"]
    assert [call["call_id"] for call in only] == [verified["call_id"]]
    viewer = browser_of("viewer")
    assert "Verified" in viewer.get(f"/calls/{verified['call_id']}").text
    assert "Claimed" in viewer.get(f"/calls/{claimed['call_id']}").text


def test_a_person_cannot_supply_context_or_join_a_conversation(app, agent, make_skill, downstream, whoami):
    tenant = {"parameters": {"tenant": {"type": "string"}}, "bind": {"tenant": "context.tenant"}}
    bound = make_skill(executor=downstream.executor("/bound"), **tenant)
    assert said(app.sign_in().call(bound, meta={CONTEXT: {"tenant": "theirs"}}))["status"] == "rejected"

    second = make_skill(executor=downstream.executor("/second"), requires=[whoami])
    agent.call(whoami, user="someone", conversation="talk")
    talk = {"headers": {"X-Conversation-Id": "talk"}}
    assert said(app.call(second, **talk))["status"] == "rejected"
    assert not downstream.sent_to("/bound") and not downstream.sent_to("/second")
    app.call(whoami, **talk)
    assert said(app.call(second, **talk)) == {}


def test_a_key_that_claims_the_name_does_not_pass_for_the_person(
    server, app, agent, person, browser_of, pay, downstream
):
    skill, as_them = pay(), {"user": person.name}
    held = said(app.sign_in().call(skill, meta={KEY: "one"}))["call_id"]
    for query in (as_them, {}):
        assert agent.get(f"/calls/{held}", params=query).status_code == 404
    assert agent.post(f"/calls/{held}/confirm", json={"approve": True, **as_them}).status_code == 404
    assert agent.post(f"/calls/{held}/feedback", json={"good": False, **as_them}).status_code == 404
    claimed = agent.call(skill, headers={"Idempotency-Key": "one"}, **as_them)["call_id"]
    assert claimed != held and not downstream.sent_to("/pay")

    colleague = McpApp(server, agent.name, browser_of()).sign_in()
    assert said(colleague.call(skill, meta={KEY: "one"}))["call_id"] != held
    assert said(app.call("check_call", {"call_id": held}))["status"] == "awaiting_confirmation"
    for asker, call_id in [(colleague, held), (app, claimed), (app, agent.call(skill)["call_id"])]:
        assert said(asker.call("check_call", {"call_id": call_id}))["error"]["message"] == "There is no such call."


def test_an_operator_cannot_approve_their_own_call(server, api, agent, browser_of, pay):
    editor = browser_of("editor")
    held = said(McpApp(server, agent.name, editor).sign_in().call(pay(confirm_by="operator")))["call_id"]
    own = Api(server.url, issue_token(Actor.of(User.objects.get(username=editor.name)), "")[1])
    assert own.post(f"/calls/{held}/decision", json={"approve": True}).status_code == 403
    assert expect(api.post(f"/calls/{held}/decision", json={"approve": True}))["status"] == "ok"


def test_a_held_call_does_not_run_for_someone_who_has_left(api, app, person, pay, downstream):
    held = said(app.sign_in().call(pay()))["call_id"]
    expect(api.patch(f"/users/{person.name}", json={"active": False}))
    assert expect(api.post(f"/calls/{held}/decision", json={"approve": True}))["status"] == "rejected"
    assert not downstream.sent_to("/pay")


def test_a_person_gets_a_file_itself_and_no_address_that_needs_a_key(api, app, pay, downstream):
    skill = pay(confirm_by="operator")
    downstream.on("/pay", lambda _: web.Response(body=b"%PDF-1.7 \xff receipt", content_type="application/pdf"))
    held = said(app.sign_in().call(skill))["call_id"]
    expect(api.post(f"/calls/{held}/decision", json={"approve": True}))
    response = app.call("check_call", {"call_id": held})
    assert base64.b64decode(expect(response)["result"]["content"][-1]["resource"]["blob"]).endswith(b"receipt")
    assert "/runtime/" not in response.text


def revoke(kind):
    return lambda it: it.app.http.post(
        "/oauth/revoke", data={"client_id": it.app.client_id, "token": it.app.tokens[kind]}
    )


def deactivate_and_activate(it):
    return [it.api.patch(f"/users/{it.person.name}", json={"active": active}) for active in (False, True)][-1]


ENDINGS = {
    "disconnecting": lambda it: disconnect(it.person, SignIn.objects.get(user__username=it.person.name)),
    "revoking the access token": revoke("access_token"),
    "revoking the refresh token": revoke("refresh_token"),
    "deactivating, even if undone": deactivate_and_activate,
    "deleting the person": lambda it: it.api.delete(f"/users/{it.person.name}"),
    "leaving the team": lambda it: it.api.delete(f"/teams/{it.team}/members/{it.person.name}"),
    "choosing other teams": lambda it: it.api.patch(f"/agents/{it.agent.name}", json={"sign_in_teams": ["default"]}),
    "closing the agent": lambda it: it.api.patch(f"/agents/{it.agent.name}", json={"sign_in": False}),
    "switching the agent off": lambda it: it.api.patch(f"/agents/{it.agent.name}", json={"enabled": False}),
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_the_very_next_call_is_stopped(server, api, app, agent, person, whoami, downstream, team, end, request):
    request.addfinalizer(lambda: expect(api.patch(f"/agents/{agent.name}", json={"sign_in_teams": []})))
    expect(api.patch(f"/agents/{agent.name}", json={"sign_in_teams": [team]}))
    assert app.ask().status_code == 403
    expect(api.put(f"/teams/{team}/members/{person.name}", json={"role": "viewer"}))
    expect(app.sign_in().call(whoami))
    before = snapshots.current
    assert end(SimpleNamespace(**locals())).status_code < 400

    server.portal.call(snapshots.fresh)
    snapshots.current = before  # This is a worker that remembers the token, and has not heard of the change.
    refused = app.call(whoami)
    assert refused.status_code == 401 and "resource_metadata=" in refused.headers["WWW-Authenticate"]
    assert len(downstream.sent_to("/")) == 1
    assert app.refresh().status_code in (400, 404)


def test_a_call_makes_no_query_for_its_sign_in(api, app, whoami, new_version, monkeypatch):
    expect(app.sign_in().call(whoami))
    for name in ("bearer_of", "in_force"):
        monkeypatch.delattr(lookup, name)
    new_version(whoami, description="Editing a skill does not make workers check sign-ins again.")
    expect(app.call(whoami))


def test_tokens_and_sign_ins_expire(app, person, monkeypatch):
    expect(app.sign_in().send("tools/list"))
    with monkeypatch.context() as later:
        later.setattr(credentials, "time", SimpleNamespace(time=lambda: time.time() + 3601))
        assert app.send("tools/list").status_code == 401
    expect(app.refresh())
    SignIn.objects.filter(user__username=person.name).update(expires_at=F("expires_at") - lifecycle.LIFETIME)
    assert (app.send("tools/list").status_code, app.refresh().status_code) == (401, 400)


def test_people_see_only_their_own_clients_and_nothing_else(app, agent, person, browser_of):
    app.sign_in()
    newcomer = browser_of()
    sign_in, admin = SignIn.objects.get(user__username=person.name), browser_of("admin")
    page = person.get("/", follow_redirects=True)
    assert page.url.path == "/my-clients" and "Desk" in page.text and f"/mcp/agents/{agent.name}" in page.text
    assert [person.get(path).status_code for path in ("/skills", "/calls", "/tokens", f"/agents/{agent.name}")] == [
        403
    ] * 4
    assert "Desk" not in admin.get("/my-clients").text and "My clients" in admin.get("/skills").text
    waiting = {user.username for user in find_users(COMMAND_LINE) if user.waiting}
    assert person.name not in waiting and newcomer.name in waiting
    assert disconnect(admin, sign_in).status_code == 404
    assert f"/mcp/agents/{agent.name}" in admin.get(f"/agents/{agent.name}").text
    expect(app.send("tools/list"))


def test_only_existing_teams_can_be_chosen(api, agent):
    refused = expect(api.patch(f"/agents/{agent.name}", json={"sign_in_teams": ["no-such-team"]}), 400)
    assert "sign_in_teams" in refused["error"]["fields"]


def test_a_deleted_persons_name_is_not_given_to_anyone_while_the_log_has_their_calls(api, app, person, whoami):
    app.sign_in().call(whoami)
    assert api.delete(f"/users/{person.name}").status_code == 204
    expect(api.post("/users", json={"name": person.name}), 409)
    assert admit_newcomer(SocialAccount(provider="sso", uid=whoami), person.name, "").username == f"{person.name}-2"
    expect(api.post("/erasures", json={"user": person.name, "search_text": False}))
    expect(api.post("/users", json={"name": person.name}), 201)
