"""Reads the answers of a system that accepts work as a job, which must then be polled until it ends."""

import re
from typing import Any
from urllib.parse import quote

from skills_app.core.calls.conditions import is_success
from skills_app.core.calls.vocabulary import Report
from skills_app.core.cel import EvaluationError
from skills_app.core.connections.bodies import read_body
from skills_app.core.connections.headers import retry_after
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.checks import PLACEHOLDER
from skills_app.core.definition.fields import Poll
from skills_app.core.text import Text
from skills_app.core.values.jsontext import as_text
from skills_app.core.values.paths import pick
from skills_app.executors import failures
from skills_app.executors.base import Failure, Pending
from skills_app.executors.http.response import Response

# Where a system sends both, `Location` is the thing that the job will make, and the other header is the job.
_JOB_HEADERS = ("Operation-Location", "Azure-AsyncOperation", "Location")
_PERCENT = re.compile(r"([0-9]{1,3}(\.[0-9]+)?) ?%?")


class JobAnswer:
    """The answer that started a job, or an answer to a poll."""

    def __init__(self, response: Response, poll: Poll, connection: UnsealedConnection) -> None:
        self._response, self._poll, self._connection = response, poll, connection
        body = read_body(response.content, response.content_type, response.charset)
        self._body, self._raw = body.value, body.text

    def job_address(self) -> str | None:
        """Return the address to poll, or None if this first answer is final. Raises `Failure` if a 202 names none."""
        status, poll = self._response.status, self._poll
        if not 200 <= status < 300 or (status != 202 and not poll.done):
            return None
        self._raise_if_failed()
        if status != 202 and self._rule_is_true(poll.done):
            return None
        headers = (self._response.headers.get(name) for name in _JOB_HEADERS)
        address = self._fill_url(poll.url) if poll.url else next(filter(None, headers), None)
        if address is None and status == 202:
            message = Text(
                "{connection} accepted a job, but did not say where it is.", connection=self._connection.name
            )
            raise failures.downstream(message, raw=self._raw, uncertain=True)
        return address

    def is_done(self) -> bool:
        """Raises `Failure` if the job failed, or if its system refuses to say how it is going."""
        self._raise_if_failed()
        status = self._response.status
        if status in (202, 408, 429) or status >= 500:
            return False
        if status >= 300:
            raise failures.bad_status(self._connection, status, raw=self._raw)
        return not self._poll.done or self._rule_is_true(self._poll.done)

    def pending(self, url: str) -> Pending:
        percent = _PERCENT.fullmatch(self._text_at(self._poll.percent_path))
        message = self._text_at(self._poll.message_path)
        report = Report(float(percent[1]), 100, message) if percent else Report(message=message) if message else None
        wait_s = retry_after(self._response.headers) or self._poll.interval_s
        return Pending(url, wait_s, report if self._response.status < 300 else None)

    def _raise_if_failed(self) -> None:
        if self._rule_is_true(self._poll.failed):
            failure = failures.reported(
                self._connection, self._text_at(self._poll.message_path) or self._raw, self._raw
            )
            raise JobFailed(failure.error, failure.raw, fault=False)

    def _rule_is_true(self, rule: str | None) -> bool:
        """A rule that cannot be evaluated counts as false, since the answer may lack its field until the job ends."""
        try:
            return bool(rule and is_success(rule, self._response.status, self._body))
        except EvaluationError:
            return False

    def _fill_url(self, template: str) -> str | None:
        values = {path: self._text_at(path) for path in PLACEHOLDER.findall(template)}
        if not all(values.values()):
            return None
        if whole := PLACEHOLDER.fullmatch(template):
            return values[whole[1]]
        below = PLACEHOLDER.sub(lambda found: quote(values[found[1]], safe=""), template)
        return f"{self._connection.url.rstrip('/')}/{below.lstrip('/')}"

    def _text_at(self, path: str | None) -> str:
        try:
            value: Any = pick(self._body, path) if path else None
        except LookupError:
            return ""
        return "" if value is None else as_text(value)


class JobFailed(Failure):
    """The system itself says that the job failed. After any other failure, the job may still take effect."""
