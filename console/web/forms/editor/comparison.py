"""The fields that differ between two definitions, under the names that the editor gives them."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _

from console.web.forms.editor.definition_form import DefinitionForm
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.values.merge import ABSENT, Clash


def compare(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[tuple[object, FieldChange]]:
    return labelled(changed_fields(before, after))


def labelled(changes: list[FieldChange]) -> list[tuple[object, FieldChange]]:
    return [(_label(change.field), change) for change in changes]


def clashing(clashes: list[Clash]) -> list[tuple[object, FieldChange]]:
    """Each clash as the change that saving would make to the other person's value."""
    changes: list[tuple[object, FieldChange]] = []
    for clash in clashes:
        field, *inside = clash.path
        theirs, mine = (None if value is ABSENT else value for value in (clash.theirs, clash.mine))
        label = f"{_label(field)} · {'.'.join(inside)}" if inside else _label(field)
        changes.append((label, FieldChange(field, theirs, mine)))
    return changes


def _label(field: str) -> object:
    names = {name: each.label for name, each in DefinitionForm.base_fields.items()}
    return (names | {"executor": _("How it runs"), "parameters": _("Parameters")}).get(field, field)
