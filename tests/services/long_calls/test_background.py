"""A call whose timeout is above 600 s answers at once, goes on in a runner, and runs at most once."""

import asyncio
import threading

import pytest
from django.db import connection

from agents_app.call_log import sweeper
from agents_app.models import Call
from agents_app.models.long_calls import LongCall
from skills_app.core.errors import Invalid
from tests.harness.clients import expect
from tests.harness.long_calls import has_progress, workflow_of
from tests.harness.waiting import wait_until


def cancel(agent, call, status=200, **body):
    return expect(agent.post(f"/calls/{call['call_id']}/cancel", json=body), status)


@pytest.fixture
def hanging(make_skill, downstream, unique):
    """A long skill whose one request stays open until the test ends."""
    released = threading.Event()

    async def hang(request):
        await asyncio.to_thread(released.wait)

    def make(method):
        downstream.on(path := f"/{unique('slow')}", hang)
        skill = make_skill(executor=downstream.executor(path, method), timeout_s=900, confirmation_policy="never")
        return skill, lambda: len(downstream.sent_to(path))

    yield make
    released.set()


def test_it_answers_at_once_reports_progress_and_ends_with_its_result(agent, runners, make_job, look_up):
    job, key = make_job(), {"Idempotency-Key": "export-1"}
    call = agent.call(job.skill, headers=key)
    assert (call["status"], call["progress"]) == ("running", {"done": None, "total": None, "message": ""})
    assert look_up(call, has_progress)["progress"] == {"done": 40, "total": 100, "message": "Adding up"}
    repeat = agent.call(job.skill, headers=key)
    assert (repeat["call_id"], repeat["status"]) == (call["call_id"], "running")
    sweeper.sweep()
    job.finish()
    ended = look_up(call)
    assert (ended["status"], ended["result"], ended["notes"]) == ("ok", {"total": 12}, [])
    assert "progress" not in ended
    assert agent.call(job.skill, headers=key)["result"] == {"total": 12}
    assert job.starts == 1
    wait_until(lambda: not LongCall.objects.filter(call=call["call_id"]))


def test_the_longest_timeout_is_a_day(api, make_job):
    make_job(timeout_s=86_400)
    with pytest.raises(Invalid, match="timeout_s"):
        make_job(timeout_s=86_401)


def test_a_held_call_goes_to_the_background_once_approved(agent, runners, make_job, look_up):
    job = make_job(confirmation_policy="always")
    job.finish()
    held = agent.call(job.skill, user="u1")
    assert (held["status"], job.starts) == ("awaiting_confirmation", 0)
    approved = expect(agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True, "user": "u1"}))
    assert approved["status"] == "running" and "progress" in approved
    assert (look_up(held)["result"], job.starts) == ({"total": 12}, 1)


def test_a_workflow_with_long_steps_is_held_taken_over_and_finished(
    agent, runners, make_job, make_skill, downstream, look_up, unique
):
    first, second = make_job(), make_job(confirmation_policy="always")
    parameters = {"type": "object", "properties": {"total": {"type": "integer"}}}
    mail = make_skill(executor=downstream.executor(path := f"/{unique('mail')}"), parameters=parameters)
    steps = {"skill": first.skill, "output_mapping": {"total": "total"}}, {"skill": second.skill}, {"skill": mail}
    first.finish({"total": 7})
    call = agent.call(workflow_of(make_skill, *steps))
    assert call["status"] == "running"
    assert look_up(call)["status"] == "awaiting_confirmation"
    assert expect(agent.post(f"/calls/{call['call_id']}/confirm", json={"approve": True}))["status"] == "running"
    wait_until(lambda: second.polls, interval=0.03)
    runners.stop()
    second.finish()
    runners.start()
    assert look_up(call)["status"] == "ok"
    assert (first.starts, second.starts) == (1, 1)
    assert [request.query["total"] for request in downstream.sent_to(path)] == ["7"]
    assert list(Call.objects.filter(parent=call["call_id"]).values_list("status", flat=True)) == ["ok"] * 3


def test_two_runners_never_start_one_call_twice(agent, idle_runners, make_job, look_up):
    job = make_job()
    job.finish()
    calls = [agent.call(job.skill) for _ in range(20)]
    idle_runners.start()
    idle_runners.start()
    assert {look_up(call)["status"] for call in calls} == {"ok"}
    assert job.starts == 20


def test_a_runner_lets_go_of_a_job_that_another_has_taken_over(agent, runners, make_job, look_up):
    job = make_job()
    call = agent.call(job.skill)
    look_up(call, has_progress)
    row = LongCall.objects.filter(call=call["call_id"])
    turn = str(row.get().turn)
    with connection.cursor() as other_runner:
        other_runner.execute("SELECT pg_advisory_lock(hashtext('long calls'), 7)")
        try:
            assert runners.carries(turn)
            row.update(runner=7)
            wait_until(lambda: not runners.carries(turn), interval=0.03)
        finally:
            other_runner.execute("SELECT pg_advisory_unlock(hashtext('long calls'), 7)")
    job.finish()
    assert (look_up(call)["status"], job.starts) == ("ok", 1)


@pytest.mark.parametrize(("method", "status"), [("POST", "unknown"), ("GET", "failed")])
def test_a_request_that_was_open_when_its_runner_stopped_is_not_sent_again(
    agent, runners, hanging, look_up, method, status
):
    skill, sent = hanging(method)
    call = agent.call(skill)
    wait_until(sent, interval=0.03)
    runners.stop()
    runners.start()
    assert (look_up(call)["status"], sent()) == (status, 1)


