"""Following the notes of a cut result gives all of it, and no cursor leads past what was not read."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.calls.clipping import clip
from skills_app.core.calls.cuts import part_at
from skills_app.core.calls.paging import Whole, _trail_of, notes_on, page_of
from skills_app.core.connections.headers import file_name, header_notes, leads_onward
from skills_app.core.definition.fields import parse_definition
from skills_app.core.values.jsontext import as_text
from tests.harness.json_values import json_values

ROWS = [{"id": number} for number in range(100)]


def clipped(value, **fields):
    return clip(parse_definition({"name": "s", "description": "d"} | fields), value)


def mended(whole, shown, notes, path=""):
    """What is shown at `path`, with every part that the notes name read to its end."""
    for asked in (json.loads(found[1]) for note in notes if (found := re.search(r"read_result with (.*)\.$", note))):
        steps = [step.replace("~1", "/").replace("~0", "~") for step in asked["path"][len(path) :].split("/")[1:]]
        holder, name, true = (root := [shown]), 0, part_at(whole.value, _trail_of(asked["path"], whole.value))
        for step in steps:
            holder, name = holder[name], int(step) if isinstance(holder[name], list) else step
        holder[name] = read(whole, asked["path"], holder[name], asked["offset"])
        if not isinstance(true, str | list | dict):  # A long number is cut as text.
            holder[name] = json.loads(holder[name])
        shown = root[0]
    return shown


def read(whole, path, start, offset):
    start = as_text(start) if isinstance(start, int | float) else start  # An earlier page may have shown it whole.
    value = dict(list(start.items())[:offset]) | start if isinstance(start, dict) else start[:offset]
    while offset is not None:
        page, notes = page_of(whole, "c", path, offset)
        assert page["content"]
        value = value | page["content"] if isinstance(value, dict) else value + page["content"]
        value, offset = mended(whole, value, notes, path), page["next_offset"]
    return value


@settings(max_examples=150)
@given(json_values, st.integers(1, 40), st.integers(200, 1500), st.sampled_from([None, 3]))
def test_the_notes_lead_to_everything(every_cut_told, part, times, max_chars, max_results):
    value = {"a/b": [part] * times, "text": "字\n" * 40 * times, "fields": {f"k{n}": n for n in range(times * 9)}}
    first = clipped(value, max_chars=max_chars, max_results=max_results)
    whole = Whole(value, max_results, max_chars)
    assert mended(whole, json.loads(json.dumps(first.value)), notes_on(first.cuts, "c")) == value


@pytest.fixture(scope="module")
def every_cut_told():
    """Every cut gets a note of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skills_app.core.calls.paging.MAX_CUTS_NOTED", 10_000)
        yield


@pytest.mark.parametrize(
    ("paging", "left"),
    [
        ({"next_cursor": "c2", "has_more": True}, {"has_more": True}),
        ({"@odata.nextLink": "https://erp.example/2", "total": 500}, {"total": 500}),
        ({"meta": {"nextPageToken": "t", "size": 100}}, {"meta": {"size": 100}}),
        ({"links": [{"rel": "next", "href": "/2"}, {"rel": "self"}]}, {"links": [{"rel": "self"}]}),
        ({"pageInfo": {"endCursor": "x"}, "next_delivery": "May"}, {"pageInfo": {}, "next_delivery": "May"}),
    ],
)
def test_a_cursor_comes_only_with_the_last_page(paging, left):
    value = {"rows": ROWS, **paging}
    assert clipped(value).value == value
    assert clipped(value, max_results=47).value == {"rows": ROWS[:47], **left}
    whole = Whole(value, 47, 20_000)
    assert "onward" not in page_of(whole, "c", "/rows", 47)[0]
    assert page_of(whole, "c", "/rows", 94)[0]["onward"]
    assert page_of(whole, "c", "", 0)[0]["content"] == {"rows": ROWS[:47], **left}
    assert value == {"rows": ROWS, **paging}


def test_only_the_cursor_beside_a_cut_is_left_out():
    value = {"next": "p2", "issues": [{"comments": [1, 2, 3], "cursor": "a"}, {"comments": [1], "cursor": "b"}]}
    shown = [{"comments": [1, 2]}, {"comments": [1], "cursor": "b"}]
    assert clipped(value, max_results=2).value == {"next": "p2", "issues": shown}
    assert page_of(Whole(value, 2, 1000), "c", "/issues/0/comments", 2)[0]["onward"] == {"cursor": "a"}


def test_a_label_does_not_hide_a_cursor():
    shown = clipped({"rows": [1, 2], "next": "p2"}, max_results=1, output_labels={"next": "下一页"})
    assert shown.value == {"rows": [1]}


def test_headers_that_lead_on_are_told_from_those_that_count():
    names = ["Link", "X-Next-Page", "X-Ms-Continuation", "X-Total-Count", "Location", "Content-Range"]
    notes = header_notes(dict.fromkeys(names, "2"), ())
    assert list(map(leads_onward, notes)) == [True, True, True, False, False, False]


def test_a_download_has_its_own_name():
    assert file_name({"Content-Disposition": "attachment; filename=a.pdf; filename*=UTF-8''%E5%8F%91.pdf"}) == "发.pdf"
    assert file_name({"Content-Disposition": 'attachment; filename="发票 1.pdf"'}) == "发票 1.pdf"
    assert file_name({}) == ""
