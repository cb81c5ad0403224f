"""Images, audio, resources and downloads reach MCP clients, models, applications and operators."""

import json
import random

import pytest
from mcp_types import CallToolResult
from openai.types.responses.response_input_item import FunctionCallOutput

from agent_skills_client import Client
from agents_app.models import Attachment
from agents_app.pipeline.results import attachments
from skills_app.core.errors import Unavailable
from tests.harness.clients import expect
from tests.harness.imports.mcp_server import mcp_server
from tests.harness.media import PNG, WAV, in_base64, png
from tests.harness.model import refusal
from tests.harness.skill_folders import FILES, import_folder

TEXT = {"type": "text", "text": "Sales by month"}
IMAGE = {"type": "image", "mimeType": "image/png", "data": in_base64(PNG)}
AUDIO = {"type": "audio", "mimeType": "audio/wav", "data": in_base64(WAV), "annotations": {"audience": ["user"]}}
NOTES = {"type": "resource", "resource": {"uri": "shop://a/notes.md", "mimeType": "text/markdown", "text": "# May"}}
SHEET = {"type": "resource", "resource": {"uri": "shop://a/may.zip", "mimeType": "application/zip", "blob": "UEsDBA=="}}
LINK = {"type": "resource_link", "uri": "shop://a/june", "name": "June"}
DATA_URL = f"data:image/png;base64,{in_base64(PNG)}"


@pytest.fixture(scope="module")
def upstream():
    with mcp_server() as running:
        yield running


@pytest.fixture
def returning(api, make_skill, upstream, unique):
    """A query whose MCP tool gives these blocks."""

    def make(*blocks, result=None, **fields):
        answer = CallToolResult.model_validate({"content": blocks, **(result or {})})
        upstream.add_tool(lambda: answer, name=(name := unique("tool")))
        executor = {"type": "mcp", "connection": api.make_connection(upstream.url, "mcp"), "tool": name}
        return make_skill(executor=executor | {"read_only": True}, **fields)

    return make


def test_an_mcp_client_gets_each_block_that_its_revision_has(returning, mcp):
    call = {"name": returning(TEXT, IMAGE, AUDIO, NOTES, SHEET, LINK)}
    text = {"type": "text", "text": "Sales by month\nJune: shop://a/june"}
    for revision in ("2026-07-28", "2025-11-25", "2025-06-18"):
        assert mcp("tools/call", call, revision)["content"] == [text, IMAGE, AUDIO, NOTES, SHEET, LINK]
    assert mcp("tools/call", call, "2025-03-26")["content"] == [text, IMAGE, AUDIO, NOTES, SHEET]
    sound = mcp("tools/call", call, "2024-11-05")["content"][2]
    assert (sound["type"], sound["resource"]["blob"]) == ("resource", AUDIO["data"])


def test_an_mcp_client_gets_captions_in_place_with_annotations_and_meta(returning, mcp, agent):
    for_user = {"type": "text", "text": "Before", "annotations": {"audience": ["user"]}, "_meta": {"a/b": 1}}
    blocks = [for_user, IMAGE | {"_meta": {"a/b": 2}}, {"type": "text", "text": "Before and after"}, NOTES, TEXT]
    name = returning(*blocks, result={"_meta": {"shop/page": 3}})
    for revision in ("2026-07-28", "2025-11-25"):
        result = mcp("tools/call", {"name": name}, revision)
        assert (result["content"], result["_meta"]["shop/page"]) == (blocks, 3)
    answer = agent.call(name)
    assert answer["result"] == "Before\nBefore and after\n# May\nSales by month"
    assert [file["name"] for file in answer["files"]] == ["image.png", "notes.md"]

    structured = {"structuredContent": {"n": 1, "cost": 2}, "_meta": {"shop/cost": 2}}
    beside = mcp("tools/call", {"name": returning(IMAGE, TEXT, result=structured)})["content"]
    assert (json.loads(beside[0]["text"]), beside[1:]) == ({"n": 1, "cost": 2}, [IMAGE, TEXT])
    chosen = str(mcp("tools/call", {"name": returning(IMAGE, TEXT, result=structured, output_fields=["n"])}))
    assert "cost" not in chosen and "Sales" not in chosen
    long = {"type": "text", "text": "ab" * 500}
    assert long["text"] not in str(mcp("tools/call", {"name": returning(IMAGE, long, max_chars=50)}))


