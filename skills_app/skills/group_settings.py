"""A group's fields. When a message has one of a group's keywords, the group's skills are offered to the model."""

from typing import Annotated

from pydantic import AfterValidator, Field

from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.core.values.typed_input import Strict
from skills_app.core.values.words import phrase


def _check_keywords(keywords: list[str]) -> list[str]:
    kept = list(dict.fromkeys(filter(None, (storable(keyword.strip()) for keyword in keywords))))
    for keyword in kept:
        if len(keyword) > 100 or not phrase(keyword).strip():
            raise ValueError(Text("A keyword has letters or digits, and at most 100 characters."))
    return kept


def _in_order(names: list[str]) -> list[str]:
    return sorted(set(names))


class GroupSettings(Strict):
    description: str = Field("", max_length=2000)
    keywords: Annotated[list[str], Field(max_length=200), AfterValidator(_check_keywords)] = []
    agents: Annotated[list[str], AfterValidator(_in_order)] = Field(
        [], max_length=1000, description="These agents may call whichever skills are in the group, now or later."
    )


class GroupSummary(GroupSettings):
    name: str = Field(min_length=1, max_length=100)
    team: str = DEFAULT_TEAM
    skills: int = 0
