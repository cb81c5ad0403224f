import json
from datetime import timedelta

import pytest

from tests.harness.clients import expect


@pytest.mark.parametrize("days", [6, 3651, "30", None])
def test_retention_has_limits(api, days):
    assert "days" in expect(api.put("/retention", json={"days": days}), 400)["error"]["fields"]


def test_only_an_admin_changes_retention_or_erases(as_role):
    editor = as_role("editor")
    assert expect(editor.get("/retention"))["days"] == 30
    assert editor.put("/retention", json={"days": 7}).status_code == 403
    assert editor.post("/erasures", json={"user": "u1"}).status_code == 403


def test_old_calls_go_with_their_steps_and_their_figures_stay(start_web, add_row):
    server = start_web()
    api, skill = server.api, server.api.make_skill()
    old = [add_row(skill, timedelta(days=11, seconds=n), on=server) for n in range(5)]
    step = add_row(skill, timedelta(days=9), on=server, parent=old[0])
    add_row(skill, timedelta(days=9), on=server, parent=step)
    kept = add_row(skill, timedelta(days=9), on=server)
    case = {"agent": api.make_agent().name, "message": "Where is it?", "skill": skill}
    expect(api.post("/test-cases", json=case), 201)
    server.sql("UPDATE agents_app_testcase SET call_id = %s", [old[0]])

    # As if the worker had been away all that time: nothing is counted yet.
    server.sql(
        "UPDATE agents_app_rolluphorizon SET call_id = '00000000-0000-0000-0000-000000000000';"
        "DELETE FROM agents_app_rollup"
    )
    assert expect(api.put("/retention", json={"days": 10}))["days"] == 10
    server.python(
        "from agents_app.call_log.retention import pruning; from agents_app.call_log.statistics import rollups\n"
        "pruning.BATCH = rollups.BATCH = 2; pruning.prune()"
    )

    assert [call["call_id"] for call in expect(api.get("/calls"))["results"]] == [kept]
    assert expect(api.get(f"/skills/{skill}/statistics"))["versions"][0]["calls"] == 8
    assert expect(api.get("/statistics?period=30d"))["total"]["calls"] == 8
    assert len(expect(api.get("/test-cases"))["results"]) == 1
    assert expect(api.get("/audit"))["results"][0]["after"] == {"days": 10}


def test_an_unknown_action_is_kept_with_its_workflow_until_it_is_settled(server, add_row, listed):
    def add(seconds, **columns):
        return add_row("refund", timedelta(days=40, seconds=-seconds), is_action=True, **columns)

    add(0)
    alone, workflow = add(1, status="unknown"), add(2, status="unknown")
    first, inner = add(3, parent=workflow), add(4, parent=workflow, status="unknown")
    step = add(5, parent=inner, status="unknown")
    disputed = add(6, disputed=True)
    assert listed(unsettled=True) == [workflow, alone]

    prune = "from agents_app.call_log.retention import pruning; pruning.prune()"
    server.python(prune)
    assert listed() == [disputed, step, inner, first, workflow, alone]
    server.sql("UPDATE agents_app_call SET status = 'ok', disputed = false WHERE id = ANY(%s::uuid[])", [listed()])
    server.python(prune)
    assert listed() == []


def tables_naming(server, text):
    tables = server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    search = 'SELECT 1 FROM "{}" AS row WHERE strpos(row::text, %s) > 0 LIMIT 1'
    return {table["tablename"] for table in tables if server.sql(search.format(table["tablename"]), [text])}


def test_erasing_leaves_the_user_in_no_table(server, api, agent, make_skill, downstream, model, unique, listed):
    user, other = unique("user"), unique("user")
    downstream.on("*", {})
    query = make_skill(executor=downstream.executor(), bind={"customer": "user"})
    workflow = make_skill(executor={"type": "workflow", "steps": [{"skill": query}]})
    action = make_skill(executor=downstream.executor("/pay", "POST"))
    expect(api.post(f"/skills/{query}/versions", json={"description": "Another."}), 201)
    expect(api.put(f"/skills/{query}/rollout", json={"version": 2, "percent": 0, "users": [user, other]}))
    for name in (user, other):
        temporary = {"name": "show_page", "description": f"Shows the page of {name}."}
        expect(agent.post(f"/conversations/chat-{name}/skills", json=temporary), 201)
    asked = agent.call(workflow, user=user, conversation=f"chat-{user}", message=f"I am {user}.")
    held = agent.call(action, user=user)
    kept = agent.call(query, user=other, conversation=f"chat-{other}")
    expect(api.post(f"/calls/{asked['call_id']}/test-case"), 201)

    model.script(model.calls((action, {})))
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "any"}))
    expect(agent.post("/chat/completions", json={"messages": [{"role": "user", "content": "Pay."}], "user": user}))

    found = expect(api.post("/erasures", json={"user": user, "dry_run": True}))
    assert found == {
        "found": True,
        "calls": 4,
        "calls_without_user": 0,
        "chat_turns": 1,
        "temporary_skills": 1,
        "test_cases": 1,
        "evaluation_answers": 0,
        "pins": 1,
        "grants": 0,
        "audit_records": 1,
    }
    assert len(tables_naming(server, user)) >= 5

    assert expect(api.post("/erasures", json={"user": user})) == found
    assert tables_naming(server, user) == set()
    stub, *others = listed()  # The chat's action has a key, so that a resent request cannot repeat it.
    assert others == [kept["call_id"]]
    assert [expect(api.get(f"/calls/{stub}"))[field] for field in ("user", "message", "arguments")] == ["", "", None]
    assert (agent.versions(user=user)[query], agent.versions(user=other)[query]) == (1, 2)
    assert "show_page" not in agent.versions(conversation=f"chat-{user}")
    assert "show_page" in agent.versions(conversation=f"chat-{other}")
    assert agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True, "user": user}).status_code == 404


