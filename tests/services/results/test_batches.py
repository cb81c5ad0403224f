"""A batch holds only so much until it is answered, and what it lets go of can still be fetched."""

from agents_app import database
from agents_app.pipeline import batches
from agents_app.pipeline.masking import user_message
from skills_app.changes.transaction import start_epoch
from tests.harness.clients import expect
from tests.harness.media import PNG, in_base64
from tests.services.results.test_read_result import asked_for


def send(agent, skill, times):
    calls = [{"id": f"c{number}", "name": skill} for number in range(times)]
    return expect(agent.post("/calls/batch", json={"tool_calls": calls}))


def test_each_result_is_cut_to_its_share_and_the_rest_can_be_read(agent, serving, monkeypatch):
    monkeypatch.setattr(batches, "MAX_SHOWN_CHARS", 6000)
    skill = serving(rows := [{"text": f"{number:080}"} for number in range(40)], max_results=100)
    assert send(agent, skill, 1)["calls"][0]["result"] == rows
    for cut in send(agent, skill, 2)["calls"]:
        assert cut["truncated"] and len(str(cut["result"])) < 3100
        assert cut["result"] + agent.call("read_result", asked_for(cut["notes"]))["result"]["content"] == rows


def test_a_call_keeps_to_its_share_when_the_store_changes_just_before_it_runs(agent, serving, monkeypatch):
    monkeypatch.setattr(batches, "MAX_SHOWN_CHARS", 6000)
    skill, for_log = serving([{"text": "x" * 80}] * 40, max_results=100), user_message.for_log

    async def after_a_change(*arguments):
        await database.in_thread(start_epoch)
        return await for_log(*arguments)

    monkeypatch.setattr(user_message, "for_log", after_a_change)
    assert [call["truncated"] for call in send(agent, skill, 2)["calls"]] == [True, True]


def test_a_rescue_keeps_to_its_calls_share(api, agent, serving, downstream, unique, monkeypatch):
    monkeypatch.setattr(batches, "MAX_SHOWN_CHARS", 6000)
    skill = serving([{"text": "x" * 80}] * 40, max_results=100)
    downstream.on(broken := f"/{unique('broken')}", {}, status=404)
    expect(api.post(f"/skills/{skill}/versions", json={"executor": downstream.executor(broken)}), 201)
    expect(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 100, "guard": False}))
    calls = send(agent, skill, 2)["calls"]
    assert downstream.sent_to(broken) and [(call["version"], call["truncated"]) for call in calls] == [(1, True)] * 2


def test_images_beyond_the_limit_are_listed_and_not_shown(agent, serving, monkeypatch):
    monkeypatch.setattr(batches, "MAX_HELD_IMAGE_BYTES", 2 * len(PNG))
    skill = serving(PNG, {"Content-Type": "image/png"})
    uses = [{"type": "tool_use", "id": f"c{number}", "name": skill, "input": {}} for number in range(3)]
    answer = expect(agent.post("/calls/batch", json={"tool_calls": uses}))
    assert str(answer).count(in_base64(PNG)) == 2
    assert [agent.get(each["files"][0]["url"]).content for each in answer["calls"]] == [PNG] * 3
