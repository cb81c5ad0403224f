"""The unmasked data that is needed to resume or replay a call. It is stored encrypted in the `sealed` column."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from agents_app.pipeline.values import Progress, Scope
from skills_app import encryption


class Waiting(Struct, omit_defaults=True):
    """What any worker needs to resume a call that is held, or that waits for its client's report."""

    user: str
    conversation: str
    context: dict[str, Any]
    traceparent: str
    arguments: dict[str, Any] | None
    time_left_s: float
    since: float
    scope: Scope | None = None
    progress: Progress | None = None
    temporary: dict[str, Any] | None = None
    """The definition of a skill that has no stored version."""
    hidden: list[str] = []
    """The values that the call's masker knew."""
    sign_in: int = 0
    credentials: dict[str, str] = {}
    tracestate: str = ""
    is_long: bool = False
    can_ask: bool = False
    """Whether the client of a long call can pass a skill's question on to its user."""


class Sealed(Struct, omit_defaults=True):
    answer: Mapping[str, Any] = {}
    """The answer as the agent got it."""
    waiting: Waiting | None = field(default=None, name="flight")
    acted: list[str] = []
    handed: bool = False
    """Whether the agent has been told to run this client-run call."""
    handed_in_chat: bool = False
    """Whether a chat reply has told it so."""
    joined: str | None = None
    """The id of the held call that this one repeated, or of its rescue. A retry gets that call's answer."""
    shows_arguments: bool = False
    """Set only in the stored form. It says that the answer's `arguments` were left out, since `waiting` has them."""

    def seal(self) -> str:
        if self.waiting and self.waiting.arguments and self.answer.get("arguments") is self.waiting.arguments:
            answer = {**self.answer, "arguments": None}
            return encryption.seal(structs.replace(self, answer=answer, shows_arguments=True))
        return encryption.seal(self)


def unseal(text: str | None) -> Sealed:
    sealed = msgspec.convert(encryption.unseal(text), Sealed) if text else Sealed()
    if sealed.shows_arguments and sealed.waiting:
        sealed.answer, sealed.shows_arguments = {**sealed.answer, "arguments": sealed.waiting.arguments}, False
    return sealed
