"""The form that edits something stored, without undoing what others saved after its page was drawn."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from console.web.forms.fields import JsonField, LinesField, PairsField
from skills_app.core.values.merge import ABSENT, merge

FIELD = "drawn_from"


class MergingForm(forms.Form):
    """A form that edits something stored, and keeps what others have saved since its page was drawn.

    Pass what is stored now as `initial`, and put `{{ form.drawn_from }}` in the template. That hidden input records the
    values that the page showed.

    `cleaned_data` is then the operator's edits on top of what is stored now. If someone else has changed the same field
    to another value, the field gets an error that quotes their value. Saving again replaces it.
    """

    unseen: Mapping[str, str] = {}
    """A fingerprint of each stored value that the page never shows, such as a secret, by field name."""

    def drawn_from(self) -> SafeString:
        return drawn_from_input(json.dumps({**self._stored(), **self.unseen}, default=sorted))

    def full_clean(self) -> None:
        if not self.is_bound:
            super().full_clean()
            return
        drawn = _parse(self.data.get(FIELD, ""))
        clashes = self._merge(drawn)
        super().full_clean()
        for name, theirs in clashes.items():
            text = _("Someone else changed this to “%(value)s” in the meantime. Save again to replace it with yours.")
            self.add_error(name, text % {"value": _shown_value(self.fields[name], theirs)})
        for name, digest in self.unseen.items():
            if self.cleaned_data.get(name) and drawn.get(name) != digest:
                self.add_error(
                    name, _("Someone else changed this in the meantime. Save again to replace it with yours.")
                )

    def _stored(self) -> dict[str, Any]:
        editable = {name: field for name, field in self.fields.items() if name in self.initial and not field.disabled}
        return {name: _as_typed(field, self.initial[name]) for name, field in editable.items()}

    def _merge(self, drawn: dict[str, Any]) -> dict[str, Any]:
        """Put the others' changes into the form's data. Returns their value for each field that clashes."""
        assert isinstance(self.data, MultiValueDict)
        data, clashes = self.data.copy(), {}
        for name, theirs in self._stored().items():
            field = self.fields[name]
            base = _as_typed(field, drawn[name]) if name in drawn else ABSENT
            mine = _as_typed(field, self[name].data)
            merged = merge(base, mine, theirs)
            value = _merge_inside(field, base, mine, theirs) if merged.clashes else merged.value
            if value is ABSENT:
                clashes[name] = theirs
            elif value != mine:
                data.setlist(self.add_prefix(name), sorted(value) if isinstance(value, set) else [str(value)])
        self.data = data
        return clashes


def _as_typed(field: forms.Field, value: Any) -> str | bool | set[str]:
    """Convert a value so that its stored form and the form that a browser sends compare equal."""
    if isinstance(field, forms.BooleanField):
        return bool(field.to_python(value))
    if isinstance(field, forms.MultipleChoiceField):
        return set(map(str, value if isinstance(value, list | tuple | set) else ()))
    shown = field.prepare_value(value)
    return "" if shown is None else str(shown).replace("\r\n", "\n").strip()


def _merge_inside(field: forms.Field, *texts: Any) -> Any:
    """Merge two edits of one field that holds a list or a mapping. Returns ABSENT if they do not fit together."""
    if ABSENT in texts or not isinstance(field, LinesField | PairsField | JsonField):
        return ABSENT
    with suppress(forms.ValidationError):
        base, mine, theirs = map(field.clean, texts)
        if isinstance(field, LinesField):
            kept = merge(set(base), set(mine), set(theirs)).value
            return field.prepare_value([item for item in dict.fromkeys([*theirs, *mine]) if item in kept])
        if not (merged := merge(base, mine, theirs)).clashes:
            return field.prepare_value(merged.value) or ""
    return ABSENT


def _shown_value(field: forms.Field, value: Any) -> Any:
    if isinstance(field, forms.ChoiceField):
        return next((label for key, label in field.widget.choices if str(key) == value), value)
    return value


def _parse(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(drawn := json.loads(text), dict):
            return drawn
    return {}


def drawn_from_input(value: str) -> SafeString:
    return format_html('<input type="hidden" name="{}" value="{}">', FIELD, value)