def test_plain_mcp_text_stores_nothing(returning, agent):
    answer = agent.call(returning(TEXT, TEXT, result={"_meta": {"fastmcp": {"wrap_result": True}}}))
    assert answer["status"] == "ok" and not Attachment.objects.filter(call=answer["call_id"])


def test_a_workflow_has_every_steps_files_even_after_a_pause(serving, make_skill, agent, api):
    steps = [serving(PNG, sensitive=["card"]), serving(WAV, confirmation_policy="always"), serving({"sent": True})]
    held = agent.call(make_skill(executor={"type": "workflow", "steps": [{"skill": each} for each in steps]}))
    answer = expect(agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True}))
    assert answer["result"] == {"sent": True}
    assert [agent.get(file["url"]).content for file in answer["files"]] == [PNG, WAV]
    assert api.get(f"/calls/{answer['call_id']}/files/1").status_code == 403


def test_an_instruction_skill_gives_its_binary_files(api, agent, unique):
    answer = agent.call(import_folder(api, agent, unique("brand")), {"file": "assets/logo.png"})
    assert agent.get(answer["files"][0]["url"]).content == FILES["assets/logo.png"]


def test_an_error_keeps_its_screenshot(returning, mcp):
    result = mcp("tools/call", {"name": returning(TEXT, IMAGE, result={"isError": True})})
    assert result["isError"] and result["content"][1] == IMAGE


def test_text_beside_structured_content_is_told_unless_it_repeats_it(returning, agent):
    structured, repeat = {"structuredContent": {"n": 1, "cost": 2}}, {"type": "text", "text": '{"cost": 2, "n": 1}'}
    assert agent.call(returning(repeat, result=structured))["notes"] == []
    answer = agent.call(returning(repeat, TEXT, result=structured))
    assert (answer["result"], answer["notes"]) == ({"n": 1, "cost": 2}, ["The tool also said: Sales by month"])
    chosen = agent.call(returning(TEXT, NOTES, result=structured, output_fields=["n"]))
    assert "Sales" not in str(chosen) and "files" not in chosen and "left out" in chosen["notes"][0]
    cut = agent.call(returning({"type": "text", "text": "ab" * 50}, result=structured, max_chars=50))
    rest = expect(agent.get(f"/calls/{cut['call_id']}/result", params={"path": "remark", "offset": 47}))
    assert cut["notes"][0].endswith(f"{('ab' * 50)[:47]}…") and rest["content"] == ("ab" * 50)[47:]


def test_a_connections_secret_is_not_in_a_text_resource(api, agent, make_skill, upstream, unique):
    echo = {"type": "resource", "resource": {"uri": "shop://a?key=secret-key-1", "text": "Sent secret-key-1"}}
    upstream.add_tool(lambda: CallToolResult.model_validate({"content": [echo]}), name=(tool := unique("tool")))
    connection = api.make_connection(upstream.url, "mcp", headers={"X-Key": "secret-key-1"})
    answer = agent.call(make_skill(executor={"type": "mcp", "connection": connection, "tool": tool, "read_only": True}))
    text = agent.get(answer["files"][0]["url"]).text
    assert text.startswith("Sent") and "secret-key-1" not in text + str(answer)


