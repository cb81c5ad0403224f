"""The day after a publish, and the alerts. The job runs only when a test runs it."""

from datetime import timedelta
from itertools import count

import pytest
from aiohttp import web
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents_app import background
from agents_app.models import Alert, Call, Pair, Watch
from agents_app.tasks.releases import watch as job
from agents_app.watch import alerts
from skills_app.models import AuditRecord, Version
from skills_app.models.notifications import Delivery
from skills_app.notifications.events import announcement
from tests.harness.clients import expect
from tests.harness.commands import run_command


@pytest.fixture(autouse=True)
def hook(api, unique, downstream):
    name = expect(api.post("/webhooks", json={"name": unique("hook"), "url": downstream.url}), 201)["name"]
    yield name
    api.delete(f"/webhooks/{name}")


@pytest.fixture
def sent(hook):
    """Runs the job, and gives the events about a skill so far."""

    def events(skill):
        job.run()
        deliveries = Delivery.objects.filter(webhook__name=hook).order_by("id")
        return [(each.event, each.data) for each in deliveries if each.data.get("skill") == skill]

    return events


@pytest.fixture
def published(api, make_skill, downstream, new_version):
    """A skill whose version 1 works, and whose version 2, just published, calls /new."""

    def make(method="GET", guard=None, **changes):
        downstream.on("/old", {"from": "old"})
        downstream.on("/new", {"detail": "Nothing for alice@example.com"}, status=404)
        name = make_skill(executor=downstream.executor("/old", method), confirmation_policy="never")
        new_version(name, executor=downstream.executor("/new", method), **changes)
        expect(api.post(f"/skills/{name}/publish", json={"version": 2} | ({} if guard is None else {"guard": guard})))
        return name

    return make


@pytest.fixture
def call(agent, wait_until):
    """Makes a call for each user, and waits for what follows it in the background."""

    def each(name, users="abc", **options):
        for user in users:
            before = set(background.chores._running)
            agent.call(name, user=user, **options)
            wait_until(lambda: set(background.chores._running) <= before)  # noqa: B023

    return each


def live(api, name):
    return expect(api.get(f"/skills/{name}"))["live_version"]


def names(events):
    return [event for event, _ in events]


def test_a_version_that_never_works_is_rolled_back_once(api, published, call, sent, open_console):
    name, console = published(), open_console("viewer")
    assert 'id="watch"' in console.get(f"/skills/{name}").text
    call(name, "ab")
    assert (sent(name), live(api, name)) == ([], 2)
    call(name, "c")

    facts = {"skill": name, "version": 2, "restored": 1, "error": "DOWNSTREAM_ERROR (HTTP 404)", "proofs": 3}
    assert sent(name) == sent(name) == [("publish.guard_rollback", facts)]
    assert live(api, name) == 1
    assert AuditRecord.objects.get(skill=name, action="publish.guard_rollback").after["live_version"] == 1
    assert 'id="rolled-back"' in console.get(f"/skills/{name}").text
    assert f"The guard rolled {name} back to v1" in console.get("/").text


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_context_that_nobody_sends_is_proved_without_running_anything(api, published, call, sent, downstream, method):
    name = published(method, bind={"tenant": "context.tenant"})
    call(name, "aaa")
    assert (names(sent(name)), live(api, name), downstream.requests) == (["publish.guard_rollback"], 1, [])


