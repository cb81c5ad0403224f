"""A running skill's questions to its user. They wait in a memo, since the replies may reach any worker."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Mapping
from typing import Any

from agents_app import memos
from skills_app.core.definition.fields import MAX_TIMEOUT_S
from skills_app.core.errors import Unavailable
from skills_app.core.values.jsontext import storable
from skills_app.executors.base import Topic


class Questions:
    """The questions of one call. Its memo holds `forms` and `replies`, both by ids of the form ROUND:KEY.

    KEY is the skill's own name for the question. ROUND is random, so a reply never fits a later question.
    """

    def __init__(self, call_id: str, agent: str, user: str) -> None:
        self._topic = Topic(agent, storable(user), ("questions", call_id), MAX_TIMEOUT_S)

    @contextlib.asynccontextmanager
    async def asking(self, forms: Mapping[str, Any]) -> AsyncIterator[None]:
        this_round = secrets.token_hex(8)
        memo = {"forms": {f"{this_round}:{key}": form for key, form in forms.items()}, "replies": {}}
        try:
            await memos.update(self._topic, lambda _: memo)
            yield
        finally:
            with contextlib.suppress(Unavailable):
                await memos.update(self._topic, lambda _: None)

    async def unanswered(self) -> dict[str, Any]:
        """Return the forms that have no reply yet, by their ids."""
        memo = await memos.read(self._topic)
        return {id: form for id, form in memo["forms"].items() if id not in memo["replies"]} if memo else {}

    async def reply(self, replies: Mapping[str, Any]) -> None:
        """The first reply to each question counts. One with an unknown id is ignored."""

        def add(memo: Any) -> Any:
            if not memo:
                return memo
            return memo | {"replies": {id: replies[id] for id in memo["forms"] if id in replies} | memo["replies"]}

        await memos.update(self._topic, add)

    async def replies(self) -> dict[str, Any] | None:
        """Return the replies by the skill's own keys, or None until every question has a reply."""
        memo = await memos.read(self._topic)
        if not memo or len(memo["replies"]) < len(memo["forms"]):
            return None
        return {id.partition(":")[2]: reply for id, reply in memo["replies"].items()}
