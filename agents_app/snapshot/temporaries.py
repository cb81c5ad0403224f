"""Temporary skills in a worker's memory. Callers decide how many there are, so each is kept as text.

A parsed and compiled skill takes about fifty times as much memory, so only the latest few are cached in that form.
"""

from typing import NamedTuple

from agents_app.snapshot.tools import Tool
from skills_app.core.caches import cached_up_to
from skills_app.core.definition.fields import Definition
from skills_app.core.values import jsontext

_PARSED_CHARS = 1024 * 1024


class Temporary(NamedTuple):
    text: str
    expires: float

    @property
    def tool(self) -> Tool:
        return _tool_of(self.text)


@cached_up_to(_PARSED_CHARS)
def _tool_of(text: str) -> Tool:
    return Tool(Definition.model_validate(jsontext.reread(text)))
