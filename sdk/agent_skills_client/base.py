"""What the sync and async clients share: their settings, their local functions, and a few small requests."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, Unpack, overload
from urllib.parse import quote

from agent_skills_client.calls import Calls
from agent_skills_client.lists import Lists
from agent_skills_client.registration import declare
from agent_skills_client.steps import Api, Flow
from agent_skills_client.values import Confirm, Handler, Scope

F = TypeVar("F", bound=Handler)


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        token: str | None = None,
        confirm: Confirm | None = None,
        timeout: float = 120,
        retries: int = 4,
        **scope: Unpack[Scope],
    ) -> None:
        """`url`, `key` and `token` default to AGENT_SKILLS_URL, AGENT_SKILLS_KEY and AGENT_SKILLS_TOKEN.

        `key` is the agent's. `token`, a management token, is needed only for `register_skill` to create skills.
        `user`, `conversation`, `context` and `credentials` given here apply to every request that gives none.
        """
        url = (url or os.environ.get("AGENT_SKILLS_URL") or "http://127.0.0.1:8000").strip().rstrip("/")
        url = url.removesuffix("/runtime/v1")
        key = (key or os.environ.get("AGENT_SKILLS_KEY", "")).strip()
        token = (token or os.environ.get("AGENT_SKILLS_TOKEN", "")).strip()
        if not url.startswith(("http://", "https://")):
            raise ValueError("The server's URL starts with http:// or https://.")
        if not key:
            raise ValueError("Pass the agent's key, or set AGENT_SKILLS_KEY.")
        self._runtime = Api(f"{url}/runtime/v1", key, timeout, retries)
        self._management = Api(f"{url}/api/v1", token, timeout, retries) if token else None
        self._handlers: dict[str, Handler] = {}
        self._lists = Lists(self._runtime)
        self._calls = Calls(self._runtime, self._handlers, confirm)
        self._defaults: Scope = {}
        self._defaults = self._scope(scope)

    @overload
    def skill(self, name: str, /) -> Callable[[F], F]: ...
    @overload
    def skill(self, function: F, /) -> F: ...
    def skill(self, target: Any, /) -> Any:
        """A decorator: this function runs the client-run skill of its own name, or of the name given."""

        def register(function: F) -> F:
            self._handlers[target if isinstance(target, str) else function.__name__] = function
            return function

        return register if isinstance(target, str) else register(target)

    def _scope(self, scope: Scope) -> Scope:
        if unknown := scope.keys() - Scope.__annotations__.keys():
            raise TypeError(f"Unexpected keyword argument {min(unknown)!r}.")
        given: Any = {name: value for name, value in scope.items() if value is not None}
        given |= {name: str(given[name]) for name in ("user", "conversation") if name in given}
        return self._defaults | given

    def _select(
        self,
        message: str,
        limit: int | None,
        groups: Sequence[str],
        tags: Sequence[str],
        max_tokens: int | None,
        format: str,
        scope: Scope,
    ) -> Flow[Any]:
        options = {"limit": limit, "groups": groups or None, "tags": tags or None, "max_tokens": max_tokens}
        asked = {"message": message, "format": format, **options, **self._scope(scope)}
        asked |= {"context": None, "credentials": None}
        body = {name: value for name, value in asked.items() if value is not None}
        return (yield from self._runtime.fetch("POST", "/tools/select", body))["tools"]

    def _register(
        self, name: str, description: str, parameters: Mapping[str, Any], handler: Handler, fields: Mapping[str, Any]
    ) -> Flow[None]:
        if self._management:
            definition = {"name": name, "description": description, "parameters": parameters, **fields}
            yield from declare(self._runtime, self._management, definition)
        self._handlers[name] = handler

    def _add_temporary(self, conversation: str, definition: Mapping[str, Any], ttl_s: int) -> Flow[None]:
        path = f"/conversations/{quote(str(conversation), safe='')}/skills"
        yield from self._runtime.send("POST", path, {**definition, "ttl_s": ttl_s})