def test_a_download_of_10_mb_opens_only_for_its_agent_and_user(serving, agent, make_agent):
    content = b"%PDF-" + random.Random(1).randbytes(10 * 2**20)
    headers = {"Content-Type": "application/pdf", "Content-Disposition": "attachment; filename*=UTF-8''%E5%8F%91.pdf"}
    [file] = agent.call(serving(content, headers), user="u1")["files"]
    assert (file["type"], file["name"], file["bytes"]) == ("application/pdf", "发.pdf", len(content))
    got = agent.get(file["url"])
    assert got.content == content
    assert got.headers["Content-Disposition"].startswith("attachment")
    assert "sandbox" in got.headers["Content-Security-Policy"]
    assert agent.get(file["url"], params={"user": "u2"}).status_code == 404
    assert make_agent().get(file["url"]).status_code == 404
    assert [agent.get(file["url"][:-1] + number).status_code for number in ("0", "2", "9" * 30)] == [404] * 3


def test_a_download_passes_rules_that_are_written_for_json(make_skill, downstream, agent):
    downstream.on("/", PNG)
    answer = agent.call(make_skill(executor=downstream.executor(success="body.code == 0", result_path="data")))
    assert answer["files"][0]["type"] == "image/png"


def test_an_ordinary_result_stores_nothing(serving, agent):
    answer = agent.call(serving({"a": 1}))
    assert "files" not in answer and not Attachment.objects.filter(call=answer["call_id"])


def test_a_repeat_a_lookup_and_a_workflow_have_the_files(serving, make_skill, agent, downstream):
    workflow = make_skill(executor={"type": "workflow", "steps": [{"skill": serving(PNG)}]})
    first, again = (agent.call(workflow, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert first["files"] == again["files"] == expect(agent.get(f"/calls/{first['call_id']}"))["files"]
    assert agent.get(first["files"][0]["url"]).content == PNG and len(downstream.requests) == 1


def test_check_call_gives_the_image_of_a_call_that_was_held(serving, mcp, api):
    held = mcp("tools/call", {"name": serving(PNG, confirmation_policy="always", confirm_by="operator")})
    call_id = json.loads(held["content"][0]["text"])["call_id"]
    expect(api.post(f"/calls/{call_id}/decision", json={"approve": True}))
    assert mcp("tools/call", {"name": "check_call", "arguments": {"call_id": call_id}})["content"][1] == IMAGE


def test_models_get_images_where_their_format_has_them(returning, serving, agent):
    name = returning(TEXT, IMAGE)

    def message(call, **options):
        return expect(agent.post("/calls/batch", json={"tool_calls": [call], **options}))["messages"][0]

    anthropic = {"type": "tool_use", "id": "t", "name": name, "input": {}}
    source = {"type": "base64", "media_type": "image/png", "data": IMAGE["data"]}
    assert message(anthropic)["content"][0]["content"] == [TEXT, {"type": "image", "source": source}]
    responses = message({"type": "function_call", "call_id": "c", "name": name})
    assert FunctionCallOutput.model_validate(responses).output[1].image_url == DATA_URL
    assert responses["output"] == [
        {"type": "input_text", "text": "Sales by month"},
        {"type": "input_image", "image_url": DATA_URL},
    ]
    gemini = message({"functionCall": {"name": name}})["parts"][0]["functionResponse"]
    assert gemini["parts"] == [{"inlineData": {"mimeType": "image/png", "data": IMAGE["data"]}}]
    for told in (
        message({"id": "c", "function": {"name": name}})["content"],
        message(anthropic, images=False)["content"][0]["content"],
        message(anthropic | {"name": serving(png(1, 9000))})["content"][0]["content"],
    ):
        assert json.loads(told)["files"][0]["name"] == "image.png"


@pytest.mark.parametrize("sees", [True, False])
def test_the_chat_loop_shows_images_unless_the_model_refuses_them(serving, api, agent, model, sees):
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "scripted"}))
    model.script(model.calls((serving(PNG), {})), *([] if sees else [refusal("Unknown variant image_url")]), "Teal.")
    reply = expect(agent.post("/chat/completions", json={"messages": [{"role": "user", "content": "Which colour?"}]}))
    assert reply["choices"][0]["message"]["content"] == "Teal."
    assert (DATA_URL in str(model.chats[-1])) == sees and "image.png" in str(model.chats[-1])


