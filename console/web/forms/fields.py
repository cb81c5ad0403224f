"""Form fields for what operators type, and the way a service's refusal reaches a form."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.shared.wording import translate
from skills_app.core.errors import Forbidden, Refusal
from skills_app.core.values import jsontext


def explain(refusal: Refusal) -> str:
    """A refusal's cause and its advice as one text, in the reader's language."""
    if refusal.fields:
        return " ".join(translate(text) for texts in refusal.fields.values() for text in texts)
    # The default advice of a refusal's class is written for programs that call the API, so a page leaves it out.
    advice = "" if refusal.action is type(refusal).action else translate(refusal.action)
    return f"{translate(refusal.message)} {advice}".strip()


def refuse(form: forms.BaseForm, refusal: Refusal) -> None:
    """Put each fault beside its field. Those with no field go to the top of the form."""
    if not refusal.fields:
        form.add_error(None, explain(refusal))
    for path, texts in refusal.fields.items():
        name = _field_for(form, path)
        exact = name == path.replace(".", "_")
        for text in texts:
            form.add_error(name, translate(text) if exact else f"{path}: {translate(text)}")


@contextmanager
def refusals_on(form: forms.BaseForm) -> Iterator[None]:
    """Run a service, and leave its refusal on the form so that the page keeps what was typed."""
    try:
        yield
    except Forbidden:
        raise
    except Refusal as refusal:
        refuse(form, refusal)


def _field_for(form: forms.BaseForm, path: str) -> str | None:
    """The form field whose name matches the longest start of the path. `executor.place.id` gives `executor_place`."""
    parts = re.split(r"[.\[]", path)
    names = ("_".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next((name for name in names if name in form.fields and not form[name].is_hidden), None)


def pretty(value: Any) -> str:
    return jsontext.storable(jsontext.exactly(partial(json.dumps, ensure_ascii=False, indent=2, default=str), value))


def line(
    label: Any, help_text: Any = "", example: str = "", *, mono: bool = False, required: bool = False
) -> forms.CharField:
    attrs = {"placeholder": example or False, "class": "mono" if mono else False, "autocomplete": "off"}
    return forms.CharField(label=label, help_text=help_text, required=required, widget=forms.TextInput(attrs))


def number(label: Any, help_text: Any = "", example: str = "") -> forms.IntegerField:
    widget = forms.NumberInput({"placeholder": example or False})
    return forms.IntegerField(label=label, help_text=help_text, required=False, widget=widget)


def encoding_field() -> forms.CharField:
    """The text encoding of an uploaded file."""
    help_text = gettext_lazy("Leave it empty for UTF-8, UTF-16 or GBK. Otherwise name it, such as big5.")
    return forms.CharField(label=gettext_lazy("Encoding"), required=False, help_text=help_text)


def textarea(rows: int, *, mono: bool = False, placeholder: str = "") -> forms.Textarea:
    attrs: dict[str, Any] = {"rows": rows, "placeholder": placeholder or False}
    return forms.Textarea(attrs | ({"class": "mono", "spellcheck": "false"} if mono else {}))


class TextField(forms.CharField):
    """Several lines of text. Browsers send CRLF, which would make every line look changed."""

    widget = textarea(3)

    def to_python(self, value: Any) -> Any:
        return super().to_python(value.replace("\r\n", "\n") if value else value)


class LinesField(TextField):
    """A list of strings, one to a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [text.strip() for text in super().clean(value).split("\n") if text.strip()]


class PairsField(TextField):
    """A mapping of strings, written as `name = value` lines."""

    def __init__(self, *, separator: str = " = ", **options: Any) -> None:
        super().__init__(**options)
        self.separator = separator

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(self.separator.join, value.items())) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        sign = self.separator.strip()
        pairs = {}
        for position, text in enumerate(super().clean(value).split("\n"), 1):
            # A Chinese keyboard types the separator in its full-width form, which is 0xFEE0 higher in Unicode.
            parts = [part.strip() for part in re.split(f"[{sign}{chr(ord(sign) + 0xFEE0)}]", text, maxsplit=1)]
            if len(parts) == 2 and parts[0] and parts[0] not in pairs:
                pairs[parts[0]] = parts[1]
            elif text.strip():
                message = _("Line %(number)d needs a name of its own, then “%(sign)s”, then a value.")
                raise forms.ValidationError(message % {"number": position, "sign": sign})
        return pairs


class JsonField(TextField):
    """A JSON object or list, or None when left empty."""

    widget = textarea(4, mono=True)

    def prepare_value(self, value: Any) -> Any:
        return value if value is None or isinstance(value, str) else pretty(value)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return jsontext.loads(text) if text else None
        except ValueError as error:
            raise forms.ValidationError(_("This is not valid JSON: %(cause)s") % {"cause": error}) from None
