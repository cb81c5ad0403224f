"""Stands between the browser and the server, to keep each form's request exactly as it was sent."""

import asyncio
import threading
from contextlib import contextmanager

import httpx2
from aiohttp import web

from tests.harness.downstream import Downstream

OF_ONE_HOP = {"connection", "content-length", "content-encoding", "transfer-encoding"}


class Relay(Downstream):
    def __init__(self, server):
        super().__init__()
        self._target, self._client = server.url, httpx2.HTTPTransport()
        self._open, self._in_turn = threading.Event(), threading.Lock()
        self._open.set()
        self.answer_form = self.send
        self.keeps_page_still = False
        """While it is set, previews and polls get no answer to show, since one could move a button away."""
        self.on("*", lambda request: asyncio.to_thread(self._pass_on, request))

    def __exit__(self, *details):
        super().__exit__(*details)
        self._client.close()

    def send(self, request):
        """Send the request to the server, with its own cookies and no others."""
        headers = [(name, value) for name, value in request.headers.items() if name.lower() not in OF_ONE_HOP]
        return self._send(request.method, request.target, headers, request.body)

    def get(self, address, cookies):
        return self._send("GET", address, {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())})

    @contextmanager
    def holding_forms(self):
        """Forms wait, as on a slow line, so a second click always comes before the first one's answer."""
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()

    def _send(self, method, target, headers, body=b""):
        request = httpx2.Request(method, self._target + target, headers=headers, content=body)
        answer = self._client.handle_request(request)
        answer.request = request
        answer.read()
        return answer

    def _pass_on(self, request):
        if self.keeps_page_still and "HX-Request" in request.headers and "X-Submission" not in request.headers:
            return web.Response(status=204)
        if request.method == "POST" and "X-Preview" not in request.headers:
            self._open.wait()
            with self._in_turn:
                answer = self.answer_form(request)
        else:
            answer = self.send(request)
            if answer.headers.get("HX-Refresh") == "true":  # A page that follows a job would reload in mid-press.
                return web.Response(status=204)
        headers = [(name, value) for name, value in answer.headers.multi_items() if name not in OF_ONE_HOP]
        return web.Response(status=answer.status_code, headers=headers, body=answer.content)
