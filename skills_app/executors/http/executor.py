"""The `http` executor: each connection has its own sockets, so a slow system cannot hold up the others."""

import asyncio
from urllib.parse import quote, urlencode

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from skills_app.connections.credentials import Credentials, proxy_for, read_bounded
from skills_app.core.connections.headers import without_parameters
from skills_app.core.definition.fields import HttpExecutor
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import LARGE_BYTES, Delivery, Failure, Job, Output
from skills_app.executors.http.request import Request, build_request
from skills_app.executors.http.response import Response, interpret
from skills_app.executors.http.sockets import NotRead, Sockets

MAX_REDIRECTS = 5
_HEADERS = CIMultiDict({"User-Agent": "agent-skills", "Accept": "application/json, */*;q=0.5"})


class HttpPool:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._connection = credentials.connection
        self._base = URL(self._connection.url)
        self._prefix = str(self._base).rstrip("/")
        self._sockets = Sockets(credentials.tls, proxy_for(self._connection.url))

    async def run(self, job: Job, executor: HttpExecutor) -> Output:
        request = build_request(job.definition, executor, job.arguments, job.files)
        request.headers["X-Call-Id"] = job.call_id
        if job.traceparent:
            request.headers["traceparent"] = job.traceparent
        response = await self._follow(request, job.delivery, job.definition.is_action)
        if len(response.content) > LARGE_BYTES:
            return await asyncio.to_thread(interpret, response, executor, self._connection, job.definition.is_action)
        return interpret(response, executor, self._connection, job.definition.is_action)

    async def check(self) -> None:
        """Few APIs serve their base URL, so any answer passes except a refused credential or a server error."""
        response, _ = await self._send(Request("GET", ""), self._base, Delivery())
        if response.status in (401, 403, 407, 500, 502, 503, 504):
            raise failures.bad_status(self._connection, response.status)

    async def close(self) -> None:
        await self._sockets.close()

    async def _follow(self, request: Request, delivery: Delivery, is_action: bool) -> Response:
        url = self._url(request.target)
        for _ in range(MAX_REDIRECTS + 1):
            response, location = await self._send(request, url, delivery, is_action)
            if location is None:
                return response
            url = self._redirected(url, location, response.status)
            if response.status in (307, 308) or (request.method in ("GET", "HEAD") and not is_action):
                delivery.sent = False
                continue
            if response.status != 303:
                # A browser would follow with a GET, but its success would not show that our request took effect.
                raise self._not_followed(response.status, location)
            return await self._see_other(request, url)
        raise failures.downstream(Text("{connection} redirects without end.", connection=self._connection.name))

    def _url(self, target: str) -> URL:
        base, (path, _, query) = self._base, target.partition("?")
        path = base.raw_path.rstrip("/") + path if path else base.raw_path
        return URL.build(scheme=base.scheme, authority=base.raw_authority, path=path, query_string=query, encoded=True)

    def _with_secret_query(self, url: URL) -> URL:
        """The connection's parameters replace any of the same name that came from an argument or a redirect."""
        secret = self._connection.query
        others = without_parameters(f"?{url.raw_query_string}", secret).removeprefix("?")
        query = "&".join(filter(None, (others, urlencode(secret, quote_via=quote))))
        return URL(f"{url.with_query(None)}?{query}", encoded=True)

    async def _see_other(self, request: Request, url: URL) -> Response:
        """Fetch the result after a 303. The request has taken effect by now, so a failure here is uncertain."""
        headers = {name: value for name, value in request.headers.items() if name != "Content-Type"}
        try:
            response, _ = await self._send(Request("GET", "", headers), url, Delivery())
            if response.status >= 300:
                raise failures.bad_status(self._connection, response.status)
        except Failure as failure:
            raise Failure(failure.error, failure.raw, uncertain=True) from None
        response.headers = CIMultiDict([("Location", str(url)), *response.headers.items()])
        return response

    def _redirected(self, url: URL, location: str, status: int) -> URL:
        try:
            target = url.join(URL(location)).with_fragment(None)
        except ValueError:
            raise self._not_followed(status, location) from None
        if not f"{target.with_query(None)}/".startswith(self._prefix + "/"):
            raise self._not_followed(status, location)
        return target

    def _not_followed(self, status: int, location: str) -> Failure:
        message = Text(
            "{connection} answered HTTP {status}, a redirect that is not followed.",
            connection=self._connection.name,
            status=status,
        )
        return failures.downstream(message, raw=f"Location: {location}", uncertain=status in (302, 303))

    async def _send(
        self, request: Request, url: URL, delivery: Delivery, is_action: bool = False, resent: bool = False
    ) -> tuple[Response, str | None]:
        """One exchange: the answer, and where it redirects to."""
        if self._connection.query:
            url = self._with_secret_query(url)
        secret_headers = await self._credentials.headers(delivery)
        headers = _HEADERS.copy()
        headers.update(request.headers)
        headers.update(secret_headers)
        try:
            async with await self._sockets.exchange(
                request.method, url, headers, request.body, delivery, watch=is_action
            ) as answer:
                content = await read_bounded(answer, self._connection)
        except NotRead:
            if resent:
                raise failures.unreachable(self._connection, "it closes each socket before the request") from None
            return await self._send(request, url, delivery, is_action, resent=True)
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError, aiohttp.InvalidURL) as error:
            raise failures.unreachable(self._connection, error) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise failures.interrupted(self._connection, error) from None
        if answer.status == 401:
            self._credentials.refused(secret_headers)
        location = answer.headers.get("Location") if answer.status in (301, 302, 303, 307, 308) else None
        content_type = answer.content_type if "Content-Type" in answer.headers else ""
        return Response(answer.status, content_type, (answer.charset or "").lower(), content, answer.headers), location
