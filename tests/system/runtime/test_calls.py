import asyncio
import json
import socket

import pytest

from tests.harness.clients import expect

ORDER = {"order_id": {"type": "integer", "required": True}, "note": {"type": "string"}}


def post_text(agent, text):
    return agent.post("/calls", content=text.encode(), headers={"Content-Type": "application/json"})


def test_the_log_holds_the_three_stages(agent, make_skill, downstream, logged):
    downstream.on("/orders/12", {"st": 7, "channel": "web"})
    name = make_skill(
        parameters=ORDER,
        output_fields=["st"],
        output_labels={"st": "库存数量（件）"},
        executor=downstream.executor("/orders/{order_id}"),
    )
    raw = '{"order_id": "１２", "is_admin": true}'
    answer = agent.call(name, raw, id="call_1", user=42)
    assert (answer["status"], answer["id"], answer["result"]) == ("ok", "call_1", {"库存数量（件）": 7})
    assert "is_admin" in answer["notes"][0]
    assert [request.target for request in downstream.requests] == ["/orders/12"]
    row = logged(answer)
    assert (row["raw_arguments"], row["arguments"], row["user"]) == (raw, {"order_id": 12}, "42")
    assert (row["precheck"]["verdict"], len(row["precheck"]["repairs"])) == ("repaired", 2)
    assert "web" in str(row["raw_result"])
    assert expect(agent.get(f"/calls/{answer['call_id']}")) == answer


def test_the_row_is_committed_before_the_downstream_hears(server, agent, make_skill, downstream):
    name = make_skill(executor=downstream.executor())
    downstream.on("/", lambda _: server.sql("SELECT status FROM agents_app_call WHERE skill = %s", [name]))
    assert agent.call(name)["result"] == [{"status": "running"}]


def test_unknown_off_and_unlisted_look_alike_except_in_the_log(api, agent, make_skill, logged):
    causes = {"no_such": "no such", make_skill(enabled=False): "switched off", api.make_skill(): "allowlist"}
    errors = set()
    for name, cause in causes.items():
        answer = agent.call(name)
        errors.add(json.dumps([answer["status"], answer["version"], answer["error"]]).replace(name, ""))
        assert cause in logged(answer)["precheck"]["problems"][0]["message"]
    assert len(errors) == 1


def test_a_bound_argument_is_the_real_user(agent, make_skill, downstream):
    name = make_skill(bind={"customer_id": "user"}, executor=downstream.executor())
    assert agent.call(name, {"customer_id": "other"}, user="c-1")["status"] == "ok"
    assert agent.call(name, {"customer_id": "other"})["error"]["code"] == "MISSING_CONTEXT"
    assert [request.target for request in downstream.requests] == ["/?customer_id=c-1"]


def test_a_twenty_digit_id_keeps_its_digits(agent, make_skill, downstream, logged):
    downstream.on("*", {"id": 98765432109876543210})
    answer = agent.call(
        make_skill(parameters=ORDER, executor=downstream.executor()), {"order_id": 98765432109876543210}
    )
    assert downstream.requests[0].query["order_id"] == "98765432109876543210"
    assert logged(answer)["arguments"]["order_id"] == answer["result"]["id"] == 98765432109876543210


@pytest.mark.parametrize("escape", [r"a\u0000b", r"a\ud800b"])
def test_text_that_postgres_refuses_is_logged_with_its_neighbours(agent, make_skill, downstream, logged, escape):
    downstream.on("*", f'{{"text": "{escape}"}}'.encode(), headers={"Content-Type": "application/json"})
    executor = downstream.executor(method="POST")
    name = make_skill(parameters={"note": {"type": "string"}}, kind="query", executor=executor)
    calls = [(escape, name), ("plain", name), (escape, escape)]
    items = ",".join(
        f'{{"id":"{id}","function":{{"name":"{skill}","arguments":{{"note":"{id}"}}}}}}' for id, skill in calls
    )
    body = f'{{"tool_calls":[{items}],"user":"{escape}","conversation":"{escape}","message":"{escape}"}}'
    answers = expect(agent.post("/calls/batch", content=body))["calls"]
    assert [logged(answer)["status"] for answer in answers] == ["ok", "ok", "rejected"]
    assert answers[0]["result"] == {"text": json.loads(f'"{escape}"')}


