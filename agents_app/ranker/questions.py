"""What the ranker is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skills_app.routing.documents import Document

Kind = Literal["keyword", "hybrid"]


@dataclass(frozen=True)
class Question:
    """About one catalogue of documents. They are sent only when the ranker does not know the key."""

    key: bytes
    agent: str  # Whose past messages count. Empty for nobody's.
    hidden: Sequence[int] = ()  # The rows of versions that this caller does not get.
    documents: Sequence[Document] | None = None


@dataclass(frozen=True, kw_only=True)
class Rank(Question):
    message: str
    patient: bool = False  # Wait for the model and the embeddings.
    explain: Sequence[int] = ()  # The rows to give reasons for.


@dataclass(frozen=True, kw_only=True)
class Confusable(Question):
    limit: int


@dataclass(frozen=True)
class Reasons:
    score: float
    words: list[str]
    similarity: float | None
    examples: int
    learned: int
    moved: int  # Places gained through examples and past messages.


@dataclass(frozen=True)
class Ranking:
    ranker: Kind
    rows: Sequence[int]  # Every offered row, best first.
    matches: int  # How many of them have anything in common with the message.
    reasons: dict[int, Reasons]


@dataclass(frozen=True)
class Pairs:
    ranker: Kind
    pairs: list[tuple[float, int, int]]


@dataclass(frozen=True)
class ModelStatus:
    model: str
    state: Literal["off", "idle", "loading", "embedding", "ready", "failed"]
    waiting: int = 0  # Texts still to embed.
    error: str = ""