@pytest.mark.parametrize(("method", "status"), [("POST", "unknown"), ("GET", "declined")])
def test_a_cancelled_action_that_was_sent_is_unknown(agent, runners, hanging, method, status):
    skill, sent = hanging(method)
    call = agent.call(skill, user="u1")
    wait_until(sent, interval=0.03)
    cancel(agent, call, 404, user="u2")
    cancel(agent, call, 404)
    cancelled = cancel(agent, call, user="u1")
    assert (cancelled["status"], cancelled["error"]["code"]) == (status, "CANCELLED")
    assert cancel(agent, call, user="u1") == cancelled


def test_a_call_cancelled_before_it_starts_is_never_sent(agent, idle_runners, make_job, look_up, monkeypatch):
    monkeypatch.setattr("agents_app.pipeline.long_calls.cancelling._WAIT_S", 0)
    job = make_job()
    call = agent.call(job.skill)
    assert cancel(agent, call)["status"] == "running"
    idle_runners.start()
    assert (look_up(call)["status"], job.starts) == ("declined", 0)


def test_cancelling_tells_the_system_and_stops_the_workflow(agent, runners, make_job, make_skill, look_up):
    first, second = make_job(poll={"cancel": True}), make_job()
    call = agent.call(workflow_of(make_skill, {"skill": first.skill}, {"skill": second.skill}))
    look_up(call, has_progress)
    assert cancel(agent, call)["status"] == "unknown"
    wait_until(lambda: "DELETE" in [request.method for request in first.polls], interval=0.03)
    assert second.starts == 0


def test_a_skill_switched_off_while_its_call_is_queued_does_not_run(agent, api, idle_runners, make_job, look_up):
    job = make_job()
    call = agent.call(job.skill)
    expect(api.patch(f"/skills/{job.skill}", json={"enabled": False}))
    idle_runners.start()
    assert (look_up(call)["status"], job.starts) == ("rejected", 0)


def test_after_a_restore_no_long_call_starts(agent, idle_runners, make_job, look_up):
    job = make_job()
    call = agent.call(job.skill)
    sweeper.drop_long_calls()
    idle_runners.start()
    sweeper.sweep()
    assert (look_up(call)["status"], job.starts) == ("unknown", 0)


def test_erasing_its_user_ends_a_long_call(agent, api, runners, make_job, look_up, unique):
    job, user = make_job(), unique("user")
    call = agent.call(job.skill, user=user)
    look_up(call, has_progress)
    expect(api.post("/erasures", json={"user": user}))
    assert not LongCall.objects.filter(call=call["call_id"])
    runners.stop()
    assert not Call.objects.filter(id=call["call_id"])


def test_progress_is_masked(agent, runners, make_job, look_up):
    parameters = {"type": "object", "properties": {"card": {"type": "string"}}}
    job = make_job(parameters=parameters, sensitive=["card"])
    job.body = {"percent": "12.5%", "says": "Charging 6222000011112222"}
    call = agent.call(job.skill, {"card": "6222000011112222"})
    progress = look_up(call, has_progress)["progress"]
    assert progress["done"] == 12.5 and progress["message"].startswith("Charging")
    assert "6222000011112222" not in progress["message"] + str(list(LongCall.objects.values_list()))


def test_a_step_does_not_show_the_progress_of_the_step_before(agent, runners, make_job, make_skill, hanging, look_up):
    first, (second, _) = make_job(), hanging("GET")
    call = agent.call(workflow_of(make_skill, {"skill": first.skill}, {"skill": second}))
    look_up(call, has_progress)
    first.finish()
    assert look_up(call, lambda now: not has_progress(now))["progress"]["message"] == ""


def test_a_forwarded_token_goes_with_every_poll_of_every_runner(agent, api, runners, make_job, downstream, look_up):
    downstream.connection = api.make_connection(downstream.url, auth="forward")
    job = make_job()
    call = agent.call(job.skill, credentials={downstream.connection: "the-users-token"})
    look_up(call, has_progress)
    assert "the-users-token" not in str(list(LongCall.objects.values_list()))
    runners.stop()
    job.finish()
    runners.start()
    assert (look_up(call)["status"], job.starts) == ("ok", 1)
    assert {each.headers["Authorization"] for each in downstream.requests} == {"Bearer the-users-token"}


def test_a_candidates_long_query_is_not_rescued(agent, api, runners, make_job, new_version, look_up):
    job = make_job("GET")
    job.status, candidate = 404, new_version(job.skill, title="New")
    expect(api.put(f"/skills/{job.skill}/rollout", json={"version": candidate, "percent": 100}))
    ended = look_up(agent.call(job.skill, user="u1"))
    assert (ended["status"], ended["version"], job.starts) == ("failed", candidate, 1)


def test_a_chat_says_that_it_is_running_and_gives_the_model_the_result_later(
    agent, api, model, runners, make_job, look_up
):
    job, messages = make_job(), []
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "scripted"}))

    def say(text):
        messages.append({"role": "user", "content": text})
        messages.append(expect(agent.post("/chat/completions", json={"messages": messages}))["choices"][0]["message"])
        return messages[-1]["content"]

    def told_to_model():
        return next(message["content"] for message in model.chats[-1]["messages"] if message["role"] == "tool")

    model.script(model.calls((job.skill, {})))
    assert "still running" in say("Export the orders.")
    call = {"call_id": Call.objects.get(skill=job.skill).id}
    look_up(call, has_progress)
    say("How far is it?")
    assert "Adding up" in told_to_model()
    job.finish()
    look_up(call)
    say("And now?")
    assert (told_to_model(), job.starts) == ('{"total":12}', 1)
