import base64
import hashlib
import hmac

import pytest

from tests.harness.clients import expect
from tests.harness.imports.mcp_server import add, close_issue, mcp_server

# For a webhook that should get only its test message. Other tests leave calls that wait, and skills that fail.
NOTHING_ELSE = ["change.waiting"]


def signed(key, content):
    return base64.b64encode(hmac.new(key, content, hashlib.sha256).digest()).decode()


@pytest.fixture
def latest(api, wait_until):
    """The webhook's newest delivery, once it has been tried this many times."""

    def tried(name, attempts):
        found = expect(api.get("/deliveries", params={"webhook": name}))["results"]
        return found and found[0]["attempts"] >= attempts and found[0]

    return lambda name, attempts=1: wait_until(lambda: tried(name, attempts))


def test_a_message_is_signed_and_retried_under_the_same_id(server, api, downstream, add_webhook, latest):
    hook = add_webhook(events=NOTHING_ELSE)
    downstream.on("/hook", {}, status=503)
    expect(api.post(f"/webhooks/{hook['name']}/test"), 202)
    first = latest(hook["name"])
    assert (first["status"], first["error"]) == ("pending", "HTTP 503")
    downstream.on("/hook", {})
    server.sql("UPDATE skills_app_delivery SET due_at = now() WHERE id = %s", [first["id"]])
    assert latest(hook["name"], first["attempts"] + 1)["status"] == "delivered"

    requests = downstream.sent_to("/hook")
    assert len({request.headers["webhook-id"] for request in requests}) == 1
    headers, key = requests[-1].headers, base64.b64decode(hook["secret"].removeprefix("whsec_"))
    content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + requests[-1].body
    assert headers["webhook-signature"] == f"v1,{signed(key, content)}"


def test_each_chat_service_gets_its_own_format(api, downstream, add_webhook, wait_until):
    downstream.on("/wecom", {"errcode": 93000, "errmsg": "invalid webhook url"})
    names = {}
    for format in ("slack", "feishu", "dingtalk", "wecom"):
        if format != "wecom":
            downstream.on(f"/{format}", {"code": 0})
        url = f"{downstream.url}/{format}?key=k"
        names[format] = add_webhook(format=format, url=url, secret="SEC1", events=NOTHING_ELSE)["name"]
        expect(api.post(f"/webhooks/{names[format]}/test"), 202)
    slack, feishu, dingtalk, wecom = (wait_until(lambda each=each: downstream.sent_to(f"/{each}"))[0] for each in names)

    text = slack.json["text"]
    assert "This is a test message." in text
    assert feishu.json["content"] == {"text": text}
    assert feishu.json["sign"] == signed(f"{feishu.json['timestamp']}\nSEC1".encode(), b"")
    assert dingtalk.json == wecom.json == {"msgtype": "text", "text": {"content": text}}
    assert dingtalk.query["sign"] == signed(b"SEC1", f"{dingtalk.query['timestamp']}\nSEC1".encode())
    failure = wait_until(
        lambda: expect(api.get("/deliveries", params={"webhook": names["wecom"]}))["results"][0]["error"]
    )
    assert failure == "93000: invalid webhook url"


def test_gone_switches_the_webhook_off(api, downstream, add_webhook, latest):
    name = add_webhook(events=NOTHING_ELSE)["name"]
    downstream.on("/hook", {}, status=410)
    expect(api.post(f"/webhooks/{name}/test"), 202)
    delivery = latest(name)
    assert (delivery["status"], expect(api.get(f"/webhooks/{name}"))["enabled"]) == ("failed", False)

    downstream.on("/hook", {})
    expect(api.patch(f"/webhooks/{name}", json={"enabled": True}))
    expect(api.post(f"/deliveries/{delivery['id']}/retry"), 202)
    assert latest(name, 2)["status"] == "delivered"


def test_a_call_held_for_an_operator_is_announced_once_without_its_arguments(
    api, agent, make_skill, downstream, add_webhook, latest, wait_until
):
    name = add_webhook(events=["approval.waiting"], language="zh-hans")["name"]
    held = {"executor": downstream.executor("/refund", "POST"), "parameters": {"iban": {"type": "string"}}}
    agent.call(make_skill(**held), {"iban": "DE89"})
    skill = make_skill(**held, confirm_by="operator")

    def announced():
        return [each for each in downstream.sent_to("/hook") if each.json["data"]["agent"] == agent.name]

    first = agent.call(skill, {"iban": "DE89"})["call_id"]
    wait_until(announced)
    second = agent.call(skill, {"iban": "DE90"})["call_id"]
    wait_until(lambda: len(announced()) >= 2)
    assert [each.json["data"]["call_id"] for each in announced()] == [first, second]
    assert "等待审批" in announced()[0].json["text"]
    assert b"DE89" not in announced()[0].body
    assert latest(name)["event"] == "approval.waiting"


def test_changed_new_and_removed_upstream_tools_are_announced_once(api, downstream, add_webhook, latest, unique):
    hook = add_webhook(events=["upstream.changed"])["name"]
    changed, removed, added = unique("changed"), unique("removed"), unique("added")
    with mcp_server() as upstream:
        upstream.add_tool(add, changed)
        upstream.add_tool(close_issue, removed)
        connection = api.make_connection(upstream.url, "mcp")
        expect(api.post("/imports", json={"connection": connection}))
        expect(api.post(f"/upstreams/{connection}/check"))
        upstream.remove_tool(changed)
        upstream.remove_tool(removed)
        upstream.add_tool(add, changed, description="Adds, and then some.")
        upstream.add_tool(add, added)
        for _ in range(2):
            expect(api.post(f"/upstreams/{connection}/check"))

    assert latest(hook)["status"] == "delivered"
    assert len(expect(api.get("/deliveries", params={"webhook": hook}))["results"]) == 1
    message = downstream.sent_to("/hook")[0].json
    assert message["data"] == {"connection": connection, "skills": [changed], "added": [added], "missing": [removed]}
    assert connection in message["text"]


def test_the_url_and_the_secret_are_shown_nowhere(api, server, add_webhook):
    hook = add_webhook()
    stored = server.sql("SELECT * FROM skills_app_webhook")
    everything = api.get("/webhooks").text + api.get("/audit").text + str(stored)
    assert hook["name"] in everything
    assert "s3cret-in-url" not in everything and hook["secret"] not in everything


@pytest.mark.parametrize(
    "fields", [{"url": "ftp://127.0.0.1/x"}, {"url": "http://["}, {"events": ["nope"]}, {"secret": "short"}]
)
def test_a_bad_webhook_is_refused_by_field(api, downstream, fields):
    refused = expect(api.post("/webhooks", json={"name": "bad", "url": downstream.url} | fields), 400)
    assert [field.partition(".")[0] for field in refused["error"]["fields"]] == list(fields)
