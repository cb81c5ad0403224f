import httpx2
import pytest
from aiohttp import web

from agent_skills_client import Client
from tests.harness.downstream import Downstream


class Proxy(Downstream):
    """Stands before the server. `lose(path)` drops the next answer there, after the server has acted."""

    def __init__(self, target):
        super().__init__()
        self.target, self.down, self.statuses, self._losses = target, lambda path: False, [], []
        self.on("*", self._forward)

    def lose(self, ending):
        self._losses.append(ending)

    async def _forward(self, request):
        if self.down(request.path):
            return web.Response(status=502, text="Bad Gateway")
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as client:
            answer = await client.request(
                request.method, self.target + request.target, headers=headers, content=request.body
            )
        self.statuses.append(answer.status_code)
        if self._losses and request.path.endswith(self._losses[0]):
            del self._losses[0]
            request.raw.transport.abort()
        kept = {name: value for name, value in answer.headers.items() if name in ("etag", "content-type")}
        return web.Response(status=answer.status_code, body=answer.content, headers=kept)


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as proxy:
        yield proxy


@pytest.fixture
def connect(server, agent, cleanup):
    return lambda url=server.url, **options: cleanup.enter_context(Client(url, agent.key, **options))


@pytest.fixture
def client(connect):
    return connect()
