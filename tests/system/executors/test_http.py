"""The `http` executor, through the runtime API."""

import asyncio
import email
import gzip
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.harness.clients import expect
from tests.harness.downstream import Downstream


@pytest.fixture
def call(agent, make_skill, downstream):
    """Make a skill for one path of the downstream, and call it."""

    def run(path="/x", method="GET", arguments=None, definition=None, headers=None, **executor):
        parameters = {"type": "object", "properties": {name: {} for name in arguments or {}}}
        fields = {"parameters": parameters, "confirmation_policy": "never", "timeout_s": 30, **(definition or {})}
        skill = make_skill(executor=downstream.executor(path, method) | executor, **fields)
        return agent.call(skill, arguments, headers=headers)

    return run


def reset(request):
    request.raw.transport.abort()
    return {}


def test_arguments_reach_their_places(call, downstream):
    place = {"tenant": {"location": "header", "name": "X-Tenant"}, "dry": {"location": "query"}}
    arguments = {"id": "a/b?c d", "tenant": "acme", "dry": False, "city": "深圳市", "n": 12345678901234567890}
    traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    answer = call("/orders/{id}", "POST", arguments, headers={"traceparent": traceparent}, place=place)
    [sent] = downstream.requests
    assert (answer["status"], answer["result"]) == ("ok", {"ok": True})
    assert sent.target == "/orders/a%2Fb%3Fc%20d?dry=false"
    assert sent.body.decode() == '{"city":"深圳市","n":12345678901234567890}'
    assert sent.headers["X-Tenant"] == "acme"
    assert sent.headers["X-Call-Id"] == answer["call_id"]
    assert sent.headers["traceparent"].split("-")[1] == traceparent.split("-")[1]


def test_multipart_sends_fields_and_files(agent, make_skill, downstream):
    parameters = {"properties": {"title": {"type": "string"}, "file": {"type": "string"}}}
    executor = downstream.executor(
        "/upload", "POST", encoding="multipart", place={"file": {"location": "body", "style": "file"}}
    )
    skill = make_skill(parameters=parameters, executor=executor, confirmation_policy="never")
    assert agent.call(skill, {"title": "合同", "file": "a,b"})["status"] == "ok"
    [sent] = downstream.requests
    form = email.message_from_bytes(f"Content-Type: {sent.headers['Content-Type']}\n\n".encode() + sent.body)
    parts = [(part.get_filename(), part.get_payload(decode=True).decode()) for part in form.get_payload()]
    assert parts == [(None, "合同"), ("file", "a,b")]


def test_an_argument_cannot_replace_a_secret_header_or_add_one(api, call, downstream):
    connection = api.make_connection(downstream.url, headers={"X-Key": "the-real-key"})
    place = {"key": {"location": "header", "name": "x-key"}}
    call(arguments={"key": "forged"}, place=place, connection=connection)
    assert downstream.requests[0].headers.getall("X-Key") == ["the-real-key"]
    answer = call(arguments={"key": "a\r\nX-Admin: 1"}, place=place)
    assert (answer["error"]["code"], len(downstream.requests)) == ("INVALID_ARGUMENTS", 1)


def test_cookies_do_not_pass_from_one_call_to_the_next(agent, make_skill, downstream):
    downstream.on("/x", {}, headers={"Set-Cookie": "session=alice"})
    skill = make_skill(executor=downstream.executor("/x"))
    for _ in range(3):
        agent.call(skill)
    assert [sent.headers.get("Cookie") for sent in downstream.requests] == [None] * 3


@pytest.mark.parametrize(
    ("body", "content_type", "result"),
    [
        (b"", "application/json", {"status": 200}),
        (b"<h1>Hi</h1>", "text/html", "<h1>Hi</h1>"),
        ('{"city": "深圳"}'.encode("gbk"), "application/json; charset=GBK", {"city": "深圳"}),
        ("喆".encode("gbk"), "text/plain; charset=gb2312", "喆"),
        (b'\xef\xbb\xbf{"a": 1}', "text/plain", {"a": 1}),
        (b'{"a": "\\u0000"}', "application/problem+json", {"a": "\0"}),
        (b'{"a": 1}', "application/octet-stream", {"a": 1}),
    ],
)
def test_bodies_of_every_kind(call, downstream, body, content_type, result):
    downstream.on("/x", body, headers={"Content-Type": content_type})
    assert call()["result"] == result


def test_no_content_and_binary_are_successes(call, downstream):
    downstream.on("/gone", status=204)
    downstream.on("/logo", b"\x89PNG\0\0", headers={"Content-Type": "image/png"})
    downstream.on("/file", b"{\xff", headers={"Content-Type": "application/octet-stream"})
    assert call("/file")["result"]["bytes"] == 2
    assert call("/gone", "DELETE")["result"] == {"status": 204}
    assert call("/logo")["result"].items() >= {"content_type": "image/png", "bytes": 6}.items()


def test_broken_json_is_a_clear_failure(call, downstream):
    downstream.on("/x", b'{"a": [1, 2', headers={"Content-Type": "application/json"})
    answer = call()
    assert (answer["status"], answer["error"]["code"]) == ("failed", "DOWNSTREAM_ERROR")
    assert "cannot be read" in answer["error"]["message"]


def test_a_flood_is_cut_off(call, downstream):
    written = []

    async def flood(request):
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request.raw)
        for _ in range(1024):
            await response.write(b"x" * 2**20)
            written.append(1)
        return response

    downstream.on("/flood", flood)
    downstream.on("/bomb", gzip.compress(b"0" * 50 * 2**20, 1), headers={"Content-Encoding": "gzip"})
    for path in ("/flood", "/bomb"):
        assert "more than 16 MB" in call(path)["error"]["message"]
    assert len(written) < 100


