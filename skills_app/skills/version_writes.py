"""The writes of a change set that carry a new version."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import PlainSerializer, PlainValidator

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.writes import Batch, SkillWrite
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.definition.fields import Definition
from skills_app.core.text import Text
from skills_app.core.values.user_files import Executable, with_mode
from skills_app.models import Skill
from skills_app.skills.bundles import Files
from skills_app.skills.drafts import Draft
from skills_app.skills.editing import add_versions

CODE_REFUSED = Text(
    "It has an executor.py. Code enters only through agent-skills import or apply on the server, "
    "or with an admin's token if the server has AGENT_SKILLS_REMOTE_CODE=on."
)
_MAX_SHOWN_BYTES = 100_000


def _files_as_json(files: Files) -> dict[str, Any]:
    contents = {path: b64encode(content).decode() for path, content in files.contents.items()}
    executable = [path for path, content in files.contents.items() if isinstance(content, Executable)]
    return {"contents": contents, "is_code": files.is_code, "executable": executable}


def _files_from_json(value: Any) -> Files:
    if isinstance(value, Files):
        return value
    executable = value.get("executable", ())
    contents = {path: with_mode(b64decode(content), path in executable) for path, content in value["contents"].items()}
    return Files(contents, value["is_code"])


class VersionWrite(SkillWrite):
    """Holds a `Draft` in a form that can be stored."""

    definition: Annotated[Definition, PlainSerializer(Definition.data)]
    label: str = ""
    note: str = ""
    files: Annotated[Files, PlainValidator(_files_from_json), PlainSerializer(_files_as_json)] | None = None
    """None keeps the files of the skill's current version."""

    @classmethod
    def of(cls, draft: Draft, **fields: Any) -> Self:
        assert draft.files is None or isinstance(draft.files, Files)
        definition, label, note, files = draft.definition, draft.label, draft.note, draft.files
        return cls(skill=definition.name, definition=definition, label=label, note=note, files=files, **fields)

    def draft_by(self, actor: Actor) -> Draft:
        """Refuses code from an actor who may not add any, whoever made the change set."""
        if self.files and self.files.is_code:
            policy.require(actor, Verb.ADD_CODE, Thing.SKILL)
        return Draft(self.definition, self.label, self.note, self.files)

    def shown(self, label_if_none: str = "") -> dict[str, Any]:
        """The version's side of a diff."""
        files = shown_files(self.files.contents if self.files else {})
        return self.definition.data() | {"label": self.label or label_if_none} | files


class AddVersion(VersionWrite):
    """Store a version of an existing skill, without serving it."""

    kind: Literal["add_version"] = "add_version"

    related = ("live", "shown__bundle")

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        current = skills[self.skill].current
        files = current.bundle.contents() if self.files and current.bundle else {}
        return changed_fields(current.data | {"label": current.label} | shown_files(files), self.shown(current.label))

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        drafts = {batch.skills[write.skill]: write.draft_by(batch.edit.actor) for write in writes}
        add_versions(batch.edit, drafts, batch.references)


def shown_files(contents: Mapping[str, bytes]) -> dict[str, str]:
    shown = {f"file {path}": _text_or_summary(content) for path, content in contents.items()}
    executable = sorted(path for path, content in contents.items() if isinstance(content, Executable))
    return shown | ({"executable files": ", ".join(executable)} if executable else {})


def _text_or_summary(content: bytes) -> str:
    if len(content) > _MAX_SHOWN_BYTES or b"\0" in content:
        return f"{len(content):,} bytes, sha256 {hashlib.sha256(content).hexdigest()[:12]}"
    return content.decode(errors="replace")
