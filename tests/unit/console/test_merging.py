"""A form that was drawn before someone else saved."""

import html
import re

import pytest
from django import forms
from django.conf import settings
from django.utils.datastructures import MultiValueDict

from console.web.forms.fields import JsonField, LinesField, TextField, number
from console.web.forms.merging import MergingForm

if not settings.configured:
    settings.configure(USE_I18N=False)


class Form(MergingForm):
    text = TextField(required=False)
    limit = number("Limit")
    on = forms.BooleanField(required=False)
    lines = LinesField(required=False)
    extra = JsonField(required=False)
    ticks = forms.MultipleChoiceField(required=False, choices=[(name, name) for name in "abc"])


DRAWN = {"text": "one\ntwo", "limit": None, "on": True, "lines": ["x"], "extra": {"a": 1}, "ticks": ["a"]}
UNTOUCHED = {"text": "one\r\ntwo", "limit": "", "on": "on", "lines": "x", "extra": '{\r\n  "a": 1\r\n}', "ticks": ["a"]}


def send(typed, saved_since, page=None):
    drawn_from = html.unescape(re.search('value="(.*)"', (page or Form(initial=DRAWN)).drawn_from())[1])
    fields = UNTOUCHED | typed | {"drawn_from": drawn_from}
    data = MultiValueDict({name: value if isinstance(value, list) else [value] for name, value in fields.items()})
    return Form(data, initial=DRAWN | saved_since)


@pytest.mark.parametrize(
    ("typed", "theirs", "saved"),
    [
        ({}, {"text": "", "limit": 3, "on": False, "lines": [], "extra": None, "ticks": []}, {}),
        ({"limit": "5"}, {"text": "theirs"}, {"limit": 5}),
        ({"limit": "5"}, {"limit": 5}, {}),
        ({"on": []}, {"limit": 2}, {"on": False}),
        ({"ticks": ["a", "b"]}, {"ticks": ["c"]}, {"ticks": ["b", "c"]}),
        ({"lines": "x\r\nmine"}, {"lines": ["theirs"]}, {"lines": ["theirs", "mine"]}),
        ({"extra": '{"a": 1, "b": 2}'}, {"extra": {"a": 9}}, {"extra": {"a": 9, "b": 2}}),
    ],
)
def test_edits_that_fit_together_are_both_kept(typed, theirs, saved):
    form = send(typed, theirs)
    assert form.is_valid(), form.errors
    assert form.cleaned_data == DRAWN | theirs | saved


def test_a_clash_quotes_theirs_and_keeps_mine_until_it_is_saved_again():
    theirs = {"text": "theirs", "limit": 7}
    form = send({"text": "mine"}, theirs)
    assert list(form.errors) == ["text"]
    assert "“theirs”" in form.errors["text"][0]
    assert (form["text"].value(), form["limit"].value()) == ("mine", "7")
    again = send({"text": "mine", "limit": "7"}, theirs, page=form)
    assert again.is_valid()
    assert again.cleaned_data == DRAWN | {"text": "mine", "limit": 7}
