"""What HTTP itself promises, on one connection that stays open."""

import pytest

from tests.harness.clients import expect


def test_head_is_answered_without_a_body_and_the_connection_goes_on(agent, make_skill):
    name = make_skill()
    agent.call(name)
    head, whole = agent.head("/tools", timeout=5), agent.get("/tools")
    assert (head.status_code, head.content) == (200, b"")
    assert int(head.headers["content-length"]) == len(whole.content)
    assert name in whole.json()["versions"]


def test_an_answer_is_whole_when_the_connection_closes_after_it(agent):
    assert agent.head("/tools", headers={"Connection": "close"}).status_code == 200
    assert "tools" in expect(agent.get("/tools", headers={"Connection": "close"}))


@pytest.mark.parametrize(
    ("method", "path", "status", "code", "allowed"),
    [
        ("GET", "/calls", 405, "METHOD_NOT_ALLOWED", "POST"),
        ("DELETE", "/calls/some-id", 405, "METHOD_NOT_ALLOWED", "GET, HEAD"),
        ("GET", "/tools/", 404, "NOT_FOUND", None),
    ],
)
def test_a_misaddressed_request_is_told_so(agent, method, path, status, code, allowed):
    answer = agent.request(method, path)
    assert expect(answer, status)["error"]["code"] == code
    assert answer.headers.get("allow") == allowed


def test_a_row_larger_than_any_socket_buffer_is_logged_whole(agent, make_skill, logged):
    text = "订单 order " * 300_000
    answer = agent.call(make_skill(parameters={"text": {"type": "string"}}), {"text": text})
    assert logged(answer)["arguments"] == {"text": text}
