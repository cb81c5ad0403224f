"""Ranking by meaning: with the real model once, and with a scripted embeddings connection for the rest."""

from importlib.util import find_spec

import pytest
from aiohttp import web

from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.shop import open_shop
from tests.harness.waiting import wait_until

needs_onnxruntime = pytest.mark.xfail(not find_spec("onnxruntime"), reason="onnxruntime is not installed", run=False)

TOPICS = [("forecast", "brolly"), ("refund", "reimburse"), ("giraffe", "zoo")]


def embeddings(request):
    if "forbidden forecast" in request.json["input"]:
        return web.json_response({"error": {"message": "Refused: forbidden forecast"}}, status=400)

    def vector(text):
        return [float(any(word in text.lower() for word in topic)) for topic in TOPICS] + [0.1]

    data = [{"index": index, "embedding": vector(text)} for index, text in enumerate(request.json["input"])]
    return {"data": data[::-1]}


def best(shop, message):
    answer = expect(shop.agent.post("/tools/select", json={"message": message, "limit": 1}))
    return answer["ranker"], list(answer["versions"])


def status(server):
    return expect(server.api.get("/routing"))


@pytest.fixture
def provider():
    with Downstream() as provider:
        yield provider


def test_a_connection_embeds_each_text_once_and_keywords_serve_without_it(start_web, provider):
    server = start_web(EMBEDDINGS="connection:vectors/org/small")
    server.api.make_connection(provider.url, "openai", name="vectors", headers={"Authorization": "Bearer sesame-123"})
    shop = open_shop(server.api)
    assert status(server)["state"] == "idle"

    provider.on("/embeddings", {"error": {"message": "Bad key sesame-123"}}, status=401)
    assert best(shop, "forecast") == ("keyword", [shop["weather"]])
    failed = wait_until(lambda: (now := status(server))["state"] == "failed" and now)
    assert "HTTP 401" in failed["error"]
    assert "sesame" not in failed["error"] + server.output

    provider.on("/embeddings", embeddings)
    wait_until(lambda: best(shop, "brolly?") == ("hybrid", [shop["weather"]]))
    assert provider.requests[-1].json["model"] == "org/small"
    assert best(shop, "forbidden forecast") == ("keyword", [shop["weather"]])
    assert status(server)["state"] == "ready"
    assert "forbidden" not in server.output

    new = shop.add("animals", "Facts about the giraffe.")
    wait_until(lambda: best(shop, "at the zoo") == ("hybrid", [new]))

    shop.finish("invoice", "my private message", result="done")
    wait_until(lambda: any("my private message" in request.json["input"] for request in provider.requests))
    assert server.sql("SELECT count(*) FROM skills_app_embedding")[0]["count"] == 3 * len(shop.names)

    for process in server.children("ranker"):
        process.kill()
    wait_until(lambda: best(shop, "reimburse me") == ("hybrid", [shop["refund"]]))
    sent = [text for request in provider.requests for text in request.json["input"]]
    assert sent.count("Facts about the giraffe.") == 1

    provider.on("/embeddings", {}, status=503)
    assert best(shop, "forecast") == ("keyword", [shop["weather"]])

    provider.on("/embeddings", embeddings)
    wait_until(lambda: best(shop, "brolly?")[0] == "hybrid")
    assert server.api.delete("/connections/vectors").status_code == 204
    wait_until(lambda: status(server)["error"] == "No connection is called vectors.")
    assert best(shop, "forecast") == ("keyword", [shop["weather"]])


@needs_onnxruntime
def test_a_folder_without_a_model_is_reported(start_web, tmp_path):
    server = start_web(EMBEDDINGS=tmp_path)
    shop = open_shop(server.api)
    assert best(shop, "forecast") == ("keyword", [shop["weather"]])
    assert str(tmp_path / "config.json") in wait_until(lambda: status(server)["error"])


@pytest.mark.slow
@needs_onnxruntime
def test_the_default_model_finds_skills_across_languages(start_server):
    server = start_server(EMBEDDINGS="")
    shop = open_shop(server.api)

    def hybrid():
        assert not status(server)["error"]
        return best(shop, "hello")[0] == "hybrid"

    wait_until(hybrid, timeout=600)
    assert best(shop, "明天上海会下雨吗")[1] == [shop["weather"]]
    assert best(shop, "我忘记登录密码了")[1] == [shop["password"]]
    assert best(shop, "How many units are left in the warehouse?")[1] == [shop["stock"]]
    assert best(shop, "\x00 <s> 🙂" * 2000)[0] == "hybrid"
