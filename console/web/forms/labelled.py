"""Form fields made from a typed definition, such as a connection's."""

from typing import Literal, get_args, get_origin

from django import forms
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from console.shared.wording import translate
from console.web.forms.fields import TextField, line, number, textarea
from skills_app.core.values.label import Label


def fields_of(definition: type[BaseModel]) -> dict[str, forms.Field]:
    """A form field for each field that has a `Label`, in the reader's language. The service checks the values."""
    return {
        name: _form_field(field, label)
        for name, field in definition.model_fields.items()
        for label in field.metadata
        if isinstance(label, Label)
    }


def _form_field(field: FieldInfo, label: Label) -> forms.Field:
    title, help_text = translate(label.title), translate(label.help)
    if field.annotation is bool:
        return forms.BooleanField(label=title, help_text=help_text, required=False)
    if field.annotation == int | None:
        return number(title, help_text, label.example)
    if get_origin(field.annotation) is Literal:
        choices = [(value, value) for value in get_args(field.annotation)]
        return forms.ChoiceField(label=title, help_text=help_text, choices=choices)
    if label.lines > 1:
        widget = textarea(label.lines, mono=label.code, placeholder=label.example)
        return TextField(label=title, help_text=help_text, required=field.is_required(), widget=widget)
    return line(title, help_text, label.example, mono=label.code, required=field.is_required())
