"""Recognises a folder from one apply to the next, whichever clone, branch or machine it comes from."""

from collections.abc import Mapping

from pydantic import Field

from agents_app.models import Folder
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.core.values.typed_input import Strict

# The marks by which a folder is recognised, strongest first. Two folders are the same if they agree in the strongest
# mark that both have. `name` comes from config.yaml.
_MARKS = ("name", "repository", "first_commit", "place")


class Checkout(Strict):
    """Where a folder is, as the command found it. Each mark ends with the folder's path within the repository."""

    repository: str = Field("", max_length=2000, description="The remote, such as git.example.com/acme/skills.")
    first_commit: str = Field("", max_length=2000)
    place: str = Field("", max_length=5000, description="The machine and the path.")
    commit: str = Field("", pattern=r"^([0-9a-f]{7,64}(-dirty)?)?$")

    def marks(self, name: str) -> dict[str, str]:
        return {mark: value for mark, value in (self.model_dump() | {"name": name}).items() if mark in _MARKS and value}


def name_of(marks: Mapping[str, str]) -> str:
    return marks.get("name") or marks.get("repository") or marks.get("place", "").partition(":")[2] or "folder"


def short_commit(commit: str) -> str:
    return commit[:7] + ("-dirty" if commit.endswith("-dirty") else "")


def matching_mark(one: Mapping[str, str], other: Mapping[str, str]) -> str | None:
    """The mark which shows that these are one folder. None if they are two."""
    deciding = next((mark for mark in _MARKS if mark in one and mark in other), None)
    return deciding if deciding and one[deciding] == other[deciding] else None


def find_folder(actor: Actor, marks: Mapping[str, str]) -> Folder | None:
    matches = []
    for folder in policy.visible_to(actor, Folder.objects.order_by("-applied_at")):
        if deciding := matching_mark(marks, folder.marks):
            matches.append((_MARKS.index(deciding), folder))
    return min(matches, key=lambda match: match[0])[1] if matches else None
