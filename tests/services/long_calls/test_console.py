"""What an operator sees of a long call, cancelling it, and the editor's fields for polling."""

from agents_app.models import Call
from skills_app.models import AuditRecord
from tests.harness.clients import expect
from tests.harness.long_calls import has_progress, workflow_of


def test_the_page_follows_the_call_and_hides_its_message_from_viewers(
    agent, idle_runners, make_job, look_up, open_console
):
    job, editor, viewer = make_job(), open_console("editor"), open_console("viewer")
    call = agent.call(job.skill)
    page = f"/calls/{call['call_id']}"
    assert "Waiting for a background worker" in editor.get(page).text
    idle_runners.start()
    look_up(call, has_progress)
    shown, limited = editor.get(page).text, viewer.get(page).text
    assert "40 / 100" in shown and "Adding up" in shown and "Cancel the call" in shown
    assert "40 / 100" in limited and "Cancel the call" not in limited
    assert "Adding up" not in limited + viewer.get(f"{page}/progress").text
    assert viewer.post(f"{page}/cancel").status_code == 403
    job.finish()
    look_up(call)
    assert editor.get(f"{page}/progress").headers["HX-Refresh"] == "true"
    assert "The call had already ended." in editor.post(f"{page}/cancel", follow=True).text


def test_a_steps_page_cancels_its_workflow(agent, runners, make_job, make_skill, look_up, open_console):
    editor = open_console("editor")
    call = agent.call(workflow_of(make_skill, {"skill": make_job().skill}))
    look_up(call, has_progress)
    page = f"/calls/{Call.objects.get(parent=call['call_id']).id}"
    assert "The whole workflow stops." in editor.get(page).text
    assert "cancelled after it had been sent" in editor.post(f"{page}/cancel", follow=True).text
    assert look_up(call)["error"]["code"] == "CANCELLED"


def test_the_management_api_follows_cancels_and_audits(agent, api, runners, make_job, look_up):
    call = agent.call(make_job("GET").skill)
    look_up(call, has_progress)
    assert expect(api.get(f"/calls/{call['call_id']}"))["progress"]["message"] == "Adding up"
    cancelled = expect(api.post(f"/calls/{call['call_id']}/cancel"))
    assert (cancelled["status"], cancelled["error"]["code"]) == ("declined", "CANCELLED")
    expect(api.post(f"/calls/{call['call_id']}/cancel"))
    assert AuditRecord.objects.filter(action="call.cancel", target=call["call_id"]).count() == 1


def test_an_approver_cannot_cancel(agent, api, as_role, idle_runners, make_job):
    call, approver = agent.call(make_job().skill), as_role("viewer")
    name = expect(approver.get("/me"))["name"]
    expect(api.put(f"/teams/default/members/{name}", json={"role": "approver"}))
    expect(approver.post(f"/calls/{call['call_id']}/cancel"), 403)


def test_the_playground_follows_a_long_call(agent, runners, make_job, open_console, wait_until):
    job, editor = make_job("GET"), open_console("editor")
    started = editor.post("/playground/run", {"agent": agent.name, "skill": job.skill, "version": ""}).text
    address = f"/playground/calls/{Call.objects.get(skill=job.skill).id}"
    assert f'hx-get="{address}"' in started
    wait_until(lambda: "Adding up" in editor.get(address).text, interval=0.03)
    job.finish({"total": 98765})
    wait_until(lambda: "98765" in editor.get(address).text, interval=0.03)
    assert "every 1s" not in editor.get(address).text


def test_the_editor_sets_keeps_and_removes_polling(api, downstream, open_console, unique):
    editor, name = open_console("editor"), unique("export")
    form = {"name": name, "description": "Exports.", "executor_type": "http", "executor_method": "GET"}
    form |= {"executor_connection": downstream.connection, "executor_path": "/export", "executor_poll": "on"}

    def saved(number, **fields):
        known = {"base": number - 1, "newest": number - 1}
        assert editor.post(f"/skills/{name}/edit", form | known | fields).status_code == 302
        return expect(api.get(f"/skills/{name}/versions/{number}"))["definition"]["executor"].get("poll")

    refused = editor.post("/skills/-/new", form | {"executor_poll_done": "body.state ="})
    assert 'id="id_executor_poll_done_error"' in refused.text
    assert editor.post("/skills/-/new", form).status_code == 302
    assert 'id="id_executor_poll" checked' in editor.get(f"/skills/{name}/edit").text
    assert saved(2, title="Export") is not None
    poll = saved(3, executor_poll_interval_s="5", executor_poll_cancel="on")
    assert (poll["interval_s"], poll["cancel"]) == (5, True)
    assert saved(4, executor_poll="") is None
