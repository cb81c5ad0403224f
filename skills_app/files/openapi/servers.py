"""Which of a document's servers a connection stands for, and what each operation's path starts with."""

import re
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from skills_app.core.definition.checks import PLACEHOLDER
from skills_app.core.errors import Invalid
from skills_app.core.schema.walk import as_schema
from skills_app.core.text import Text
from skills_app.files.documents import words
from skills_app.files.found import Target

_HOST = re.compile(r"(?:[\w+.-]*:)?//([^/]*)|(?!\.)([^/]*[.:][^/]*)|\.?")


class Server(NamedTuple):
    host: str
    """Empty for a relative URL, which is on the document's own host."""
    path: str


def servers_at(*levels: dict[str, Any]) -> list[Server]:
    """The servers of the first level that lists any: the operation, then its path, then the document."""
    for level in levels:
        if isinstance(listed := level.get("servers"), list) and listed:
            return [_server(as_schema(entry)) for entry in listed]
        if "basePath" in level:
            return [Server("", _path(words(level["basePath"])))]
    return []


def _server(entry: dict[str, Any]) -> Server:
    variables = as_schema(entry.get("variables"))
    url = PLACEHOLDER.sub(
        lambda match: str(as_schema(variables.get(match[1])).get("default", "")), words(entry.get("url"))
    )
    start = _HOST.match(url)
    assert start  # The pattern matches the empty text too.
    return Server((start[1] or start[2] or "").lower(), _path(url[start.end() :]))


def _path(written: str) -> str:
    return f"/{written.strip('/')}".rstrip("/")


class Servers:
    """A connection stands for the listed server on its own host, or else for the document's first server."""

    def __init__(self, target: Target, content: dict[str, Any], operations: list[list[Server]]) -> None:
        url = urlsplit(target.url)
        self._stated, self._own = target.base_path, Server(url.netloc.lower(), _path(url.path))
        usual = Counter(servers[0] if servers else Server("", "") for servers in operations).most_common(1)
        general = servers_at(content) or [server for server, _ in usual] or [Server("", "")]
        matching = [server for servers in (general, *operations) for server in servers if server.host == self._own.host]
        self._home = next((server for server in matching if server == self._own), (matching or general)[0])
        is_general = any(server.host == self._home.host for server in general)
        self._general = general if is_general else []
        self._hosts = {self._home.host, *(("", *(server.host for server in general)) if is_general else ())}

    @property
    def added_path(self) -> str:
        """The server's path, if the connection's URL lacks one and the import states none."""
        return self._home.path if self._stated is None and not self._own.path else ""

    def base_path(self, servers: list[Server], warnings: list[str]) -> str:
        """Refuses an operation that this connection cannot reach, unless the import has stated a base path."""
        start = self._start(servers or [Server("", "")])
        if start is not None:
            return start if self._stated is None else _path(self._stated)
        server = "".join(servers[0]) if servers else "/"
        if self._stated is None:
            raise Invalid(
                Text(
                    "It is served by {server}, which this connection does not stand for. "
                    "Import it with a connection to that server, or state a base path to call it on this one.",
                    server=server,
                )
            )
        warnings.append(
            Text("The document serves it from {server}, but it is called on this connection.", server=server)
        )
        return _path(self._stated)

    def _start(self, servers: list[Server]) -> str | None:
        if self._home in servers or servers == self._general:
            return "" if self._own.path else self._home.path
        for server in (server for server in servers if server.host in self._hosts):
            if not self._own.path:
                return server.path
            for known in (self._own.path, self._home.path):
                if f"{server.path}/".startswith(f"{known}/"):
                    return server.path.removeprefix(known)
        return None
