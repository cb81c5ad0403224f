"""The ranker is a child of the launcher, and loads nothing until a message needs it."""

import socket
from contextlib import closing
from http.client import HTTPConnection

import psutil

from tests.harness.clients import expect
from tests.harness.server import ROOT
from tests.harness.shop import open_shop
from tests.harness.waiting import wait_until


def libraries(process):
    return " ".join(mapped.path for mapped in process.memory_maps())


def test_without_onnxruntime_keywords_rank_and_the_status_says_why(start_web, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['onnxruntime'] = None\n")
    server = start_web(EMBEDDINGS="", environ={"PYTHONPATH": f"{tmp_path}:{ROOT}"})
    shop = open_shop(server.api)
    [ranker] = server.children("ranker")

    assert expect(server.api.get("/routing"))["state"] == "unsupported"
    assert "numpy" not in libraries(ranker)

    assert shop.select("forecast", limit=1) == [shop["weather"]]
    assert "numpy" in libraries(ranker)
    assert expect(server.api.get("/routing"))["state"] == "unsupported"
    assert "WARNING" not in server.output


def test_the_ranker_serves_the_web_workers_last_requests_and_then_ends_with_the_server(start_server):
    server = start_server()
    shop = open_shop(server.api)
    [ranker] = server.children("ranker")
    body = b'{"message": "forecast", "limit": 1}'
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as request:
        request.request("GET", "/readyz")
        request.getresponse().read()
        headers = {"Authorization": f"Bearer {shop.agent.key}", "Content-Length": len(body), "Expect": "100-continue"}
        request.request("POST", "/runtime/v1/tools/select", headers=headers)
        request.sock.recv(1, socket.MSG_PEEK)  # A worker has begun the request, and waits for its body.

        server.process.terminate()
        wait_until(lambda: len(server.children("web")) == 1)
        request.send(body)
        assert shop["weather"] in request.getresponse().read().decode()
    assert server.process.wait(60) == 0
    wait_until(lambda: not ranker.is_running() or ranker.status() == psutil.STATUS_ZOMBIE)