def test_erasing_one_agents_user_spares_a_namesake(api, agent, make_agent, unique, listed):
    user, another = unique("user"), make_agent()
    kept = agent.call("anything", user=user)["call_id"]
    another.call("anything", user=user)
    assert expect(api.post("/erasures", json={"user": user, "agent": another.name}))["calls"] == 1
    assert listed(user=user, agent="") == [kept]
    assert "user" in expect(api.post("/erasures", json={"user": ""}), 400)["error"]["fields"]
    assert "agent" in expect(api.post("/erasures", json={"user": user, "agent": "nobody"}), 400)["error"]["fields"]


def test_erasing_a_mistyped_id_says_that_nothing_was_found(api, agent, unique):
    assert expect(api.post("/erasures", json={"user": unique("typo"), "agent": agent.name}))["found"] is False
    assert expect(api.get("/audit", params={"action": "end_user.erase", "target": agent.name}))["results"] == []


def test_erasing_finds_calls_that_were_sent_without_a_user(api, agent, listed):
    def call(arguments=None, **body):
        return agent.call("anything", arguments, **body)["call_id"]

    def erase(user, **options):
        return expect(api.post("/erasures", json={"user": user, "agent": agent.name} | options))["calls_without_user"]

    for conversation in ("hers", "shared"):
        call(user="C1001", conversation=conversation)
    call(conversation="hers"), call({"customer": "C1001"}), call(message="我是C1001的本人")
    others = [call(user="C2", conversation="shared"), call(conversation="shared"), call({"amount": 10000})]
    others += [call({"customer": "C10012"}), call(message="Order C1001-2"), call({"customer": "C1001"}, user="clerk")]

    assert erase("C1001", dry_run=True, search_text=False) == 1
    assert (erase("C1001"), erase("10000")) == (3, 0)
    assert listed() == others[::-1]


def test_a_retry_after_an_erasure_does_not_run_the_action_again(server, api, agent, make_skill, downstream, unique):
    user = unique("user")
    downstream.on("/pay", {"paid": user})
    action = make_skill(executor=downstream.executor("/pay", "POST"), confirmation_policy="never")
    retry = {"user": user, "message": f"I am {user}.", "headers": {"Idempotency-Key": unique("key")}}
    first = agent.call(action, **retry)
    finding = json.dumps({"by": "admin", "happened": True, "note": f"{user} said so."})
    server.sql("UPDATE agents_app_call SET finding = %s WHERE id = %s", [finding, first["call_id"]])
    expect(api.post("/erasures", json={"user": user}))

    again = agent.call(action, **retry)
    assert (again["call_id"], again["status"], len(downstream.requests)) == (first["call_id"], "ok", 1)
    assert tables_naming(server, user) == set()


def test_an_action_in_flight_leaves_a_stub_that_takes_only_a_status(server, api, unique, add_row):
    user = unique("user")
    call_id = add_row("pay", user=user, status="running", is_action=True, precheck="{}")
    server.sql("INSERT INTO agents_app_callkey VALUES (gen_random_uuid(), gen_random_uuid(), %s)", [call_id])
    expect(api.post("/erasures", json={"user": user}))
    assert expect(api.get(f"/calls/{call_id}"))["status"] == "unknown"

    server.python(
        "from agents_app.call_log.retention import erasure; from agents_app.models import Call\n"
        f"call = Call.objects.filter(id={call_id!r}); before = call.get()\n"
        f"call.update(status='ok', error_code='', raw_result={user!r}); erasure.keep_erased(before)"
    )
    assert expect(api.get(f"/calls/{call_id}"))["status"] == "ok"
    assert tables_naming(server, user) == set()


def test_an_erasure_is_repeated_on_data_from_before_it(server, api, agent, unique, add_row, listed):
    user = unique("user")
    mention = add_row("anything", message=f"I am {user}.")
    expect(api.post("/erasures", json={"user": user, "agent": agent.name}))

    # What a restore brings back.
    add_row("anything", id=mention, message=f"I am {user}.")
    add_row("anything", user=user)
    other = add_row("anything", user=unique("user"))
    server.python(
        "from agents_app.call_log.retention import erasure; from agents_app.models import Erasure\n"
        f"later = Erasure.objects.filter(agent={agent.name!r})\n"
        "kept = list(later); later.delete(); erasure.repeat(kept)"
    )
    assert listed() == [other]
    assert tables_naming(server, user) == set()
