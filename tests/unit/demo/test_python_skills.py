"""The demo's executor.py files, loaded directly. Pages are fetched only from servers started here."""

import asyncio
import runpy
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness.server import ROOT

SKILLS = ROOT / "console/demo/skills"


@pytest.fixture
def load(monkeypatch):
    def load(name):
        monkeypatch.setattr("sys.dont_write_bytecode", True)
        monkeypatch.syspath_prepend(SKILLS)
        monkeypatch.syspath_prepend(SKILLS / "tools" / name)
        return runpy.run_path(str(SKILLS / "tools" / name / "executor.py"))

    return load


@pytest.fixture
def site():
    """Serves one fixed answer on loopback, and counts its visits."""
    servers = []

    def site(body=b"", status=200, **headers):
        class Page(BaseHTTPRequestHandler):
            def do_GET(self):
                self.server.visits += 1
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(body)

        server = ThreadingHTTPServer(("127.0.0.1", 0), Page)
        server.visits, server.url = 0, f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield site
    for server in servers:
        server.shutdown()
        server.server_close()


def test_read_file_reads_its_own_folder(load):
    assert "退货政策" in load("read_file")["run"]({"file_path": "returns.txt"})["content"]


def test_read_file_reads_nothing_else(load, tmp_path):
    outside = tmp_path / "note.txt"
    outside.write_text("private")
    for path in (str(outside), "../executor.py", "..", "returns.txt\0"):
        result = load("read_file")["run"]({"file_path": path})
        assert result["code"] == "FILE_NOT_FOUND"
        assert "returns.txt" in result["message"]


def test_analyze_text_counts_chinese_and_english(load):
    result = load("analyze_text")["run"]({"text": "申请退款，退款到账。退款OK\nDon't wait, don't.", "top": 2})
    assert result == {
        "char_count": 33,
        "word_count": 14,
        "line_count": 2,
        "top_words": [{"word": "退款", "count": 3}, {"word": "don't", "count": 2}],
    }


def test_only_public_addresses_pass_the_rule(load):
    is_public = load("fetch_page_title")["is_public"]
    private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 240.0.0.1"
    private += " ::1 :: fe80::1 fec0::1 fd00::1 ff0e::1 ::ffff:10.0.0.1 2002:a00:1:: 64:ff9b::a00:1"
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "::ffff:93.184.216.34", "2606:2800:220:1::1"]))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_private_address_is_never_visited(load, site, host):
    page = site(b"<title>Internal</title>")
    result = asyncio.run(load("fetch_page_title")["run"]({"url": page.url.replace("127.0.0.1", host)}))
    assert (result["code"], page.visits) == ("ADDRESS_NOT_PUBLIC", 0)


def test_the_rule_is_asked_again_after_a_redirect(load, site):
    inner = site(b"<title>Internal</title>")
    outer = site(status=302, Location=inner.url)
    verdicts = iter([True, False])
    result = asyncio.run(load("fetch_page_title")["fetch_title"](outer.url, lambda address: next(verdicts)))
    assert (result["code"], outer.visits, inner.visits) == ("ADDRESS_NOT_PUBLIC", 1, 0)


def test_the_title_of_an_allowed_page(load, site):
    def fetch(page):
        return asyncio.run(load("fetch_page_title")["fetch_title"](page.url, lambda address: True))

    body = "<TITLE lang=zh>\n 退货 &amp; 退款 </TITLE>".encode("gbk")
    assert fetch(site(body, Content_Type="text/html; charset=gbk"))["title"] == "退货 & 退款"
    for meta in (b'<meta charset="gbk">', b'<meta http-equiv=Content-Type content="text/html; charset=gb2312">'):
        assert fetch(site(meta + body, Content_Type="text/html"))["title"] == "退货 & 退款"
    assert fetch(site(b"<p>Untitled</p>"))["code"] == "NO_TITLE"
    assert fetch(site(status=404))["code"] == "FETCH_FAILED"
