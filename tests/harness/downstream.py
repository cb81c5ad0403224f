"""A scripted HTTP service that records what it is sent."""

import asyncio
import inspect
import json
import socket
import threading
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Request:
    method: str
    target: str  # the path and query, exactly as sent
    path: str
    query: dict  # a MultiDict: use .getall for a repeated name
    headers: dict
    body: bytes
    raw: web.BaseRequest = field(repr=False)  # for streaming an answer, or resetting the connection

    @property
    def json(self):
        return json.loads(self.body)


class Downstream:
    """An unscripted path answers 200 {"ok": true}."""

    def __init__(self):
        self.requests = []
        self._routes = {}
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def on(self, path, answer=None, *, method=None, status=200, headers=None, delay=0):
        """Script a path ("*" is any other).

        `answer` is JSON, or bytes, or an aiohttp response, or a function of the Request, async or not, that gives one.
        """

        async def respond(request):
            await asyncio.sleep(delay)
            value = answer(request) if callable(answer) else answer
            value = await value if inspect.isawaitable(value) else value
            if isinstance(value, web.StreamResponse):
                return value
            if isinstance(value, bytes) or status == 204:
                return web.Response(body=value, status=status, headers=headers)
            return web.json_response(value, status=status, headers=headers)

        self._routes[method, path] = respond

    def executor(self, path="/", method="GET", **fields):
        """An `http` executor that calls this service, once it has a connection."""
        return {"type": "http", "connection": self.connection, "method": method, "path": path, **fields}

    def sent_to(self, path):
        return [request for request in self.requests if request.path == path]

    async def _handle(self, raw):
        request = Request(raw.method, raw.raw_path, raw.path, raw.query, raw.headers, await raw.content.read(), raw)
        self.requests.append(request)
        for key in ((raw.method, raw.path), (None, raw.path), (raw.method, "*"), (None, "*")):
            if key in self._routes:
                return await self._routes[key](request)
        return web.json_response({"ok": True})

    async def _serve(self, started):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, self._socket, backlog=4096).start()
        started.set()
        await self._stopping.wait()
        await runner.cleanup()

    def __enter__(self):
        started = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(started)], daemon=True)
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(timeout=10)
