"""Django cancels a GET whose client has gone, while its view still runs in a thread."""

import asyncio
import threading

from django.conf import settings

from console.asgi import application
from skills_app.accounts import sign_in
from tests.harness.clients import expect


def test_they_give_their_database_connections_back(server, api, monkeypatch):
    recognise, in_view, client_left = sign_in.recognise_token, threading.Event(), threading.Event()

    def recognise_slowly(secret):
        token = recognise(secret)
        in_view.set()
        client_left.wait(30)
        return token

    async def abandon():
        messages = [{"type": "http.request"}]

        async def receive():
            if messages:
                return messages.pop()
            await asyncio.to_thread(in_view.wait, 30)
            asyncio.get_running_loop().call_later(0.01, client_left.set)
            return {"type": "http.disconnect"}

        async def send(message):
            pass

        headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {api.token}".encode())]
        await application({"type": "http", "method": "GET", "path": "/api/v1/teams", "headers": headers}, receive, send)

    monkeypatch.setattr(sign_in, "recognise_token", recognise_slowly)
    for _ in range(settings.DATABASES["default"]["OPTIONS"]["pool"]["max_size"] + 1):
        in_view.clear()
        client_left.clear()
        server.portal.call(abandon)
        assert in_view.is_set()
    expect(api.get("/teams"))
