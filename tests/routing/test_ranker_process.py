"""The ranker is a child of the launcher, and loads nothing until a message needs it."""

from tests.harness.clients import expect
from tests.harness.server import ROOT
from tests.routing.shop import open_shop


def libraries(process):
    return " ".join(mapped.path for mapped in process.memory_maps())


def test_without_onnxruntime_keywords_rank_and_the_status_says_why(start_server, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['onnxruntime'] = None\n")
    server = start_server(EMBEDDINGS="", environ={"PYTHONPATH": f"{tmp_path}:{ROOT}"})
    shop = open_shop(server.api)
    [ranker] = server.children("ranker")

    assert expect(server.api.get("/routing"))["state"] == "unsupported"
    assert "numpy" not in libraries(ranker)

    assert shop.select("forecast", limit=1) == [shop["weather"]]
    assert "numpy" in libraries(ranker)
    assert expect(server.api.get("/routing"))["state"] == "unsupported"
    assert "WARNING" not in server.output
