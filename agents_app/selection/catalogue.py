"""An agent's skills, laid out once so that each selection does little work."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary

from agents_app.ranker import client
from agents_app.ranker.questions import Rank, Ranking
from agents_app.snapshot import SkillState, Snapshot
from agents_app.tools import Tool
from skills_app.core.call import Caller
from skills_app.core.jsontext import storable
from skills_app.core.tokens import estimate_tokens
from skills_app.routing.documents import Document, document_of
from skills_app.routing.words import phrase

MESSAGE_CHARS = 4000
KEPT_CATALOGUES = 256

_documents: WeakKeyDictionary[Tool, tuple[Document, bytes]] = WeakKeyDictionary()
_catalogues: dict[str, tuple[object, "Catalogue"]] = {}
_building = threading.Lock()
_keyword = lru_cache(maxsize=50_000)(phrase)


class Catalogue:
    """Both versions of a skill in a rollout have a row, so that all of an agent's users share one index."""

    def __init__(self, tools: Sequence[Tool], rollouts: Sequence[SkillState] = ()) -> None:
        self.tools, self.rollouts = tools, rollouts
        self.names = [tool.name for tool in tools]
        described = [_described(tool) for tool in tools]
        self.documents = [document for document, _ in described]
        self.key = blake2b(b"".join([digest for _, digest in described]), digest_size=16).digest()
        self.core = [row for row, tool in enumerate(tools) if tool.definition.core]
        self.by_name = _rows_by([name] for name in self.names)
        self.by_group = _rows_by(filter(None, [tool.definition.group]) for tool in tools)
        self.by_tag = _rows_by(tool.definition.tags for tool in tools)

    def offer(self, caller: Caller) -> "Offer":
        hidden = set()
        for skill in self.rollouts:
            served = skill.choose(caller).tool
            hidden |= {row for row in self.by_name[skill.name] if self.tools[row] is not served}
        return Offer(self, hidden, caller.agent)


@dataclass(frozen=True)
class Offer:
    """A catalogue without the versions that one caller does not get."""

    catalogue: Catalogue
    hidden: Collection[int] = ()
    agent: str = ""  # Whose history counts.

    def __len__(self) -> int:
        return len(self.catalogue.tools) - len(self.hidden)

    def row(self, name: str) -> int | None:
        return next((row for row in self.catalogue.by_name.get(name, ()) if row not in self.hidden), None)

    def tool(self, name: str) -> Tool:
        return self.tools(self.catalogue.by_name[name])[0]

    def tools(self, rows: Iterable[int]) -> list[Tool]:
        return [self.catalogue.tools[row] for row in rows if row not in self.hidden]

    def members(self, groups: Iterable[str], tags: Iterable[str]) -> set[str]:
        rows = [self.catalogue.by_group.get(group, ()) for group in set(groups)]
        rows += [self.catalogue.by_tag.get(tag, ()) for tag in set(tags)]
        return {tool.name for some in rows for tool in self.tools(some)}

    def triggered(self, keywords: Mapping[str, Sequence[str]], message: str) -> dict[str, str]:
        """The groups that the message triggers, each with the keyword that did it."""
        groups = [group for group in keywords if group in self.catalogue.by_group]
        said = phrase(_clipped(message)) if groups else ""
        return {group: word for group in groups for word in keywords[group] if _keyword(word) in said}

    def rank(self, message: str, **options: Any) -> Ranking:
        """Blocks until the ranker answers."""
        if not self:
            return Ranking("keyword", [], 0, {})
        question = Rank(self.catalogue.key, self.agent, list(self.hidden), message=_clipped(message), **options)
        ranking: Ranking = client.ask(question, self.catalogue.documents)
        return ranking


def catalogue_of(snapshot: Snapshot, agent: str) -> Catalogue:
    """A snapshot keeps its predecessor's `grants` unless a skill changed, and the catalogue stays with them."""
    with _building:
        grants, catalogue = _catalogues.pop(agent, (None, None))
        if catalogue is None or grants is not snapshot.grants:
            skills = snapshot.granted(agent)
            tools = [tool for skill in skills for tool in skill.tools]
            catalogue = Catalogue(tools, [skill for skill in skills if skill.candidate])
        _catalogues[agent] = snapshot.grants, catalogue
        if len(_catalogues) > KEPT_CATALOGUES:
            del _catalogues[next(iter(_catalogues))]
    return catalogue


@lru_cache(maxsize=20_000)
def tokens_of(tool: Tool, format: str = "openai") -> int:
    return estimate_tokens(tool.rendered(format).decode())


def _described(tool: Tool) -> tuple[Document, bytes]:
    if (known := _documents.get(tool)) is None:
        document = document_of(tool.definition)
        known = _documents[tool] = document, document.digest()
    return known


def _rows_by(labels: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, some in enumerate(labels):
        for label in some:
            rows[label].append(row)
    return dict(rows)


def _clipped(message: str) -> str:
    """Both ends of a long message, since the request comes before or after what was pasted."""
    message = message.strip()
    if len(message) > MESSAGE_CHARS:
        message = f"{message[: MESSAGE_CHARS // 2]} {message[-MESSAGE_CHARS // 2 :]}"
    return storable(message)
