"""`subscriptions/listen`: telling a client that its own lists have changed.

Every worker already hears of each change to the store. So it compares the lists of its own listeners before and after,
and needs nothing from other workers.
"""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from mcp.server.context import ServerRequestContext
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
    ToolsListChanged,
)
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    SubscriptionFilter,
    SubscriptionsListenRequestParams,
    SubscriptionsListenResult,
)

from agents_app.background import chores
from agents_app.snapshot import credentials, folders
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from console.runtime import streams
from console.runtime.mcp import skills, tools
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Unavailable

logger = logging.getLogger(__name__)

MAX_STREAMS, MAX_STREAMS_OF_AGENT, MAX_URIS = 5000, 1000, 1000
# A change is announced this long after it was seen. The client's next list may come from any other worker, which must
# have loaded the change by then.
SETTLE_S = 0.5


class _View(NamedTuple):
    """What a client would be served. It holds only the lists and resources that the client listens to."""

    tools: list[dict[str, Any]]
    folders: dict[str, Any]
    digests: dict[str, str]


class _Listener:
    def __init__(self, caller: Caller, wanted: SubscriptionFilter) -> None:
        self.caller, self._wanted = caller, wanted
        self._bus = InMemorySubscriptionBus()
        self.stream = ListenHandler(self._bus)
        self._seen: tuple[int, int] | None = None
        self._view: _View | None = None

    async def compare(self, snapshot: Snapshot) -> None:
        """Announce what differs from the previous snapshot. The first one is only remembered."""
        if self._seen == (snapshot.epoch, snapshot.revision):
            return
        old, new = self._view, await self._view_in(snapshot)
        self._seen, self._view = (snapshot.epoch, snapshot.revision), new
        if old is None:
            return
        if old.tools != new.tools:
            await self._bus.publish(ToolsListChanged())
        if old.folders != new.folders:
            await self._bus.publish(ResourcesListChanged())
        for uri in sorted({uri for uri, _ in old.digests.items() ^ new.digests.items()}):
            await self._bus.publish(ResourceUpdated(uri))
        await asyncio.sleep(0)  # Let requests through between one listener and the next.

    async def _view_in(self, snapshot: Snapshot) -> _View:
        wanted, files = self._wanted, {}
        if wanted.resources_list_changed or wanted.resource_subscriptions:
            offered = await folders.offered(snapshot, self.caller)
            files = {name: (await folders.folder(name, tool)).files for name, tool in offered.items()}
        addresses = {uri: skills.address(uri) for uri in wanted.resource_subscriptions or ()}
        digests = {
            uri: file.digest for uri, (name, path) in addresses.items() if (file := files.get(name, {}).get(path))
        }
        listed = tools.offered(snapshot, self.caller) if wanted.tools_list_changed else []
        return _View(tools.entries(listed), files, digests)


class Listeners:
    def __init__(self) -> None:
        self._listening: set[_Listener] = set()
        self._streams: Counter[str] = Counter()
        self._watcher: asyncio.Task[None] | None = None

    async def listen(
        self, caller: Caller, context: ServerRequestContext[Any, Any], params: SubscriptionsListenRequestParams
    ) -> SubscriptionsListenResult:
        self._check_limits(caller, params.notifications)
        params.notifications.prompts_list_changed = None  # There are no prompts, so this is not acknowledged.
        listener = _Listener(caller, params.notifications)
        self._streams[caller.agent] += 1
        try:
            await listener.compare(await snapshots.fresh())
            self._listening.add(listener)
            if self._watcher is None or self._watcher.done():
                self._watcher = chores.spawn(self._watch())
            return await listener.stream(context, params)
        except Unavailable as refusal:
            raise MCPError(INTERNAL_ERROR, refusal.message) from None
        finally:
            self._listening.discard(listener)
            self._streams[caller.agent] -= 1

    def _check_limits(self, caller: Caller, wanted: SubscriptionFilter) -> None:
        if len(wanted.resource_subscriptions or ()) > MAX_URIS:
            raise MCPError(INVALID_PARAMS, f"A stream follows at most {MAX_URIS} resources.")
        if self._streams.total() >= MAX_STREAMS or self._streams[caller.agent] >= MAX_STREAMS_OF_AGENT:
            limits = f"{MAX_STREAMS} listening streams, and {MAX_STREAMS_OF_AGENT} for one agent"
            raise MCPError(INTERNAL_ERROR, f"A web worker holds at most {limits}.")

    async def _watch(self) -> None:
        while self._listening:
            # Read both at the same moment. A listener that joins during the sleep may have started from a newer
            # snapshot, and must not be compared with this older one.
            snapshot, listening = snapshots.current, list(self._listening)
            await asyncio.sleep(SETTLE_S)
            for listener in listening:
                try:
                    await _notify_or_close(listener, snapshot)
                except Exception:
                    logger.exception("A listener's lists could not be compared")
                    listener.stream.close()


async def _notify_or_close(listener: _Listener, snapshot: Snapshot) -> None:
    with suppress(Unavailable):  # It is tried again in the next round.
        if streams.closing.is_set() or not await credentials.work(snapshot, listener.caller):
            listener.stream.close()
        else:
            await listener.compare(snapshot)


listeners = Listeners()
