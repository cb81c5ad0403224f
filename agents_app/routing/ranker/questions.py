"""What the ranker is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agents_app.routing.index.documents import Document

CONNECTION_PREFIX = "connection:"  # As in AGENT_SKILLS_EMBEDDINGS=connection:NAME/MODEL.

Kind = Literal["keyword", "hybrid"]  # Ranked by words alone, or by words and meaning.


@dataclass(frozen=True)
class Question:
    """A question about a list of documents, one for each version of a skill. A row is a position in that list."""

    key: bytes  # A digest of the documents.
    agent: str  # The agent whose past messages count as examples. Empty to use none.
    hidden: Sequence[int] = ()  # The rows of versions that this caller is not served.
    documents: Sequence[Document] | None = None  # Sent only when the ranker does not know the key.


@dataclass(frozen=True, kw_only=True)
class Rank(Question):
    """Which rows suit this message best?"""

    message: str
    wait_for_model: bool = False  # Otherwise keywords answer until the model is loaded and the skills are embedded.
    explain: Sequence[int] = ()  # The rows to give reasons for.


@dataclass(frozen=True, kw_only=True)
class Confusable(Question):
    """Which rows read most alike?"""

    limit: int


@dataclass(frozen=True)
class Reasons:
    score: float
    words: list[str]  # The words that the message and the skill share.
    similarity: float | None  # The cosine of their embeddings.
    examples: int  # How many examples the definition has.
    learned: int  # How many past messages count as further examples.
    moved: int  # Places gained through examples and past messages.


@dataclass(frozen=True)
class Ranking:
    ranker: Kind
    rows: Sequence[int]  # Every row that is not hidden, best first.
    matches: int  # How many of them have anything in common with the message.
    reasons: dict[int, Reasons]


@dataclass(frozen=True)
class Pairs:
    ranker: Kind
    pairs: list[tuple[float, int, int]]  # A similarity and two rows, the most alike first.


@dataclass(frozen=True)
class ModelStatus:
    model: str
    state: Literal["off", "unsupported", "idle", "loading", "embedding", "ready", "failed"]
    waiting: int = 0  # Texts still to embed.
    error: str = ""
