"""An agent's skills as a table with one row for each version. It is built once, and every selection reuses it."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary

from agents_app.routing.index.documents import Document, document_of
from agents_app.routing.ranker import client
from agents_app.routing.ranker.questions import Rank, Ranking
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.values.jsontext import storable
from skills_app.core.values.tokens import estimate_tokens
from skills_app.core.values.words import phrase

MESSAGE_CHARS = 4000
KEPT_TABLES = 256

_documents: WeakKeyDictionary[Tool, tuple[Document, bytes]] = WeakKeyDictionary()
_tables: dict[str, tuple[object, "SkillTable"]] = {}
_building = threading.Lock()
_tokens: WeakKeyDictionary[Tool, dict[str, int]] = WeakKeyDictionary()
_keyword = lru_cache(maxsize=50_000)(phrase)


class SkillTable:
    """A skill in a rollout has two rows, so that all of an agent's users can share one index in the ranker."""

    def __init__(self, tools: Sequence[Tool], varying: Sequence[str] = ()) -> None:
        """`varying` names the skills whose version, if any, depends on the caller."""
        self.tools, self.varying = tools, varying
        self.names = [tool.name for tool in tools]
        described = [_document_and_digest(tool) for tool in tools]
        self.documents = [document for document, _ in described]
        self.key = blake2b(b"".join([digest for _, digest in described]), digest_size=16).digest()
        self.core = [row for row, tool in enumerate(tools) if tool.definition.core]
        self.by_name = _rows_by([name] for name in self.names)
        self.by_group = _rows_by(filter(None, [tool.definition.group]) for tool in tools)
        self.by_tag = _rows_by(tool.definition.tags for tool in tools)

    def available_to(self, snapshot: Snapshot, caller: Caller) -> "Available":
        hidden = set()
        for name in self.varying:
            served = snapshot.serves(caller, snapshot.skills[name])
            hidden |= {row for row in self.by_name[name] if self.tools[row] is not served}
        return Available(self, hidden, caller.agent)


@dataclass(frozen=True)
class Available:
    """The table as one caller sees it: of a skill in a rollout, only the version that this caller is served."""

    table: SkillTable
    hidden: Collection[int] = ()
    agent: str = ""  # The agent whose past messages count as examples.

    def __len__(self) -> int:
        return len(self.table.tools) - len(self.hidden)

    def row(self, name: str) -> int | None:
        return next((row for row in self.table.by_name.get(name, ()) if row not in self.hidden), None)

    def tool(self, name: str) -> Tool:
        return self.tools(self.table.by_name[name])[0]

    def tools(self, rows: Iterable[int]) -> list[Tool]:
        return [self.table.tools[row] for row in rows if row not in self.hidden]

    def members(self, groups: Iterable[str], tags: Iterable[str]) -> set[str]:
        """The names of the skills that are in any of these groups or have any of these tags."""
        rows = [self.table.by_group.get(group, ()) for group in set(groups)]
        rows += [self.table.by_tag.get(tag, ()) for tag in set(tags)]
        return {tool.name for members in rows for tool in self.tools(members)}

    def triggered(self, keywords: Mapping[str, Sequence[str]], message: str) -> dict[str, str]:
        """The groups that have a keyword in the message, each with that keyword."""
        groups = [group for group in keywords if group in self.table.by_group]
        text = phrase(_clipped(message)) if groups else ""
        return {group: word for group in groups for word in keywords[group] if _keyword(word) in text}

    def rank(self, message: str, **options: Any) -> Ranking:
        """Ask the ranker, and block until it answers. `options` are further fields of `Rank`."""
        if not self:
            return Ranking("keyword", [], 0, {})
        question = Rank(self.table.key, self.agent, list(self.hidden), message=_clipped(message), **options)
        ranking: Ranking = client.ask(question, self.table.documents)
        return ranking


def table_of(snapshot: Snapshot, agent: str) -> SkillTable:
    """The agent's table. It is rebuilt only when a changed skill gives the snapshot a new `skills_by_entry`."""
    with _building:
        built_from, table = _tables.pop(agent, (None, None))
        if table is None or built_from is not snapshot.skills_by_entry:
            skills = snapshot.granted(agent)
            tools = [tool for skill in skills for tool in skill.tools]
            table = SkillTable(tools, [skill.name for skill in skills if skill.varies])
        _tables[agent] = snapshot.skills_by_entry, table
        if len(_tables) > KEPT_TABLES:
            del _tables[next(iter(_tables))]
    return table


def tokens_of(tool: Tool, format: str = "openai") -> int:
    known = _tokens.setdefault(tool, {})
    if format not in known:
        known[format] = estimate_tokens(tool.rendered(format).decode())
    return known[format]


def _document_and_digest(tool: Tool) -> tuple[Document, bytes]:
    if (known := _documents.get(tool)) is None:
        document = document_of(tool.definition)
        known = _documents[tool] = document, document.digest()
    return known


def _rows_by(labels: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, row_labels in enumerate(labels):
        for label in row_labels:
            rows[label].append(row)
    return dict(rows)


def _clipped(message: str) -> str:
    """Keep the start and the end of a long message: users put their request before or after the text they paste."""
    message = message.strip()
    if len(message) > MESSAGE_CHARS:
        message = f"{message[: MESSAGE_CHARS // 2]} {message[-MESSAGE_CHARS // 2 :]}"
    return storable(message)  # It is encoded as UTF-8 for the model, which a lone surrogate would break.
