"""Tool lists, revalidated by ETag and kept for when the server is away."""

import logging
import threading
from typing import Any

from agent_skills_client import digits
from agent_skills_client.steps import Api, Flow
from agent_skills_client.values import Refused, Scope, Unreachable

log = logging.getLogger("agent_skills_client")

KEPT_LISTS = 1024
REVALIDATE_TIMEOUT_S = 3


class Lists:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._kept: dict[tuple[str, str, str], tuple[str, bytes]] = {}  # The most recently used comes last.
        self._lock = threading.Lock()

    def get(self, format: str, scope: Scope) -> Flow[Any]:
        user, conversation = scope.get("user", ""), scope.get("conversation", "")
        slot = format, user, conversation
        query = {"format": format, "user": user, "conversation": conversation}
        kept = self._kept.get(slot)
        if kept is None:
            response = yield from self._api.send("GET", "/tools", query=query)
            return self._keep(slot, response.headers.get("ETag", ""), response.content)
        etag, body = kept
        try:
            response = yield from self._api.send(
                "GET", "/tools", query=query, headers={"If-None-Match": etag}, retry=False, timeout=REVALIDATE_TIMEOUT_S
            )
        except (Unreachable, Refused) as error:
            if isinstance(error, Refused) and error.status < 500 and error.status != 429:
                with self._lock:
                    self._kept.clear()  # A revoked key must not go on being served.
                raise
            log.warning("Using the last good list of tools. %s", error)
            return digits.loads(body)
        if response.status_code != 304:
            etag, body = response.headers.get("ETag", ""), response.content
        return self._keep(slot, etag, body)

    def _keep(self, slot: tuple[str, str, str], etag: str, body: bytes) -> Any:
        """Remember the list, and return a freshly parsed copy, which the caller may change."""
        with self._lock:
            self._kept.pop(slot, None)
            # Most users get the same list, and one copy serves them all.
            self._kept[slot] = next((kept for kept in self._kept.values() if kept == (etag, body)), (etag, body))
            if len(self._kept) > KEPT_LISTS:
                del self._kept[next(iter(self._kept))]
        return digits.loads(body)
