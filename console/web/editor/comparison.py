"""The fields that differ between two definitions, under the names that the editor gives them."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _

from console.web.editor.definition_form import DefinitionForm
from skills_app.core.diff import FieldChange, changed_fields


def compare(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[tuple[object, FieldChange]]:
    names = {name: field.label for name, field in DefinitionForm.base_fields.items()}
    names |= {"executor": _("How it runs"), "parameters": _("Parameters")}
    return [(names.get(change.field, change.field), change) for change in changed_fields(before, after)]
