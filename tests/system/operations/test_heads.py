"""A request's line and headers are held in memory before anyone is authenticated, so their size is limited."""

import socket
from contextlib import suppress

import pytest

from tests.harness.clients import expect

FLOOD = "x" * 2_000_000


@pytest.mark.parametrize(
    "headers", [{"X-Padding": FLOOD}, {f"X-Padding-{n}": "x" * 1000 for n in range(2000)}], ids=["long", "many"]
)
def test_a_large_head_is_refused_by_name(agent, headers):
    assert "64 KB" in expect(agent.get("/tools", headers=headers), 431)["error"]["message"]
    assert agent.get("/tools").status_code == 200


def test_each_request_of_a_connection_has_the_whole_allowance_and_bodies_do_not_count(agent, make_skill):
    skill = make_skill()
    for _ in range(8):
        assert agent.get("/tools", headers={"X-Padding": "x" * 60_000}).status_code == 200
    assert agent.call(skill, {"undeclared": FLOOD})["status"] == "ready"


def test_endless_trailers_end_the_connection(server, agent):
    head = f"POST /runtime/v1/calls HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {agent.key}\r\n"
    request = f"{head}Transfer-Encoding: chunked\r\n\r\n2\r\n{{}}\r\n0\r\nX-Padding: {FLOOD}"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as client, suppress(ConnectionError):
        client.sendall(request.encode())
        assert client.recv(1) == b""
