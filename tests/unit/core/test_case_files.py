import json

import pytest

from skills_app.core.errors import Invalid, TooLarge
from skills_app.core.evaluations.case_files import read_cases

CASES = [
    {"message": "Where is SO-1, please?", "skill": "order_query", "arguments": {"id": "SO-1"}},
    {"message": "你好"},
]
CSV = 'message,skill,arguments\n"Where is SO-1, please?",order_query,"{""id"": ""SO-1""}"\n你好,,\n'
OBJECTS = [{"skill": None} | case for case in CASES]
LINES = "\n".join(map(json.dumps, OBJECTS))


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "Test cases, March\n\n" + CSV + ",,\n",
        'sep=;\nExpected Skill; Message ;Args;Owner\norder_query;Where is SO-1, please?;{"id": "SO-1"};Li\nN/A;你好\n',
        '消息\t期望技能\t参数\nWhere is SO-1, please?\torder_query\t{"id": "SO-1"}\n你好\t无\t\n',
        f"```csv\n{CSV}```\n",
        LINES,
        "\ufeff\n" + LINES.replace("\n", "\r\n\r\n"),
        json.dumps(OBJECTS, indent=2),
    ],
)
def test_files_as_people_save_them(text):
    assert [row.fields for row in read_cases(text.encode())] == CASES


@pytest.mark.parametrize("encoding", ["gbk", "gb18030", "utf-16"])
def test_the_encodings_of_windows_need_not_be_stated(encoding):
    assert [row.fields for row in read_cases(CSV.encode(encoding))] == CASES


@pytest.mark.parametrize("message", ["àà", "ÅÄÖ", "Ελλάδα", "שלום", "£5 × 3"])
def test_utf_8_is_never_taken_for_chinese(message):
    assert read_cases(f"message,skill\n{message},\n".encode())[0].fields == {"message": message}


@pytest.mark.parametrize("encoding", ["GBK", "big5", "shift_jis_2004", "utf-16-be"])
def test_any_encoding_can_be_stated(encoding):
    assert [row.fields for row in read_cases(CSV.encode(encoding), encoding)] == CASES


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("", "state its encoding"), ("utf-8", "not utf-8 text"), ("klingon", "No encoding"), ("zlib", "No encoding")],
)
def test_text_that_cannot_be_decoded_is_refused(encoding, cause):
    with pytest.raises(Invalid, match=cause):
        read_cases("message,skill\nUn café ?,a\n".encode("cp1252"), encoding)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "No header row"),
        ("m\0e\0s\0", "state its encoding"),
        ("message,skill\n", "no test cases"),
        ("message,skill\nHello, there,order_query\n", "Line 2: There are more cells"),
        ('message,skill\nok,a\n"never closed,a\nnext,b\n', "Line 3: The skill cell is missing"),
        ("message,skill,arguments\nhi,a,{id: 1}\n", "Line 2: The arguments are not valid JSON"),
        (LINES + '\n{"message": "cut', "Line 3: This is not valid JSON"),
        ('{"message": "hi", "skil": "a"}', "Line 1: Expected an object"),
        ('{"a":' * 100_000, "Line 1: This is not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_line(text, cause):
    with pytest.raises(Invalid, match=cause):
        read_cases(text.encode())


def test_too_many_cases():
    with pytest.raises(TooLarge):
        read_cases(b"message,skill\n" + b"hi,a\n" * 10_001)