def test_the_client_downloads_files_and_shows_a_held_calls_image(serving, server, agent, downstream):
    name = serving(PNG, confirmation_policy="always")
    with Client(server.url, agent.key, confirm=lambda call: True, user="u1") as client:
        client.http = agent.__class__(server.url, agent.name, agent.key)
        assert client.download(client.call(name).files[0]) == PNG
        [message] = client.execute([{"type": "tool_use", "id": "t", "name": name, "input": {}}])
    assert message["content"][0]["content"][1]["source"]["data"] == IMAGE["data"]
    assert len(downstream.requests) == 2


def test_the_page_shows_pictures_and_sounds_and_runs_nothing(returning, agent, open_console, api):
    script = in_base64(b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>")
    svg, disguised = IMAGE | {"mimeType": "image/svg+xml", "data": script}, IMAGE | {"data": script}
    call_id = agent.call(returning(IMAGE, AUDIO, svg, disguised))["call_id"]
    editor, viewer, address = open_console("editor"), open_console("viewer"), f"/calls/{call_id}/files"
    page = editor.get(f"/calls/{call_id}").text
    assert page.count(f'<img src="{address}') == page.count(f'<audio src="{address}') == 1
    served = [editor.get(f"{address}/{number}") for number in (1, 2, 3, 4)]
    assert [each["Content-Type"] for each in served] == ["image/png", "audio/wav", *["application/octet-stream"] * 2]
    assert [each["Content-Disposition"].split(";")[0] for each in served] == ["inline"] * 2 + ["attachment"] * 2
    assert all("sandbox" in each["Content-Security-Policy"] for each in served)
    assert address not in viewer.get(f"/calls/{call_id}").text and viewer.get(f"{address}/1").status_code == 403
    assert len(expect(api.get(f"/calls/{call_id}"))["files"]) == 4 and api.get(f"{address}/1").content == PNG


def test_a_file_that_may_hold_masked_values_is_only_for_its_agent(returning, agent, api):
    card = {"type": "resource", "resource": {"uri": "shop://a/card", "text": '{"card": "6222000011112222"}'}}
    answer = agent.call(returning(card, IMAGE, sensitive=["card"]))
    assert [api.get(f"/calls/{answer['call_id']}/files/{number}").status_code for number in (1, 2)] == [403, 403]
    assert "6222000011112222" in agent.get(answer["files"][0]["url"]).text
    assert "6222000011112222" not in str(list(Attachment.objects.filter(call=answer["call_id"]).values_list()))


def test_a_value_that_proves_sensitive_later_closes_an_earlier_text_file(returning, serving, agent, api, wait_until):
    card = "6222000011112222"
    said, note = {"message": f"Pay with {card}", "user": "u1"}, {"uri": "shop://a/note", "text": f"Paid with {card}"}
    address = f"/calls/{agent.call(returning({'type': 'resource', 'resource': note}), **said)['call_id']}/files/1"
    assert api.get(address).status_code == 200
    agent.call(serving({}, parameters={"card": {}}, sensitive=["card"]), {"card": card}, **said)
    wait_until(lambda: api.get(address).status_code == 403)


def test_what_could_not_be_stored_is_still_given_and_not_promised(serving, agent, mcp, monkeypatch):
    async def away(*_):
        raise Unavailable("The database is away.")

    monkeypatch.setattr(attachments, "keep", away)
    text, image = mcp("tools/call", {"name": serving(PNG)})["content"]
    assert image == IMAGE and "could not be stored" in text["text"]
    notes = agent.call(serving([1, 2, 3], max_results=2))["notes"]
    assert notes == ["Only the first 2 of 3 items are shown. Narrow the query to see the rest."]
