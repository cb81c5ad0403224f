"""Chooses a model from a connection's own list, for a prompt skill that names none. Providers retire names."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from skills_app.connections.openai_api import model_failures
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.executors import failures

if TYPE_CHECKING:
    from openai import AsyncOpenAI

# The list of models does not say what each one does or costs, so that is guessed from its name.
_NOT_FOR_TEXT = re.compile(
    r"embed|rerank|bge-|moderation|guard|whisper|tts|asr|audio|speech|transcribe|realtime|live|translate|-mt-"
    r"|image|dall-e|imagen|video|sora|veo|ocr|search|computer-use|davinci|babbage"
)
_SMALL = re.compile(r"\b(flash|mini|small|haiku)\b")


async def default_model(client: AsyncOpenAI, connection: UnsealedConnection) -> str:
    """The newest of the small text models, or else of all text models. Raises `Failure`."""
    with model_failures(connection):
        answer = jsontext.loads(await client.get("/models", cast_to=str))
    listed = answer.get("data") if isinstance(answer, dict) else answer
    created = {
        str(model["id"]): model["created"] if isinstance(model.get("created"), int) else 0
        for model in (listed if isinstance(listed, list) else [])
        if isinstance(model, dict) and model.get("id") and not _NOT_FOR_TEXT.search(str(model["id"]).lower())
    }
    if not created:
        message = Text("{connection} lists no model for text. Name a model in the skill.", connection=connection.name)
        raise failures.executor(message)
    return max(created, key=lambda name: (_SMALL.search(name.lower()) is not None, created[name]))
