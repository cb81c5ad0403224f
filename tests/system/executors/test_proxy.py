"""HTTPS_PROXY, for a server that cannot reach other systems directly."""

import socket

import pytest

from tests.harness.clients import expect


@pytest.fixture
def listener():
    """Both the proxy and the system behind it. Its first bytes tell which was meant. 127.0.0.1 is never proxied."""
    with socket.create_server(("127.0.0.2", 0)) as opened:
        opened.settimeout(120)
        yield opened


def first_line(listener):
    connection, _ = listener.accept()
    with connection:
        return connection.recv(4096).partition(b"\r\n")[0]


def test_connections_and_webhooks_go_through_the_proxy(start_server, listener, monkeypatch):
    address = "{}:{}".format(*listener.getsockname())
    monkeypatch.setenv("https_proxy", f"http://{address}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    api = start_server("--workers", 1).api
    tunnel = f"CONNECT {address} HTTP/1.1".encode()

    executor = {"type": "http", "connection": api.make_connection(f"https://{address}"), "method": "POST"}
    with api.make_agent() as agent:
        agent.call(api.make_skill(allowlist=["*"], executor=executor, confirmation_policy="never", timeout_s=2))
    assert first_line(listener) == tunnel

    expect(api.post("/webhooks", json={"name": "chat", "url": f"https://{address}/hook"}), 201)
    expect(api.post("/webhooks/chat/test"), 202)
    assert first_line(listener) == tunnel