def test_dripping_bytes_end_at_the_timeout(call, downstream):
    async def drip(request):
        response = web.StreamResponse()
        await response.prepare(request.raw)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.05)

    downstream.on("/x", drip)
    assert call(definition={"timeout_s": 0.5})["error"]["code"] == "SKILL_TIMEOUT"


def test_errors_inside_http_200(api, call, downstream):
    rules = {"success": "body.code == 0", "result_path": "data", "error_path": "msg"}
    connection = api.make_connection(downstream.url, **rules)
    downstream.on("/good", {"code": 0, "data": {"st": 3}})
    downstream.on("/bad", {"code": 50001, "msg": "库存不足"})
    downstream.on("/bare", {"code": 0})
    assert call("/good", connection=connection)["result"] == {"st": 3}
    assert call("/good", connection=connection, result_path="data.st")["result"] == 3
    failed = call("/bad", "POST", connection=connection)
    assert failed["status"] == "failed"
    assert failed["error"]["message"].endswith("库存不足")
    assert call("/bare", "POST", connection=connection)["status"] == "ok"
    assert "has no data" in call("/bare", connection=connection)["error"]["message"]
    assert call("/other", "POST", connection=connection)["status"] == "unknown"


def test_an_echoed_secret_is_masked_even_where_the_message_is_cut(api, call, downstream):
    connection = api.make_connection(downstream.url, headers={"Authorization": "Bearer s3cret-0123456789"})
    downstream.on("/x", b"." * 990 + b"s3cret-0123456789", status=401, headers={"Content-Type": "text/plain"})
    answer = call(connection=connection)
    assert "HTTP 401" in answer["error"]["message"]
    assert "s3cret" not in str(answer) + api.get(f"/calls/{answer['call_id']}").text


@pytest.mark.parametrize("first", [reset, 502, 503, 504])
def test_a_query_is_retried_once(call, downstream, first):
    fail = first if callable(first) else lambda request: web.Response(status=first)
    downstream.on("/flaky", lambda request: fail(request) if len(downstream.requests) == 1 else {"n": 2})
    downstream.on("/down", fail)
    assert call("/flaky")["result"] == {"n": 2}
    assert call("/down")["status"] == "failed"
    assert len(downstream.sent_to("/down")) == 2


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_an_action_whose_connection_breaks_is_sent_once(call, downstream, method):
    downstream.on("/x", reset)
    call("/warm")
    answer = call("/x", method)
    assert (answer["status"], answer["error"]["code"], len(downstream.sent_to("/x"))) == ("unknown", "INTERRUPTED", 1)


@pytest.mark.parametrize(("code", "status"), [(404, "failed"), (500, "failed"), (502, "unknown"), (503, "failed")])
def test_an_action_is_unknown_only_if_it_may_have_run(call, downstream, code, status):
    downstream.on("/x", {"why": "no"}, status=code)
    assert (call("/x", "POST")["status"], len(downstream.requests)) == (status, 1)


def test_an_action_that_could_not_connect_has_failed(api, call):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        answer = call("/x", "POST", connection=api.make_connection(f"http://127.0.0.1:{closed.getsockname()[1]}"))
    assert answer["status"] == "failed"
    assert "127.0.0.1" not in answer["error"]["message"]


def test_redirects_stay_below_the_base_url(api, call, downstream):
    connection = api.make_connection(f"{downstream.url}/api/")
    with Downstream() as elsewhere:
        targets = {"in": "moved", "up": "../admin", "beside": "/api2", "out": f"{elsewhere.url}/api/x", "loop": "loop"}
        for name, target in targets.items():
            downstream.on(f"/api/{name}", {}, status=302, headers={"Location": target})
        statuses = {name: call(f"/{name}", connection=connection)["status"] for name in targets}
    assert statuses == dict.fromkeys(targets, "failed") | {"in": "ok"}
    assert not elsewhere.requests
    assert all(sent.path.startswith("/api/") for sent in downstream.requests)


@pytest.mark.parametrize(
    ("code", "status", "then"), [(301, "failed", []), (302, "unknown", []), (303, "ok", ["GET"]), (307, "ok", ["POST"])]
)
def test_a_redirected_action_never_passes_for_done_by_mistake(call, downstream, code, status, then):
    downstream.on("/x", {}, status=code, headers={"Location": "/y"})
    assert call("/x", "POST", {"a": 1})["status"] == status
    assert [sent.method for sent in downstream.sent_to("/y")] == then


def test_a_stalled_connection_starves_no_other(api, agent, make_skill, downstream, wait_until):
    release = asyncio.Event()

    async def stall(request):
        await release.wait()
        return {}

    downstream.on("/stall", stall)
    downstream.on("/release", lambda request: release.set())
    slow = make_skill(executor=downstream.executor("/stall"), timeout_s=120)
    quick = make_skill(executor=downstream.executor("/release") | {"connection": api.make_connection(downstream.url)})
    batch = {"tool_calls": [{"id": str(n), "function": {"name": slow, "arguments": "{}"}} for n in range(30)]}
    with ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(agent.post, "/calls/batch", json=batch) for _ in range(8)]
        wait_until(lambda: len(downstream.requests) == 240)
        assert agent.call(quick)["status"] == "ok"
    assert {call["status"] for each in waiting for call in expect(each.result())["calls"]} == {"ok"}
