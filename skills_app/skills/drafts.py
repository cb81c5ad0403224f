"""A version before it is stored."""

from dataclasses import dataclass

from pydantic import Field

from skills_app.core.definition.fields import Definition
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Bundle, Skill, Version
from skills_app.skills import bundles
from skills_app.skills.bundles import Files


class Remarks(Strict):
    label: str = Field("", max_length=100)
    note: str = Field("", max_length=2000)


@dataclass(frozen=True)
class Draft:
    """What an author supplies for a new version."""

    definition: Definition
    label: str = ""
    note: str = ""
    files: Files | Bundle | None = None
    """None keeps the files of the skill's current version."""

    def __post_init__(self) -> None:
        Remarks.parse({"label": self.label, "note": self.note})

    def version(self, skill: Skill, number: int, author: str, inherited: Bundle | None = None) -> Version:
        """The row, not yet saved. It gets the `inherited` files if the draft brings none."""
        definition = self.definition
        bundle = bundles.store(self.files) if isinstance(self.files, Files) else self.files or inherited
        version = Version(
            skill=skill,
            number=number,
            # The API answers with this object, without reading the row back.
            label=storable(self.label),
            note=storable(self.note),
            author=author,
            data=definition.data(),
            bundle=bundle,
            title=definition.title,
            description=definition.description,
            kind=definition.kind,
            executor=definition.executor.type,
            group=definition.group or "",
            core=definition.core,
            tags=list(definition.tags),
            connections=definition.connections,
            steps=[step.skill for step in definition.steps],
        )
        version.definition = definition
        return version
