"""The rules for improving a description: which cases the drafting may see, and when a draft has won."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any

from skills_app.core.evaluations.scoring import TOLERATED_ERRORS

DRAFTS = 3
# Each limit applies once to the skill's own cases, and once to the other cases of its agents.
MAX_STUDIED, MAX_HELD_OUT = 20, 50
# With fewer cases than this, even gaining all of them could be chance.
MIN_HELD_OUT = 6
# The most requests that one run may send to the model. A whole run needs at most 441, and the rest are for steps that
# are repeated after a worker has died.
MAX_QUESTIONS = 500

_WORD = re.compile(r"[a-z0-9](?:[a-z0-9@._-]*[a-z0-9])?")
_MIN_IDENTIFIER_CHARS = 5


class Outcome(StrEnum):
    SAVED = "saved"
    NO_WINNER = "no_winner"
    NOTHING_TO_FIX = "nothing_to_fix"
    NO_DRAFTS = "no_drafts"
    MODEL_FAILED = "model_failed"
    OUT_OF_QUESTIONS = "out_of_questions"
    LIVE_CHANGED = "live_changed"
    FAILED = "failed"


class Standing(StrEnum):
    """How a draft did against the live version."""

    BETTER = "better"
    COULD_BE_CHANCE = "could_be_chance"
    NO_BETTER = "no_better"
    STEALS = "steals"
    UNANSWERED = "unanswered"


def stable_hash(message: str) -> int:
    """A stable hash of the message, for sorting cases at random. Case, spacing and punctuation do not change it."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", message).casefold()))
    return int.from_bytes(hashlib.sha256(letters.encode()).digest()[:8])


def is_held_out(message: str) -> bool:
    """Whether a case is hidden from the drafting, and used only to judge the drafts. That holds for two in three.

    It depends only on the message, so a case that was once studied is never used for judging.
    """
    return stable_hash(message) % 3 != 0


def standing(score: dict[str, Any]) -> Standing:
    """How a draft did, from its evaluation's summary. To be better, it must gain more than chance would explain."""
    if score["stolen"]:
        return Standing.STEALS
    if score["errors"] > TOLERATED_ERRORS * (score["cases"] + score["errors"]):
        return Standing.UNANSWERED
    if score["gained"] <= score["lost"] or score["verdict"] != "passed":
        return Standing.NO_BETTER
    return Standing.BETTER if score["beyond_chance"] else Standing.COULD_BE_CHANCE


def winner(scores: Sequence[dict[str, Any]]) -> int | None:
    """The index of the best draft that beats the live version. A tie goes to the one that used the fewest tokens."""
    ranked = [
        (score["lost"] - score["gained"], score["candidate"]["tokens"], index)
        for index, score in enumerate(scores)
        if standing(score) is Standing.BETTER
    ]
    return min(ranked)[-1] if ranked else None


def identifiers(texts: Iterable[str]) -> set[str]:
    """The words that could belong to one person, such as order numbers, phone numbers and email addresses."""
    words = (word for text in texts for word in _WORD.findall(text.casefold()))
    return {word for word in words if len(word) >= _MIN_IDENTIFIER_CHARS and re.search(r"[0-9@]", word)}