def test_one_users_bad_input_is_no_proof(api, published, call, sent):
    name = published(parameters={"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
    call(name, "aaaaaa")
    Call.objects.filter(skill=name).update(at=F("at") - timedelta(minutes=1))
    assert (Pair.objects.filter(skill=name).count(), sent(name), live(api, name)) == (6, [], 2)


def test_an_outage_that_just_ended_is_no_proof(api, published, call, sent, downstream):
    name, turn = published(), count()
    downstream.on("/new", lambda _: web.json_response({}, status=200 if next(turn) % 2 else 404))
    call(name, "a")
    assert (sent(name), live(api, name), Watch.objects.filter(skill__name=name).exists()) == ([], 2, False)


@pytest.mark.parametrize("why", ["action", "outage", "unguarded", "worked once", "a day old"])
def test_short_of_proof_there_is_only_an_alert(api, published, call, sent, downstream, why):
    name = published("POST" if why == "action" else "GET", guard=why != "unguarded")
    if why == "outage":
        downstream.on("/old", {}, status=404)
    if why == "a day old":
        Watch.objects.filter(skill__name=name).update(started_at=timezone.now() - timedelta(hours=25))
    if why == "worked once":
        downstream.on("/new", {})
        call(name, "z")
        Call.objects.filter(skill=name).update(at=F("at") - timedelta(seconds=30))
        downstream.on("/new", {}, status=404)
    call(name, "abcde")

    [(event, data)] = sent(name)
    text, link = announcement(event, data)
    assert (event, live(api, name), link) == ("skill.failing", 2, f"/skills/{name}/versions?version=1")
    assert "DOWNSTREAM_ERROR (HTTP 404)" in text
    assert "alice" not in str(data)
    assert len(downstream.sent_to("/old")) == (5 if why == "outage" else 0)


def test_a_failing_skill_is_announced_once_and_so_is_its_recovery(
    api, make_skill, downstream, call, sent, open_console
):
    downstream.on("/a", {})
    name, console = (
        make_skill(bind={"tenant": "context.tenant"}, executor=downstream.executor("/a", "GET")),
        open_console("editor"),
    )
    call(name)
    assert [(event, data["error"]) for event, data in sent(name)] == [("skill.failing", "MISSING_CONTEXT")]
    assert name in expect(api.get("/attention"))["failing"]
    assert 'id="failing"' in console.get(f"/skills/{name}").text
    call(name, "x" * 20)
    sent(name)
    call(name, context={"tenant": "acme"})
    assert names(sent(name)) == ["skill.failing"]

    earlier = timedelta(seconds=40)
    Alert.objects.filter(skill__name=name).update(since=F("since") - earlier, seen_at=F("seen_at") - earlier)
    Call.objects.filter(skill=name, status="rejected").update(at=F("at") - earlier)
    Version.objects.filter(skill__name=name).update(created_at=F("created_at") - earlier)
    assert names(sent(name)) == names(sent(name)) == ["skill.failing", "skill.recovered"]
    assert 'id="failing"' not in console.get(f"/skills/{name}").text


def test_a_version_that_is_rolled_back_while_it_is_judged_starts_no_alert(api, published, call, sent, monkeypatch):
    name, latest_calls = published(guard=False), alerts._latest_calls

    def rolled_back_meanwhile(skill, *period):
        if skill.name == name:
            expect(api.post(f"/skills/{name}/rollback", json={"version": 1}))
        return latest_calls(skill, *period)

    call(name, "abcde")
    monkeypatch.setattr(alerts, "_latest_calls", rolled_back_meanwhile)
    assert (sent(name), live(api, name)) == ([], 1)


def test_skills_with_stray_failures_or_no_call_since_their_alert_cost_no_query(make_skill, call, downstream):
    def count_queries():
        alerts.check_skills()  # This one raises the alerts.
        with CaptureQueriesContext(connection) as queries:
            alerts.check_skills()
        return len(queries)

    downstream.on("/broken", {}, status=500)
    before = count_queries()
    stray, failing = (make_skill(executor=downstream.executor("/broken")) for _ in range(2))
    call(stray, "ab")
    call(failing, "abc")

    assert count_queries() == before
    assert [alert.skill.name for alert in Alert.objects.filter(skill__name__in=[stray, failing])] == [failing]


def test_old_failures_start_no_alert(make_skill, call, sent):
    name = make_skill(bind={"tenant": "context.tenant"})
    call(name)
    Call.objects.filter(skill=name).update(finished_at=F("finished_at") - timedelta(minutes=5))
    assert sent(name) == []


def test_a_rescued_candidate_starts_no_alert_and_its_attempts_are_linked(
    api, agent, published, make_skill, call, sent, open_console
):
    name, console = published(guard=False), open_console("editor")
    expect(api.post(f"/skills/{name}/rollback", json={"version": 1}))
    expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 100, "guard": False}))
    call(name, "abcdef", context={"tenant": {"id": "acme"}})
    assert sent(name) == []

    first = expect(api.get(f"/calls/{Call.objects.filter(skill=name).earliest('id').id}"))
    later = [expect(api.get(f"/calls/{each}")) for each in first["attempts"][1:]]
    assert (first["attempt_of"], first["context_keys"]) == (None, ["tenant.id"])
    assert [(each["attempt_of"], each["channel"]) for each in later] == [
        (first["call_id"], channel) for channel in ("rest", "replay", "replay")
    ]
    page = console.get(f"/calls/{first['call_id']}").text
    assert all(f'href="/calls/{each["call_id"]}"' in page for each in later)
    assert "What the model was told" not in page
    assert ">Rescued<" in console.get(f"/calls?skill={name}").text
    workflow = agent.call(make_skill(executor={"type": "workflow", "steps": [{"skill": name}]}))
    assert "Rescued after v2 failed" in console.get(f"/calls/{workflow['call_id']}").text


def test_an_unknown_step_is_announced_once_as_its_workflow(agent, api, make_skill, downstream, sent, hook, unique):
    always_on = expect(api.post("/webhooks", json={"name": unique("hook"), "url": downstream.url}), 201)["name"]
    downstream.on("/pay", {}, status=504)
    step = make_skill(executor=downstream.executor("/pay", "POST"), confirmation_policy="never")
    steps = {"type": "workflow", "steps": [{"skill": step}]}
    workflow = make_skill(executor=steps, kind="action", confirmation_policy="never")
    expect(api.patch(f"/webhooks/{hook}", json={"enabled": False}))
    assert agent.call(workflow)["status"] == "unknown"
    expect(api.patch(f"/webhooks/{hook}", json={"enabled": True}))

    data = {"call_id": agent.call(workflow)["call_id"], "skill": workflow, "agent": agent.name}

    assert sent(workflow) == sent(workflow) == [("call.unknown", data)]
    assert sent(step) == []
    assert [each.data["skill"] for each in Delivery.objects.filter(webhook__name=always_on)].count(workflow) == 2
    api.delete(f"/webhooks/{always_on}")


@pytest.mark.parametrize(("ticked", "watched"), [(["false", "true"], True), (["false"], False)])
def test_the_publish_form_can_leave_the_guard_out(make_skill, new_version, api, open_console, ticked, watched):
    name = make_skill()
    form = {"version": new_version(name, title="New"), "watch": ticked}
    form["expected_revision"] = expect(api.get(f"/skills/{name}"))["revision"]
    open_console("editor").post(f"/skills/{name}/publish", form)
    assert (live(api, name), Watch.objects.filter(skill__name=name).exists()) == (2, watched)


def test_an_imports_publish_is_watched(unique, tmp_path):
    name = unique("imported")
    for description in ("Looks something up.", "Looks it up better."):
        (tmp_path / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n")
        assert run_command("import", tmp_path, "--publish").status == 0
    assert Watch.objects.get(skill__name=name).earlier.number == 1
