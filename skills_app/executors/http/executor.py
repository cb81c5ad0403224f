"""The `http` executor: each connection has its own sockets, so a slow system cannot hold up the others."""

import asyncio
from urllib.parse import quote, urlencode

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from skills_app.connections.credentials import Credentials, proxy_for, read_bounded
from skills_app.core.connections.headers import without_parameters
from skills_app.core.definition.fields import HttpExecutor, Poll
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import LARGE_BYTES, Delivery, Failure, Job, Output, Pending
from skills_app.executors.http.jobs import JobAnswer
from skills_app.executors.http.request import Request, build_request
from skills_app.executors.http.response import Response, interpret
from skills_app.executors.http.sockets import NotRead, Sockets
from skills_app.offload import threads

MAX_REDIRECTS = 5
_POLL_TIMEOUT_S = 60


class HttpPool:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._connection = credentials.connection
        self._base = URL(self._connection.url)
        self._prefix = str(self._base).rstrip("/")
        self._sockets = Sockets(credentials.tls, proxy_for(self._connection.url))

    async def run(self, job: Job, executor: HttpExecutor) -> Output:
        """Raises `Pending` while the system works on a job that the skill polls."""
        if job.url and executor.poll:
            response = await self._poll(job, executor.poll)
        else:
            parts = job.definition, executor, job.arguments, job.files
            if job.is_heavy or job.files:
                request = _with_call_headers(await threads.in_thread(job.caller.agent, build_request, *parts), job)
                job.delivery.waited = True
            else:
                request = _with_call_headers(build_request(*parts), job)
            url = self._url(request.target)
            response, url = await self._follow(request, url, job.delivery, job.definition.is_action)
            if executor.poll:
                answer = await self._job_answer(job, response, executor.poll)
                if address := answer.job_address():
                    raise answer.pending(str(self._job_url(url, address)))
        if len(response.content) > LARGE_BYTES:
            return await threads.in_thread(
                job.caller.agent, interpret, response, executor, self._connection, job.definition.is_action
            )
        return interpret(response, executor, self._connection, job.definition.is_action)

    async def cancel(self, job: Job) -> None:
        await self._send_to_job(job, "DELETE")

    async def check(self) -> None:
        """Few APIs serve their base URL, so any answer passes except a refused credential or a server error."""
        response, _ = await self._send(Request("GET", ""), self._base, Delivery())
        # A connection that acts as the user is checked without a token, so a 401 or a 403 is expected from it.
        is_refused = response.status in (401, 403) and self._connection.auth == "shared"
        if is_refused or response.status in (407, 500, 502, 503, 504):
            raise failures.bad_status(self._connection, response.status)

    async def close(self) -> None:
        await self._sockets.close()

    async def _poll(self, job: Job, poll: Poll) -> Response:
        """Return the job's result, or raise `Pending`. A 302 or 303 leads to the result. Other redirects move a job."""
        response, location = await self._send_to_job(job, "GET")
        if location is None:
            answer = await self._job_answer(job, response, poll)
            if answer.is_done():
                return response
            raise answer.pending(job.url)
        url = self._job_url(URL(job.url, encoded=True), location)
        if response.status not in (302, 303):
            raise Pending(str(url), poll.interval_s)
        request = _with_call_headers(Request("GET", ""), job)
        response, _ = await self._follow(request, url, job.delivery, is_action=False)
        return response

    async def _send_to_job(self, job: Job, method: str) -> tuple[Response, str | None]:
        url = URL(job.url, encoded=True)
        if not self._is_under_base_url(url):
            raise self._job_elsewhere(job.url)
        try:
            async with asyncio.timeout(_POLL_TIMEOUT_S):
                response, location = await self._send(_with_call_headers(Request(method, ""), job), url, job.delivery)
        except TimeoutError:
            raise failures.interrupted(self._connection, f"no answer within {_POLL_TIMEOUT_S} s") from None
        if response.status == 401:  # With OAuth this is transient, and the next poll has a new token.
            raise failures.bad_status(self._connection, response.status)
        return response, location

    async def _job_answer(self, job: Job, response: Response, poll: Poll) -> JobAnswer:
        if len(response.content) > LARGE_BYTES:
            return await threads.in_thread(job.caller.agent, JobAnswer, response, poll, self._connection)
        return JobAnswer(response, poll, self._connection)

    def _job_url(self, base: URL, address: str) -> URL:
        try:
            return self._redirected(base, address, 202)
        except Failure:
            raise self._job_elsewhere(address) from None

    def _job_elsewhere(self, address: str) -> Failure:
        message = Text(
            "{connection} keeps the job at an address outside the connection, which is not polled.",
            connection=self._connection.name,
        )
        return failures.downstream(message, raw=f"Location: {address}", uncertain=True)

    async def _follow(self, request: Request, url: URL, delivery: Delivery, is_action: bool) -> tuple[Response, URL]:
        """Send the request and follow its redirects. Returns the last answer, and the URL that gave it."""
        for _ in range(MAX_REDIRECTS + 1):
            response, location = await self._send(request, url, delivery, is_action)
            if location is None:
                return response, url
            url = self._redirected(url, location, response.status)
            if response.status in (307, 308) or (request.method in ("GET", "HEAD") and not is_action):
                delivery.sent = False
                continue
            if response.status != 303:
                # A browser would follow with a GET, but its success would not show that our request took effect.
                raise self._not_followed(response.status, location)
            return await self._see_other(request, url), url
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
        if not self._is_under_base_url(target):
            raise self._not_followed(status, location)
        return target

    def _is_under_base_url(self, url: URL) -> bool:
        return f"{url.with_query(None)}/".startswith(self._prefix + "/")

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
        """Send one request. Returns the answer, and the address to which it redirects, if any."""
        if self._connection.query:
            url = self._with_secret_query(url)
        secret_headers = await self._credentials.headers(delivery)
        headers = CIMultiDict(request.headers)
        headers.update(secret_headers)
        if self._connection.auth != "shared" and "Authorization" in request.headers:
            headers["Authorization"] = request.headers["Authorization"]  # The user's token, and never a stored one.
        try:
            answer = await self._sockets.exchange(request.method, url, headers, request.body, delivery, is_action)
            try:
                content = await read_bounded(answer, self._connection, delivery.room)
            finally:
                if answer.connection:
                    answer.close()
        except NotRead:
            if resent:
                raise failures.unreachable(self._connection, "it closes each socket before the request") from None
            return await self._send(request, url, delivery, is_action, resent=True)
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError, aiohttp.InvalidURL) as error:
            raise failures.unreachable(self._connection, error) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise failures.interrupted(self._connection, error) from None
        delivery.http_status = answer.status
        if answer.status == 401:
            self._credentials.refused(secret_headers)
        location = answer.headers.get("Location") if answer.status in (301, 302, 303, 307, 308) else None
        content_type = answer.content_type if "Content-Type" in answer.headers else ""
        return Response(answer.status, content_type, (answer.charset or "").lower(), content, answer.headers), location


def _with_call_headers(request: Request, job: Job) -> Request:
    """Add the call's id, the user's own token and the trace context to the request."""
    request.headers["X-Call-Id"] = job.call_id
    for bearer in job.bearers.values():  # An HTTP skill has one connection.
        request.headers["Authorization"] = f"Bearer {bearer.token}"
    if job.trace.parent:
        request.headers.update(job.trace.headers())
    return request
