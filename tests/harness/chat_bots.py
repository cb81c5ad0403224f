"""Stand-ins for the chat services. Each refuses what its documentation says that it refuses, in the same way."""

import base64
import hmac
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

SECRET = "SEC-of-the-bot"


def signature(key, content):
    return base64.b64encode(hmac.digest(key.encode(), content.encode(), "sha256")).decode()


class Bot:
    def __init__(self, service, clock):
        self.answer, self.clock = getattr(self, service), clock
        self.texts, self.refusals, self.times = [], [], []
        self.blocked_until = 0

    def receive(self, query, body):
        self.times.append(self.clock())
        return self.answer(query, json.loads(body), len(body))

    def posts_within(self, seconds):
        return sum(time > self.clock() - seconds for time in self.times)

    def accept(self, text, answer):
        self.texts.append(text)
        return 200, {}, answer

    def refuse(self, answer, status=200, headers=None):
        self.refusals.append(answer)
        return status, headers or {}, answer

    def slack(self, query, body, size):
        if self.posts_within(1) > 1:
            self.blocked_until = self.clock() + 30
        if (wait := self.blocked_until - self.clock()) > 0:
            return self.refuse("rate_limited", 429, {"Retry-After": str(round(wait))})
        return self.accept(body["text"], "ok")

    def feishu(self, query, body, size):
        stale = abs(int(body["timestamp"]) - self.clock()) > 3600
        if stale or body["sign"] != signature(f"{body['timestamp']}\n{SECRET}", ""):
            return self.refuse({"code": 19021, "msg": "sign match fail"})
        if size > 20_000 or body["msg_type"] != "text":
            return self.refuse({"code": 9499, "msg": "Bad Request"})
        if self.posts_within(1) > 5 or self.posts_within(60) > 100:
            return self.refuse({"code": 11232, "msg": "frequency limited"})
        return self.accept(body["content"]["text"], {"code": 0})

    def dingtalk(self, query, body, size):
        stale = abs(int(query["timestamp"]) / 1000 - self.clock()) > 3600
        if stale or query["sign"] != signature(SECRET, f"{query['timestamp']}\n{SECRET}"):
            return self.refuse({"errcode": 310000, "errmsg": "sign not match"})
        if self.posts_within(60) > 20:
            self.blocked_until = self.clock() + 600
        if self.clock() < self.blocked_until:
            return self.refuse({"errcode": 130101, "errmsg": "send too fast"})
        return self.accept(body["text"]["content"], {"errcode": 0})

    def wecom(self, query, body, size):
        if len(body["text"]["content"].encode()) > 2048:
            return self.refuse({"errcode": 40058, "errmsg": "text.content exceed max length"})
        if self.posts_within(60) > 20:
            return self.refuse({"errcode": 45009, "errmsg": "api freq out of limit"})
        return self.accept(body["text"]["content"], {"errcode": 0})


@contextmanager
def chat_bot(service, clock):
    bot = Bot(service, clock)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, headers, answer = bot.receive(dict(parse_qsl(urlsplit(self.path).query)), body)
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        bot.url = f"http://127.0.0.1:{server.server_port}/send?key=k"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield bot
        finally:
            server.shutdown()
