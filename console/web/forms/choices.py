"""Sets the options of a form's choice field."""

from collections.abc import Mapping
from typing import Any, cast

from django import forms


def offer(form: forms.BaseForm, field: str, labels: Mapping[Any, Any]) -> None:
    cast(forms.ChoiceField, form.fields[field]).choices = list(labels.items())