def test_secrets_and_sensitive_paths_reach_the_downstream_but_not_the_log(server, api, agent, make_skill, downstream):
    connection = api.make_connection(downstream.url, headers={"Authorization": "Bearer tok-0123456789"})
    downstream.on("*", lambda sent: {"echo": sent.headers["Authorization"], "card": "6222020011112222", "n": 1})
    name = make_skill(
        parameters={"card": {"type": "string"}, "login": {"type": "object"}, "max_tokens": {"type": "integer"}},
        sensitive=["card"],
        output_labels={"card": "卡号"},
        confirmation_message="Charge {card}?",
        executor={"type": "http", "connection": connection, "method": "POST"},
    )
    arguments = {"card": "6222020011112222", "login": {"apiKey": "key-abcdefgh"}, "max_tokens": 5}
    held = agent.call(name, json.dumps(arguments), message="My card is 6222020011112222")
    assert held["confirmation"]["message"] == "Charge 6222020011112222?"
    done = expect(agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True}))
    assert downstream.requests[0].json == arguments
    assert done["result"]["卡号"] == "6222020011112222"
    assert "tok-0123456789" not in json.dumps(done)
    assert expect(agent.get(f"/calls/{held['call_id']}")) == done
    expect(api.patch(f"/skills/{name}", json={"enabled": False}))
    agent.call(name, json.dumps(arguments)[:-5])
    stored = str(server.sql("SELECT * FROM agents_app_call WHERE skill = %s", [name]))
    assert not [secret for secret in ("6222020011112222", "key-abcdefgh", "tok-0123456789") if secret in stored]
    assert '"max_tokens":5' in stored


def test_a_long_raw_result_is_cut_in_the_log(agent, make_skill, downstream, logged):
    downstream.on("*", {"text": "深" * 200_000})
    answer = agent.call(make_skill(executor=downstream.executor()))
    assert answer["truncated"]
    assert 200_000 < len(logged(answer)["raw_result"].encode()) <= 256 * 1024


def test_a_query_that_times_out_fails_with_the_fallback_message(agent, make_skill, downstream):
    downstream.on("*", {}, delay=30)
    answer = agent.call(make_skill(timeout_s=0.2, fallback_message="系统繁忙", executor=downstream.executor()))
    assert (answer["status"], answer["error"]["code"]) == ("failed", "SKILL_TIMEOUT")
    assert answer["error"]["message"] == "系统繁忙"


def test_a_call_goes_on_when_its_client_hangs_up(server, agent, make_skill, downstream, wait_until):
    async def slow(_):
        await asyncio.sleep(1)
        return {}

    downstream.on("*", slow)
    name = make_skill(timeout_s=30, executor=downstream.executor())
    with pytest.raises(Exception, match="timed out"):
        agent.post("/calls", json={"skill": name}, timeout=0.3)
    wait_until(lambda: server.sql("SELECT 1 FROM agents_app_call WHERE skill = %s AND status = 'ok'", [name]))


def test_an_agent_sees_only_its_own_calls(agent, make_agent, make_skill):
    call_id, other = agent.call(make_skill())["call_id"], make_agent()
    assert other.get(f"/calls/{call_id}").status_code == 404
    assert other.post(f"/calls/{call_id}/result", json={"result": 1}).status_code == 404
    assert other.post(f"/calls/{call_id}/confirm", json={"approve": True}).status_code == 404
    assert agent.get("/calls/not-an-id").status_code == 404


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{", 400, "not valid JSON"),
        ("[]", 400, "object"),
        ("{}", 400, "skill"),
        ('{"skill": "a", "user_id": "u"}', 400, "user_id"),
        ('{"skill": "a", "user": {}}', 400, "user"),
        ('{"skill": "a", "context": 1}', 400, "context"),
        ('{"skill": "a", "user": "' + "u" * 257 + '"}', 400, "256"),
        ('{"skill": "a", "arguments": ' + "[" * 100_000 + "}", 400, "64 levels"),
        ('{"skill": "a", "arguments": "' + "x" * 9_000_000 + '"}', 413, "8 MB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_with_its_cause(agent, body, status, cause):
    assert cause in expect(post_text(agent, body), status)["error"]["message"]


def test_a_huge_upload_is_refused_before_it_is_read(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as client:
        client.sendall(b"POST /api/v1/imports HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10000000000\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("digits", ["1001", "12345678901234567890"])
def test_an_integer_spelled_with_a_point_goes_downstream_as_an_integer(agent, make_skill, downstream, digits):
    name = make_skill(parameters=ORDER | {"price": {"type": "number"}}, executor=downstream.executor("/{order_id}"))
    agent.call(name, f'{{"order_id": {digits}.0, "price": 20.0}}')
    assert downstream.requests[0].target == f"/{digits}?price=20.0"


def test_a_sensitive_value_is_masked_in_an_echoed_url(agent, make_skill, downstream, logged):
    downstream.on("*", lambda request: {"error": f"No route for {request.target}"}, status=404)
    name = make_skill(parameters={"id": {"type": "string"}}, sensitive=["id"], executor=downstream.executor("/{id}"))
    assert "9876" not in str(logged(agent.call(name, {"id": "6222 9876 深"}))["raw_result"])
