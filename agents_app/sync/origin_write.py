"""The write that notes where a new skill was imported from, for when the skill has to wait for review."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from agents_app.models.imports import Origin
from agents_app.sync.identity import key_of
from agents_app.sync.items import Item
from skills_app.changes.writes import Batch, SkillWrite
from skills_app.core.definition.diff import FieldChange
from skills_app.models import Skill


class NoteOrigin(SkillWrite):
    kind: Literal["note_origin"] = "note_origin"
    connection: str
    original: str
    digests: dict[str, str]
    file_values: dict[str, Any]

    @classmethod
    def of(cls, item: Item) -> Self:
        connection, original = key_of(item.found)
        values = {"digests": item.digests, "file_values": item.file_values}
        return cls.parse({"skill": item.name, "connection": connection, "original": original, **values})

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        return []

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        origins = [
            Origin(skill=skill, version_id=skill.shown_id, **write.model_dump(exclude={"kind", "skill"}))
            for write in writes
            for skill in [batch.skills[write.skill]]
        ]
        Origin.objects.bulk_create(origins, batch_size=1000)
