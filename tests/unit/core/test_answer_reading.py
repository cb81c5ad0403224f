"""Bodies, headers and numbers, as other systems really send them."""

import copy
import gzip
import random
from decimal import Decimal

import pytest
from multidict import CIMultiDict

from skills_app.core.calls.repairs import Repairs, repair
from skills_app.core.connections.bodies import read_body
from skills_app.core.connections.headers import header_notes, retry_after
from skills_app.core.schema.validator import Validator
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.executors.python import child

HTML = '<html><head><meta charset="gbk"></head><body>已发货</body></html>'
OLD_HTML = '<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">①発送'
XML = '<?xml version="1.0" encoding="GBK"?><state>已发货</state>'
CSV = "sku,名称\r\nA1,茶\r\n"


@pytest.mark.parametrize(
    ("content", "content_type", "charset", "value"),
    [
        (HTML.encode("gbk"), "text/html", "", HTML),
        (HTML.encode("gbk"), "text/html", "iso-8859-1", HTML),
        (HTML.encode(), "text/html", "utf-8", HTML),
        (OLD_HTML.encode("cp932"), "text/html", "", OLD_HTML),
        (XML.encode("gbk"), "text/xml", "", XML),
        (XML.encode("utf-16-le"), "text/xml", "", XML),
        (XML.encode("utf-16-be"), "text/xml", "utf-16", XML),
        (XML.encode("gbk"), "application/octet-stream", "", XML),
        (CSV.encode(), "application/vnd.ms-excel", "", CSV),
        (CSV.encode("utf-16-be"), "text/csv", "UTF-16", CSV),
        (CSV.encode("utf-16-le"), "text/csv", "UTF-16", CSV),
        (CSV.encode("utf-32-be"), "text/csv", "UTF-32", CSV),
        (CSV.encode("utf-16"), "application/csv", "", CSV),
        (CSV.encode("utf-32"), "text/csv", "utf-8", CSV),
        (CSV.encode("gbk"), "text/csv", "x-gbk", CSV),
        (CSV.encode(), "text/csv", "no-such", CSV),
        (CSV.encode(), "text/csv", "zlib", CSV),
        ("café €".encode("cp1252"), "text/plain", "iso-8859-1", "café €"),
        (b'{"a": 1}\r\n\n{"a": "\xe2\x80\xa8"}\n', "application/x-ndjson", "", [{"a": 1}, {"a": "\u2028"}]),
        (b'{"a": 1}\n', "application/jsonl", "", [{"a": 1}]),
        (b'{"a": 1}\n{"a": 2}', "application/json", "", [{"a": 1}, {"a": 2}]),
        (b'\x1e{"a":\n1}\n\x1e2\n', "application/json-seq", "", [{"a": 1}, 2]),
        (b"OK", "application/json", "", "OK"),
        (b'{"error": "gone"}', "image/png", "", {"error": "gone"}),
    ],
)
def test_text_is_read_by_what_it_is(content, content_type, charset, value):
    body = read_body(content, content_type, charset)
    assert (body.value, body.note, body.problem) == (value, "", "")


@pytest.mark.parametrize(
    "label", [("", ""), ("text/plain", "utf-8"), ("application/json", ""), ("text/html", "latin1")]
)
@pytest.mark.parametrize(
    "content", [b"%PDF-1.4\n1 0 obj", gzip.compress(b"a", mtime=0), random.Random(1).randbytes(500), bytes(9)]
)
def test_binary_never_passes_for_text(content, label):
    assert read_body(content, *label).value["bytes"] == len(content)


def test_what_is_lost_is_said():
    assert "not valid utf-8" in read_body(b"caf\xe9 au lait", "text/plain", "").note
    assert read_body(b'{"a": 1}\n{"a"', "application/x-ndjson", "").problem


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("7", 7), ("0", 1), ("1.5", 2), ("Sun, 06 Nov 1994 08:50:07 GMT", 30), ("-1", None), ("soon", None), ("", None)],
)
def test_retry_after(written, seconds):
    assert retry_after({"Retry-After": written, "Date": "Sun, 06 Nov 1994 08:49:37 GMT"}) == seconds


def test_only_paging_and_job_headers_are_told():
    headers = CIMultiDict({"Set-Cookie": "a=b", "X-Auth-Token": "t", "X-Total-Count": "9", "X-Next-Page": "2"})
    headers.add("Link", '</a.css>; rel=preload; as=style, <https://me:pw@erp/x?key=a&page=2&key=b>; rel="next"')
    assert [note.removeprefix("The answer has the header ") for note in header_notes(headers, {"key"})] == [
        "X-Total-Count: 9",
        "X-Next-Page: 2",
        'Link: <https://erp/x?page=2>; rel="next"',
    ]


def test_any_number_keeps_its_value():
    rng = random.Random(1)
    for _ in range(500):
        whole, fraction = (rng.randrange(10 ** rng.randint(1, 25)) for _ in range(2))
        text = f"{rng.choice(['', '-'])}{whole}.{fraction}{rng.choice(['', '', 'e-9', 'E12'])}"
        number = copy.deepcopy(jsontext.loads(text))
        for beside in ("", Text("a"), "\ud83d"):
            assert Decimal(jsontext.dumps([number, beside])[1:].partition(",")[0]) == Decimal(text)


def test_a_schema_judges_every_digit():
    over = jsontext.loads("1000.00000000000000001")
    assert Validator({"type": "number", "exclusiveMinimum": 1000}).accepts(over)
    assert "at most 1000" in Validator({"maximum": 1000}).problems(over)[0].message
    assert "not a fraction" in Validator({"type": "integer"}).problems(over)[0].message


def test_null_as_text_is_null_only_where_no_string_fits():
    types = {"owner": ["integer", "null"], "tags": ["array", "null"], "name": ["string", "null"], "n": "integer"}
    shape = Validator({"type": "object", "properties": {name: {"type": each} for name, each in types.items()}}).shape
    sent = {"owner": "None", "tags": "null", "name": "None", "n": "null"}
    assert repair(sent, shape, Repairs()) == sent | {"owner": None, "tags": None}


def test_python_code_can_read_every_digit():
    assert [str(child._read_number(text)) for text in ("1.123456789012345678", "0.5")] == [
        "1.123456789012345678",
        "0.5",
    ]
